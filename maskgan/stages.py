"""The paper's four stages: language model, generator, discriminator, adversarial training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.adversarial import beats_chance, verdict_losses
from guider.engine.batching import WindowBatches
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import Batch, Columns, Losses, count
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.softmax import sampled_likelihood
from guider.runs.samples import SHOWN
from maskgan import losses, masking
from maskgan.gaps import Gaps
from maskgan.settings import MaskGanSettings

if TYPE_CHECKING:
    from maskgan.training import MaskGanTraining

CONVINCED, FOOLED = 0.6, 0.5  # the discriminator accuracies of section 4.3's stopping rule
_SOFT_SHARE = 0.5


class LanguageModelling(Stage):
    """Section 3.1."""

    name = "lm"
    time_share = 0.45
    validate_every = 500

    def __init__(self, training: MaskGanTraining) -> None:
        super().__init__(training.cluster)
        self.training, settings = training, training.settings
        self.steps = settings.lm_steps
        self.batches = WindowBatches(
            training.train, settings.length, settings.batch_size, settings.seed, self.name
        )
        self.validate_each_epoch(training.epoch_steps)
        self.trains(training.model.lm, rate=settings.lm_learning_rate)

    def batch(self, step: int, fraction: float) -> Columns:
        return {"ids": self.batches(step).ids}

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        settings, ids = self.training.settings, batch["ids"]
        logits = self.training.model.lm(ids, dropout=Dropout(noise, settings.dropout))
        total, words = sampled_likelihood(logits, ids, ids != PAD, settings.softmax_samples, noise)
        logs = {"loss": sum_and_count(-words, ids != PAD)}
        return -total / count(batch.whole["ids"] != PAD), logs

    def validate(self, history: History) -> Validation:
        # Handed on here, so that this stage's checkpoint is a start for any later one.
        if self.training.hands_over:
            self.training.model.start_from_language_model()
        perplexity = self.training.scorer.lm_perplexity(self.training.valid.ids)
        return Validation(-perplexity, {"perplexity": perplexity})


def _cross_entropy(
    training: MaskGanTraining, batch: Batch, noise: Noise, encoder_dropout: Dropout = NO_DROPOUT
) -> tuple[tf.Tensor, tf.Tensor]:
    """Teacher forcing, on the hidden words only: the loss, and its log entry."""
    settings, generator, gaps = training.settings, training.model.generator, Gaps.of(batch)
    context = losses.context_of(batch, generator, encoder_dropout)
    logits = generator(gaps.ids, context, gaps, dropout=Dropout(noise, settings.dropout))
    total, words = sampled_likelihood(logits, gaps.ids, gaps.mask, settings.softmax_samples, noise)
    return -total / count(batch.whole["mask"]), sum_and_count(-words, gaps.mask)


class GeneratorPretraining(Stage):
    """Section 3.2."""

    name = "generator"
    time_share = 0.25
    validate_every = 300

    def __init__(self, training: MaskGanTraining) -> None:
        super().__init__(training.cluster)
        self.training, settings = training, training.settings
        self.steps = settings.generator_pretrain_steps
        self.batches = training.masked_batches(self.name, settings.label_dropout)
        self.validate_each_epoch(training.epoch_steps)
        self.trains(training.model.generator, rate=settings.learning_rate)
        (adam,), rate = self.optimizers, max(settings.learning_rate, settings.least_label_rate)
        adam.own_rates = {name: rate for name in adam.weights if ".label_" in name}

    def fall_back(self) -> str:
        self.training.model.fill_as_language_model()
        return "the language model"

    def batch(self, step: int, fraction: float) -> Columns:
        return self.batches(step, self.training.settings.span)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        dropout = Dropout(noise, self.training.settings.dropout)
        loss, entry = _cross_entropy(self.training, batch, noise, dropout)
        return loss, {"loss": entry}

    def validate(self, history: History) -> Validation:
        training = self.training
        metrics, shown = training.perplexities(), training.shown(training.validation_fills(SHOWN))
        return Validation(-metrics["perplexity"], metrics, shown)


def _critic_loss(
    training: MaskGanTraining, batch: Batch, rewards: tf.Tensor, before: tf.Tensor
) -> tuple[tf.Tensor, Logs]:
    """Regresses the discounted return on the discriminator's state."""
    returned = tf.stop_gradient(losses.returns(rewards, batch["mask"], training.settings.discount))
    errors = (returned - training.model.values(before)) ** 2
    logs = {"critic_loss": sum_and_count(errors, batch["mask"])}
    return batch.mean(errors, batch.whole["mask"]), logs


def _span_at(settings: MaskGanSettings, fraction: float) -> int:
    return masking.curriculum_span(settings.first_span, settings.span, fraction)


class DiscriminatorTraining(Stage):
    """Section 3.2, and the discriminator's turns in adversarial training. The critic learns too."""

    name = "discriminator"
    time_share = 0.1
    validate_every = 150
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(
        self, training: MaskGanTraining, pretraining: DiscriminatorTraining | None = None
    ) -> None:
        """After a `pretraining` it is the generator's rival, and goes on with those optimisers."""
        self.name = "rival" if pretraining else self.name
        self.training, model, settings = training, training.model, training.settings
        super().__init__(training.cluster)
        self.steps = settings.discriminator_pretrain_steps
        self.batches = training.masked_batches(self.name)
        self.validate_each_epoch(training.epoch_steps)
        if pretraining:
            self.optimizers += pretraining.optimizers
            return
        self.trains(model.discriminator, rate=settings.discriminator_learning_rate, lasting=True)
        self.trains(
            model.critic,
            rate=settings.critic_learning_rate,
            name="discriminator_critic",
            lasting=True,
        )

    def batch(self, step: int, fraction: float) -> Columns:
        settings = self.training.settings
        span = settings.span if self.name == "discriminator" else _span_at(settings, fraction)
        return self.batches(step, span)

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        return losses.FillPolicy(self.training.model.generator).sample(batch, noise)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        generator, discriminator = self.training.model.generator, self.training.model.discriminator
        gaps, dropout = Gaps.of(batch), Dropout(noise, self.training.settings.dropout)
        fakes = discriminator.embedding(batch["samples"])
        if self.training.settings.soft_fills:  # it rewards those, and is validated on samples
            logits = generator(gaps.ids, generator.encode(gaps), gaps)
            soft = noise.uniform("soft", 1)[:, :, None] < _SOFT_SHARE
            fakes = tf.where(soft, losses.soft_fills(logits, discriminator, gaps), fakes)
        context = discriminator.encode(gaps, dropout)
        real, fake = (
            discriminator(embedded, context, gaps, dropout=dropout)
            for embedded in (discriminator.embedding(gaps.ids), fakes)
        )
        entropy, right = verdict_losses(real.logits, fake.logits)
        both = tf.tile(gaps.mask, [2, 1])
        loss = tf.reduce_sum(tf.where(both, entropy, 0.0)) / (2 * count(batch.whole["mask"]))
        rewards = losses.word_rewards(fake.logits)
        critic_loss, logs = _critic_loss(self.training, batch, rewards, fake.before)
        return (loss, critic_loss), logs | {
            "loss": sum_and_count(entropy, both),
            "accuracy": sum_and_count(right, both),
            "reward": sum_and_count(rewards, gaps.mask),
        }

    def validate(self, history: History) -> Validation:
        training, mask = self.training, self.training.valid_mask
        scores = training.scorer.discriminator_scores(training.valid, mask)
        reliable = beats_chance(scores["discriminator_accuracy"], 2 * int(mask.sum()))
        return Validation(-scores["discriminator_loss"], scores, reliable=reliable)


class AdversarialTraining(PolicyStage):
    """What the three objectives share."""

    name = "adversarial"
    time_share = 0.2
    validate_every = 125
    old_checkpoint = "dropped"
    rival: DiscriminatorTraining

    def __init__(self, training: MaskGanTraining, rival: DiscriminatorTraining) -> None:
        self.training, model, settings = training, training.model, training.settings
        super().__init__(
            model, lambda: training.build_model(*training.sizes), settings, training.cluster
        )
        self.steps = settings.adversarial_steps
        self.batches = training.masked_batches(self.name, settings.label_dropout)
        self.trains(model.generator, rate=settings.policy_learning_rate)
        self.takes_turns_with(rival, settings)

    def as_policy(self, model: Network) -> losses.FillPolicy:
        return losses.FillPolicy(model.generator)

    def batch(self, step: int, fraction: float) -> Columns:
        return self.batches(step, _span_at(self.training.settings, fraction))

    def advantages(self, batch: Batch) -> tf.Tensor:
        settings, whole = self.training.settings, batch.whole
        returned = losses.returns(whole["reward"], whole["mask"], settings.discount)
        return losses.advantages(returned - whole["values"], whole["mask"], settings.advantage_clip)

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        loss, entry = _cross_entropy(self.training, batch, noise)
        return loss, {"cross_entropy": entry}

    def held_out(self) -> Sequence[Inputs]:
        return losses.held_out_inputs(self.training.valid, self.training.valid_mask)

    def quality(self, history: History, selects: bool) -> Validation:
        training, scorer, mask = self.training, self.training.scorer, self.training.valid_mask
        fills = training.validation_fills()
        metrics = {
            **training.perplexities(),
            **scorer.fill_scores(fills, mask),
            **scorer.discriminator_scores(training.valid, mask),
        }
        keep, stop = stopping_rule(training.settings, history, metrics)
        # Perplexity would always pick the start, so of the checkpoints kept the last is the best.
        return Validation(len(history) if keep else None, metrics, training.shown(fills), stop)


class ActorCritic(AdversarialTraining):
    """REINFORCE with a critic: alone, or as MIXER with cross entropy."""

    def __init__(self, training: MaskGanTraining, pretraining: DiscriminatorTraining) -> None:
        super().__init__(training, DiscriminatorTraining(training, pretraining))
        self.optimizers.append(self.rival.optimizers[1])  # the critic learns in both turns
        if training.settings.objective == "reinforce":
            self.handover, self.rl_weight = 0.0, 1.0

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        model, gaps = self.training.model, Gaps.of(batch)
        embedded = model.discriminator.embedding(batch["samples"])
        logits, before = model.discriminator(embedded, model.discriminator.encode(gaps), gaps)
        return {
            "reward": losses.word_rewards(logits),
            "before": before,
            "values": model.values(before),
        }

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        context = self.training.model.generator.encode(Gaps.of(batch))
        encoded = losses.EncodedBatch(**vars(batch), context=context)
        loss, logs = super().loss(encoded, noise, fraction)
        critic_loss, more = _critic_loss(self.training, batch, batch["reward"], batch["before"])
        return (loss, critic_loss), logs | more


class TeacherReinforce(AdversarialTraining):
    """The reward is differentiable, so nothing is sampled."""

    def __init__(self, training: MaskGanTraining, pretraining: DiscriminatorTraining) -> None:
        super().__init__(training, DiscriminatorTraining(training, pretraining))
        self.drawing = self.assessing = None

    def reward_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        generator, discriminator = self.training.model.generator, self.training.model.discriminator
        gaps = Gaps.of(batch)
        logits = generator(gaps.ids, generator.encode(gaps), gaps)
        soft = losses.soft_fills(logits, discriminator, gaps)
        rewards = losses.word_rewards(discriminator(soft, discriminator.encode(gaps), gaps).logits)
        logs = {"reward": sum_and_count(rewards, gaps.mask)}
        return -batch.mean(rewards, batch.whole["mask"]), logs


def stopping_rule(
    settings: MaskGanSettings, history: History, now: dict[str, float]
) -> tuple[bool, bool]:
    """Whether these weights may be kept, and whether to stop at once."""
    if settings.stop_on == "discriminator":
        convinced = any(row["discriminator_accuracy"] > CONVINCED for row in history)
        return True, convinced and now["discriminator_accuracy"] <= FOOLED
    best = min(row["perplexity"] for row in [*history, now])
    most = min(settings.perplexity_tolerance * best, max(now["lm_perplexity"], best))
    return now["perplexity"] <= most, False


def build_stages(training: MaskGanTraining) -> list[Stage]:
    names, stages = training.settings.stage_names, list[Stage]()
    if "lm" in names:
        stages.append(LanguageModelling(training))
    if "generator" in names:
        stages.append(GeneratorPretraining(training))
    if "discriminator" in names or "adversarial" in names:
        discriminator = DiscriminatorTraining(training)
    if "discriminator" in names:
        stages.append(discriminator)
    if "adversarial" in names:
        kind = TeacherReinforce if training.settings.soft_fills else ActorCritic
        stages.append(kind(training, discriminator))
    return stages
