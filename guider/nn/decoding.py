"""The one decoding loop. A model supplies a step; temperature and the stop rule live here."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from guider.data.vocabulary import END, MASK, PAD, START, UNKNOWN
from guider.nn import devices
from guider.nn.noise import Noise
from guider.nn.precision import operand, raw_product
from guider.nn.sequences import padded_to
from guider.nn.softmax import BARRED, Bars, BiasedKernel

NEVER_WRITTEN = Bars((PAD, START, UNKNOWN, MASK))
# Real text has unknown words, so samples without any would give themselves away.
NEVER_SHOWN_TO_A_DISCRIMINATOR = Bars((PAD, START, MASK))
# Colder than this is greedy in all but name, and would overflow the logits.
COLDEST = 1e-3
_BLOCK = 32
_FEWEST_ROWS = 32  # in a block of sentences: with fewer, a product is slow

State = Any  # a nest of tensors, each with one row a sentence


@dataclasses.dataclass(frozen=True)
class Decoder:
    """`step(previous words, state)` gives (vectors, gate or None, state), as in `Logits`."""

    step: Callable[[tf.Tensor, State], tuple[tf.Tensor, tf.Tensor | None, State]]
    state: State
    kernel: tf.Tensor | None
    bias: tf.Tensor

    @property
    def batch_size(self) -> tf.Tensor | int:
        part = tf.nest.flatten(self.state)[0]
        return part.shape[0] or tf.shape(part)[0]

    def starting_from(self, state: State) -> "Decoder":
        return dataclasses.replace(self, state=state)

    def repeated(self, times: int) -> "Decoder":
        """With each sentence `times` times in a row."""
        return self.starting_from(
            tf.nest.map_structure(lambda x: tf.repeat(x, times, 0), self.state)
        )


class Choice(NamedTuple):
    """How words are chosen. A `temperature` of None takes the likeliest."""

    temperature: tf.Tensor | float | None = 1.0
    top_p: tf.Tensor | float | None = None
    bars: Bars = NEVER_WRITTEN


AS_TRAINED = Choice()


def draw(
    logits: tf.Tensor, uniform: tf.Tensor, top_p: tf.Tensor | float | None = None
) -> tf.Tensor:
    """Inverts the softmax's distribution function, first over blocks of words and then in one.

    `logits` is [B, V], with V a multiple of the block size, and `uniform` is [B, 2].
    """
    top = tf.reduce_max(logits, 1)[:, None, None]
    blocks = tf.reshape(logits, [-1, logits.shape[1] // _BLOCK, _BLOCK])
    odds = tf.exp(blocks - top)
    if top_p is None:  # no second pass: only the chosen block's odds are needed again
        block = _invert(tf.reduce_sum(odds, 2), uniform[:, :1])
        within = tf.exp(tf.gather(blocks, block, batch_dims=1) - top[:, 0])
    else:
        odds = tf.where(odds >= _nucleus_floor(odds, top_p), odds, 0.0)
        block = _invert(tf.reduce_sum(odds, 2), uniform[:, :1])
        within = tf.gather(odds, block, batch_dims=1)
    return block * _BLOCK + _invert(within, uniform[:, 1:])


def _nucleus_floor(odds: tf.Tensor, top_p: tf.Tensor | float) -> tf.Tensor:
    """The largest floor that the words at or above hold `top_p`, bit by bit, with no sort."""
    needed, top = top_p * tf.reduce_sum(odds, (1, 2), True), tf.reduce_max(odds, (1, 2), True)

    def body(bit: tf.Tensor, bits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        raised = bits + tf.bitwise.left_shift(1, bit)
        floor = tf.bitcast(raised, tf.float32)
        held = tf.reduce_sum(tf.where(odds >= floor, odds, 0.0), (1, 2), True)
        return bit - 1, tf.where((held >= needed) & (floor <= top), raised, bits)

    _, bits = tf.while_loop(lambda bit, _: bit >= 0, body, (29, tf.zeros_like(top, tf.int32)))
    return tf.bitcast(bits, tf.float32)


def _invert(weights: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
    """Never a weight of 0, however the sums are rounded."""
    sums, places, possible = tf.cumsum(weights, 1), tf.range(weights.shape[1]), weights > 0
    last = tf.reduce_max(tf.where(possible, places, 0), 1, keepdims=True)
    reached = possible & (sums >= (1 - uniform) * sums[:, -1:])
    return tf.reduce_min(tf.where(reached, places, last), 1)


def next_word_logits(
    decoder: Decoder, choice: Choice
) -> Callable[[tf.Tensor, tf.Tensor | None, tf.Tensor], tf.Tensor]:
    """From a step's (vectors, gate, whether it is the first) to logits, in whole blocks."""
    size = decoder.bias.shape[0]
    width = size + -size % _BLOCK
    scale = 1.0 if choice.temperature is None else 1 / choice.temperature
    bias = tf.pad(decoder.bias * scale, [[0, width - size]])
    bars = tf.pad(choice.bars.anywhere(size), [[0, width - size]], constant_values=BARRED)
    if decoder.kernel is not None:
        kernel = tf.pad(decoder.kernel * scale, [[0, width - size], [0, 0]])
        plain, joined = operand(kernel), BiasedKernel.of(kernel, bias + bars)

    def logits_at(vectors: tf.Tensor, gate: tf.Tensor | None, first: tf.Tensor) -> tf.Tensor:
        bars_now = bars + Bars.at_start(width, first)
        if decoder.kernel is None:
            return padded_to(vectors * scale, width) + (bias + bars_now)
        if gate is None:
            return raw_product(joined.rows(vectors, first), joined.matrix, transpose_b=True)
        scores = raw_product(vectors, plain, transpose_b=True)
        return (scores + bias) * padded_to(gate, width) + bars_now

    return logits_at


def _going(words: tf.Tensor) -> tf.Tensor:
    return (words != END) & (words != PAD)


def decode(
    decoder: Decoder,
    template: tf.Tensor,
    uniform: tf.Tensor | None,
    choice: Choice = AS_TRAINED,
    previous: tf.Tensor | None = None,
) -> tf.Tensor:
    """Replaces each MASK of `template` [B, T] by a word, and keeps its other ids.

    A row stops at its end token or its padding, and is padded from there. It starts a sentence,
    which is never empty, or else follows the `previous` word. `uniform` is [B, 2T], unless the
    choice is greedy. Words are written a few at a time, for blocks of the unfinished rows.
    """
    template = tf.convert_to_tensor(template)
    logits_at, (rows_at_once, chunk, *_) = next_word_logits(decoder, choice), devices.tiling()
    batch, width = decoder.batch_size, template.shape[1] or tf.shape(template)[1]
    in_blocks = isinstance(batch, int) and rows_at_once is not None and batch > _FEWEST_ROWS
    chunks = -(-width // chunk)

    def by_chunk(x: tf.Tensor, each: int) -> tf.Tensor:
        x = tf.reshape(padded_to(x, each * chunk * chunks), [batch, chunks, each * chunk])
        return tf.transpose(x, [1, 0, 2])

    templates = by_chunk(template, 1)
    uniforms = templates if uniform is None else by_chunk(uniform, 2)

    def write_chunk(index: tf.Tensor, given: tf.Tensor, draws: tf.Tensor, carried: tuple) -> tuple:
        def write_word(place: tf.Tensor, text: tf.Tensor, words: tf.Tensor, state: State) -> tuple:
            vectors, gate, state = decoder.step(words, state)
            wanted = tf.where(_going(words), given[:, place], PAD)

            def choose() -> tf.Tensor:
                logits = logits_at(vectors, gate, (index + place == 0) & (previous is None))
                if choice.temperature is None:
                    return tf.argmax(logits, 1, tf.int32)
                return draw(logits, tf.slice(draws, [0, 2 * place], [-1, 2]), choice.top_p)

            gaps = wanted == MASK
            chosen = tf.cond(tf.reduce_any(gaps), choose, lambda: wanted) if in_blocks else choose()
            words = tf.where(gaps, chosen, wanted)
            return place + 1, tf.where(tf.range(chunk) == place, words[:, None], text), words, state

        return tf.while_loop(lambda place, *_: place < chunk, write_word, (0, given, *carried))[1:]

    def write_blocks(index: tf.Tensor, given: tf.Tensor, draws: tf.Tensor, carried: tuple) -> tuple:
        size = block_size(batch, rows_at_once or batch)
        going = _going(carried[0]) & (given[:, 0] != PAD)
        # Rows with gaps first, then the others that are going, so that whole blocks skip work.
        rank = tf.where(going, tf.where(tf.reduce_any(given == MASK, 1), 0, 1), 2)
        order, count = tf.argsort(rank, stable=True), tf.reduce_sum(tf.cast(going, tf.int32))

        def write_block(first: tf.Tensor, results: tuple) -> tuple:
            rows = tf.slice(order, [first], [size])
            own = tf.nest.map_structure(lambda x: tf.gather(x, rows), (given, draws, results[1:]))
            return first + size, tf.nest.map_structure(
                lambda whole, part: tf.tensor_scatter_nd_update(whole, rows[:, None], part),
                results,
                tuple(write_chunk(index, *own)),
            )

        start = tf.zeros_like(given), tf.where(going, carried[0], PAD), carried[1]
        return tf.while_loop(lambda first, _: first < count, write_block, (0, start))[1]

    def body(index: tf.Tensor, text: tf.Tensor, *carried: State) -> tuple:
        write = write_blocks if in_blocks else write_chunk
        written, *rest = write(index, templates[index], uniforms[index], carried)
        return index + 1, tf.tensor_scatter_nd_update(text, [[index]], written[None]), *rest

    words = tf.fill([batch], START) if previous is None else previous
    _, text, *_ = tf.while_loop(
        lambda index, _, words, __: (index < chunks) & tf.reduce_any(_going(words)),
        body,
        (0, tf.zeros_like(templates), words, decoder.state),
    )
    return tf.reshape(tf.transpose(text, [1, 0, 2]), [batch, chunks * chunk])[:, :width]


def block_size(batch: int, most: int) -> int:
    """One that divides the batch, and leaves several blocks to skip."""
    wanted = min(most, max(_FEWEST_ROWS, batch // 4))
    return next(size for size in range(wanted, batch + 1) if batch % size == 0)


def write_freely(
    decoder: Decoder, longest: int, noise: Noise | None = None, bars: Bars = NEVER_WRITTEN
) -> tf.Tensor:
    """[B, longest + 1] with no given words: a sample, or without `noise` the greedy choice."""
    return fill_template(decoder, tf.fill([decoder.batch_size, longest + 1], MASK), noise, bars)


def fill_template(
    decoder: Decoder, template: tf.Tensor, noise: Noise | None, bars: Bars = NEVER_WRITTEN
) -> tf.Tensor:
    """A sample, or without `noise` the greedy choice."""
    if noise is None:
        return decode(decoder, template, None, Choice(None, bars=bars))
    uniform = noise.uniform("words", 2 * (template.shape[1] or tf.shape(template)[1]))
    return decode(decoder, template, uniform, Choice(bars=bars))
