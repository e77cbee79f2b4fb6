"""Counts every n-gram of many sentences with one sort for each order."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from guider.data.sentences import Words, open_index


class NgramCounts(NamedTuple):
    """One row for each n-gram and sentence that holds it, grouped by n-gram."""

    sentence: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    group: np.ndarray  # the row's n-gram, numbered from 0
    group_starts: np.ndarray  # each n-gram's first row


def sentence_lengths(sentences: Sequence[Words]) -> np.ndarray:
    return np.fromiter(map(len, sentences), np.int64, len(sentences))


def _changes(values: np.ndarray) -> np.ndarray:
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def shared_ngrams(sentences: Sequence[Words], max_order: int) -> Iterator[NgramCounts]:
    """Yields the counts for n = 1 .. `max_order`.

    An n-gram that only one sentence holds can match nothing, so it is not extended: its
    continuations are absent from the later orders.
    """
    lengths = sentence_lengths(sentences)
    words = np.fromiter(
        map(open_index().__getitem__, itertools.chain.from_iterable(sentences)),
        np.int32,
        lengths.sum(),
    )
    sentence_of = np.repeat(np.arange(len(sentences), dtype=np.int32), lengths)
    continues = np.append(~_changes(sentence_of)[1:], False)
    last = np.arange(len(words))  # where each occurrence ends
    gram = np.zeros(len(words), np.int32)
    for _ in range(max_order):
        # A stable sort by last word. Occurrences arrive ordered by (shorter n-gram, position),
        # and NumPy sorts packed values several times faster than it finds an argsort.
        keys = words[last].astype(np.int64) << 32 | np.arange(len(last))
        keys.sort()
        order = keys & 0xFFFFFFFF
        last = last[order]
        new_gram = _changes(keys >> 32) | _changes(gram[order])
        gram = np.cumsum(new_gram, dtype=np.int32) - 1
        sentence = sentence_of[last]
        rows = np.flatnonzero(new_gram | _changes(sentence))
        starts = np.flatnonzero(new_gram[rows])
        yield NgramCounts(sentence[rows], np.diff(rows, append=len(last)), gram[rows], starts)
        shared = np.diff(starts, append=len(rows)) > 1
        extend = np.flatnonzero(shared[gram] & continues[last])
        last, gram = last[extend] + 1, gram[extend]
