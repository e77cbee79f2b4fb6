"""GSGAN (Kusner and Hernández-Lobato 2016): the discriminator's gradient reaches the generator
through the Gumbel softmax."""

from __future__ import annotations

from guider import kit
from guider.jobs.text.method import Method
from guider.jobs.text.settings import DiscriminatorSettings
from guider.runs.options import changed, idle_if, option


class GsganSettings(DiscriminatorSettings):
    rl_weight: float = changed(DiscriminatorSettings, "rl_weight", 1.0)
    first_gumbel_temperature: float = option(5.0, "τ at the start of the stage.", low=0.01)
    last_gumbel_temperature: float = option(1.0, "τ from half way on.", low=0.01)

    def unused(self) -> dict[str, str]:
        idle = idle_if(True, "with --model=gsgan", "generator discriminator kl_weight")
        return super().unused() | idle


class GSGAN(Method):
    Settings = GsganSettings

    def build(self, words: int) -> kit.TextModel:
        return kit.TextModel(self.plain_writer(words), self.discriminator(words))

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        discriminator, steps = kit.DiscriminatorTraining(training), self.settings.adversarial_steps
        generator = kit.PolicyTraining(
            training, "adversarial", steps, rival=discriminator, loss=self.loss
        )
        return [kit.Pretraining(training), discriminator, generator]

    def loss(
        self, stage: kit.PolicyTraining, batch: kit.Batch, noise: kit.Noise, fraction: kit.Tensor
    ) -> tuple[kit.Tensor, kit.Logs]:
        """-log D(y). The discriminator reads whole words, or soft ones would give a sample away."""
        import tensorflow as tf

        ids, policy, network = batch["samples"], stage.policy, stage.training.model.discriminator
        assert isinstance(network, kit.Discriminator)
        first, last = self.settings.first_gumbel_temperature, self.settings.last_gumbel_temperature
        temperature = first + (last - first) * tf.minimum(2 * fraction, 1.0)
        loss, gradients = kit.word_gradients(
            network, ids, lambda features: batch.mean(tf.nn.softplus(-network.verdict(features)))
        )
        logits = policy.logits(batch)
        through = kit.straight_through(
            logits, ids, policy.bars, network, gradients, temperature, noise
        )
        return loss + through, {"gumbel_temperature": kit.sum_and_count(temperature)}
