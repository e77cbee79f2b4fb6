"""A corpus of whole texts with labels, and the fixed-length windows that models read of it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from guider.data.sentences import Sentences
from guider.data.splits import NO_LABEL, NO_PARENT, EncodedTexts, ParentData, Splitter
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import PAD, Vocabulary
from guider.errors import UserError


class Windows(NamedTuple):
    ids: np.ndarray  # [n, length], padded, with no end token
    labels: np.ndarray  # [n]

    def take(self, rows: np.ndarray | slice) -> "Windows":
        return Windows(self.ids[rows], self.labels[rows])


@dataclasses.dataclass(frozen=True)
class Documents:
    texts: Sentences
    labels: np.ndarray  # from 1, or NO_LABEL

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Documents":
        return cls(Sentences(arrays["ids"], arrays["offsets"]), arrays["labels"])

    def as_arrays(self) -> dict[str, np.ndarray]:
        return vars(self.texts) | {"labels": self.labels}

    def __len__(self) -> int:
        return len(self.labels)

    def where(self, keep: np.ndarray) -> "Documents":
        return Documents(self.texts.where(keep), self.labels[keep])

    def labelled(self) -> "Documents":
        return self.where(self.labels != NO_LABEL)

    def tiles(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The text and the start of each of the windows that together cover all texts."""
        counts = -(-self.texts.lengths // length)
        rows = np.repeat(np.arange(len(self)), counts)
        return rows, (np.arange(len(rows)) - (counts.cumsum() - counts)[rows]) * length

    def windows(self, rows: np.ndarray, starts: np.ndarray, length: int) -> Windows:
        """A window that would overhang its text is moved inside it."""
        first, stop = self.texts.offsets[rows], self.texts.offsets[rows + 1]
        begin = np.maximum(first, np.minimum(first + starts, stop - length))
        places = begin[:, None] + np.arange(length)
        ids = np.where(places < stop[:, None], self.texts.ids.take(places, mode="clip"), PAD)
        return Windows(ids.astype(np.int32), self.labels[rows].astype(np.int32))

    def fixed_windows(self, length: int, count: int | None = None, seed: int = 0) -> Windows:
        """One window, at a random place, from each of `count` random texts."""
        random = np.random.default_rng(seed)
        rows = random.permutation(len(self))
        starts = random.integers(np.maximum(self.texts.lengths[rows] - length, 0) + 1)
        return self.windows(rows[:count], starts[:count], length)


@dataclasses.dataclass(frozen=True)
class LabelledCorpus:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    label_names: list[str]  # of labels 1, 2, ...
    splits: dict[str, Documents]
    record: dict[str, Any]  # sizes and hashes
    train_fingerprints: np.ndarray
    all_words: list[str]  # rare ones too
    unabridged: dict[str, Sentences]  # "valid" and "test", by their places in `all_words`
    # The words of "valid" and "test", for a corpus of sentences.
    held_out: dict[str, list[list[str]]] = dataclasses.field(default_factory=dict)

    def window_words(self, split: str, length: int, count: int) -> list[list[str]]:
        """Those of a held-out split's `fixed_windows`, with none unknown."""
        places = Documents(self.unabridged[split], self.splits[split].labels)
        rows, known = (x.fixed_windows(length, count).ids for x in (places, self.splits[split]))
        return [
            [self.all_words[place] for place in row[ids != PAD]]
            for row, ids in zip(rows, known, strict=True)
        ]

    def with_few_labels(self, count: int, seed: int) -> "LabelledCorpus":
        """Hides all labels but the test split's and `count`, a fifth of them for validation."""
        random, splits = np.random.default_rng(seed), dict(self.splits)
        for name, size in (("train", count - count // 5), ("valid", count // 5)):
            labels = splits[name].labels
            known = np.flatnonzero(labels != NO_LABEL)
            if size > len(known):
                raise UserError(f"--labelled_examples needs {size} of {len(known)} {name} labels.")
            kept = np.isin(np.arange(len(labels)), random.choice(known, size, replace=False))
            splits[name] = Documents(splits[name].texts, np.where(kept, labels, NO_LABEL))
        return dataclasses.replace(self, splits=splits)


def build_labelled_corpus(
    texts: EncodedTexts,
    vocab_size: int,
    min_count: int,
    max_length: int | None = None,
    parent: ParentData = NO_PARENT,
) -> LabelledCorpus:
    """Missing splits are held out.

    A `max_length` makes it a corpus of sentences, in which longer training texts are skipped.
    """
    splitter, seen, tokenizer = Splitter(texts, parent), texts.labels, texts.tokenizer
    if max_length:
        splitter.drop_long("train", max_length)
    splitter.separate()
    vocabulary, new_ids = splitter.choose_vocabulary(vocab_size, min_count)
    names = sorted(seen)  # the empty name stays first
    new_labels = np.array([names.index(name) for name in seen], np.int32)
    splits = {
        name: Documents(split.sentences.renumbered(new_ids), new_labels[split.labels])
        for name, split in splitter.splits.items()
    }
    record = {key.replace("sentences", "texts"): value for key, value in splitter.record.items()}
    for name, split in splitter.splits.items():
        record[f"{name}_labelled"] = int(np.count_nonzero(split.labels))
        # A sum does not depend on the order, which differs between sources of one data set.
        marks = split.fingerprints * (new_labels[split.labels].astype(np.uint64) * 2 + 1)
        record[f"{name}_hash"] = f"{int(marks.sum()):016x}"
    unabridged = {name: splitter.splits[name].sentences for name in ("valid", "test")}
    held_out = splitter.held_out_words() if max_length else {}
    return LabelledCorpus(
        tokenizer, vocabulary, names[1:], splits, record, splitter.train_fingerprints(),
        texts.words, unabridged, held_out,
    )  # fmt: skip
