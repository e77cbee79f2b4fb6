"""A marker is a word that one style uses far more than the others (Li et al. 2018)."""

import numpy as np

from guider.data.labelled import Documents
from guider.data.vocabulary import FIRST_WORD

_SMOOTHING = 10  # occurrences, so that a rare word is no marker by chance
_FAINT, _CLEAR = 0.5, 2.0  # log odds at which a word starts to be a marker, and surely is one


class Markers:
    """Its tables are [styles, words]."""

    def __init__(self, documents: Documents, words: int, styles: int) -> None:
        counts = np.stack(
            [documents.where(documents.labels == s + 1).texts.counts(words) for s in range(styles)]
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        self.share_elsewhere = (shares.sum(axis=0) - shares) / (styles - 1)
        floor = _SMOOTHING * styles / counts.sum()
        odds = np.log((shares + floor) / (self.share_elsewhere + floor))
        odds[:, :FIRST_WORD] = 0
        # From 0 to 1: how surely a word marks the style, and how surely it marks the others.
        self.own, self.foreign = (
            np.clip((side - _FAINT) / (_CLEAR - _FAINT), 0, 1) for side in (odds, -odds)
        )
