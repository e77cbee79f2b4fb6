"""SeqGAN (Yu et al. 2017): a word's reward is the discriminator's verdict on its completions."""

from __future__ import annotations

import functools

from guider import kit
from guider.data.vocabulary import MASK, PAD, START
from guider.jobs.text.method import Method
from guider.jobs.text.settings import DiscriminatorSettings, TextSettings
from guider.runs.options import option

_ROWS_AT_ONCE = 2048


class SeqGanSettings(TextSettings, DiscriminatorSettings):
    rollouts: int = option(4, "Completions of each prefix.", low=1, high=256)

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", "discriminator", "adversarial"]


class SeqGAN(Method):
    Settings = SeqGanSettings

    def build(self, words: int) -> kit.TextModel:
        return kit.TextModel(self.plain_writer(words), self.discriminator(words))

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rewards=functools.partial(self.rewards, training),
            values=lambda batch: batch["values"],
        )
        return [kit.Pretraining(training), kit.DiscriminatorTraining(training), policy]

    def rewards(
        self, training: kit.TextTraining, batch: kit.Columns, noise: kit.Noise
    ) -> kit.Columns:
        import tensorflow as tf

        ids, width = batch["samples"], training.longest + 1
        roomy = tf.ensure_shape(kit.padded_to(ids, width), [ids.shape[0], width])
        values = rollout_values(training.model, roomy, self.settings.rollouts, noise)
        values = values[:, : tf.shape(ids)[1]]
        return {"values": values, "final_reward": kit.at_last(values, ids != PAD)}


def rollout_values(
    model: kit.TextModel, ids: kit.Tensor, rollouts: int, noise: kit.Noise
) -> kit.Tensor:
    """Q_t = 1/K Σ_k D(y_1..t, then completion k), [B, T]. At the end token, that is D(y).

    Each completion goes on from its prefix's state, and those of several positions are one batch.
    """
    import tensorflow as tf

    batch, width = ids.shape
    positions = min(max(_ROWS_AT_ONCE // (noise.total * rollouts), 1), width)
    groups, copies, times = -(-width // positions), positions * rollouts, tf.range(width)
    decoder = model.decoder(model.prior(noise), width, model.word_tables())
    padded, sentences = kit.padded_to(ids, groups * positions), tf.repeat(ids, copies, 0)
    offsets = tf.tile(tf.repeat(tf.range(positions), rollouts), [batch])[:, None]

    def advance(inputs: tuple, state: tuple) -> tuple:
        """Reads a word, and gives the state from before it."""
        _, _, new = decoder.step(inputs[0], tf.nest.pack_sequence_as(decoder.state, state))
        return state, tuple(tf.nest.flatten(new))

    def by_rollout(x: tf.Tensor) -> tf.Tensor:
        """[positions, B, ...] to [B * copies, ...]."""
        rows = tf.reshape(kit.swap_batch_and_time(x), [batch * positions, *x.shape[2:]])
        return tf.repeat(rows, rollouts, 0)

    def score_group(group: tf.Tensor, state: tuple, values: tf.Tensor) -> tuple:
        first = group * positions
        words = tf.transpose(tf.slice(padded, [0, first], [batch, positions]))
        states, state = kit.scan(advance, (words,), state)
        start = tf.nest.pack_sequence_as(decoder.state, list(map(by_rollout, states)))
        kept = first + offsets + 1
        uniform = noise.numbered(first).repeated(copies).uniform("rollouts", 2 * width)
        template = tf.where(times < width - kept, MASK, PAD)
        rest = kit.decode(
            decoder.starting_from(start), template, uniform, previous=by_rollout(words)
        )
        moved = tf.gather(rest, tf.maximum(times - kept, 0), batch_dims=1)
        verdicts = model.realness(tf.where(times < kept, sentences, moved))
        means = tf.reduce_mean(tf.reshape(verdicts, [batch, positions, rollouts]), 2)
        return group + 1, state, tf.tensor_scatter_nd_update(values, [[group]], means[None])

    _, started = advance((tf.fill([batch], START),), tuple(tf.nest.flatten(decoder.state)))
    longest = tf.reduce_max(kit.lengths_of(ids))
    *_, values = tf.while_loop(
        lambda group, *_: group * positions < longest,
        score_group,
        (0, started, tf.zeros([groups, batch, positions])),
    )
    values = tf.reshape(kit.swap_batch_and_time(values), [batch, groups * positions])
    return tf.where(ids != PAD, values[:, :width], 0.0)
