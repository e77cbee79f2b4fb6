"""Style transfer: learn to restore each sentence under its own label, then to transfer it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.advantages import sibling_advantages
from guider.engine.batching import SentenceBatches
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, TextRewards
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import Batch, Columns, Losses, count
from guider.jobs.style.model import StyleModel
from guider.jobs.style.policy import TransferPolicy, held_out_inputs
from guider.nn.feature_matching import feature_column, feature_rewards, self_critical_q_values
from guider.nn.layers import Network
from guider.nn.noise import Noise
from guider.nn.sequences import padded_to, weights_of

if TYPE_CHECKING:
    from guider.jobs.style.training import StyleTraining

_ADVERSARY_RATE = 2e-3
_FEWEST_STEPS_BETWEEN = 100  # validations, each of which transfers that many sentences


class Pretraining(Stage):
    """Appendix B: an autoencoder, the guider on equations 9 and 15, and the adversary."""

    name = "pretrain"
    time_share = 0.35
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(self, training: StyleTraining, rate: float | None = None) -> None:
        super().__init__(training.cluster)
        self.training, settings = training, training.settings
        self.batches = SentenceBatches(
            training.train.texts, settings.batch_size, settings.seed, self.name, by_length=True
        )
        self.run_for_epochs(settings.epochs, self.batches, settings.least_pretrain_steps)
        self.validate_every = min(max(self.batches.per_epoch, _FEWEST_STEPS_BETWEEN), 700)
        self.trains(training.rewriter, rate=settings.learning_rate if rate is None else rate)
        if training.model.adversary:
            self.trains(training.model.adversary, rate=_ADVERSARY_RATE, name="adversary")

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.name, self.batches, step)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        total, code, logs = self.training.restoration(batch, noise)
        loss, adversary = total / count(batch.whole["ids"] != PAD), self.training.model.adversary
        if adversary is None:
            return loss, logs
        guesses, labels = adversary(code), batch["labels"] - 1
        logs["adversary_accuracy"] = sum_and_count(tf.argmax(guesses, 1, tf.int32) == labels)
        # The rewriter's loss is least when the adversary's guess is an even one.
        loss -= self.training.settings.adversary_weight * batch.mean(guesses)
        return (loss, -batch.mean(tf.gather(guesses, labels, batch_dims=1))), logs

    def validate(self, history: History) -> Validation:
        found, settings = self.training.validate(), self.training.settings
        if self.name != "pretrain" or settings.style_noise or settings.stage_names[-1] == self.name:
            return found
        # A plain autoencoder changes the style only while it is bad. A later stage will do that.
        return dataclasses.replace(found, score=100 / found.metrics["restoration_perplexity"])


def _interleaved(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Rows a0, b0, a1, b1, .. of two padded batches."""
    width = tf.maximum(tf.shape(a)[1], tf.shape(b)[1])
    pairs = tf.stack([padded_to(a, width), padded_to(b, width)], 1)
    return tf.reshape(pairs, [2 * a.shape[0], width])


class TransferTraining(PolicyStage):
    """Beyond the paper: a policy gradient on sampled transfers, and back-translation."""

    name = "transfer"
    time_share = 0.5
    validate_every = 200
    old_checkpoint = "rescored"
    draws_from = ("ids", "labels")

    def __init__(self, training: StyleTraining) -> None:
        self.training, settings, corpus = training, training.settings, training.corpus
        self.steps, self.siblings = settings.policy_steps, settings.samples_per_sentence
        own = TextRewards.of(training.plugins.rewards, corpus.vocabulary, corpus.tokenizer)
        sizes = training.words, training.styles
        super().__init__(
            training.model, lambda: training.build_model(*sizes), settings, training.cluster, own
        )
        rows = settings.batch_size // self.siblings
        self.batches = SentenceBatches(training.train.texts, rows, settings.seed, self.name)
        self.trains(training.rewriter, rate=settings.policy_learning_rate)

    def as_policy(self, model: Network) -> TransferPolicy:
        assert isinstance(model, StyleModel)
        return TransferPolicy(model.rewriter, self.siblings)

    def batch(self, step: int, fraction: float) -> Columns:
        return self.training.batch(self.name, self.batches, step)

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        settings, found = self.training.settings, {}
        if settings.feature_reward:
            plan = self.training.rewriter.plan(batch["samples"], batch["targets"])
            found["feature_reward"] = feature_rewards(plan, settings.lookahead)
        if self.user_rewards:
            return found
        sources, critics = tf.repeat(batch["ids"], self.siblings, 0), self.training.model.critics
        return found | critics.rewards(batch["samples"], sources, batch["targets"])

    def sources(self, columns: Columns) -> Sequence[str]:
        corpus = self.training.corpus
        return [
            corpus.tokenizer.join(corpus.vocabulary.decode(row))
            for row in np.asarray(columns["ids"]).tolist()
        ]

    def advantages(self, batch: Batch) -> tf.Tensor:
        surplus = sibling_advantages(batch.whole["reward"][:, None], self.siblings)
        return self.weigh_words(surplus, batch)

    def weigh_words(self, advantages: tf.Tensor, batch: Batch) -> tf.Tensor:
        """Equation 13."""
        settings, present = self.training.settings, weights_of(self.policy.chosen(batch.whole))
        feature = feature_column(batch.whole, settings)
        return self_critical_q_values(feature, advantages, present, settings.discount)

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        """Each sentence is restored from its spoiled form, and from its best transfer."""
        if not self.training.settings.back_translation:
            total, _, logs = self.training.restoration(batch, noise)
            return total / count(batch.whole["ids"] != PAD), logs
        rewards = tf.reshape(batch["reward"], [noise.size, self.siblings])
        favourites = tf.argmax(rewards, 1, tf.int32)
        best = tf.gather(batch["samples"], self.siblings * tf.range(noise.size) + favourites)
        twice = {key: tf.repeat(batch[key], 2, 0) for key in ("ids", "labels")}
        twice["spoiled"] = _interleaved(batch["spoiled"], best)
        total, _, logs = self.training.restoration(twice, noise.repeated(2))
        return total / (2 * count(batch.whole["ids"] != PAD)), logs

    def held_out(self) -> Sequence[Inputs]:
        longest = self.training.corpus.record["longest_sentence"]
        return held_out_inputs(self.training.valid, self.training.lexicon, longest)

    def quality(self, history: History, selects: bool) -> Validation:
        return self.training.validate()
