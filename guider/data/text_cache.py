"""Keeps a large corpus's encoded texts in its run folder, so that resuming need not tokenise."""

import contextlib
import dataclasses
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.files import describe_file
from guider.data.saving import whole_file
from guider.data.sentences import Sentences
from guider.data.splits import EncodedTexts, Split
from guider.data.tokenizers import Tokenizer

FEWEST_WORDS = 1_000_000  # fewer are read in about a second
_PARTS = ("ids", "offsets", "fingerprints", "labels")


class TextCache:
    """Without a `path`, it keeps nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._unsaved: tuple[str, EncodedTexts] | None = None

    def get(
        self,
        files: Mapping[str, Path],
        settings: Mapping[str, Any],
        read: Callable[[], EncodedTexts],
    ) -> EncodedTexts:
        """What `read` gives, which must depend only on `settings` and on `files`, by role."""
        if not (self._path and all(map(Path.is_file, files.values()))):  # a pipe is read only once
            return read()
        hashes = [[role, p.suffixes, describe_file(p)["sha256"]] for role, p in files.items()]
        key = json.dumps([hashes, settings], sort_keys=True)
        with contextlib.suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return _load(self._path, key)
        texts = read()
        if files and sum(len(s.sentences.ids) for s in texts.splits.values()) >= FEWEST_WORDS:
            self._unsaved = key, texts
        return texts

    def save(self) -> None:
        """Apart from `get`, since only the process that holds the run folder may write there."""
        if not (self._path and self._unsaved):
            return
        (key, texts), self._unsaved = self._unsaved, None
        # A source is named without its folder, which may be private.
        sources = {name: f"the {name} split" for name in texts.splits}
        header = [dataclasses.asdict(texts.tokenizer), texts.words, texts.labels, sources]
        arrays: dict[str, Any] = {"key": _as_array(key), "header": _as_array(json.dumps(header))}
        for name, split in texts.splits.items():
            parts = vars(split.sentences) | vars(split)
            arrays |= {f"{name}_{part}": parts[part] for part in _PARTS}
        with whole_file(self._path) as file:
            np.savez(file, **arrays)


NO_CACHE = TextCache()


def _as_array(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def _load(path: Path, key: str) -> EncodedTexts:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        if arrays["key"].tobytes() != key.encode():
            raise KeyError(key)
        tokenizer, words, labels, sources = json.loads(arrays["header"].tobytes())
        splits = {}
        for name in sources:
            ids, offsets, *rest = (arrays[f"{name}_{part}"] for part in _PARTS)
            splits[name] = Split(Sentences(ids, offsets), *rest)
    return EncodedTexts(Tokenizer(**tokenizer), words, labels, sources, splits)
