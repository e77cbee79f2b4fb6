"""Chooses which words of each window to hide. A mask is True on hidden words."""

import numpy as np

from guider.data.vocabulary import PAD

_GAPS, _LONGEST_GAP = 3, 4


def _stretch(ids: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    times = np.arange(ids.shape[1])
    return (times >= starts[:, None]) & (times < (starts + sizes)[:, None]) & (ids != PAD)


def _lengths(ids: np.ndarray) -> np.ndarray:
    return np.count_nonzero(ids != PAD, axis=1)


def span_sizes(lengths: np.ndarray, span: int, full_length: int) -> np.ndarray:
    """A text shorter than a window has the same share of its words hidden, and at least one."""
    return np.maximum(1, lengths * span // full_length)


def span_starts(lengths: np.ndarray, sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Never the first word, unless it is the only one."""
    latest = lengths - sizes
    return random.integers(np.minimum(1, latest), latest + 1)


def contiguous(ids: np.ndarray, span: int, random: np.random.Generator) -> np.ndarray:
    """The paper's mask: one span."""
    lengths = _lengths(ids)
    sizes = span_sizes(lengths, span, ids.shape[1])
    return _stretch(ids, span_starts(lengths, sizes, random), sizes)


def all_but_first(ids: np.ndarray) -> np.ndarray:
    lengths = _lengths(ids)
    return _stretch(ids, np.minimum(1, lengths - 1), lengths)


def mixed(ids: np.ndarray, span: int, varied: float, random: np.random.Generator) -> np.ndarray:
    """Mostly `contiguous`. A share `varied` has the other shapes that users type."""
    count, lengths = len(ids), _lengths(ids)
    gaps = [
        _stretch(ids, random.integers(lengths), random.integers(1, _LONGEST_GAP + 1, count))
        for _ in range(_GAPS)
    ]
    leading = _stretch(ids, np.zeros(count), random.integers(1, span + 1, count))
    kinds = [contiguous(ids, span, random), np.any(gaps, axis=0), leading, all_but_first(ids)]
    chosen = random.choice(len(kinds), count, p=[1 - varied, *[varied / 3] * 3])
    return np.stack(kinds)[chosen, np.arange(count)]


def curriculum_span(first: int, final: int, fraction: float) -> int:
    """Grows from `first` to `final` over the first half of a stage."""
    return min(final, round(first + (final - first) * 2 * fraction))
