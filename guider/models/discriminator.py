"""The CNN that classifies sentences, as real or generated for one."""

import tensorflow as tf

from guider.engine.layers import Linear, Network
from guider.engine.noise import NO_DROPOUT, Dropout
from guider.engine.packing import Packed
from guider.models.encoder import CausalConvolution, max_over_time

_WINDOW = 4


class SentenceCNN(Network):
    def __init__(self, name: str, words: int, filters: int, outputs: int) -> None:
        super().__init__(name)
        self.convolution = CausalConvolution(f"{name}.cnn", words, filters // 4, filters, _WINDOW)
        self.verdict = Linear(f"{name}.verdict", filters, outputs, gain=0.1)

    def call(self, text: Packed, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """Logits [B, outputs]."""
        return self.verdict(dropout("features", max_over_time(self.convolution(text)[0], text)))


class Discriminator(SentenceCNN):
    def __init__(self, words: int, filters: int) -> None:
        super().__init__("discriminator", words, filters, 1)

    def call(self, text: Packed, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B] logits of being real. Their sigmoid is the final reward r^f."""
        return super().call(text, dropout)[:, 0]
