"""The CNN that turns a sentence, or any prefix of one, into a feature vector."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import END, PAD
from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import Noise
from guider.nn.precision import product
from guider.nn.sequences import Tensors, delayed, permuted, scan, swap_batch_and_time, weights_of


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

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.activations(self.taps(ids), ids)


def shuffled_order(ids: tf.Tensor, noise: Noise) -> tf.Tensor:
    """[B, T]: each sentence's places in a random order, with its end token still last."""
    keys = noise.uniform("shuffle", tf.shape(ids)[1])
    return tf.argsort(tf.where(ids == END, 1.0, tf.where(ids == PAD, 2.0, keys)))


class Encoder(Network):
    """f_t = Enc(Y_1..t) = max over i ≤ t of a_i, less a learned centre. The empty prefix has a = 0.

    Uncentred, all features are positive and any two have a cosine near 1.
    """

    def __init__(self, words: int, embedding: int, features: int, window: int) -> None:
        super().__init__("encoder")
        self.size = features
        self.convolution = CausalConvolution("encoder.cnn", words, embedding, features, window)
        self.centre = self.weight("centre", (features,))
        self.order = Linear("encoder.order", features, 1)

    def call(self, ids: tf.Tensor, order: tf.Tensor | None = None) -> Encoding:
        """Every prefix's feature in one pass. No gradient passes through those."""
        taps, centre = self.convolution.taps(ids), tf.stop_gradient(self.centre)
        activations = self.convolution.activations(taps, ids)

        def running_max(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
            peak = tf.maximum(state[0], x[0])
            return (peak,), (peak,)

        by_time = swap_batch_and_time(tf.stop_gradient(activations))
        empty = (tf.zeros_like(by_time[0]),)
        peaks = swap_batch_and_time(scan(running_max, (by_time,), empty)[0][0])
        order_loss = None
        if order is not None:  # the same words, so they are not multiplied again
            shuffled = self.convolution.activations(permuted(taps, order), ids)
            order_loss = self._order_loss(activations, shuffled)
        sentences = tf.reduce_max(activations, 1) - centre
        return Encoding(sentences, delayed(peaks, 1) - centre, peaks - centre, order_loss)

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

    def empty_state(self, batch: tf.Tensor | int) -> Tensors:
        """The running maximum, then what earlier words add to each coming activation."""
        return (tf.zeros([batch, self.size]),) * self.convolution.window

    def advance(
        self, taps: tf.Tensor, counts: tf.Tensor, state: Tensors
    ) -> tuple[tf.Tensor, Tensors]:
        """Adds one word, given as its taps, to a prefix in constant time, where `counts` is 1."""
        peak, *pending = state
        *soon, latest = tf.split(taps, self.convolution.window, 1)
        now, *later = (tap + waiting for tap, waiting in zip(soon, pending, strict=True))
        peak = tf.maximum(peak, (now + self.convolution.bias) * counts)
        return peak - self.centre, (peak, *later, latest)
