"""Spoils a sentence's style, so that restoring it teaches a model to transfer."""

import numpy as np

from guider.data.labelled import Documents
from guider.data.vocabulary import END, FIRST_WORD, PAD

_SMOOTHING = 10  # occurrences, so that a rare word is no marker by chance
_FAINT, _CLEAR = 0.5, 2.0  # log odds at which a word starts to be a marker, and surely is one
_SWAPPED, _DELETED = 0.6, 0.2  # of markers
_INSERTED, _DROPPED = 0.04, 0.03  # at any word


class StyleNoise:
    """A marker is a word that one style uses far more than the others (Li et al. 2018).

    The sentence's own markers are swapped for other styles' or deleted, others' are inserted, and
    a few words of any kind are dropped.
    """

    def __init__(self, documents: Documents, words: int, styles: int) -> None:
        counts = np.stack(
            [documents.where(documents.labels == s + 1).texts.counts(words) for s in range(styles)]
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        others = (shares.sum(axis=0) - shares) / (styles - 1)
        floor = _SMOOTHING * styles / counts.sum()
        odds = np.log((shares + floor) / (others + floor))
        odds[:, :FIRST_WORD] = 0
        self.markers = np.clip((odds - _FAINT) / (_CLEAR - _FAINT), 0, 1)  # [styles, words]
        foreign = others * np.clip((-odds - _FAINT) / (_CLEAR - _FAINT), 1e-6, 1)
        foreign[:, :FIRST_WORD] = 0
        # One rising table for all styles: style s holds the values from s to s + 1.
        sums = foreign.cumsum(axis=1)
        self._table = (sums / sums[:, -1:] + np.arange(styles)[:, None]).ravel()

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
