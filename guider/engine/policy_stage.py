"""The one policy-gradient stage: sample, reward, subtract a baseline, and mix with likelihood."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import END
from guider.engine.advantages import return_advantages, rl_share, root_mean_square
from guider.engine.checkpoints import restore
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, Policy, PolicyScorer, Scale, TextRewards
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import Batch, Columns, Losses, count
from guider.nn.layers import Network
from guider.nn.noise import Noise
from guider.nn.sequences import weights_of
from guider.nn.softmax import weighted_likelihood
from guider.runs.folder import Arrays
from guider.runs.settings import PolicySettings, RewardSettings


class PolicyStage(Stage):
    """Descends share * -Σ_t A_t log p(y_t) + (1 - share) * a likelihood loss.

    A_t is the job's advantage, or a user's reward's, less --kl_weight times the KL to come.
    """

    validates_start = needs_reward_model = True
    handover = 0.5  # the part of the stage over which the share rises to --rl_weight
    words_in_batch: float | None = None  # what the sum is divided by; by default its own count
    shared: Sequence[str] = ()  # columns that `rewards` sees whole on every replica

    def __init__(
        self,
        model: Network,
        build_model: Callable[[], Network],
        settings: PolicySettings,
        cluster: Cluster,
        user_rewards: TextRewards | None = None,
    ) -> None:
        """`build_model` makes the copy that the KL is measured from, if that is needed."""
        super().__init__(cluster)
        self.policy_settings, self.user_rewards = settings, user_rewards
        self.policy, self.rl_weight = self.as_policy(model), settings.rl_weight
        self._frozen = build_model() if user_rewards or settings.kl_weight else None
        self.reference = self._frozen and self.as_policy(self._frozen)
        self.select_by = settings.select_by if isinstance(settings, RewardSettings) else "metric"
        if user_rewards:  # no discriminator has to keep up with it
            self.handover, self.needs_reward_model = 0.0, False
        if self.select_by == "last":
            self.old_checkpoint = "dropped"

    @abc.abstractmethod
    def as_policy(self, model: Network) -> Policy: ...

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        """Columns for this replica's samples, from the job's own networks."""
        return {}

    @abc.abstractmethod
    def advantages(self, batch: Batch) -> tf.Tensor:
        """[B, T] for the whole batch, from the job's own rewards."""

    def weigh_words(self, advantages: tf.Tensor, batch: Batch) -> tf.Tensor:
        """Shares a user's reward's advantages out over the words, for the whole batch."""
        return advantages

    @abc.abstractmethod
    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]: ...

    @abc.abstractmethod
    def held_out(self) -> Sequence[Inputs]:
        """Validation inputs, in batches of a few shapes."""

    @abc.abstractmethod
    def quality(self, history: History, selects: bool) -> Validation:
        """The job's own validation. Unless it `selects`, it needs no score."""

    def sources(self, columns: Columns) -> Sequence[str] | None:
        """Of each example, for a user's reward."""
        return None

    @property
    def mixes_in_likelihood(self) -> bool:
        return bool(self.handover) or self.rl_weight < 1

    def begin(self, start: Callable[[], Arrays]) -> None:
        if self._frozen:
            restore(self._frozen.named_weights(), start())

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        return self.policy.sample(batch, noise)

    def assess(self, batch: Batch, noise: Noise) -> Columns:
        found = self.policy.predictions(batch)
        shared = {name: batch.whole[name] for name in self.shared}
        found |= self.rewards({**batch, **found, **shared}, noise)
        if self.reference:
            found["log_ratios"] = self.policy.log_ratios({**batch, **found}, self.reference)
        return found

    def on_host(self, columns: Columns, step: int) -> Columns:
        if not self.user_rewards:
            return {}
        ids = np.asarray(columns["samples"])
        earned = self.user_rewards(ids, self.sources(columns))
        totals = earned.sum(axis=1).astype(np.float32)
        # In float64 so far, since a reward may be tiny, or differ little around a huge mean.
        earned[np.arange(len(ids)), np.count_nonzero(ids, axis=1) - 1] -= self._scale.mean
        return {
            "scaled_rewards": (earned / self._scale.deviation).astype(np.float32),
            "reward": totals,
        }

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[Losses, Logs]:
        share = rl_share(fraction, self.rl_weight, self.handover)
        loss, logs = self.adversarial_loss(batch, noise, fraction)
        logs["policy_loss"] = batch.logged(loss)
        logs |= self.reward_logs(batch) | {"rl_share": sum_and_count(share)}
        if self.mixes_in_likelihood:
            likelihood, more = self.likelihood_loss(batch, noise)
            loss, logs = share * loss + (1 - share) * likelihood, logs | more
        return loss, {"loss": batch.logged(loss)} | logs

    def adversarial_loss(
        self, batch: Batch, noise: Noise, fraction: tf.Tensor
    ) -> tuple[tf.Tensor, Logs]:
        """What is mixed with likelihood."""
        return self.reward_loss(batch, noise)

    def reward_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        """-Σ A_t log p(y_t), whose gradient is the guider paper's equation 14, negated."""
        policy, whole = self.policy, batch.whole
        present = policy.chosen(whole)
        siblings = policy.siblings if policy.siblings > 1 else batch.total
        if self.user_rewards:
            advantages = return_advantages(whole["scaled_rewards"], present, siblings)
            weighed = self.weigh_words(advantages, batch)
            advantages = (
                weighed * root_mean_square(advantages, present) / root_mean_square(weighed, present)
            )
        else:
            advantages = self.advantages(batch)
            advantages /= root_mean_square(advantages, present)
        if weight := self.policy_settings.kl_weight:
            advantages -= weight * return_advantages(whole["log_ratios"], present, siblings)
            # At unit size, one learning rate and one mixing weight suit every reward.
            advantages /= root_mean_square(advantages, present)
        ids, own = batch["samples"], batch.own(present)
        found = weighted_likelihood(
            policy.logits(batch), ids, own, batch.own(advantages), policy.bars
        )
        logs = {  # which show a policy collapsing, or running on
            "sample_entropy": sum_and_count(-found.words, own),
            "sample_length": sum_and_count(tf.reduce_sum(weights_of(own & (ids != END)), 1)),
        }
        return -found.total / (self.words_in_batch or count(present)), logs

    def reward_logs(self, batch: Batch) -> Logs:
        """The means of the columns that are named as rewards, and the KL."""
        logs, present = {}, self.policy.chosen(batch)
        for name in batch:
            if name.endswith("reward"):
                logs[name] = sum_and_count(
                    batch[name], present if len(batch[name].shape) > 1 else None
                )
        if self.reference:
            logs["policy_kl"] = sum_and_count(tf.reduce_sum(batch["log_ratios"], 1))
        return logs

    @functools.cached_property
    def _scorer(self) -> PolicyScorer:
        precision = self.cluster.precision
        return PolicyScorer(
            self.policy, self.reference, self.user_rewards, self.held_out(), precision
        )

    @functools.cached_property
    def _scale(self) -> Scale:
        return Scale(*self.cluster.agree(self._scorer.scale()))

    def validate(self, history: History) -> Validation:
        own = self.quality(history, selects=self.select_by == "metric")
        measured = self.reference or self.select_by == "nll"
        metrics = (self._scorer.scores() if measured else {}) | own.metrics
        if self.user_rewards:
            gain = (metrics["reward"] - self._scale.mean) / self._scale.deviation
            metrics["objective"] = gain - self.policy_settings.kl_weight * metrics["policy_kl"]
        scores = {
            "metric": own.score,
            "reward": metrics.get("objective"),
            "nll": -metrics.get("nll", np.inf),
            "last": len(history),
        }
        return dataclasses.replace(own, score=scores[self.select_by], metrics=metrics)
