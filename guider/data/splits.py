"""Divides text into training, validation and test splits that share nothing."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from guider.data.sentences import Sentences
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import UNKNOWN, Vocabulary
from guider.errors import UserError

log = logging.getLogger(__name__)

NO_LABEL = 0
HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = {"test": 10_000, "valid": 5_000}
MIN_TEXTS = 10
NO_FINGERPRINTS = np.empty(0, np.uint64)


@dataclasses.dataclass(frozen=True)
class ParentData:
    """The words that a parent run knows, and the fingerprints of what it trained on."""

    words: Sequence[str]
    fingerprints: np.ndarray
    tokenizer: str | None = None  # the kind that it used, or that a resumed run began with

    def unseen(self, fingerprints: np.ndarray, split: str, record: dict[str, Any]) -> np.ndarray:
        """The rows of a held-out split that can still test a child. `record` counts the rest."""
        unseen = ~np.isin(fingerprints, self.fingerprints)
        if not unseen.any():
            raise UserError(
                f"The run of --init_from trained on all of this {split} split, so it would test "
                f"nothing. Give a --{split}_file that it has not seen."
            )
        if seen := int((~unseen).sum()):
            record[f"{split}_seen_by_parent"] = seen
            log.info(
                "Left %d examples out of the %s split: the parent trained on them.", seen, split
            )
        return unseen


NO_PARENT = ParentData((), NO_FINGERPRINTS)


def held_out_rows(fingerprints: np.ndarray, split: str) -> np.ndarray:
    """Chosen by hash, so that the repeats of an example all fall on one side."""
    distinct = np.unique(fingerprints)
    count = min(MOST_HELD_OUT[split], max(2, int(len(distinct) * HELD_OUT_SHARE)))
    return fingerprints < distinct[count]


@dataclasses.dataclass(frozen=True)
class Split:
    sentences: Sentences
    fingerprints: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def where(self, keep: np.ndarray) -> "Split":
        return Split(self.sentences.where(keep), self.fingerprints[keep], self.labels[keep])


@dataclasses.dataclass(frozen=True)
class EncodedTexts:
    """Before any text is dropped or held out, and any word made unknown."""

    tokenizer: Tokenizer
    words: list[str]  # in the order that they were met
    labels: list[str]  # likewise, after the empty one
    sources: dict[str, str]
    splits: dict[str, Split]


class Splitter:
    """Call `separate`, then `choose_vocabulary`."""

    def __init__(self, texts: EncodedTexts, parent: ParentData = NO_PARENT) -> None:
        self._words, self._sources, self._parent = texts.words, texts.sources, parent
        self.splits = dict(texts.splits)
        self.record: dict[str, Any] = {}  # sizes, and what was skipped

    def keep_only(self, name: str, keep: np.ndarray, key: str, reason: str) -> None:
        if not keep.any():
            raise UserError(f"All texts of {self._sources[name]} {reason}.")
        self.record[f"{name}_{key}"] = dropped = int((~keep).sum())
        if dropped:
            self.splits[name] = self.splits[name].where(keep)
            log.info("Skipped %d texts of %s that %s.", dropped, self._sources[name], reason)

    def drop_long(self, name: str, max_length: int) -> None:
        short = self.splits[name].sentences.lengths <= max_length
        self.keep_only(name, short, "too_long", f"are longer than --max_length={max_length} words")

    def words(self, name: str, rows: Iterable[int]) -> list[list[str]]:
        """Those sentences of a split, rare words and all."""
        words, text = self._words, self.splits[name].sentences
        return [[words[i] for i in text[row].tolist()] for row in rows]

    def held_out_words(self) -> dict[str, list[list[str]]]:
        return {name: self.words(name, range(len(self.splits[name]))) for name in ("valid", "test")}

    def separate(self) -> None:
        """Removes held-out text from training, and holds out of it any split that is missing."""
        splits = self.splits
        for name, others in (("valid", ["test"]), ("train", ["valid", "test"])):
            given = [splits[other].fingerprints for other in others if other in splits]
            if name in splits and given:
                unseen = ~np.isin(splits[name].fingerprints, np.concatenate(given))
                self.keep_only(name, unseen, "also_held_out", "are also in the held-out text")
        if len(np.unique(splits["train"].fingerprints)) < MIN_TEXTS:
            raise UserError(
                f"{self._sources['train']} has fewer than {MIN_TEXTS} different texts to train "
                "on. Put one on each line."
            )
        for name in MOST_HELD_OUT:
            if name not in splits:
                train = splits["train"]
                held = held_out_rows(train.fingerprints, name)
                splits["train"], splits[name] = train.where(~held), train.where(held)
            unseen = self._parent.unseen(splits[name].fingerprints, name, self.record)
            splits[name] = splits[name].where(unseen)
        for name in ("train", "valid", "test"):
            self.record[f"{name}_sentences"] = len(splits[name])
            self.record[f"{name}_words"] = len(splits[name].sentences.ids)

    def train_fingerprints(self) -> np.ndarray:
        """Sorted, and with the parent's."""
        return np.union1d(self.splits["train"].fingerprints, self._parent.fingerprints)

    def choose_vocabulary(self, size: int, min_count: int) -> tuple[Vocabulary, np.ndarray]:
        """From the training split alone. Also gives each word of the texts its id in it."""
        words = self._words
        counts = self.splits["train"].sentences.counts(len(words))
        vocabulary = Vocabulary.commonest(
            words, counts, size, min_count, self._sources["train"], self._parent.words
        )
        new_ids = np.array(vocabulary.encode(words), np.int32)
        self.record["vocabulary_words"] = len(vocabulary.words)
        self.record["train_unknown_words"] = int(counts[new_ids == UNKNOWN].sum())
        return vocabulary, new_ids


def note_share(record: dict[str, Any], dataset: str, found: int, published: int) -> None:
    """So that a subset is never mistaken for the full set."""
    record["share_of_published"] = round(found / published, 2)
    if record["share_of_published"] != 1:
        log.info("This %s has %d sentences; the published set has %d.", dataset, found, published)
