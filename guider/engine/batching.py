"""Chooses the rows of each batch from the step number alone, so resuming needs no state."""

import zlib
from collections.abc import Iterator

import numpy as np

from guider.data.labelled import Documents, Windows
from guider.data.sentences import Sentences

_BATCHES_IN_A_POOL = 50
_WORDS_IN_A_PASS = 2048
_MOST_WIDTHS = 5
# Compiling a step for one more width takes about as long as training on this many words.
_WORDS_A_COMPILATION = 60_000
_USUAL_EPOCHS = 4


class Batches:
    """Shuffles `count` rows anew each epoch. Given `lengths`, a batch's rows are of like length."""

    def __init__(
        self, count: int, size: int, seed: int, name: str, lengths: np.ndarray | None = None
    ) -> None:
        self.per_epoch = -(-count // size)
        self._count, self._size, self._lengths = count, size, lengths
        self._seed = [seed, zlib.crc32(name.encode())]
        self._epoch, self._batches = -1, np.empty((0, size), np.int64)

    def rows(self, step: int) -> np.ndarray:
        epoch, place = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._shuffle(epoch)
        return self._batches[place]

    def _shuffle(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([*self._seed, epoch])
        # Repeating a few rows fills the last batch, even for a corpus smaller than one.
        rows = np.resize(random.permutation(self._count), self.per_epoch * self._size)
        if self._lengths is not None:
            pools = np.arange(len(rows)) // (self._size * _BATCHES_IN_A_POOL)
            rows = rows[np.lexsort((self._lengths[rows], pools))]
        return random.permutation(rows.reshape(-1, self._size))


def few_widths(needed: np.ndarray, rows: int, widest: int) -> list[int]:
    """The widths to pad to, given those `needed` by an epoch's batches of so many rows.

    Each is compiled, so one is added only while it saves more than it costs.
    """

    def padded_words(widths: list[int]) -> int:
        ordered = np.sort(widths)
        return int(ordered[np.searchsorted(ordered, needed)].sum()) * rows * _USUAL_EPOCHS

    widths = [widest]
    while len(widths) < _MOST_WIDTHS:
        best = min(np.unique(needed).tolist(), key=lambda width: padded_words([*widths, width]))
        if padded_words(widths) - padded_words([*widths, best]) < _WORDS_A_COMPILATION:
            break
        widths.append(best)
    return sorted(widths)


def sample_widths(text: Sentences, rows: int) -> list[int]:
    """For random batches of sentences like `text`: the width that saves the most padding, if that
    is worth compiling, and the widest."""
    fits = (np.bincount(text.widths).cumsum() / len(text)) ** rows
    widest = len(fits) - 1
    saved = fits * (widest - np.arange(widest + 1))
    return [int(saved.argmax()), widest] if saved.max() > max(widest / 8, 4) else [widest]


class SentenceBatches(Batches):
    """Batches of `text`, padded to one of a few widths."""

    def __init__(
        self, text: Sentences, size: int, seed: int, name: str, by_length: bool = False
    ) -> None:
        lengths = text.widths
        super().__init__(len(text), size, seed, name, lengths if by_length else None)
        needed = lengths[self._shuffle(0)].max(axis=1)
        self._text, self.widths = text, few_widths(needed, size, int(lengths.max()))

    def ids(self, step: int) -> np.ndarray:
        ids = self._text.padded(self.rows(step))
        return widened(ids, next(width for width in self.widths if width >= ids.shape[1]))


def widened(ids: np.ndarray, width: int, rows: int | None = None) -> np.ndarray:
    """Padded on the right, and below to so many `rows`."""
    return np.pad(ids, [(0, (rows or len(ids)) - len(ids)), (0, width - ids.shape[1])])


def rounded_up(size: int, least: int) -> int:
    """To `least` times a power of 2, so that few shapes are compiled."""
    return least << (max(size - 1, 0) // least).bit_length()


def scoring_batches(lengths: np.ndarray, words: int = _WORDS_IN_A_PASS) -> Iterator[np.ndarray]:
    """Every row once, in batches of like length and a bounded number of words."""
    rows = np.argsort(lengths, kind="stable")
    passes = np.cumsum(lengths[rows] + 1) // words
    yield from np.split(rows, np.flatnonzero(np.diff(passes)) + 1)


class WindowBatches:
    """Windows that cover the texts once an epoch, and are cut at other places in the next."""

    def __init__(self, documents: Documents, length: int, size: int, seed: int, name: str) -> None:
        self._documents, self._length = documents, length
        self._rows, self._starts = documents.tiles(length)
        self._batches = Batches(len(self._rows), size, seed, name)
        self.per_epoch = self._batches.per_epoch

    def __call__(self, step: int) -> Windows:
        tiles, half = self._batches.rows(step), self._length // 2
        shift = (17 * (step // self._batches.per_epoch) + half) % self._length - half
        return self._documents.windows(self._rows[tiles], self._starts[tiles] + shift, self._length)


def chunks(count: int, size: int = 256) -> Iterator[slice]:
    return (slice(first, first + size) for first in range(0, count, size))
