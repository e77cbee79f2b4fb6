"""Lets a generator look at the sentence that it rewrites, and copy its words."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD, START
from guider.engine.layers import Linear, Network
from guider.engine.packing import Packed
from guider.engine.recurrent import GRUStack
from guider.engine.softmax import BARRED, Logits
from guider.models.generator import Generator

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

    def source(self, text: Packed, generator: Generator) -> Source:
        mirrored = text.mirrored()
        before, _ = self.before(generator.embedding(text.earlier_words(1, START)), text)
        onward, _ = self.onward(generator.embedding(tf.gather(text.words, mirrored)), text)
        keys = tf.concat([before, tf.gather(onward, mirrored)], 1)
        words = tf.gather(tf.convert_to_tensor(generator.words_out.table), text.words)
        bars = tf.where(text.unpack(text.words) == PAD, BARRED, 0.0)[:, None]
        return Source(text.unpack(keys), text.unpack(words), bars)

    def call(
        self, states: tf.Tensor, source: Source, text: Packed | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The states with what they attend to, and the attended words' mean embedding.

        `states` are in the layout of `text`, or without it one for each sentence.
        """
        queries = self.query(states)
        queries = queries[:, None] if text is None else text.unpack(queries)
        weights = tf.nn.softmax(tf.matmul(queries, source.keys, transpose_b=True) + source.bars)
        context, words = (
            mean[:, 0] if text is None else text.pack(mean)
            for mean in (weights @ source.keys, weights @ source.words)
        )
        return states + tf.tanh(self.mix(tf.concat([states, context], 1))), words

    def copy(self, logits: Logits, words: tf.Tensor) -> Logits:
        """Raises the attended words' logits. The gated vector says how far, so the style can."""
        strength = _COPY_STRENGTH + self.copying(logits.vectors)
        return logits._replace(vectors=logits.vectors + strength * words)
