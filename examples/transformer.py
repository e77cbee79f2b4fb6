"""A small Transformer of stock Keras layers, in place of the LSTM.

python -m guider.train --dataset=coco --model=mle --generator=examples/transformer.py:Transformer
"""

import keras
import tensorflow as tf
from keras import layers, ops

SIZE, HEADS, BLOCKS = 64, 4, 2


class Block(keras.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.norms = [layers.LayerNormalization(), layers.LayerNormalization()]
        self.attention = layers.MultiHeadAttention(HEADS, SIZE // HEADS)
        self.widen, self.narrow = layers.Dense(4 * SIZE, "gelu"), layers.Dense(SIZE)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        normed = self.norms[0](x)
        x += self.attention(normed, normed, use_causal_mask=True)
        return x + self.narrow(self.widen(self.norms[1](x)))


class Transformer(keras.Layer):
    """From the words so far [B, T] to the logits of each next word [B, T, words]."""

    def __init__(self, words: int, positions: int) -> None:
        super().__init__()
        self.words, self.places = layers.Embedding(words, SIZE), layers.Embedding(positions, SIZE)
        self.blocks = [Block() for _ in range(BLOCKS)]
        self.norm, self.logits = layers.LayerNormalization(), layers.Dense(words)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        x = self.words(ids) + self.places(ops.arange(ops.shape(ids)[1]))
        for block in self.blocks:
            x = block(x)
        return self.logits(self.norm(x))
