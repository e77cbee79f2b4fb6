"""The CNN that turns a sentence, or any prefix of one, into a feature vector."""

import functools
from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import END, PAD
from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import Noise
from guider.nn.precision import product
from guider.nn.sequences import (
    Tensors,
    delayed,
    lengths_of,
    permuted,
    scan,
    swap_batch_and_time,
    weights_of,
)


class Encoding(NamedTuple):
    sentences: tf.Tensor  # [B, F]
    before: tf.Tensor  # [B, T, F] f_{t-1} for each word t
    after: tf.Tensor  # [B, T, F] f_t; past the end, the whole sentence's
    order_loss: tf.Tensor | None  # [B, T], given an order to shuffle the words in


class CausalConvolution(Network):
    """a_t = relu(b + Σ_k W_k e(y_{t-k})), which reads no word after t."""

    def __init__(self, name: str, words: int, embedding: int, filters: int, window: int) -> None:
        super().__init__(name)
        self.filters, self.window = filters, window
        self.embedding = Embedding(f"{name}.embedding", words, embedding)
        deviation = 0.5 * (window * embedding) ** -0.5
        self.kernel = self.weight("kernel", (embedding, window * filters), deviation)
        self.bias = self.weight("bias", (filters,))

    def taps(self, words: tf.Tensor) -> tf.Tensor:
        """[..., window * filters]: W_k e(y) for each k. Padding gives zeros."""
        return product(self.embedding(words) * weights_of(words != PAD)[..., None], self.kernel)

    def activations(self, taps: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """[B, T, filters], with zeros for padding."""
        sums = tf.add_n([delayed(tap, k) for k, tap in enumerate(tf.split(taps, self.window, 2))])
        return tf.nn.relu(sums + self.bias) * weights_of(ids != PAD)[:, :, None]

    def call(self, ids: tf.Tensor, embedded: tf.Tensor | None = None) -> tf.Tensor:
        """The activations, by one product with each window of words, so that no taps are held."""
        present = weights_of(ids != PAD)[:, :, None]
        embedded = (self.embedding(ids) if embedded is None else embedded) * present
        windows = tf.concat([delayed(embedded, k) for k in range(self.window)], 2)
        kernel = tf.concat(tf.split(self.kernel, self.window, 1), 0)
        return tf.nn.relu(product(windows, kernel) + self.bias) * present

    def empty_state(self, batch: tf.Tensor | int) -> Tensors:
        """The running maximum, then what earlier words add to each coming activation."""
        return (tf.zeros([batch, self.filters]),) * self.window

    def advance(self, taps: tf.Tensor, counts: tf.Tensor, state: Tensors) -> Tensors:
        """Adds one word, given as its taps, to a prefix in constant time, where `counts` is 1."""
        peak, *pending = state
        *soon, latest = tf.split(taps, self.window, 1)
        now, *later = (tap + waiting for tap, waiting in zip(soon, pending, strict=True))
        return tf.maximum(peak, (now + self.bias) * counts), *later, latest


def running_maxima(activations: tf.Tensor) -> tf.Tensor:
    """[B, T, F]: each prefix's. No gradient passes through them."""

    def step(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
        peak = tf.maximum(state[0], x[0])
        return (peak,), (peak,)

    by_time = swap_batch_and_time(tf.stop_gradient(activations))
    return swap_batch_and_time(scan(step, (by_time,), (tf.zeros_like(by_time[0]),))[0][0])


def shuffled_order(ids: tf.Tensor, noise: Noise) -> tf.Tensor:
    """[B, T]: each sentence's places in a random order, with its end token still last."""
    keys = noise.uniform("shuffle", tf.shape(ids)[1])
    return tf.argsort(tf.where(ids == END, 1.0, tf.where(ids == PAD, 2.0, keys)))


class Encoder(Network):
    """f_t = Enc(Y_1..t) = max over i ≤ t of a_i, less a learned centre. The empty prefix has a = 0.

    Uncentred, all features are positive and any two have a cosine near 1. With a `span`, the
    maximum is over only so many of a prefix's last words, so it goes on changing in a long one.
    """

    def __init__(
        self, words: int, embedding: int, features: int, window: int, span: int = 0
    ) -> None:
        super().__init__("encoder")
        self.size, self.span = features, span
        self.convolution = CausalConvolution("encoder.cnn", words, embedding, features, window)
        self.centre = self.weight("centre", (features,))
        self.order = Linear("encoder.order", features, 1)

    def call(self, ids: tf.Tensor, order: tf.Tensor | None = None) -> Encoding:
        """Every prefix's feature in one pass. No gradient passes through those."""
        taps, centre = self.convolution.taps(ids), tf.stop_gradient(self.centre)
        activations = self.convolution.activations(taps, ids)
        peaks, order_loss = self._maxima(activations, ids), None
        if order is not None:  # the same words, so they are not multiplied again
            shuffled = self.convolution.activations(permuted(taps, order), ids)
            order_loss = self._order_loss(activations, shuffled)
        sentences = tf.reduce_max(activations, 1) - centre
        return Encoding(sentences, delayed(peaks, 1) - centre, peaks - centre, order_loss)

    def _maxima(self, activations: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        if not self.span:
            return running_maxima(activations)
        earlier = (delayed(tf.stop_gradient(activations), back) for back in range(self.span))
        places = tf.minimum(tf.range(tf.shape(ids)[1]), lengths_of(ids)[:, None] - 1)
        return tf.gather(functools.reduce(tf.maximum, earlier), places, batch_dims=1)

    def empty_state(self, batch: tf.Tensor | int) -> tuple[Tensors, Tensors]:
        """The convolution's, and with a `span` the last words' activations."""
        state = self.convolution.empty_state(batch)
        return state, state[:1] * max(self.span - 1, 0)

    def advance(
        self, taps: tf.Tensor, counts: tf.Tensor, state: tuple[Tensors, Tensors]
    ) -> tuple[tf.Tensor, tuple[Tensors, Tensors]]:
        """As the convolution's, with the new prefix's feature."""
        (peak, *pending), earlier = state
        own = self.convolution.advance(taps, counts, (0.0 if self.span else peak, *pending))
        recent = own[0], *earlier
        return functools.reduce(tf.maximum, recent) - self.centre, (own, recent[:-1])

    def _order_loss(self, real: tf.Tensor, shuffled: tf.Tensor) -> tf.Tensor:
        """The cross entropy of telling each window of real words from one of shuffled words.

        The latent code alone teaches the encoder too little to keep its features alive, and
        features that ignore word order cannot reward it.
        """
        kernel, bias = self.order.kernel[:, 0], self.order.bias
        real, shuffled = (tf.reduce_sum(x * kernel, 2) + bias for x in (real, shuffled))
        return tf.nn.softplus(-real) + tf.nn.softplus(shuffled)

    def own_loss(self, encoding: Encoding, order_weight: float) -> tf.Tensor:
        """[B, T]: what the encoder learns apart from any decoder. It needs an order."""
        assert encoding.order_loss is not None
        return order_weight * encoding.order_loss + self.centring_loss(encoding.after)

    def centring_loss(self, prefix_features: tf.Tensor) -> tf.Tensor:
        """[B, T], least when the centre is the mean prefix feature. It moves only the centre."""
        offset = self.centre - tf.stop_gradient(self.centre)
        return -tf.reduce_sum(tf.stop_gradient(prefix_features) * offset, 2) / self.size
