"""BLEU and CIDEr-D of sentences that each have references of their own, which are indexed once."""

from typing import NamedTuple

import numpy as np

from guider.data.sentences import Sentences

ORDERS = 4
_SIGMA = 6.0  # of CIDEr-D's length penalty
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Grams(NamedTuple):
    """One row for each sentence and each different n-gram in it."""

    sentence: np.ndarray
    order: np.ndarray  # n - 1
    key: np.ndarray  # a 64-bit hash of the n-gram
    times: np.ndarray


def _mixed(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    keys = (keys + values.astype(np.uint64) + np.uint64(1)) * _MIXER
    return keys ^ keys >> np.uint64(29)


def _grams(text: Sentences) -> _Grams:
    sentence = np.repeat(np.arange(len(text), dtype=np.int32), text.lengths)
    first, keys, parts = np.arange(len(text.ids)), np.zeros(len(text.ids), np.uint64), []
    for order in range(ORDERS):
        fits = first + order < text.offsets[1:][sentence]
        first, sentence = first[fits], sentence[fits]
        keys = _mixed(keys[fits], text.ids[first + order])
        _, rows, times = np.unique(_mixed(keys, sentence), return_index=True, return_counts=True)
        orders = np.full(len(rows), order, np.int8)
        parts.append((sentence[rows], orders, keys[rows], times.astype(np.int32)))
    return _Grams(*map(np.concatenate, zip(*parts, strict=True)))


def _find(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's place in a sorted `table`, or `len(table)` if it is absent."""
    places = np.searchsorted(table, keys)
    return np.where(table.take(places, mode="clip") == keys, places, len(table))


class BleuCounts(NamedTuple):
    """A row for each sentence. Summed over the rows, they give corpus BLEU."""

    matches: np.ndarray  # [n, 4] clipped by the references
    guesses: np.ndarray  # [n, 4]
    length: np.ndarray  # [n]
    closest: np.ndarray  # [n] the nearest reference length, the shorter on a tie

    def summed(self, weights: np.ndarray | None = None) -> "BleuCounts":
        """`weights` [m, n] counts each sentence so many times in each of m corpora."""
        weights = np.ones((1, len(self.length))) if weights is None else weights
        return BleuCounts(*(weights @ part for part in self))

    def scores(self, smoothing: float = 0.0) -> np.ndarray:
        """BLEU-1..4 of each row, [n, 4]. `smoothing` is added to the counts of n > 1."""
        added = smoothing * (np.arange(ORDERS) > 0)
        precisions = (self.matches + added) / np.maximum(self.guesses + added, 1)
        brevity = np.exp(np.minimum(0, 1 - self.closest / np.maximum(self.length, 1)))
        return brevity[:, None] * precisions.cumprod(axis=1) ** (1 / np.arange(1, ORDERS + 1))


class References:
    """`owners` gives the item, such as an image, of each reference: 0, 0, .., 1, 1, ..

    CIDEr-D's document frequencies are those of these references, so a sentence's score does not
    depend on what is scored beside it. Every item needs a reference, and some reference a word.
    """

    def __init__(self, text: Sentences, owners: np.ndarray) -> None:
        self._sizes, self._lengths = np.bincount(owners), text.lengths
        self._items, grams = len(self._sizes), _grams(text)
        self._keys, numbers = np.unique(grams.key, return_inverse=True)
        pairs = numbers * self._items + owners[grams.sentence]  # of an n-gram and an item
        rows = np.argsort(pairs)
        self._pairs, starts = np.unique(pairs[rows], return_index=True)
        # Each table ends with an entry for whatever is absent.
        frequencies = np.append(np.bincount(self._pairs // self._items), 1)
        self._idf = np.log(self._items / frequencies)
        self._starts = np.append(starts, [len(rows), len(rows)])
        self._most = np.append(np.maximum.reduceat(grams.times[rows], starts), 0)
        self._sentence, self._times = grams.sentence[rows], grams.times[rows]
        self._norms = self._norms_of(grams, self._idf[numbers], len(text))
        self._first = np.cumsum(self._sizes) - self._sizes

    @staticmethod
    def _norms_of(grams: _Grams, idf: np.ndarray, sentences: int) -> np.ndarray:
        squares = _by_order(grams, (grams.times * idf) ** 2, sentences)
        return np.sqrt(np.where(squares > 0, squares, 1))

    def _look_up(self, text: Sentences, items: np.ndarray) -> tuple[_Grams, np.ndarray, np.ndarray]:
        grams = _grams(text)
        numbers = _find(self._keys, grams.key)
        return grams, numbers, _find(self._pairs, numbers * self._items + items[grams.sentence])

    def cider(self, text: Sentences, items: np.ndarray) -> np.ndarray:
        """The CIDEr-D (Vedantam et al. 2015) of each sentence, against its item's references."""
        grams, numbers, pairs = self._look_up(text, items)
        idf, counts = self._idf[numbers], self._starts[pairs + 1] - self._starts[pairs]
        norms = self._norms_of(grams, idf, len(text))
        # One entry for each n-gram and each of the item's references that holds it.
        own = np.repeat(np.arange(len(pairs)), counts)
        theirs = np.arange(len(own)) + (self._starts[pairs] - counts.cumsum() + counts)[own]
        sentence, order, reference = grams.sentence[own], grams.order[own], self._sentence[theirs]
        times, gap = self._times[theirs], text.lengths[sentence] - self._lengths[reference]
        shared = np.minimum(grams.times[own], times) * times * idf[own] ** 2
        shared *= np.exp(-(gap**2) / (2 * _SIGMA**2))
        shared /= norms[sentence, order] * self._norms[reference, order]
        return 10 / ORDERS * np.bincount(sentence, shared, len(text)) / self._sizes[items]

    def bleu_counts(self, text: Sentences, items: np.ndarray) -> BleuCounts:
        grams, _, pairs = self._look_up(text, items)
        matches = _by_order(grams, np.minimum(grams.times, self._most[pairs]), len(text))
        lengths, sizes = text.lengths[:, None], self._sizes[items, None]
        offered = self._lengths[self._first[items, None] + np.arange(sizes.max()) % sizes]
        nearest = (2 * np.abs(offered - lengths) + (offered > lengths)).argmin(axis=1)
        guesses = np.maximum(lengths - np.arange(ORDERS), 0)
        return BleuCounts(matches, guesses, text.lengths, offered[np.arange(len(text)), nearest])


def _by_order(grams: _Grams, values: np.ndarray, sentences: int) -> np.ndarray:
    cells = grams.sentence * ORDERS + grams.order
    return np.bincount(cells, values, sentences * ORDERS).reshape(sentences, ORDERS)
