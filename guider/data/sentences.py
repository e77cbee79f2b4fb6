"""Many sentences of word ids in two flat arrays."""

import array
import collections
import dataclasses
import hashlib
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from guider.data.spacing import JOINER
from guider.data.vocabulary import END, PAD

Words = Sequence[str]


def open_index() -> collections.defaultdict[str, int]:
    """Gives each new word the next id."""
    return collections.defaultdict(itertools.count().__next__)


def fingerprint(words: Words) -> int:
    """A 64-bit hash of a sentence, the same on every machine, and however it is spaced."""
    text = " ".join(words).replace(JOINER, "")
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


@dataclasses.dataclass(frozen=True)
class Sentences:
    ids: np.ndarray  # int32, every sentence end to end
    offsets: np.ndarray  # int64, one more than there are sentences
    ends: bool = True  # whether an end token follows each

    @classmethod
    def from_ids(cls, sentences: Iterable[Iterable[int]], ends: bool = True) -> "Sentences":
        ids, offsets = array.array("i"), array.array("q", [0])
        for sentence in sentences:
            ids.fromlist(list(sentence))
            offsets.append(len(ids))
        return cls(np.frombuffer(ids, np.int32), np.frombuffer(offsets, np.int64), ends)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.ids[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def widths(self) -> np.ndarray:
        """The lengths with the end tokens."""
        return self.lengths + self.ends

    def where(self, keep: np.ndarray) -> "Sentences":
        lengths = self.lengths
        offsets = np.append(0, lengths[keep].cumsum())
        return Sentences(self.ids[np.repeat(keep, lengths)], offsets, self.ends)

    def renumbered(self, new_ids: np.ndarray) -> "Sentences":
        return Sentences(new_ids[self.ids], self.offsets, self.ends)

    def counts(self, size: int) -> np.ndarray:
        """How often each id below `size` occurs."""
        counts = np.zeros(size, np.int64)
        np.add.at(counts, self.ids, 1)  # bincount would copy the ids to 64 bits
        return counts

    def log_frequencies(self, size: int) -> np.ndarray:
        """Of each id, end tokens included: the best place for a softmax's bias to start."""
        counts = self.counts(size) + 0.1
        counts[END] += len(self) * self.ends
        return np.log(counts / counts.sum())

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """[rows, longest + 1]: each sentence, its end token, then padding."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        times = np.arange(lengths.max() + self.ends)
        batch = np.where((times == lengths[:, None]) & self.ends, END, PAD).astype(np.int32)
        inside = times < lengths[:, None]
        batch[inside] = self.ids[(starts[:, None] + times)[inside]]
        return batch
