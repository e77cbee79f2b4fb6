"""Lets a generator look at the sentence that it rewrites, and copy its words."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.nn.generator import Generator
from guider.nn.layers import Linear, Network
from guider.nn.recurrent import GRUStack
from guider.nn.sequences import lengths_of, mirrored, previous_words
from guider.nn.softmax import BARRED, Logits

_COPY_STRENGTH = 5.0  # logits that the attended word gains at the start of training


class Source(NamedTuple):
    keys: tf.Tensor  # [B, S, K]
    words: tf.Tensor  # [B, S, E] output embeddings
    bars: tf.Tensor  # [B, 1, S]


class SourceAttention(Network):
    """A word's key holds the words before it, to match what the generator has written so far,
    and the words from it on, to say what comes next."""

    def __init__(self, embedding: int, hidden: int, output: int) -> None:
        super().__init__("attention")
        half = -(-hidden // 2)
        self.before = GRUStack("attention.before", embedding, half, 1)
        self.onward = GRUStack("attention.onward", embedding, half, 1)
        self.query = Linear("attention.query", hidden, 2 * half, gain=0.5)
        self.mix = Linear("attention.mix", hidden + 2 * half, hidden)
        self.copying = Linear("attention.copying", output, 1, gain=0)

    def source(self, ids: tf.Tensor, generator: Generator) -> Source:
        lengths, present = lengths_of(ids), ids != PAD
        before, _ = self.before(generator.embedding(previous_words(ids)), present)
        onward, _ = self.onward(mirrored(generator.embedding(ids), lengths), present)
        keys = tf.concat([before, mirrored(onward, lengths)], 2)
        words = tf.gather(tf.convert_to_tensor(generator.words_out.table), ids)
        return Source(keys, words, tf.where(present, 0.0, BARRED)[:, None])

    def call(self, states: tf.Tensor, source: Source) -> tuple[tf.Tensor, tf.Tensor]:
        """The states [B, T, H] with what they attend to, and the attended words' mean embedding."""
        scores = tf.matmul(self.query(states), source.keys, transpose_b=True)
        weights = tf.nn.softmax(scores + source.bars)
        mixed = self.mix(tf.concat([states, weights @ source.keys], 2))
        return states + tf.tanh(mixed), weights @ source.words

    def copy(self, logits: Logits, words: tf.Tensor) -> Logits:
        """Raises the attended words' logits. The gated vector says how far, so the style can."""
        strength = _COPY_STRENGTH + self.copying(logits.vectors)
        return logits._replace(vectors=logits.vectors + strength * words)
