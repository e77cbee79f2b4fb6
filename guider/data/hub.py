"""The files of a pretrained model: a name on the Hugging Face hub, or a folder."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from guider.data.files import user_path
from guider.errors import UserError, missing_extra

WEIGHTS = "model.safetensors"


@dataclasses.dataclass(frozen=True)
class HubModel:
    name: str
    flag: str  # that named it, for messages
    extra: str = "judges"

    @property
    def folder(self) -> Path | None:
        return path if (path := user_path(self.name)).is_dir() else None

    @property
    def public_name(self) -> str:
        """A folder's path may be private."""
        return self.folder.resolve().name if self.folder else self.name

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            raise missing_extra(f"--{self.flag}", self.extra) from error
        except UserError:
            raise
        except Exception as error:  # the hub's client and the loaders have errors of their own
            raise UserError(
                f"Could not load --{self.flag}={self.name} ({type(error).__name__}). Check the "
                f"name and the network, or give a folder with config.json, {WEIGHTS} and its "
                "tokeniser."
            ) from error

    def file(self, name: str) -> Path:
        with self.loading():
            from huggingface_hub import hf_hub_download

            return self.folder / name if self.folder else Path(hf_hub_download(self.name, name))

    @functools.cached_property
    def sha256(self) -> str:
        """Of its weights."""
        with self.loading(), self.file(WEIGHTS).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def tokenizer(self) -> Any:
        """One that neither pads nor truncates."""
        with self.loading():
            import tokenizers

            found = tokenizers.Tokenizer.from_file(self.file("tokenizer.json"))
            found.padding = found.truncation = None
            return found.compile()

    def json(self, name: str) -> Any:
        with self.loading():
            return json.loads(self.file(name).read_bytes())

    def word_pieces(self) -> Any:
        """BERT's tokeniser, from its vocab.txt. It adds no special tokens."""
        with self.loading():
            from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

            pieces = self.file("vocab.txt").read_text("utf-8").removesuffix("\n").split("\n")
            found = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}))
            lowercase = self.json("tokenizer_config.json").get("do_lower_case", True)
            found.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
            found.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
            return found.compile()

    def backbone(self, kind: str, called: str) -> Any:
        """A KerasHub backbone, whose class must have the name `kind`."""
        self.json("config.json")  # so that a wrong name is refused before the wait for KerasHub
        with self.loading():
            import keras_hub

            found = keras_hub.models.Backbone.from_preset(str(self.folder or f"hf://{self.name}"))
        if type(found).__name__ != kind:
            raise UserError(f"--{self.flag} must be a {called}, which {self.name} is not.")
        return found
