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
        return self.verdict(dropout("features", tf.reduce_max(self.convolution(ids), 1)))


class Discriminator(SentenceCNN):
    def __init__(self, words: int, filters: int) -> None:
        super().__init__("discriminator", words, filters, 1)

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B] logits of being real. Their sigmoid is the final reward r^f."""
        return super().call(ids, dropout)[:, 0]
