"""Spoils a sentence's style, so that restoring it teaches a model to transfer."""

import numpy as np

from guider.data.vocabulary import END, FIRST_WORD, PAD
from guider.jobs.style.markers import Markers

_SWAPPED, _DELETED = 0.6, 0.2  # of markers
_INSERTED, _DROPPED = 0.04, 0.03  # at any word


class StyleNoise:
    """The sentence's own markers are swapped for other styles' or deleted, others' are inserted,
    and a few words of any kind are dropped."""

    def __init__(self, markers: Markers) -> None:
        self.markers = markers.own
        foreign = markers.share_elsewhere * np.maximum(markers.foreign, 1e-6)
        foreign[:, :FIRST_WORD] = 0
        # One rising table for all styles: style s holds the values from s to s + 1.
        sums = foreign.cumsum(axis=1)
        self._table = (sums / sums[:, -1:] + np.arange(len(sums))[:, None]).ravel()

    def __call__(
        self, ids: np.ndarray, labels: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """From padded sentences [B, T] with end tokens, to the same."""
        styles, is_word = labels[:, None] - 1, (ids != PAD) & (ids != END)
        change, drop, insert, *draws = random.random((5, *ids.shape))
        places = np.searchsorted(self._table, styles + np.array(draws), "right")
        swaps, additions = places % self.markers.shape[1]
        marker = self.markers[styles, ids]
        kept = np.where(change < marker * (_SWAPPED + _DELETED), PAD, ids)
        kept = np.where(change < marker * _SWAPPED, swaps, kept)
        kept[is_word & (drop < _DROPPED)] = PAD
        added = np.where((ids != PAD) & (insert < _INSERTED), additions, PAD)
        both = np.stack([added, kept], 2).reshape(len(ids), -1)
        both = np.take_along_axis(both, np.argsort(both == PAD, axis=1, kind="stable"), 1)
        return both[:, : (both != PAD).sum(axis=1).max()].astype(np.int32)


def shuffled_locally(ids: np.ndarray, distance: int, random: np.random.Generator) -> np.ndarray:
    """Moves each word of padded sentences by at most `distance` places (Lample et al. 2018)."""
    keys = np.arange(ids.shape[1]) + (distance + 1) * random.random(ids.shape)
    order = np.argsort(np.where(np.isin(ids, (PAD, END)), np.inf, keys), axis=1, kind="stable")
    return np.take_along_axis(ids, order, 1)
