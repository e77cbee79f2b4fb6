"""The CNN that classifies sentences, as real or generated for one."""

import tensorflow as tf

from guider.nn.encoder import CausalConvolution
from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout

_WINDOW = 4


class SentenceCNN(Network):
    def __init__(self, name: str, words: int, filters: int, outputs: int) -> None:
        super().__init__(name)
        self.convolution = CausalConvolution(f"{name}.cnn", words, filters // 4, filters, _WINDOW)
        self.verdict = Linear(f"{name}.verdict", filters, outputs, gain=0.1)

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Logits [B, outputs]."""
        return self.verdict(dropout("features", self.features(ids)))

    def features(self, ids: tf.Tensor, embedded: tf.Tensor | None = None) -> tf.Tensor:
        """[B, filters]. Given the words as `embedded`, a gradient can be taken for each."""
        return tf.reduce_max(self.convolution(ids, embedded), 1)


class Discriminator(SentenceCNN):
    """With a `latent` size, it can also guess the code that a sample started from."""

    def __init__(self, words: int, filters: int, latent: int = 0) -> None:
        super().__init__("discriminator", words, filters, 1)
        self.code = Linear("discriminator.code", filters, latent, gain=0.1) if latent else None

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B] logits of being real. Their sigmoid is the final reward r^f."""
        return super().call(ids, dropout)[:, 0]
