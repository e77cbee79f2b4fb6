"""GMGAN, the guider paper's Algorithm 1, and VAE-g, which is its pretraining alone."""

from __future__ import annotations

import functools
from typing import ClassVar

from guider import kit
from guider.data.vocabulary import PAD
from guider.errors import UserError
from guider.jobs.text.method import Method
from guider.jobs.text.settings import DiscriminatorSettings, LatentSettings
from guider.runs.options import idle_if, option
from guider.runs.settings import RewardSettings
from guider.runs.writer_settings import FeatureRewardSettings, GuiderSettings

# fmt: off


class GuidedVaeSettings(LatentSettings, GuiderSettings):
    generator_kind: ClassVar[str] = "guided"

    latent_size: int = option(
        12, "The latent code; with a guider, 0 leaves it out.", low=0, high=8192)
    feature_span: int = option(
        0, "The last words of a prefix that its feature is of; 0 is all of them.", low=0, high=64)
    joint_guider: bool = option(False, "Let the generator's likelihood train the guider too.")

    def unused(self) -> dict[str, str]:
        unused = super().unused() | idle_if(not self.latent_size, "without a code", "free_nats")
        unused.pop("embedding_size", None)  # the encoder has embeddings of its own
        return unused | idle_if(self.generator, "with a --generator", "latent_size free_nats gate")


class GmganSettings(
    GuidedVaeSettings, DiscriminatorSettings, RewardSettings, FeatureRewardSettings
):
    reward: str = option(
        "both", "final, the discriminator's; feature, by feature matching; or both, their product. "
        "Your own, as file.py:name, takes the discriminator's place.", kind="plugin")
    average_rewards: bool = option(
        True, "Take the discounted mean of feature rewards. Their sum makes sentences grow.")

    def check(self) -> None:
        super().check()
        if self.reward == "feature" and self.user_reward:
            raise UserError("--reward=feature leaves the final reward out, so it takes no other.")

    def unused(self) -> dict[str, str]:
        adversary = (
            "discriminator discriminator_size discriminator_pretrain_steps "
            "discriminator_learning_rate generator_steps discriminator_steps")
        return (
            super().unused()
            | idle_if(self.reward == "final", "with --reward=final",
                      "discount average_rewards standardise_rewards")
            | idle_if(not self.adversarial, "without a discriminator", adversary)
        )

    @property
    def adversarial(self) -> bool:
        return self.reward != "feature" and not self.user_reward

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", *(["discriminator"] if self.adversarial else []), "adversarial"]

# fmt: on


class GuidedVAE(Method):
    Settings = GuidedVaeSettings

    def build(self, words: int) -> kit.TextModel:
        settings = self.settings
        if settings.generator:
            predictor = kit.FeaturePredictor(settings, words, 0, span=settings.feature_span)
            own = self.custom_writer(words, predictor, settings.joint_guider)
            return kit.TextModel(own, self._adversary(words))
        writer = kit.Writer(
            settings,
            words,
            settings.latent_size,
            guided_by=settings,
            feature_span=settings.feature_span,
            joint=settings.joint_guider,
        )
        if not settings.latent_size:
            return kit.TextModel(writer, self._adversary(words))
        posterior = kit.Posterior(settings.feature_size, settings.latent_size)
        return kit.LatentTextModel(writer, posterior, self._adversary(words))

    def _adversary(self, words: int) -> kit.Network | None:
        return self.discriminator(words) if "discriminator" in self.settings.stage_names else None

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        return [kit.Pretraining(training, functools.partial(self.pretraining_loss, training))]

    def pretraining_loss(
        self, training: kit.TextTraining, ids: kit.Tensor, noise: kit.Noise
    ) -> tuple[kit.Tensor, kit.Logs]:
        """Line 2: the generator and encoder as a VAE, and the guider on equation 9, together."""
        import tensorflow as tf

        model, settings, present = training.model, self.settings, ids != PAD
        encoding = model.encoder(ids, kit.shuffled_order(ids, noise))
        code = model.infer(encoding, noise) if isinstance(model, kit.LatentTextModel) else None
        start, dropout = (
            code.value if code else kit.no_code(ids),
            kit.Dropout(noise, settings.dropout),
        )
        outputs = model.writer(ids, start, dropout=dropout, encoding=encoding)
        loss, logs = training.cross_entropy(outputs.logits, ids, noise)
        if code:
            loss += tf.reduce_sum(tf.maximum(code.kl, settings.free_nats))
            logs["kl"] = kit.sum_and_count(code.kl)
        matching = kit.guider_objective(outputs.plan, settings.lookahead)
        own = model.encoder.own_loss(encoding, settings.order_weight)
        return loss + tf.reduce_sum(tf.where(present, own - matching, 0.0)), logs | {
            "order_loss": kit.sum_and_count(encoding.order_loss, present),
            "guider_objective": kit.sum_and_count(matching, present),
        }


class GMGAN(GuidedVAE):
    """In RL only the generator and the discriminator learn, so the policy cannot move the features
    or the predictions that reward it."""

    Settings = GmganSettings  # type: ignore[assignment]

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        discriminator = kit.DiscriminatorTraining(training) if self.settings.adversarial else None
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=discriminator,
            rewards=functools.partial(self.rewards, training.model),
            advantages=self.advantages,
            weigh_words=self.weigh_words,
        )
        return [*super().stages(training), *filter(None, [discriminator]), policy]

    def rewards(self, model: kit.TextModel, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        """Line 6: equation 10, and the discriminator's verdict."""
        ids, prediction, found = batch["samples"], batch["prediction"], {}
        if self.settings.reward != "final":
            plan = kit.Plan.of(model.encoder(ids), prediction)
            found["feature_reward"] = kit.feature_rewards(plan, self.settings.lookahead)
        if model.discriminator:
            found["final_reward"] = model.realness(ids)
        return found

    def advantages(self, batch: kit.Columns) -> kit.Tensor:
        """Equation 11, less a baseline."""
        settings, present = self.settings, batch["samples"] != PAD
        factors = kit.feature_column(batch, settings), batch.get("final_reward")
        how = kit.weights_of(present), settings.discount, settings.average_rewards
        return kit.leave_one_out_advantages(kit.q_values(*factors, *how), present)

    def weigh_words(self, advantages: kit.Tensor, batch: kit.Columns) -> kit.Tensor:
        """A user's reward may have either sign, so it joins feature matching as in equation 13."""
        settings, present = self.settings, kit.weights_of(batch["samples"] != PAD)
        return kit.self_critical_q_values(
            kit.feature_column(batch, settings),
            advantages,
            present,
            settings.discount,
            settings.average_rewards,
        )
