"""Lays a batch's real words out in one array, so that padding costs nothing and changes nothing."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD

Tensors = tuple[tf.Tensor, ...]


class Packed(NamedTuple):
    """N words of B sentences: all the first words, then all the second words, and so on.

    Within a time step, longer sentences come first, so a recurrence just drops rows from the end.
    """

    words: tf.Tensor  # [N]
    rows: tf.Tensor  # [N] each word's sentence
    times: tf.Tensor  # [N] its place in that sentence, from 0
    lengths: tf.Tensor  # [B] with the end token
    order: tf.Tensor  # [B] sentences, longest first
    ranks: tf.Tensor  # [B] each sentence's place in that order
    sizes: tf.Tensor  # [T] words in each time step
    starts: tf.Tensor  # [T] where each time step begins

    @property
    def batch_size(self) -> tf.Tensor:
        return tf.size(self.lengths)

    @property
    def last(self) -> tf.Tensor:
        """[B] the index of each sentence's last word."""
        return tf.gather(self.starts, self.lengths - 1) + self.ranks

    def shifted(self, by: int) -> tf.Tensor:
        """[N] the index of the word `by` places later, stopping at the sentence's two ends."""
        times = tf.clip_by_value(self.times + by, 0, tf.gather(self.lengths, self.rows) - 1)
        return tf.gather(self.starts, times) + tf.gather(self.ranks, self.rows)

    def mirrored(self) -> tf.Tensor:
        """[N] the index of the word that is as far from the sentence's other end."""
        times = tf.gather(self.lengths, self.rows) - 1 - self.times
        return tf.gather(self.starts, times) + tf.gather(self.ranks, self.rows)

    def earlier_words(self, by: int, fill: int) -> tf.Tensor:
        return tf.where(self.times >= by, tf.gather(self.words, self.shifted(-by)), fill)

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] to [N, ...]."""
        return tf.gather_nd(padded, tf.stack([self.rows, self.times], 1))

    def unpack(self, values: tf.Tensor, width: tf.Tensor | int | None = None) -> tf.Tensor:
        """[N, ...] to [B, T, ...], with zeros for padding."""
        outer = [self.batch_size, tf.size(self.sizes) if width is None else width]
        shape = [*outer, *values.shape[1:]]
        return tf.scatter_nd(tf.stack([self.rows, self.times], 1), values, shape)

    def sentence_sums(self, values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, self.rows, self.batch_size)


def pack(ids: tf.Tensor) -> Packed:
    """Packs [B, T] ids that are padded on the right. Every row needs at least one."""
    lengths = tf.reduce_sum(tf.cast(ids != PAD, tf.int32), 1)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    present = tf.range(tf.reduce_max(lengths))[:, None] < tf.gather(lengths, order)
    times, ranks = tf.unstack(tf.cast(tf.where(present), tf.int32), 2, axis=1)
    rows = tf.gather(order, ranks)
    sizes = tf.reduce_sum(tf.cast(present, tf.int32), 1)
    return Packed(
        tf.gather_nd(ids, tf.stack([rows, times], 1)),
        rows,
        times,
        lengths,
        order,
        tf.math.invert_permutation(order),
        sizes,
        tf.cumsum(sizes, exclusive=True),
    )


class Steps(NamedTuple):
    """[N, width], still in one piece for each time step. Another scan reads it without a copy."""

    pieces: tf.TensorArray
    width: int

    def joined(self) -> tf.Tensor:
        return tf.ensure_shape(self.pieces.concat(), [None, self.width])


def scan(
    step: Callable[[Tensors, Tensors], tuple[Tensors, Tensors]],
    inputs: tuple[tf.Tensor | Steps, ...],
    state: Tensors,
    text: Packed,
    output_widths: tuple[int, ...],
    reverse: bool = False,
) -> tuple[tuple[Steps, ...], Tensors]:
    """Runs `step(inputs, state) -> (outputs, state)` over time, on the sentences still going.

    `inputs` and the outputs are [N, width]; `state` is [B, width], longest sentence first. In
    reverse, a sentence joins at its last word with a state of zeros.
    """
    steps = tf.size(text.sizes)

    def body(count: tf.Tensor, state: Tensors, outputs: Tensors) -> tuple:
        time = steps - 1 - count if reverse else count
        start, size = text.starts[time], text.sizes[time]
        if reverse:
            state = tuple(tf.pad(part, [[0, size - tf.shape(part)[0]], [0, 0]]) for part in state)
        else:
            state = tuple(part[:size] for part in state)
        current = tuple(
            tf.ensure_shape(x.pieces.read(time), [None, x.width])
            if isinstance(x, Steps)
            else x[start : start + size]
            for x in inputs
        )
        values, state = step(current, state)
        written = tuple(out.write(time, x) for out, x in zip(outputs, values, strict=True))
        return count + 1, state, written

    outputs = tuple(
        tf.TensorArray(
            tf.float32,
            steps,
            element_shape=[None, width],
            infer_shape=False,
            clear_after_read=False,
        )
        for width in output_widths
    )
    shapes = tuple(tf.TensorShape([None, part.shape[1]]) for part in state)
    _, state, outputs = tf.while_loop(
        lambda count, *_: count < steps,
        body,
        (0, state, outputs),
        shape_invariants=(tf.TensorShape([]), shapes, tuple(tf.TensorShape(None) for _ in outputs)),
    )
    return tuple(map(Steps, outputs, output_widths)), state
