"""Multiplicative attention from the decoder's hidden words to the masked text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.nn.layers import Linear, Network

REACH = 8
# Adam moves a weight by about its rate, which is too little for one that stands alone.
DISTANCE_SCALE = 10.0


class Memory(NamedTuple):
    states: tf.Tensor  # [B, S, H] the encoder's outputs
    bars: tf.Tensor  # [B, S] 0 on words, BARRED on padding


class Attention(Network):
    """e_tj = h_t W m_j; c_t = Σ_j softmax(e_t)_j m_j; the output is h_t + tanh(U [h_t, c_t]).

    U starts at 0, so a decoder with a language model's weights starts as that language model.
    `relative` adds a learned score for each distance j - t. `temporal` (Paulus et al., 2017)
    divides exp(e_tj) by its sum over the earlier hidden words.
    """

    def __init__(self, name: str, size: int, relative: bool, temporal: bool) -> None:
        super().__init__(name)
        self.temporal = temporal
        self.query = Linear(f"{name}.query", size, size, gain=0.1)
        self.combine = Linear(f"{name}.combine", 2 * size, size, gain=0)
        self.distance = self.weight("distance", (2 * REACH + 1,)) if relative else None
        if self.distance is not None:
            # It starts by looking just ahead, where a gap's end shows.
            ahead = np.arange(-REACH, REACH + 1)
            self.distance.assign(np.where(ahead > 0, np.maximum(6 - ahead, 0), 0) / DISTANCE_SCALE)

    def _scores(self, queries: tf.Tensor, times: tf.Tensor, memory: Memory) -> tf.Tensor:
        """[B, T, S], from queries [B, T, H] at `times` [B or 1, T]."""
        scores = tf.matmul(queries, memory.states, transpose_b=True) * queries.shape[-1] ** -0.5
        if self.distance is None:
            return scores
        ahead = tf.range(tf.shape(memory.bars)[1]) - times[:, :, None]
        index = tf.clip_by_value(ahead, -REACH, REACH) + REACH
        return scores + tf.gather(DISTANCE_SCALE * self.distance, index)

    def _context(self, scores: tf.Tensor, memory: Memory) -> tf.Tensor:
        return tf.nn.softmax(scores + memory.bars[:, None]) @ memory.states

    def call(self, hidden: tf.Tensor, memory: Memory, mask: tf.Tensor) -> tf.Tensor:
        """[B, T, H] to [B, T, H], which counts only on the hidden words of `mask`."""
        scores = self._scores(self.query(hidden), tf.range(tf.shape(mask)[1])[None], memory)
        if self.temporal:
            spent = _spent(scores, mask[:, :, None])
            scores = _discounted(scores, tf.cumsum(spent, 1, exclusive=True))
        return hidden + tf.tanh(self.combine(tf.concat([hidden, self._context(scores, memory)], 2)))

    def stepper(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        query, combine = self.query.hoisted(), self.combine.hoisted()

        def step(
            hidden: tf.Tensor, times: tf.Tensor, in_gap: tf.Tensor, memory: Memory, past: tf.Tensor
        ) -> tuple[tf.Tensor, tf.Tensor]:
            """`past` [B, S] is the attention spent so far; it starts at 0."""
            scores = self._scores(query(hidden)[:, None], times[:, None], memory)
            if self.temporal:
                spent = _spent(scores[:, 0], in_gap[:, None])
                scores, past = _discounted(scores, past[:, None]), past + spent
            context = self._context(scores, memory)[:, 0]
            return hidden + tf.tanh(combine(tf.concat([hidden, context], 1))), past

        return step


def _spent(scores: tf.Tensor, in_gap: tf.Tensor) -> tf.Tensor:
    return tf.exp(tf.clip_by_value(scores, -30.0, 30.0)) * tf.cast(in_gap, tf.float32)


def _discounted(scores: tf.Tensor, past: tf.Tensor) -> tf.Tensor:
    return scores - tf.math.log(tf.where(past > 0, past, 1.0))
