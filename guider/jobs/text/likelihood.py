"""Held-out likelihood: exact for the plain LSTM, and a bound for models with a latent code."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from guider.data.sentences import Sentences, Words
from guider.data.spacing import bare
from guider.data.vocabulary import PAD, UNKNOWN, Vocabulary
from guider.engine.batching import scoring_batches
from guider.engine.step import IDS
from guider.jobs.text.model import TextModel
from guider.jobs.text.run import StoredTextRun
from guider.nn.noise import Noise
from guider.nn.softmax import log_probabilities


def spelling_nats(words: Iterable[str], vocabulary: Vocabulary) -> float:
    """What it costs to spell words out, each with a space to end it, byte by byte. A byte is as
    likely as it is in the vocabulary's words."""

    def counts(words: Iterable[str]) -> np.ndarray:
        spelled = "".join(f"{bare(word)} " for word in words).encode()
        return np.bincount(np.frombuffer(spelled, np.uint8), minlength=256)

    known = counts(vocabulary.words) + 1
    return float(-counts(words) @ np.log(known / known.sum()))


def per_character(nats: float, sentences: Sequence[Words], run: StoredTextRun) -> float:
    """From the model's total on those sentences. Each sentence's end counts as a character."""
    if run.tokens is run.vocabulary:
        words = list(itertools.chain.from_iterable(sentences))
        unknown = np.equal(run.vocabulary.encode(words), UNKNOWN)
        nats += spelling_nats(itertools.compress(words, unknown), run.vocabulary)
    return nats / sum(len(run.tokenizer.join(words)) + 1 for words in sentences)


class Likelihood:
    """Always in float32 with the full softmax, however the model was trained."""

    def __init__(self, model: TextModel) -> None:
        self._model = model
        signature = [IDS, *(tf.TensorSpec([], kind) for kind in (tf.int64, tf.int64, tf.float32))]
        self._weigh = tf.function(self._log_weights, input_signature=signature, autograph=False)

    def _log_weights(
        self, ids: tf.Tensor, batch: tf.Tensor, draw: tf.Tensor, temperature: tf.Tensor
    ) -> tf.Tensor:
        """[2, B]: log p(x | z) p(z) / q(z | x) for one draw of z, and the KL term."""
        noise = Noise.whole(draw, batch, tf.shape(ids)[0]).named("likelihood")
        logits, code = self._model(ids, noise=noise)
        given_code = tf.reduce_sum(log_probabilities(logits.at(temperature), ids, ids != PAD), 1)
        if code is None:
            return tf.stack([given_code, tf.zeros_like(given_code)])
        return tf.stack([given_code + code.log_ratio, code.kl])

    def __call__(
        self, text: Sentences, draws: int = 1, progress: bool = False, temperature: float = 1.0
    ) -> dict[str, float]:
        """`nll` is in nats a word, counting each sentence's end token as one."""
        guided = self._model.latent > 0
        draws = draws if guided else 1
        total = kl = 0.0
        batches = list(scoring_batches(text.lengths))
        for index, rows in enumerate(
            tqdm(
                batches, "likelihood", unit="batch", leave=False, disable=None if progress else True
            )
        ):
            ids = text.padded(rows)
            found = [self._weigh(ids, index, draw, temperature) for draw in range(draws)]
            weights, kls = np.stack(found, 1)
            total += float(np.sum(np.logaddexp.reduce(weights.astype(float)) - math.log(draws)))
            kl += float(kls[0].sum())
        nll = -total / int(text.widths.sum())
        scores = {
            "nll": nll,
            "perplexity": math.exp(min(nll, 700)),
            "unknown_share": float(np.mean(text.ids == UNKNOWN)),
        }
        return scores | {"kl": kl / len(text)} if guided else scores
