"""Stages that go on with pretraining's loss, and add a gradient through sampled transfers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.engine.adversarial import verdict_losses
from guider.engine.logs import Logs, sum_and_count
from guider.engine.step import Batch, Columns, Losses, count
from guider.jobs.style.baselines import CrossAlignSettings
from guider.jobs.style.policy import TransferPolicy
from guider.jobs.style.stages import Pretraining
from guider.nn.expectation import straight_through, word_gradients
from guider.nn.noise import Noise

if TYPE_CHECKING:
    from guider.jobs.style.training import StyleTraining

# A style's two cross entropies sum to 1.39 by chance. Above this, its verdicts are not followed.
TRUSTED_LOSS = 1.2


class _WithTransfers(Pretraining):
    time_share = 0.5
    validates_start, keeps_own_weights = True, False
    draws_from = ("ids", "labels")

    def __init__(self, training: StyleTraining, steps: int) -> None:
        super().__init__(training, training.settings.tuning_learning_rate)
        self.steps, self.policy = steps, TransferPolicy(training.rewriter)
        self.validate_every = min(self.validate_every, 300)

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        return self.policy.sample(batch, noise)


class SoftTransfer(_WithTransfers):
    """Hu et al. 2017: a fixed classifier's loss on transfers, through the Gumbel softmax."""

    name = "soft_transfer"

    def __init__(self, training: StyleTraining) -> None:
        super().__init__(training, training.settings.soft_steps)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        settings, classifier = self.training.settings, self.training.model.critics.classifier.cnn

        def cross_entropy(features: tf.Tensor) -> tf.Tensor:
            scores, labels = classifier.verdict(features), batch["targets"] - 1
            return batch.mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, scores))

        ids, logits = batch["samples"], self.policy.logits(batch)
        style, gradients = word_gradients(classifier, ids, cross_entropy)
        style += straight_through(
            logits, ids, self.policy.bars, classifier, gradients, settings.gumbel_temperature, noise
        )
        losses, logs = super().loss(batch, noise, fraction)
        own, *others = tf.nest.flatten(losses)
        logs["classifier_loss"] = batch.logged(style)
        return (own + settings.classifier_weight * style, *others), logs


class CrossAlignment(_WithTransfers):
    """Shen et al. 2017: the states that write a transfer must pass for those of real sentences."""

    name = "alignment"

    def __init__(self, training: StyleTraining) -> None:
        settings, aligner = training.settings, training.model.aligner
        assert isinstance(settings, CrossAlignSettings) and aligner
        super().__init__(training, settings.alignment_steps)
        self.aligner, self.weight = aligner, settings.alignment_weight
        self.trains(aligner, rate=settings.tuning_learning_rate, name="aligner", lasting=True)

    def verdicts(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """Logits of being real, for each sentence and for its transfer."""
        rewriter = self.training.rewriter
        content, ids, samples = rewriter.content(batch["ids"]), batch["ids"], batch["samples"]
        real = tf.stop_gradient(rewriter.states(ids, content, batch["labels"]))
        fake = rewriter.states(samples, content, batch["targets"])
        return self.aligner(real, ids, batch["labels"]), self.aligner(
            fake, samples, batch["targets"]
        )

    def assess(self, batch: Batch, noise: Noise) -> Columns:
        """Apart from the loss, since every replica must see all of them."""
        real, fake = self.verdicts(batch)
        return {"real_loss": tf.nn.softplus(-real), "fake_loss": tf.nn.softplus(fake)}

    def trusted(self, whole: Columns) -> tf.Tensor:
        styles = self.training.styles
        real = tf.math.unsorted_segment_mean(whole["real_loss"], whole["labels"] - 1, styles)
        fake = tf.math.unsorted_segment_mean(whole["fake_loss"], whole["targets"] - 1, styles)
        return tf.cast(tf.reduce_max(real + fake) < TRUSTED_LOSS, tf.float32)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        (real, fake), trusted = self.verdicts(batch), self.trusted(batch.whole)
        entropies, right = verdict_losses(real, fake)
        # A mean for each style, beside a reconstruction that is summed over a sentence.
        scale = self.training.styles * batch.total / count(batch.whole["ids"] != PAD)
        fooling = self.weight * trusted * scale * batch.mean(tf.nn.softplus(-fake))
        losses, logs = super().loss(batch, noise, fraction)
        own, *others = tf.nest.flatten(losses)
        logs |= {"discriminator_accuracy": sum_and_count(right), "trusted": sum_and_count(trusted)}
        return (own + fooling, *others, batch.mean(entropies)), logs
