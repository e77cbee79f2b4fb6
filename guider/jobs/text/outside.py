"""Scores sentences by pretrained models, which know more than the training text."""

import functools
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from guider.errors import UserError, missing_extra
from guider.runs.judge_settings import OutsideSettings

_FEWEST = 40


def _shuffled(texts: Sequence[str]) -> list[str]:
    """A file may be sorted."""
    kept = sorted(text for text in texts if text.strip())
    return random.Random(0).sample(kept, len(kept))


class OutsideJudges:
    """Samples are compared with one half of the references. The other half gets real text's scores.

    The distances depend on the number of sentences, so all three sets have the same number.
    """

    def __init__(self, settings: OutsideSettings, references: Sequence[str]) -> None:
        real = _shuffled(references)
        if len(real) < 2 * _FEWEST:
            raise UserError(f"--outside needs {2 * _FEWEST} real sentences, not {len(real)}.")
        try:
            from guider.metrics import distributions
        except ImportError as error:
            raise missing_extra("--outside", "judges") from error
        from guider.judges import pretrained  # here, since scoring files needs no TensorFlow

        self._settings, self._distributions = settings, distributions
        self._references, self._real = real[: len(real) // 2], real[len(real) // 2 :]
        self._language = pretrained.language_judge(settings.lm_judge)
        self._embed = pretrained.sentence_embedder(settings.embedding_judge)
        self._embedded_references = functools.cache(lambda n: self._embed(self._references[:n]))

    def scores(self, samples: Sequence[str]) -> dict[str, Any]:
        settings, distances, texts = self._settings, self._distributions, _shuffled(samples)
        count = min(len(texts), len(self._references), settings.judged_samples)
        if count < _FEWEST:
            raise UserError(f"--outside needs {_FEWEST} samples, not {count}.")
        sets: tuple[np.ndarray, ...] = self._embedded_references(count), self._embed(texts[:count])
        return {
            "pretrained_nll": self._language.nll(texts[:count]),
            "frechet_distance": distances.frechet_distance(*sets),
            "mauve": distances.mauve_score(*sets),
            "two_sample_accuracy": distances.two_sample_accuracy(*sets),
            "judged_samples": count,
            "lm_judge": self._language.model.public_name,
            "embedding_judge": self._embed.model.public_name,
        }

    def real_text(self, count: int) -> dict[str, Any]:
        """To stand beside so many samples."""
        return self.scores(self._real[:count])
