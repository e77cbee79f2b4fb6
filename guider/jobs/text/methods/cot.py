"""Cooperative training (Lu et al. 2019): the generator moves towards a mediator, which models an
even mixture of real and generated text."""

from __future__ import annotations

import functools
from typing import ClassVar

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.method import Method
from guider.jobs.text.settings import DiscriminatorSettings
from guider.runs.options import changed, idle_if


class CotSettings(DiscriminatorSettings):
    """The mediator has the discriminator's flags."""

    discriminator_kind: ClassVar[str] = "mediator"

    adversarial_steps: int = changed(DiscriminatorSettings, "adversarial_steps", 3000)
    policy_learning_rate: float = changed(DiscriminatorSettings, "policy_learning_rate", 5e-3)
    generator_steps: int = changed(DiscriminatorSettings, "generator_steps", 1)
    rl_weight: float = changed(DiscriminatorSettings, "rl_weight", 1.0)

    def unused(self) -> dict[str, str]:
        idle = (
            "generator epochs learning_rate kl_weight rl_weight discriminator discriminator_size "
            "discriminator_pretrain_steps"
        )
        return super().unused() | idle_if(True, "with --model=cot", idle)

    @property
    def policy_stage(self) -> str:
        return "cooperative"

    @property
    def stage_names(self) -> list[str]:
        return ["cooperative"]


class CoT(Method):
    Settings = CotSettings

    def build(self, words: int) -> kit.TextModel:
        settings = self.settings
        sizes = 2 * settings.embedding_size, 2 * settings.hidden_size
        mediator = kit.Generator(words, *sizes, tied=settings.tie_embeddings, name="mediator")
        return kit.TextModel(self.plain_writer(words), mediator)

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        mediator = training.model.discriminator
        assert isinstance(mediator, kit.Generator)
        mediator.bias.assign(training.model.generator.bias)
        stage = kit.PolicyTraining(
            training,
            "cooperative",
            self.settings.adversarial_steps,
            rival=kit.DiscriminatorTraining(
                training, functools.partial(self.mediator_loss, training)
            ),
            loss=self.loss,
        )
        # It starts from nothing, and has no likelihood loss to hand over from.
        stage.handover, stage.validates_start, stage.select_by = 0.0, False, "nll"
        return [stage]

    def mediator_loss(
        self, training: kit.TextTraining, batch: kit.Batch, noise: kit.Noise, _: float
    ) -> tuple[kit.Tensor, kit.Logs]:
        """Likelihood, of as many real sentences as samples."""

        def cross_entropy(column: str) -> tuple[kit.Tensor, kit.Logs]:
            ids, own = batch[column], noise.named(column)
            logits = _mediated(training.model, ids, kit.Dropout(own, self.settings.dropout))
            return training.cross_entropy(logits, ids, own)

        (real, real_logs), (fake, fake_logs) = map(cross_entropy, ("ids", "samples"))
        logs = {"loss": real_logs["loss"] + fake_logs["loss"]}
        return (real + fake) / (2 * training.words_in_batch), logs

    def loss(
        self, stage: kit.PolicyTraining, batch: kit.Batch, noise: kit.Noise, fraction: kit.Tensor
    ) -> tuple[kit.Tensor, kit.Logs]:
        """KL(G ‖ M) over the whole vocabulary, at each word of the generator's own samples."""
        ids, policy = batch["samples"], stage.policy
        mediated = _mediated(stage.training.model, ids, kit.Dropout())

        def log_ratios(time: kit.Tensor, own: kit.Tensor) -> tuple[kit.Tensor, kit.Tensor]:
            # Their own gradient has a mean of 0, so they can be taken as constants.
            return own, own - kit.log_distribution(mediated, time, policy.bars)

        kl = kit.expected_costs(policy.logits(batch), ids != PAD, policy.bars, log_ratios)
        return kl / stage.training.words_in_batch, {}


def _mediated(model: kit.TextModel, ids: kit.Tensor, dropout: kit.Dropout) -> kit.Logits:
    assert model.discriminator
    return model.discriminator(ids, kit.no_code(ids), None, dropout=dropout)
