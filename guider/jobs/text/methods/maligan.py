"""MaliGAN (Che et al. 2017): likelihood on the model's own samples, weighted towards real text."""

from __future__ import annotations

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.methods.seqgan import SeqGAN
from guider.jobs.text.settings import DiscriminatorSettings


class MaliGAN(SeqGAN):
    """SeqGAN's networks and stages, with no rollouts."""

    Settings = DiscriminatorSettings  # type: ignore[assignment]

    def rewards(self, policy: kit.TextPolicy, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        import tensorflow as tf

        assert policy.model.discriminator
        log_odds = policy.model.discriminator(batch["samples"])
        return {"log_odds": log_odds, "final_reward": tf.sigmoid(log_odds)}

    def advantages(self, batch: kit.Columns) -> kit.Tensor:
        """Each sentence's D / (1 - D), as a share of the batch's, less the mean share."""
        import tensorflow as tf

        shares = tf.nn.softmax(batch["log_odds"])
        return (shares - tf.reduce_mean(shares))[:, None] * kit.weights_of(batch["samples"] != PAD)
