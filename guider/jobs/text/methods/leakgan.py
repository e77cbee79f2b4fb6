"""LeakGAN (Guo et al. 2018): the discriminator's features leak to a manager, whose goals lead a
worker. The networks are in `guider.nn.hierarchy`."""

from __future__ import annotations

import functools
from typing import ClassVar

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.method import Method
from guider.jobs.text.settings import RolloutSettings
from guider.runs.options import idle_if
from guider.runs.writer_settings import HierarchySettings

_RANK_SHARPNESS = 16


class LeakGanSettings(RolloutSettings, HierarchySettings):
    generator_kind: ClassVar[str] = "hierarchical"

    def unused(self) -> dict[str, str]:
        idle = "tie_embeddings discriminator discriminator_pretrain_steps kl_weight"
        return super().unused() | idle_if(True, "with --model=leakgan", idle)

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", "adversarial"]


def goal_cosines(plan: kit.Plan, lookahead: int) -> kit.Tensor:
    """[B, T]: cos(f_{t+c} - f_t, g_t), how well each goal foretold the features' change."""
    return kit.cosine(kit.future_features(plan, lookahead) - plan.before, plan.prediction)


def intrinsic_rewards(plan: kit.Plan, lookahead: int) -> kit.Tensor:
    """[B, T]: 1/c Σ_i cos(f_t - f_{t-i}, g_{t-i}), how well a word followed the last c goals."""
    cosines = (
        kit.cosine(plan.after - kit.delayed(plan.before, i), kit.delayed(plan.prediction, i))
        for i in range(lookahead)
    )
    return sum(cosines) / lookahead


def rescaled(values: kit.Tensor, present: kit.Tensor) -> kit.Tensor:
    """sigmoid(16 (rank / count - 1/2)) among the sentences that reach each position."""
    import tensorflow as tf

    weights = kit.weights_of(present)
    # Equal values share a rank, and the middle one gets 1/2.
    beaten = tf.reduce_sum((1 + tf.sign(values[:, None] - values)) / 2 * weights, 1)
    share = tf.math.divide_no_nan(beaten, tf.reduce_sum(weights, 0))
    return tf.sigmoid(_RANK_SHARPNESS * (share - 0.5)) * weights


class LeakGAN(Method):
    """The generator reads the discriminator, so the two take turns in pretraining too."""

    Settings = LeakGanSettings

    def build(self, words: int) -> kit.TextModel:
        leaking = kit.Discriminator(words, self.settings.discriminator_size)
        return kit.TextModel(kit.HierarchicalWriter(self.settings, words, leaking), leaking)

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        discriminator = kit.DiscriminatorTraining(training)
        likelihood = functools.partial(self.pretraining_loss, training)
        pretraining = kit.Pretraining(training, likelihood)
        pretraining.takes_turns_with(discriminator, self.settings)
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=discriminator,
            rewards=functools.partial(self.rewards, training.policy),
            advantages=self.advantages,
            loss=self.loss,
            likelihood=likelihood,
            networks=[training.model.writer],
        )
        return [pretraining, policy]

    def pretraining_loss(
        self, training: kit.TextTraining, ids: kit.Tensor, noise: kit.Noise
    ) -> tuple[kit.Tensor, kit.Logs]:
        """The worker by likelihood, and the manager with Q = 1."""
        import tensorflow as tf

        dropout, present = kit.Dropout(noise, self.settings.dropout), ids != PAD
        logits, plan = training.model.writer(ids, kit.no_code(ids), dropout=dropout)
        cross_entropy, logs = training.cross_entropy(logits, ids, noise)
        cosines = goal_cosines(plan, self.settings.lookahead)
        loss = cross_entropy - tf.reduce_sum(cosines * kit.weights_of(present))
        return loss, logs | {"goal_cosine": kit.sum_and_count(cosines, present)}

    def rewards(self, policy: kit.TextPolicy, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        ids, model, settings = batch["samples"], policy.model, self.settings
        assert model.writer.predictor
        values = kit.rollout_values(
            policy, ids, model.realness, settings.rollouts, noise, every=settings.lookahead
        )
        plan = model.writer.predictor.plan(ids, kit.no_code(ids))
        return {
            "values": values,
            "final_reward": kit.at_last(values, ids != PAD),
            "intrinsic_reward": intrinsic_rewards(plan, settings.lookahead),
        }

    def advantages(self, batch: kit.Columns) -> kit.Tensor:
        """The worker's."""
        return kit.leave_one_out_advantages(batch["intrinsic_reward"], batch["samples"] != PAD)

    def loss(
        self, stage: kit.PolicyTraining, batch: kit.Batch, noise: kit.Noise, fraction: kit.Tensor
    ) -> tuple[kit.Tensor, kit.Logs]:
        """The worker's policy gradient, less the manager's Σ_t Q_t cos(f_{t+c} - f_t, g_t)."""
        import tensorflow as tf

        ids, whole, manager = batch["samples"], batch.whole, stage.training.model.writer.predictor
        assert manager
        values = batch.own(rescaled(whole["values"], whole["samples"] != PAD))
        cosines = goal_cosines(manager.plan(ids, kit.no_code(ids)), self.settings.lookahead)
        loss, logs = stage.reward_loss(batch, noise)
        return loss - tf.reduce_sum(values * cosines) / stage.training.words_in_batch, logs
