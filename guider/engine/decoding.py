"""The one decoding loop. A model supplies a step; temperature and the stop rule live here."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from guider.data.vocabulary import END, MASK, PAD, START, UNKNOWN
from guider.engine.noise import Noise
from guider.engine.precision import operand, product
from guider.engine.softmax import BARRED, bar

NEVER_WRITTEN = (PAD, START, UNKNOWN, MASK)
# Colder than this is greedy in all but name, and would overflow the logits.
COLDEST = 1e-3
_BLOCK = 32


@dataclasses.dataclass(frozen=True)
class Decoder:
    """`step(previous words, state)` gives (vectors, gate or None, state), as in `Logits`."""

    step: Callable[[tf.Tensor, Any], tuple[tf.Tensor, tf.Tensor | None, Any]]
    state: Any  # a nest of tensors, each with one row a sentence
    kernel: tf.Tensor
    bias: tf.Tensor

    @property
    def batch_size(self) -> tf.Tensor:
        return tf.shape(tf.nest.flatten(self.state)[0])[0]

    def repeated(self, times: int) -> "Decoder":
        """With each sentence `times` times in a row."""
        state = tf.nest.map_structure(lambda part: tf.repeat(part, times, 0), self.state)
        return dataclasses.replace(self, state=state)


def draw(logits: tf.Tensor, uniform: tf.Tensor, top_p: float = 1.0) -> tf.Tensor:
    """Inverts the softmax's distribution function, first over blocks of words and then in one.

    `logits` is [B, V], with V a multiple of the block size, and `uniform` is [B, 2].
    """
    probabilities = tf.nn.softmax(logits)
    if top_p < 1:
        ordered = tf.sort(probabilities, direction="DESCENDING")
        cut = tf.reduce_sum(tf.cast(tf.cumsum(ordered, 1)[:, :-1] < top_p, tf.int32), 1)
        least = tf.gather(ordered, cut, batch_dims=1)[:, None]
        probabilities = tf.where(probabilities >= least, probabilities, 0.0)
    blocks = tf.reshape(probabilities, [-1, logits.shape[1] // _BLOCK, _BLOCK])
    block = _invert(tf.reduce_sum(blocks, 2), uniform[:, :1])
    return block * _BLOCK + _invert(tf.gather(blocks, block, batch_dims=1), uniform[:, 1:])


def _invert(weights: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    # With a threshold in (0, total], the first sum to reach it never belongs to a weight of 0.
    sums = tf.cumsum(weights, 1)
    return tf.searchsorted(sums, (1 - uniform) * sums[:, -1:])[:, 0]


def next_word_logits(
    decoder: Decoder, temperature: tf.Tensor | float, barred: Sequence[int]
) -> Callable[[tf.Tensor, tf.Tensor | None, tf.Tensor], tf.Tensor]:
    """From a step's (vectors, gate, time) to logits, padded to whole blocks with barred words."""
    size = decoder.kernel.shape[0]
    extra, scale = -size % _BLOCK, 1 / temperature
    kernel = operand(tf.pad(tf.transpose(decoder.kernel) * scale, [[0, 0], [0, extra]]))
    bias = tf.pad(decoder.bias * scale, [[0, extra]])
    bars = tf.pad(bar(size, barred), [[0, extra]], constant_values=BARRED)
    first_bars = bars + bar(size + extra, [END])

    def logits_at(vectors: tf.Tensor, gate: tf.Tensor | None, time: tf.Tensor) -> tf.Tensor:
        bars_now = tf.where(time == 0, first_bars, bars)
        if gate is None:
            return tf.nn.bias_add(product(vectors, kernel), bias + bars_now)
        return (product(vectors, kernel) + bias) * tf.pad(gate, [[0, 0], [0, extra]]) + bars_now

    return logits_at


def decode(
    decoder: Decoder,
    template: tf.Tensor,
    uniform: tf.Tensor,
    temperature: tf.Tensor | float | None = 1.0,
    top_p: float = 1.0,
    barred: Sequence[int] = NEVER_WRITTEN,
) -> tf.Tensor:
    """Replaces each MASK of `template` [B, T] by a word, and keeps its other ids.

    A row stops at its end token or its padding, leaves the batch, and is padded from there. No
    row is empty. `uniform` is [B, 2T], and a `temperature` of None takes the likeliest word.
    """
    logits_at = next_word_logits(decoder, 1.0 if temperature is None else temperature, barred)
    batch, width = tf.unstack(tf.shape(template))

    def choose(vectors: tf.Tensor, gate: Any, time: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        logits = logits_at(vectors, gate, time)
        if temperature is None:
            return tf.argmax(logits, 1, tf.int32)
        return draw(logits, tf.gather(uniform[:, 2 * time : 2 * time + 2], rows), top_p)

    def body(time: tf.Tensor, rows: tf.Tensor, words: tf.Tensor, state: Any, text: Any) -> tuple:
        vectors, gate, state = decoder.step(words, state)
        words = tf.gather(template[:, time], rows)
        gaps = tf.where(words == MASK)
        vectors, gate, gap_rows = _select((vectors, gate, rows), gaps[:, 0])
        words = tf.tensor_scatter_nd_update(words, gaps, choose(vectors, gate, time, gap_rows))
        text = text.write(time, tf.scatter_nd(rows[:, None], words, [batch]))
        going = tf.where((words != END) & (words != PAD))[:, 0]
        return time + 1, *_select((rows, words, state), going), text

    start = (tf.range(batch), tf.fill([batch], START), decoder.state)
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), start)
    *_, text = tf.while_loop(
        lambda time, rows, *_: (time < width) & (tf.size(rows) > 0),
        body,
        (0, *start, tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[None])),
        shape_invariants=(tf.TensorShape([]), *shapes, tf.TensorShape(None)),
    )
    written = tf.transpose(text.stack())
    return tf.pad(written, [[0, 0], [0, width - tf.shape(written)[1]]])


def write_freely(
    decoder: Decoder,
    longest: tf.Tensor | int,
    noise: Noise | None = None,
    barred: Sequence[int] = NEVER_WRITTEN,
) -> tf.Tensor:
    """[B, longest + 1] with no given words: a sample, or without `noise` the greedy choice."""
    template = tf.fill([decoder.batch_size, longest + 1], MASK)
    if noise is None:
        return decode(decoder, template, tf.zeros([0, 0]), None, barred=barred)
    return decode(decoder, template, noise.uniform("words", 2 * (longest + 1)), barred=barred)


def _select(parts: Any, rows: tf.Tensor) -> Any:
    """Those rows of every tensor, with no copy when they are all the rows."""
    tensors = [part for part in tf.nest.flatten(parts) if part is not None]
    chosen = iter(
        tf.cond(
            tf.size(rows) == tf.shape(tensors[0])[0],
            lambda: tensors,
            lambda: [tf.gather(part, rows) for part in tensors],
        )
    )
    return tf.nest.map_structure(lambda part: None if part is None else next(chosen), parts)
