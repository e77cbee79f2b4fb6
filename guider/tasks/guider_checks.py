"""Measures whether the guider really works, on held-out text."""

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import FIRST_WORD
from guider.engine.batching import scoring_batches
from guider.engine.cluster import IDS
from guider.engine.noise import Noise
from guider.engine.packing import pack
from guider.models.rewards import cosine, feature_rewards, future_features
from guider.models.text_model import TextModel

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


class GuiderChecks:
    """Codes come from the prior, so the guider is told nothing of the words to come."""

    def __init__(self, model: TextModel, lookahead: int) -> None:
        self._model, self._lookahead = model, lookahead
        signature = [IDS, tf.TensorSpec([None, model.latent])]
        self._measure = tf.function(self._per_word, input_signature=signature, autograph=False)

    def word_rewards(self, ids: np.ndarray, codes: tf.Tensor) -> np.ndarray:
        """Equation 10 for sentences [B, T] that were written from `codes`."""
        rewards = self._measure(ids, codes)["reward"]
        return pack(tf.constant(ids)).unpack(rewards).numpy()

    def _per_word(self, ids: tf.Tensor, codes: tf.Tensor) -> dict[str, tf.Tensor]:
        text = pack(ids)
        reading = self._model.read(text, codes)
        assert reading.plan and reading.encoding
        future = future_features(reading.plan, text, self._lookahead)
        return {
            "reward": feature_rewards(reading.plan, text, self._lookahead),
            "late": 2 * text.times >= tf.gather(text.lengths, text.rows),
            "guider": cosine(future, reading.plan.prediction),
            "copy": cosine(future, reading.plan.before),
            "direction": cosine(future - reading.plan.before, reading.plan.change),
            "features": reading.encoding.sentences,
        }

    def _over(self, text: Sentences) -> dict[str, np.ndarray]:
        parts = [
            self._measure(text.padded(rows), self._model.prior(Noise.whole(0, 0, len(rows))))
            for rows in scoring_batches(text.lengths)
        ]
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
