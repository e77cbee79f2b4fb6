"""The CNN that turns a sentence, or any prefix of one, into a feature vector."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import END, PAD
from guider.engine.layers import Embedding, Linear, Network
from guider.engine.noise import Noise
from guider.engine.packing import Packed, Tensors, scan
from guider.engine.precision import product


class Encoding(NamedTuple):
    sentences: tf.Tensor  # [B, F]
    before: tf.Tensor  # [N, F] f_{t-1} for each word t
    after: tf.Tensor  # [N, F] f_t
    order_loss: tf.Tensor | None  # [N], given a shuffled copy of the text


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

    def call(self, *texts: Packed) -> list[tf.Tensor]:
        """[N, filters] for each text. Each different word among them is multiplied only once."""
        windows = [[text.earlier_words(k, PAD) for k in range(self.window)] for text in texts]
        words = tf.concat([tf.stack(columns) for columns in windows], 1)
        distinct, which = tf.unique(tf.reshape(words, [-1]))
        tables = tf.split(self.taps(distinct), self.window, 1)
        sums = _gathered_sum(tf.reshape(which, [self.window, -1]), *tables)
        sizes = tf.stack([tf.size(text.words) for text in texts])
        return tf.split(tf.nn.relu(tf.nn.bias_add(sums, self.bias)), sizes)


@tf.custom_gradient
def _gathered_sum(index: tf.Tensor, *tables: tf.Tensor) -> tuple:
    """Σ_k tables[k][index[k]], with dense gradients."""
    rows = tf.unstack(index, len(tables))

    def gradient(upstream: tf.Tensor) -> list:
        size = tf.shape(tables[0])[0]
        return [None, *(tf.math.unsorted_segment_sum(upstream, row, size) for row in rows)]

    return tf.add_n(list(map(tf.gather, tables, rows))), gradient


def max_over_time(activations: tf.Tensor, text: Packed) -> tf.Tensor:
    """[N, filters] to [B, filters]."""
    return tf.math.unsorted_segment_max(activations, text.rows, text.batch_size)


def shuffle_words(text: Packed, noise: Noise) -> Packed:
    """Each sentence in a random order, with its end token still last."""
    ids = text.unpack(text.words)
    keys = noise.uniform("shuffle", tf.shape(ids)[1])
    keys = tf.where(ids == END, 1.0, tf.where(ids == PAD, 2.0, keys))
    return text._replace(words=text.pack(tf.gather(ids, tf.argsort(keys), batch_dims=1)))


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

    def call(self, text: Packed, shuffled: Packed | None = None) -> Encoding:
        """Every prefix's feature in one pass. No gradient passes through those."""
        activations, *spoiled = self.convolution(text, *([] if shuffled is None else [shuffled]))
        centre = tf.stop_gradient(self.centre)

        def running_max(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
            peak = tf.maximum(state[0], x[0])
            return (state[0] - centre, peak - centre), (peak,)

        empty = tf.zeros([text.batch_size, self.size])
        (before, after), _ = scan(
            running_max, (tf.stop_gradient(activations),), (empty,), text, (self.size,) * 2
        )
        order_loss = self._order_loss(activations, *spoiled) if spoiled else None
        sentences = max_over_time(activations, text) - centre
        return Encoding(sentences, before.joined(), after.joined(), order_loss)

    def _order_loss(self, real: tf.Tensor, shuffled: tf.Tensor) -> tf.Tensor:
        """The cross entropy of telling each window of real words from one of shuffled words.

        The latent code alone teaches the encoder too little to keep its features alive, and
        features that ignore word order cannot reward it.
        """
        return (tf.nn.softplus(-self.order(real)) + tf.nn.softplus(self.order(shuffled)))[:, 0]

    def own_loss(self, encoding: Encoding, order_weight: float) -> tf.Tensor:
        """[N]: what the encoder learns apart from any decoder. It needs a shuffled text."""
        assert encoding.order_loss is not None
        return order_weight * encoding.order_loss + self.centring_loss(encoding.after)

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
