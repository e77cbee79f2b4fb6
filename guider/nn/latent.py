"""The latent code that starts both LSTMs: encoded from a sentence in training, noise in testing."""

from typing import NamedTuple

import tensorflow as tf

from guider.nn.layers import Linear, Network


class Code(NamedTuple):
    value: tf.Tensor  # [B, Z]
    kl: tf.Tensor  # [B] KL(q(z | x) ‖ N(0, I))
    log_ratio: tf.Tensor  # [B] log p(z) - log q(z | x), at this draw


class Posterior(Network):
    def __init__(self, features: int, latent: int) -> None:
        super().__init__("posterior")
        self.size = latent
        self.moments = Linear("posterior.moments", features, 2 * latent, gain=0.1)

    def call(self, features: tf.Tensor, normal: tf.Tensor) -> Code:
        # Scaled down so that one of Adam's steps cannot throw the variance far.
        mean, log_variance = tf.split(0.1 * self.moments(features), 2, 1)
        value = mean + tf.exp(log_variance / 2) * normal
        return Code(
            value,
            tf.reduce_sum(mean**2 + tf.exp(log_variance) - 1 - log_variance, 1) / 2,
            tf.reduce_sum(normal**2 + log_variance - value**2, 1) / 2,
        )
