"""Measures whether the guider really works, on held-out text."""

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import FIRST_WORD, PAD
from guider.engine.batching import scoring_batches
from guider.engine.step import IDS
from guider.jobs.text.model import TextModel
from guider.jobs.text.settings import TextSettings
from guider.nn.feature_matching import cosine, feature_rewards, future_features
from guider.nn.noise import Noise
from guider.nn.sequences import lengths_of
from guider.runs.writer_settings import GuiderSettings

_MOST_SENTENCES = 200


def spoiled_versions(text: Sentences, words: int) -> dict[str, Sentences]:
    """Each sentence with its words shuffled, drawn at random, or one of them repeated."""
    random = np.random.default_rng(0)
    rows = [text[row] for row in range(len(text))]
    return {
        "shuffled": Sentences.from_ids(random.permutation(row) for row in rows),
        "random": Sentences.from_ids(random.integers(FIRST_WORD, words, len(row)) for row in rows),
        "repeated": Sentences.from_ids([random.choice(row)] * len(row) for row in rows),
    }


def guider_checks(model: TextModel, settings: TextSettings) -> "GuiderChecks | None":
    return GuiderChecks(model, settings.lookahead) if isinstance(settings, GuiderSettings) else None


class GuiderChecks:
    """Codes come from the prior, so the guider is told nothing of the words to come."""

    def __init__(self, model: TextModel, lookahead: int) -> None:
        self._model, self._lookahead = model, lookahead
        signature = [IDS, tf.TensorSpec([None, model.latent])]
        self._measure = tf.function(self._per_word, input_signature=signature, autograph=False)

    def word_rewards(self, ids: np.ndarray, codes: tf.Tensor) -> np.ndarray:
        """Equation 10 for sentences [B, T] that were written from `codes`."""
        return self._measure(ids, codes)["reward"].numpy()

    def _per_word(self, ids: tf.Tensor, codes: tf.Tensor) -> dict[str, tf.Tensor]:
        assert self._model.writer.predictor
        plan = self._model.writer.predictor.plan(ids, codes)
        future = future_features(plan, self._lookahead)
        return {
            "reward": feature_rewards(plan, self._lookahead),
            "late": 2 * tf.range(tf.shape(ids)[1]) >= lengths_of(ids)[:, None],
            "guider": cosine(future, plan.prediction),
            "copy": cosine(future, plan.before),
            "direction": cosine(future - plan.before, plan.change),
            "features": plan.after[:, -1],
        }

    def _over(self, text: Sentences) -> dict[str, np.ndarray]:
        """Each word's measures, and each sentence's features."""
        parts = []
        for ids in map(text.padded, scoring_batches(text.lengths)):
            found = self._measure(ids, self._model.prior(Noise.whole(0, 0, len(ids))))
            features = {"features": found.pop("features").numpy()}
            parts.append(features | {key: x.numpy()[ids != PAD] for key, x in found.items()})
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def __call__(self, text: Sentences) -> dict[str, float]:
        text = text.where(np.arange(len(text)) < _MOST_SENTENCES)
        real = self._over(text)
        scores = {f"{key}_cosine": real[key].mean() for key in ("guider", "copy", "direction")}
        scores["live_features"] = np.mean(real["features"].std(axis=0) > 1e-3)
        spoiled = spoiled_versions(text, self._model.words)
        for name, values in {
            "real": real,
            **{n: self._over(s) for n, s in spoiled.items()},
        }.items():
            scores[f"reward_{name}"] = values["reward"].mean()
            scores[f"late_reward_{name}"] = values["reward"][values["late"]].mean()
        return {key: float(value) for key, value in scores.items()}
