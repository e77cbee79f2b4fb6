"""MaliGAN (Che et al. 2017): likelihood on the model's own samples, weighted towards real text."""

from __future__ import annotations

import functools

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.method import Method
from guider.jobs.text.settings import DiscriminatorSettings


class MaliGAN(Method):
    Settings = DiscriminatorSettings

    def build(self, words: int) -> kit.TextModel:
        return kit.TextModel(self.plain_writer(words), self.discriminator(words))

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        discriminator = kit.DiscriminatorTraining(training)
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=discriminator,
            rewards=functools.partial(self.rewards, training.model),
            advantages=self.advantages,
        )
        return [kit.Pretraining(training), discriminator, policy]

    def rewards(self, model: kit.TextModel, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        import tensorflow as tf

        assert model.discriminator
        log_odds = model.discriminator(batch["samples"])
        return {"log_odds": log_odds, "final_reward": tf.sigmoid(log_odds)}

    def advantages(self, batch: kit.Columns) -> kit.Tensor:
        """Each sentence's D / (1 - D), as a share of the batch's, less the mean share."""
        import tensorflow as tf

        shares = tf.nn.softmax(batch["log_odds"])
        return (shares - tf.reduce_mean(shares))[:, None] * kit.weights_of(batch["samples"] != PAD)
