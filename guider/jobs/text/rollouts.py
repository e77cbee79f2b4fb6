"""What a prefix is worth: the mean verdict on sentences that the generator completes it to."""

from collections.abc import Callable

import tensorflow as tf

from guider.data.vocabulary import MASK, PAD, START
from guider.jobs.text.model import TextPolicy
from guider.nn import devices
from guider.nn.decoding import Choice, block_size, decode
from guider.nn.noise import Noise
from guider.nn.sequences import lengths_of, padded_to, scan, swap_batch_and_time

Verdict = Callable[[tf.Tensor], tf.Tensor]


def _verdicts(verdict: Verdict, ids: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """At least on the `wanted` rows. A processor reads blocks of like length, with less padding."""
    (count, width), most = ids.shape, devices.tiling().decoding_rows
    if most is None or count <= most:
        return verdict(ids)
    size, narrow = block_size(count, most), -(-2 * width // 3)
    lengths = tf.where(wanted, lengths_of(ids), 0)
    order = tf.argsort(lengths, direction="DESCENDING")

    def read_block(first: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.slice(order, [first], [size])
        block = tf.gather(ids, rows)
        fits = tf.reduce_max(tf.gather(lengths, rows)) <= narrow
        values = tf.cond(fits, lambda: verdict(block[:, :narrow]), lambda: verdict(block))
        return first + size, tf.tensor_scatter_nd_update(found, rows[:, None], values)

    stop = tf.reduce_sum(tf.cast(wanted, tf.int32))
    return tf.while_loop(lambda first, _: first < stop, read_block, (0, tf.zeros([count])))[1]


def rollout_values(
    policy: TextPolicy,
    samples: tf.Tensor,
    verdict: Verdict,
    rollouts: int,
    noise: Noise,
    every: int = 1,
) -> tf.Tensor:
    """Q_t = 1/K Σ_k verdict(y_1..t, then completion k), [B, T]. At the end token, that is y's own.

    Only `every` so many words are completed, and the words before each share its value. Each
    completion goes on from its prefix's state, and those of several positions are one batch.
    """
    model, batch, width = policy.model, samples.shape[0], policy.width
    ids, slots = tf.ensure_shape(padded_to(samples, width), [batch, width]), -(-width // every)
    positions = min(max(2 * model.sentences_at_once // (noise.total * rollouts), 1), slots)
    groups, copies, times = -(-slots // positions), positions * rollouts, tf.range(width)
    decoder = model.decoder(model.prior(noise), width, model.word_tables())
    span, sentences = positions * every, tf.repeat(ids, copies, 0)
    padded = padded_to(ids, groups * span)
    offsets = tf.tile(tf.repeat(tf.range(every, span + 1, every), rollouts), [batch])[:, None]

    def advance(inputs: tuple, state: tuple) -> tuple:
        """Reads a word, and gives the state from before it."""
        _, _, new = decoder.step(inputs[0], tf.nest.pack_sequence_as(decoder.state, state))
        return state, tuple(tf.nest.flatten(new))

    def by_rollout(x: tf.Tensor) -> tf.Tensor:
        """[span, B, ...] to [B * copies, ...]."""
        completed = swap_batch_and_time(x[every - 1 :: every])
        return tf.repeat(tf.reshape(completed, [batch * positions, *x.shape[2:]]), rollouts, 0)

    def score_group(group: tf.Tensor, state: tuple, values: tf.Tensor) -> tuple:
        first = group * span
        words = tf.transpose(tf.slice(padded, [0, first], [batch, span]))
        states, state = scan(advance, (words,), state)
        start = tf.nest.pack_sequence_as(decoder.state, list(map(by_rollout, states)))
        kept = first + offsets
        uniform = noise.numbered(first).repeated(copies).uniform("rollouts", 2 * width)
        template, choice = tf.where(times < width - kept, MASK, PAD), Choice(bars=policy.bars)
        rest = decode(decoder.starting_from(start), template, uniform, choice, by_rollout(words))
        moved = tf.gather(rest, tf.maximum(times - kept, 0), batch_dims=1)
        unfinished = kept[:, 0] - every < lengths_of(sentences)
        verdicts = _verdicts(verdict, tf.where(times < kept, sentences, moved), unfinished)
        means = tf.reduce_mean(tf.reshape(verdicts, [batch, positions, rollouts]), 2)
        return group + 1, state, tf.tensor_scatter_nd_update(values, [[group]], means[None])

    _, started = advance((tf.fill([batch], START),), tuple(tf.nest.flatten(decoder.state)))
    longest = tf.reduce_max(lengths_of(ids))
    *_, values = tf.while_loop(
        lambda group, *_: group * span < longest,
        score_group,
        (0, started, tf.zeros([groups, batch, positions])),
    )
    values = tf.reshape(swap_batch_and_time(values), [batch, groups * positions])
    by_word = tf.gather(values, tf.range(tf.shape(samples)[1]) // every, axis=1)
    return tf.where(samples != PAD, by_word, 0.0)
