"""What a MaskGAN run reads, and what it keeps of its settings and its corpus."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from guider.data.glove import read_glove
from guider.data.labelled import Documents, LabelledCorpus, build_labelled_corpus
from guider.data.splits import NO_LABEL, NO_PARENT, EncodedTexts, ParentData
from guider.data.tables import folded
from guider.data.text_cache import NO_CACHE, TextCache
from guider.data.tokenizers import RAW
from guider.data.word_ids import encode_texts
from guider.errors import UserError
from guider.runs.samples import SHOWN
from guider.runs.setup import Request, Setup
from guider.runs.stored import StoredRun
from maskgan.imdb import IMDB_TOKENIZER, imdb_files, read_imdb
from maskgan.settings import STAGES, MaskGanSettings

_SHOWN_WORDS = "data/shown.json"


def load_corpus(
    settings: MaskGanSettings, parent: ParentData = NO_PARENT, cache: TextCache = NO_CACHE
) -> LabelledCorpus:
    if not (settings.dataset or settings.train_file):
        raise UserError("Give --dataset=imdb, or a --train_file.")
    folder = Path(settings.data_dir, "imdb")
    files = imdb_files(folder) if settings.dataset else settings.own_files()

    def read() -> EncodedTexts:
        usual = IMDB_TOKENIZER if settings.dataset else RAW
        choose = functools.partial(settings.chosen_tokenizer, usual, parent.tokenizer)
        if settings.dataset:
            return encode_texts(read_imdb(folder), choose)
        sources = {split: (path, settings.examples(path)) for split, path in files.items()}
        return encode_texts(sources, choose)

    texts = cache.get(files, settings.reading(), read)
    return build_labelled_corpus(texts, settings.vocab_size, settings.min_count, parent=parent)


def set_up(request: Request[MaskGanSettings], corpus: LabelledCorpus | None = None) -> Setup:
    settings, vectors = request.settings, None
    data = corpus or load_corpus(settings, request.parent_data, request.text_cache)
    if settings.glove_file:
        vectors = read_glove(Path(settings.glove_file), data.vocabulary)
        request.settings = settings.replace(embedding_size=vectors.shape[1])
    if settings.labelled_examples:
        data = data.with_few_labels(settings.labelled_examples, settings.seed)

    def store_data() -> None:
        for name in ("valid", "test"):
            request.folder.write_arrays(f"data/{name}.npz", data.splits[name].as_arrays())
        shown = {name: data.window_words(name, settings.length, SHOWN) for name in data.unabridged}
        request.folder.write_json(_SHOWN_WORDS, shown, indent=None)

    # Of the training text, scoring needs only the labelled part, for its classifiers.
    train = data.splits["train"]
    words, windows = len(train.texts.ids), len(train.tiles(settings.length)[0])
    setup = request.setup(
        data, words, store_data, train.labelled().as_arrays, data.label_names, examples=windows
    )
    # The language model's weights must not replace a generator that the parent has trained.
    hands_over = set((setup.parent or {}).get("stages", [])) <= {"lm"}
    return dataclasses.replace(setup, extras={"vectors": vectors, "hands_over": hands_over})


class StoredMaskGanRun(StoredRun[MaskGanSettings]):
    job, settings_type = "maskgan", MaskGanSettings
    shape_settings = (
        "embedding_size", "hidden_size", "layers", "relative_attention", "label_in_decoder",
    )  # fmt: skip

    def check_child(self, settings: MaskGanSettings, data: dict[str, Any]) -> None:
        if (self.settings.model, settings.model) == ("conditional", "unconditional"):
            raise UserError(
                f"{self.folder.path} is conditional, so an unconditional run cannot start from it."
            )
        super().check_child(settings, data)

    def bequeaths(self, settings: MaskGanSettings, stages: list[str]) -> list[str]:
        if settings.stage_names != list(STAGES):
            return []  # --stages says what to run
        if self.settings.model != settings.model:
            return [name for name in stages if name == "lm"]  # the others must learn the labels
        if settings.soft_fills and not self.settings.soft_fills:
            return [name for name in stages if name != "discriminator"]  # which has seen none
        return stages

    def documents(self, split: str) -> Documents:
        return Documents.from_arrays(self.folder.read_arrays(f"data/{split}.npz"))

    def shown_words(self, split: str) -> list[list[str]]:
        """Of the first windows that are scored. Format 1 kept only their ids."""
        kept = (self.folder.path / _SHOWN_WORDS).exists()
        return self.folder.read_json(_SHOWN_WORDS)[split] if kept else []

    def label_id(self, name: str | None) -> int:
        if not name:
            return NO_LABEL
        if folded(name) not in self.label_names:
            known = ", ".join(self.label_names) or "none"
            raise UserError(f"Unknown label {name!r}. This run's labels: {known}.")
        return self.label_names.index(folded(name)) + 1

    def requested_label(self, name: str | None) -> int:
        """Refuses a label that the model would ignore."""
        if name and self.settings.model == "unconditional":
            raise UserError("This run is unconditional, so it takes no --label.")
        return self.label_id(name)
