"""The final reward of a caption: a text metric against its image's training references."""

import numpy as np

from guider.data.sentences import Sentences
from guider.data.vocabulary import END, PAD
from guider.metrics.references import References


class MetricReward:
    """The end token counts as a word. Otherwise captions learn to stop in mid-phrase."""

    def __init__(self, metric: str, references: Sentences, owners: np.ndarray) -> None:
        ids = np.insert(references.ids, references.offsets[1:], END)
        ended = Sentences(ids, references.offsets + np.arange(len(references) + 1))
        self._metric, self._references = metric, References(ended, owners)

    def __call__(self, ids: np.ndarray, images: np.ndarray) -> np.ndarray:
        """[B] for padded captions [B, T] of the training images [B]."""
        present = ids != PAD
        text = Sentences(ids[present], np.append(0, present.sum(axis=1).cumsum()))
        if self._metric == "cider":
            return self._references.cider(text, images).astype(np.float32)
        # Unsmoothed, most captions would have a BLEU-4 of 0.
        counts = self._references.bleu_counts(text, images)
        return counts.scores(smoothing=1)[:, 3].astype(np.float32)
