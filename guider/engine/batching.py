"""Chooses the rows of each batch from the step number alone, so resuming needs no state."""

import zlib
from collections.abc import Iterator

import numpy as np

_BATCHES_IN_A_POOL = 50
_WORDS_IN_A_PASS = 2048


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


def scoring_batches(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Every row once, in batches of like length and a bounded number of words."""
    rows = np.argsort(lengths, kind="stable")
    passes = np.cumsum(lengths[rows] + 1) // _WORDS_IN_A_PASS
    yield from np.split(rows, np.flatnonzero(np.diff(passes)) + 1)
