"""The distribution over the vocabulary: exact, or estimated from a sample of words in training."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.engine.noise import Noise
from guider.engine.precision import operand, product

BARRED = -1e9


class Logits(NamedTuple):
    """(vectors · kernelᵀ + bias) * gate, not yet multiplied out."""

    vectors: tf.Tensor  # [N, E]
    kernel: tf.Tensor  # [V, E]
    bias: tf.Tensor  # [V]
    gate: tf.Tensor | None = None  # [N, V]

    def rows(self, rows: slice) -> "Logits":
        gate = None if self.gate is None else self.gate[rows]
        return self._replace(vectors=self.vectors[rows], gate=gate)


def bar(size: int, barred: Sequence[int]) -> tf.Tensor:
    """[size] to add to logits, which takes all probability from the `barred` ids."""
    return tf.constant(np.where(np.isin(np.arange(size), barred), BARRED, 0), tf.float32)


def log_probabilities(logits: Logits, words: tf.Tensor, barred: Sequence[int] = ()) -> tf.Tensor:
    """Exact log p(word)."""
    vectors, kernel, bias, gate = logits
    bars = bar(kernel.shape[0], barred)
    if gate is not None:
        gated = (product(vectors, kernel, transpose_b=True) + bias) * gate + bars
        return -tf.nn.sparse_softmax_cross_entropy_with_logits(words, gated)
    normaliser = _log_partition(vectors, kernel, bias + bars)
    return _scores(vectors, kernel, bias, words) - normaliser


def training_log_probabilities(
    logits: Logits, words: tf.Tensor, samples: int, noise: Noise
) -> tf.Tensor:
    """Sampled softmax: log p(word | it is the target or one of about `samples` drawn words).

    Word v is drawn with probability π_v, and its logit lowered by log π_v. That is a true
    conditional likelihood, so its maximum is at the same distribution as the full softmax's.
    """
    vectors, kernel, bias, gate = logits
    size = kernel.shape[0]
    if gate is not None or not 0 < samples < size:
        return log_probabilities(logits, words)
    chances = inclusion_probabilities(size, samples)
    drawn = noise.shared_uniform("softmax", size) < chances
    candidates = tf.where(drawn)[:, 0]
    bias = bias - np.log(chances)
    normaliser = _log_partition(vectors, tf.gather(kernel, candidates), tf.gather(bias, candidates))
    margin = normaliser - _scores(vectors, kernel, bias, words)
    # A target that was not drawn joins the normaliser.
    return -tf.where(tf.gather(drawn, words), margin, tf.nn.softplus(margin))


@functools.cache
def inclusion_probabilities(size: int, samples: int) -> np.ndarray:
    """Ids are in order of frequency, so π = min(1, k / rank), summing to about `samples`."""
    ranks = np.arange(1, size + 1)
    tails = np.cumsum(1 / ranks[::-1])[::-1] - 1 / ranks
    certain = ranks[np.searchsorted(ranks * (1 + tails), samples)]
    return np.minimum(1, certain / ranks).astype(np.float32)


def _scores(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    # Rounded as the normaliser's operands are, so that the two agree.
    vectors, chosen = (tf.cast(operand(x), tf.float32) for x in (vectors, tf.gather(kernel, words)))
    return tf.reduce_sum(vectors * chosen, 1) + tf.gather(bias, words)


@tf.custom_gradient
def _log_partition(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple:
    """log Σ exp(vectors · kernelᵀ + bias), with no element-wise pass over [N, V] going back."""
    logits = tf.nn.bias_add(product(vectors, tf.transpose(kernel)), bias)
    top = tf.reduce_max(logits, 1)
    with tf.control_dependencies([top]):  # lets the softmax overwrite the logits
        probabilities = tf.nn.softmax(logits)

    def gradient(upstream: tf.Tensor) -> tuple:
        upstream = tf.convert_to_tensor(upstream)[:, None]
        weights = operand(probabilities)
        return (
            upstream * product(weights, kernel),
            product(weights, upstream * vectors, transpose_a=True),
            tf.matmul(upstream, probabilities, transpose_a=True)[0],
        )

    return top - tf.math.log(tf.reduce_max(probabilities, 1)), gradient
