"""The CNN that turns a sentence, or any prefix of one, into a feature vector."""

from collections.abc import Callable

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.layers import Embedding, Network
from guider.engine.packing import Packed, Tensors, scan
from guider.engine.precision import product

WordMap = Callable[[tf.Tensor], tf.Tensor]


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
        """[n, window * filters]: W_k e(y) for each k. The padding before a sentence gives zeros."""
        real = tf.cast(words != PAD, tf.float32)[:, None]
        return product(self.embedding(words) * real, self.kernel)

    def call(self, text: Packed) -> tf.Tensor:
        """[N, filters]. Each different word of the batch is multiplied only once."""
        windows = tf.stack([text.earlier_words(k, PAD) for k in range(self.window)])
        distinct, which = tf.unique(tf.reshape(windows, [-1]))
        table = tf.reshape(self.taps(distinct), [-1, self.filters])
        index = tf.reshape(which, [self.window, -1]) * self.window + tf.range(self.window)[:, None]
        taps = [tf.gather(table, row) for row in tf.unstack(index, self.window)]
        return tf.nn.relu(tf.nn.bias_add(tf.add_n(taps), self.bias))


def max_over_time(activations: tf.Tensor, text: Packed) -> tf.Tensor:
    """[N, filters] to [B, filters]."""
    return tf.math.unsorted_segment_max(activations, text.rows, text.batch_size)


class Encoder(Network):
    """f_t = Enc(Y_1..t) = max over i ≤ t of a_i, less a learned centre. The empty prefix has a = 0.

    Uncentred, all features are positive and any two have a cosine near 1.
    """

    def __init__(self, words: int, embedding: int, features: int, window: int) -> None:
        super().__init__("encoder")
        self.size = features
        self.convolution = CausalConvolution("encoder.cnn", words, embedding, features, window)
        self.centre = self.weight("centre", (features,))

    def call(self, text: Packed) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each sentence's feature [B, F], and f_{t-1} and f_t for each word [N, F], in one pass.

        Gradients pass through the sentence features only.
        """
        activations = self.convolution(text)
        centre = tf.stop_gradient(self.centre)

        def running_max(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
            peak = tf.maximum(state[0], x[0])
            return (state[0] - centre, peak - centre), (peak,)

        empty = tf.zeros([text.batch_size, self.size])
        (before, after), _ = scan(
            running_max, (tf.stop_gradient(activations),), (empty,), text, (self.size,) * 2
        )
        return max_over_time(activations, text) - centre, before, after

    def centring_loss(self, prefix_features: tf.Tensor) -> tf.Tensor:
        """[N], least when the centre is the mean prefix feature. It moves only the centre."""
        offset = self.centre - tf.stop_gradient(self.centre)
        return -tf.linalg.matvec(tf.stop_gradient(prefix_features), offset) / self.size

    def empty_state(self, batch: tf.Tensor) -> Tensors:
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
