"""The distribution over the vocabulary: exact, or estimated from a sample of words in training.

Only the words that count are multiplied out, a block at a time. So padding costs nothing here,
and no [B, T, V] tensor is ever held.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import END
from guider.nn import devices
from guider.nn.gradients import own_gradient
from guider.nn.noise import Noise
from guider.nn.precision import operand, product, raw_product, summed_outer_products
from guider.nn.sequences import Tensors, weights_of

BARRED = -1e9


class Logits(NamedTuple):
    """(vectors · kernelᵀ + bias) * gate, not yet multiplied out. With no kernel, the vectors."""

    vectors: tf.Tensor  # [B, T, E]
    kernel: tf.Tensor | None = None  # [V, E]
    bias: tf.Tensor | None = None  # [V]
    gate: tf.Tensor | None = None  # [B, T, V]

    def at(self, temperature: tf.Tensor | float) -> "Logits":
        bias = None if self.bias is None else self.bias / temperature
        return self._replace(vectors=self.vectors / temperature, bias=bias)

    def dense(self) -> tf.Tensor:
        """[B, T, V]."""
        if self.kernel is None:
            return self.vectors
        scores = product(self.vectors, self.kernel, transpose_b=True) + self.bias
        return scores if self.gate is None else scores * self.gate


class Bars(NamedTuple):
    """The ids that a sampler never draws. It never starts with the end token either."""

    ids: Sequence[int]

    def anywhere(self, size: int) -> tf.Tensor:
        """[size] to add to logits."""
        return tf.constant(np.where(np.isin(np.arange(size), self.ids), BARRED, 0), tf.float32)

    @staticmethod
    def at_start(size: int, first: tf.Tensor) -> tf.Tensor:
        """[..., size] to add to the logits of the words that are `first` in their sentence."""
        return tf.where(tf.expand_dims(first, -1) & (tf.range(size) == END), BARRED, 0.0)


class BiasedKernel(NamedTuple):
    """The bias and the first word's bar as further columns of a kernel, so that a product gives
    the logits with no more passes over them. bfloat16 needs two columns to hold the bias."""

    matrix: tf.Tensor  # [V, E + 4], an even width

    @classmethod
    def of(cls, kernel: tf.Tensor, bias: tf.Tensor) -> "BiasedKernel":
        coarse = tf.bitcast(tf.bitcast(bias, tf.int32) & -(2**16), tf.float32)
        more = coarse, bias - coarse, Bars.at_start(bias.shape[0], True), tf.zeros_like(bias)
        return cls(operand(tf.concat([kernel, tf.stack(more, 1)], 1)))

    @staticmethod
    def rows(vectors: tf.Tensor, first: tf.Tensor) -> tf.Tensor:
        """What it multiplies, for vectors [..., E] of words that may be `first`."""
        ones = tf.ones_like(vectors[..., 0])
        return tf.concat([vectors, tf.stack([ones, ones, ones * weights_of(first), ones], -1)], -1)


class Likelihood(NamedTuple):
    total: tf.Tensor  # Σ weight * log p(word), through which the gradient passes
    words: tf.Tensor  # [B, T] log p(word), 0 where it does not count; it has no gradient


def log_probabilities(
    logits: Logits, words: tf.Tensor, counted: tf.Tensor, bars: Bars | None = None
) -> tf.Tensor:
    """Exact log p(word), [B, T], with no gradient. It is 0 where `counted` is False."""
    return _likelihood(logits, words, counted, None, bars).words


def weighted_likelihood(
    logits: Logits,
    words: tf.Tensor,
    counted: tf.Tensor,
    weights: tf.Tensor | float = 1.0,
    bars: Bars | None = None,
) -> Likelihood:
    """Exact. No gradient passes into `weights`, which may be a policy's advantages."""
    return _likelihood(logits, words, counted, weights, bars)


def sampled_likelihood(
    logits: Logits, words: tf.Tensor, counted: tf.Tensor, samples: int, noise: Noise
) -> Likelihood:
    """Sampled softmax: log p(word | it is the target or one of about `samples` drawn words).

    Word v is drawn with probability π_v, and its logit lowered by log π_v. That is a true
    conditional likelihood, so its maximum is at the same distribution as the full softmax's.
    """
    vectors, kernel, bias, gate = logits
    if kernel is None or gate is not None or not 0 < samples < kernel.shape[0]:
        return weighted_likelihood(logits, words, counted)
    chances = inclusion_probabilities(kernel.shape[0], samples)
    # A fixed number of places, which the draw overflows once in some thousands of steps.
    places = min(len(chances), math.ceil(chances.sum() + 3.5 * (chances @ (1 - chances)) ** 0.5))
    drawn = noise.shared_uniform("softmax", len(chances)) < chances
    candidates = _true_first(drawn)[:places]
    drawn &= tf.range(len(chances)) <= tf.reduce_max(candidates)
    bias = bias - np.log(chances)
    spare = tf.where(tf.gather(drawn, candidates), 0.0, BARRED)
    among = Logits(vectors, tf.gather(kernel, candidates), tf.gather(bias, candidates) + spare)
    targets = _scores(vectors, kernel, bias, words)
    return _blockwise(
        among, targets, counted, weights_of(counted), outside=~tf.gather(drawn, words)
    )


@functools.cache
def inclusion_probabilities(size: int, samples: int) -> np.ndarray:
    """Ids are in order of frequency, so π = min(1, k / rank), summing to about `samples`."""
    ranks = np.arange(1, size + 1)
    tails = np.cumsum(1 / ranks[::-1])[::-1] - 1 / ranks
    certain = ranks[np.searchsorted(ranks * (1 + tails), samples)]
    return np.minimum(1, certain / ranks).astype(np.float32)


def _true_first(flags: tf.Tensor) -> tf.Tensor:
    return tf.argsort(tf.cast(~flags, tf.int32), stable=True)


def _scores(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    # Rounded as the normaliser's operands are, so that the two agree.
    vectors, chosen = (tf.cast(operand(x), tf.float32) for x in (vectors, tf.gather(kernel, words)))
    return tf.reduce_sum(vectors * chosen, -1) + tf.gather(bias, words)


def _likelihood(
    logits: Logits,
    words: tf.Tensor,
    counted: tf.Tensor,
    weights: tf.Tensor | float | None,
    bars: Bars | None,
) -> Likelihood:
    vectors, kernel, bias, gate = logits
    weights = None if weights is None else tf.stop_gradient(weights) * weights_of(counted)
    first = tf.zeros_like(counted) | (tf.range(tf.shape(words)[1]) == 0)
    if kernel is not None and gate is None:
        barred = logits._replace(bias=bias + bars.anywhere(kernel.shape[0])) if bars else logits
        targets = _scores(vectors, kernel, bias, words)
        return _blockwise(barred, targets, counted, weights, first=first if bars else None)
    scores = logits.dense()
    if bars:
        scores += bars.anywhere(scores.shape[-1]) + bars.at_start(scores.shape[-1], first)
    found = tf.where(counted, -tf.nn.sparse_softmax_cross_entropy_with_logits(words, scores), 0.0)
    total = tf.reduce_sum(found * (0.0 if weights is None else weights))
    return Likelihood(total, tf.stop_gradient(found))


def _blockwise(
    logits: Logits,
    targets: tf.Tensor,
    counted: tf.Tensor,
    weights: tf.Tensor | None,
    outside: tf.Tensor | None = None,
    first: tf.Tensor | None = None,
) -> Likelihood:
    """log p = target - log Σ exp(logits), where a target that is `outside` them joins the sum.

    The `weights` are known, so each block's gradient is taken while its logits are at hand.
    """
    assert logits.kernel is not None
    (size, width), count = logits.kernel.shape, tf.size(counted)
    block = devices.tiling().softmax_rows(size, counted.shape[0])
    order = _true_first(tf.reshape(counted, [-1]))
    places = tf.math.invert_permutation(order)
    blocks = -(-tf.reduce_sum(tf.cast(counted, tf.int32)) // block)

    def in_blocks(x: tf.Tensor, *inner: int) -> tf.Tensor:
        rows = tf.gather(tf.reshape(x, [-1, *inner]), tf.pad(order, [[0, -count % block]]))
        return tf.reshape(rows, [-1, block, *inner])

    def in_place(x: tf.Tensor, *inner: int) -> tf.Tensor:
        rows = tf.gather(tf.reshape(x, [-1, *inner]), places)
        return tf.reshape(rows, [*tf.unstack(tf.shape(counted), 2), *inner])

    @own_gradient
    def run(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor) -> tuple:
        rows = BiasedKernel.rows(in_blocks(vectors, width), first is not None and in_blocks(first))
        scores, kernel = in_blocks(targets), BiasedKernel.of(kernel, bias).matrix
        joins = in_blocks(tf.zeros_like(counted) if outside is None else outside)
        spare = tf.reshape(tf.range(tf.size(scores)) >= count, [-1, block])
        pulls = None if weights is None else tf.where(spare, 0.0, in_blocks(weights))

        def body(index: tf.Tensor, found: tf.Tensor, gradients: Tensors) -> tuple:
            z = raw_product(rows[index], kernel, transpose_b=True)
            top = tf.reduce_max(z, 1, keepdims=True)
            odds = tf.exp(z - top)
            total = tf.reduce_sum(odds, 1)
            margin = top[:, 0] + tf.math.log(total) - scores[index]
            found = _put(found, index, -tf.where(joins[index], tf.nn.softplus(margin), margin))
            if pulls is None:
                return index + 1, found, gradients
            d_targets, d_rows, d_kernel = gradients
            pull = pulls[index] * tf.where(joins[index], tf.sigmoid(margin), 1.0)
            # d z = scale * odds. The scale joins the thin side of each product.
            scale, thin = (-pull / total)[:, None], operand(odds)
            gradients = (
                _put(d_targets, index, pull),
                _put(d_rows, index, scale * raw_product(thin, kernel)[:, :width]),
                d_kernel + summed_outer_products(scale * rows[index], thin),
            )
            return index + 1, found, gradients

        zeros = (
            tf.zeros_like(scores),
            tf.zeros_like(rows[..., :width]),
            tf.zeros(kernel.shape[::-1]),
        )
        _, found, gradients = tf.while_loop(
            lambda index, *_: index < blocks, body, (0, zeros[0], () if pulls is None else zeros)
        )
        found = tf.where(counted, in_place(found), 0.0)

        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> Tensors:
            d_targets, d_rows, d_joined = gradients
            d_kernel, d_bias = d_joined[:width], d_joined[width]
            parts = in_place(d_rows, width), tf.transpose(d_kernel), d_bias, in_place(d_targets)
            return tuple(upstream * part for part in parts)

        return (tf.reduce_sum(found * (0.0 if weights is None else weights)), found), gradient

    total, found = run(logits.vectors, logits.kernel, logits.bias, targets)
    return Likelihood(total, tf.stop_gradient(found))


def _put(blocks: tf.Tensor, index: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(blocks, [[index]], values[None])
