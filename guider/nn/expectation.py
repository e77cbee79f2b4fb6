"""Losses that reach a generator through its whole distribution at each word, with no reward."""

from collections.abc import Callable

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.nn.discriminator import SentenceCNN
from guider.nn.gradients import own_gradient
from guider.nn.noise import Noise
from guider.nn.precision import operand, raw_product, summed_outer_products
from guider.nn.sequences import Tensors, swap_batch_and_time, weights_of
from guider.nn.softmax import Bars, Logits

# From a position and the log probabilities there, to scores to take a softmax of, and each word's
# cost. All three are [B, V].
Costs = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


def log_distribution(logits: Logits, time: tf.Tensor, bars: Bars) -> tf.Tensor:
    """[B, V] at one position."""
    assert logits.kernel is not None and logits.gate is None
    size, vectors = logits.kernel.shape[0], tf.gather(logits.vectors, time, axis=1)
    scores = raw_product(vectors, logits.kernel, transpose_b=True) + logits.bias
    return tf.nn.log_softmax(scores + bars.anywhere(size) + bars.at_start(size, time == 0))


def expected_costs(
    logits: Logits,
    counted: tf.Tensor,
    bars: Bars,
    costs: Costs,
    temperature: tf.Tensor | float = 1.0,
) -> tf.Tensor:
    """Σ_t Σ_v softmax(score_t / temperature)_v cost_tv, over the `counted` positions.

    The gradient takes the costs as constants, and a score as its logit plus a constant. It is found
    a position at a time, so no [B, T, V] tensor is held.
    """
    weights = weights_of(counted)
    longest = tf.reduce_max(tf.where(counted, tf.range(tf.shape(counted)[1]) + 1, 0))

    @own_gradient
    def run(vectors: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple:
        fixed = Logits(vectors, operand(kernel), bias)

        def body(time: tf.Tensor, total: tf.Tensor, gradients: Tensors) -> tuple:
            scores, cost = costs(time, log_distribution(fixed, time, bars))
            chances = tf.nn.softmax(scores / temperature)
            mean = tf.reduce_sum(chances * cost, 1, keepdims=True)
            weight = tf.gather(weights, time, axis=1)[:, None]
            d_scores = weight / temperature * chances * (cost - mean)
            d_vectors, d_kernel, d_bias = gradients
            gradients = (
                tf.tensor_scatter_nd_update(
                    d_vectors, [[time]], raw_product(d_scores, fixed.kernel)[None]
                ),
                d_kernel + summed_outer_products(tf.gather(vectors, time, axis=1), d_scores),
                d_bias + tf.reduce_sum(d_scores, 0),
            )
            return time + 1, total + tf.reduce_sum(weight * mean), gradients

        zeros = tuple(
            map(tf.zeros_like, (swap_batch_and_time(vectors), tf.transpose(kernel), bias))
        )
        _, total, (d_vectors, d_kernel, d_bias) = tf.while_loop(
            lambda time, *_: time < longest, body, (0, 0.0, zeros)
        )
        parts = swap_batch_and_time(d_vectors), tf.transpose(d_kernel), d_bias
        return total, lambda upstream: tuple(upstream * part for part in parts)

    return run(logits.vectors, logits.kernel, logits.bias)


def gumbel_scores(log_chances: tf.Tensor, chosen: tf.Tensor, noise: Noise) -> tf.Tensor:
    """log p + Gumbel noise [B, V], drawn given that it is largest at the `chosen` words.

    With those drawn from p, that is the plain Gumbel trick in the other order (Maddison et al.
    2014), so the usual sampler can write the sentences.
    """
    size = log_chances.shape[1]
    log_waits = tf.math.log(-tf.math.log(tf.maximum(noise.uniform("gumbel", size), 2.0**-24)))
    first = tf.gather(log_waits, chosen, batch_dims=1)[:, None]
    others = -first - tf.nn.softplus(log_waits - log_chances - first)
    return tf.where(tf.range(size) == chosen[:, None], -first, others)


def word_gradients(
    network: SentenceCNN, ids: tf.Tensor, loss: Callable[[tf.Tensor], tf.Tensor]
) -> tuple[tf.Tensor, tf.Tensor]:
    """A `loss` of the network's features, and its gradient for each word's embedding [B, T, E]."""
    embedded = network.convolution.embedding(ids)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(embedded)
        value = loss(network.features(ids, embedded))
    return value, tape.gradient(value, embedded)


def straight_through(
    logits: Logits,
    ids: tf.Tensor,
    bars: Bars,
    network: SentenceCNN,
    gradients: tf.Tensor,
    temperature: tf.Tensor | float,
    noise: Noise | None = None,
) -> tf.Tensor:
    """Zero, with the gradient that `word_gradients` would give the logits if each word of `ids`
    were softmax(logits / temperature). With `noise`, the logits have Gumbel noise added."""
    table = operand(network.convolution.embedding(tf.range(logits.bias.shape[0])))  # type: ignore[union-attr]

    def costs(time: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if noise is not None:
            scores = gumbel_scores(scores, tf.gather(ids, time, axis=1), noise.numbered(time))
        return scores, raw_product(tf.gather(gradients, time, axis=1), table, transpose_b=True)

    total = expected_costs(logits, ids != PAD, bars, costs, temperature)
    return total - tf.stop_gradient(total)
