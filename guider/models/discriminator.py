"""The CNN that tells real sentences from generated ones."""

import tensorflow as tf

from guider.engine.layers import Linear, Network
from guider.engine.noise import NO_DROPOUT, Dropout
from guider.engine.packing import Packed
from guider.models.encoder import CausalConvolution, max_over_time

_WINDOW = 4


class Discriminator(Network):
    def __init__(self, words: int, filters: int) -> None:
        super().__init__("discriminator")
        self.convolution = CausalConvolution(
            "discriminator.cnn", words, filters // 4, filters, _WINDOW
        )
        self.verdict = Linear("discriminator.verdict", filters, 1, gain=0.1)

    def call(self, text: Packed, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B] logits of being real. Their sigmoid is the final reward r^f."""
        features = max_over_time(self.convolution(text)[0], text)
        return self.verdict(dropout("features", features))[:, 0]
