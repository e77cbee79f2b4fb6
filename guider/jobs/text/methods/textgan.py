"""TextGAN (Zhang et al. 2017): the generator matches the distribution of the discriminator's
features, by their maximum mean discrepancy."""

from __future__ import annotations

import functools
from typing import ClassVar

from guider import kit
from guider.jobs.text.methods.vae import VAE, VaeSettings
from guider.jobs.text.settings import DiscriminatorSettings
from guider.runs.options import changed, idle_if, option

_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # times the mean squared distance of real features

# fmt: off


class TextGanSettings(DiscriminatorSettings, VaeSettings):
    discriminator_kind: ClassVar[str] = "feature matcher"

    # Its samples in training are greedy, so the code must hold what makes them differ.
    latent_size: int = changed(VaeSettings, "latent_size", 32)
    free_nats: float = changed(VaeSettings, "free_nats", 10.0)
    rl_weight: float = changed(DiscriminatorSettings, "rl_weight", 1.0)
    argmax_sharpness: float = option(
        2.0, "L: the gradient takes each word as softmax(L * logits).", low=0.01, high=1000)
    discrepancy_weight: float = option(0.1, "The discriminator's gain from the MMD.", low=0)
    reconstruction_weight: float = option(0.1, "Its loss for missing a sample's code.", low=0)

    def unused(self) -> dict[str, str]:
        return super().unused() | idle_if(True, "with --model=textgan", "discriminator kl_weight")

# fmt: on


def discrepancy(real: kit.Tensor, fake: kit.Tensor) -> kit.Tensor:
    """The unbiased estimate of MMD² between two sets of features, under Gaussian kernels."""
    import tensorflow as tf

    both, count = tf.concat([real, fake], 0), real.shape[0]
    both -= tf.reduce_mean(both, 0)
    norms = tf.reduce_sum(both**2, 1)
    distances = norms[:, None] + norms - 2 * tf.matmul(both, both, transpose_b=True)
    unit = tf.reduce_sum(distances[:count, :count]) / (count * (count - 1)) + 1e-8
    kernel = tf.add_n([tf.exp(-distances / (2 * width * unit)) for width in _BANDWIDTHS])
    kernel *= 1 - tf.eye(2 * count)
    within = tf.reduce_sum(kernel[:count, :count]) + tf.reduce_sum(kernel[count:, count:])
    return within / (count * (count - 1)) - 2 * tf.reduce_mean(kernel[:count, count:])


class TextGAN(VAE):
    Settings = TextGanSettings

    def build(self, words: int) -> kit.TextModel:
        sizes = self.settings.discriminator_size, self.settings.latent_size
        model = self.autoencoder(words, kit.Discriminator(words, *sizes))
        model.trains_greedily = True
        return model

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        loss = functools.partial(self.discriminator_loss, training.model)
        discriminator = kit.DiscriminatorTraining(training, loss)
        generator = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=discriminator,
            loss=self.loss,
            with_real=True,
        )
        return [*super().stages(training), discriminator, generator]

    def discriminator_loss(
        self, model: kit.TextModel, batch: kit.Batch, noise: kit.Noise, dropout: float
    ) -> tuple[kit.Tensor, kit.Logs]:
        """It classifies, enlarges the discrepancy, and guesses the codes."""
        import tensorflow as tf

        network, settings, whole = model.discriminator, self.settings, batch.whole
        assert isinstance(network, kit.Discriminator) and network.code
        real, fake = network.features(whole["ids"]), network.features(whole["samples"])
        losses, right = kit.verdict_losses(network.verdict(real)[:, 0], network.verdict(fake)[:, 0])
        apart = discrepancy(real, fake)
        missed = tf.reduce_mean((network.code(fake) - whole["code"]) ** 2)
        loss = tf.reduce_mean(losses) - settings.discrepancy_weight * apart
        loss += settings.reconstruction_weight * missed
        logs = {"loss": loss, "accuracy": right, "discrepancy": apart, "code_error": missed}
        return batch.mean(loss), {name: kit.sum_and_count(x) for name, x in logs.items()}

    def loss(
        self, stage: kit.PolicyTraining, batch: kit.Batch, noise: kit.Noise, fraction: kit.Tensor
    ) -> tuple[kit.Tensor, kit.Logs]:
        policy, network = stage.policy, stage.training.model.discriminator
        assert isinstance(network, kit.Discriminator)
        from_real = functools.partial(discrepancy, network.features(batch.whole["real"]))
        apart, gradients = kit.word_gradients(network, batch.whole["samples"], from_real)
        through = kit.straight_through(
            policy.logits(batch),
            batch["samples"],
            policy.bars,
            network,
            batch.own(gradients),
            1 / self.settings.argmax_sharpness,
        )
        return batch.mean(apart) + through, {}
