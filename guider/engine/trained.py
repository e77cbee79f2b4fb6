"""A trained model, opened from its run folder."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any

from guider.engine.checkpoints import restore
from guider.engine.policy import Inputs, Policy, PolicyScorer, TextRewards
from guider.nn import devices
from guider.nn.layers import Network
from guider.runs.plugins import take_plugins
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample
from guider.runs.settings import PolicySettings
from guider.runs.stored import StoredRun


class TrainedRun[Stored: StoredRun[Any], Model: Network](abc.ABC):
    """`stage` and `step` say where its weights are from, and `model` is the Keras model."""

    def __init__(self, stored: Stored, checkpoint: str, precision: str = "auto") -> None:
        devices.set_up()
        self.stored, self.run_dir, self.settings = stored, stored.folder.path, stored.settings
        self.precision = devices.resolve_precision(precision)
        self.model = self.build_model()
        arrays, self.stage, self.step, _ = stored.folder.read_checkpoint(checkpoint)
        restore(self.model.named_weights(), arrays)

    @abc.abstractmethod
    def build_model(self) -> Model:
        """With fresh weights."""

    @abc.abstractmethod
    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        """The scores on held-out data, and output to show beside them."""

    @abc.abstractmethod
    def as_policy(self, model: Model) -> Policy: ...

    def _evaluate(self, options: Mapping[str, Any]) -> Any:
        """Scores the model, and keeps the scores in the run folder for the report."""
        options, plugins = take_plugins(options)
        scores, samples = self.examine(options, plugins.rewards)
        if "stage" in scores:  # and not another system's files
            self.stored.folder.keep_evaluation(scores, samples)
        return scores

    def origin(self) -> dict[str, Any]:
        return {"model": self.settings.model, "stage": self.stage, "step": self.step}

    @property
    def steered(self) -> bool:
        """Whether these weights are RL's on a user's reward or under a KL penalty."""
        settings = self.settings
        if not isinstance(settings, PolicySettings) or self.stage != settings.policy_stage:
            return False
        return bool(settings.kl_weight or getattr(settings, "user_reward", None))

    def policy_scores(self, held_out: Sequence[Inputs], rewards: Rewards | None) -> dict[str, Any]:
        """`reward` needs the user's code. `validation_reward` is the one that training recorded."""
        stored, reference, scores = self.stored, None, dict[str, Any]()
        if self.steered:
            frozen, start = self.build_model(), stored.checkpoint_before(self.stage)
            restore(frozen.named_weights(), stored.folder.read_checkpoint(start).arrays)
            reference, scores = self.as_policy(frozen), self._recorded()
        own = TextRewards.of(rewards, stored.tokens, stored.tokenizer)
        if own or reference:
            scorer = PolicyScorer(
                self.as_policy(self.model), reference, own, held_out, self.precision
            )
            scores |= scorer.scores() | ({"reward_name": rewards.name} if rewards else {})
        return scores

    def _recorded(self) -> dict[str, float]:
        record = self.stored.folder.read_progress().stages[self.stage]
        curves = (
            ("validation_reward", "reward", record.validation),
            ("policy_loss", "policy_loss", record.training),
        )
        return {
            name: row[key]
            for name, key, rows in curves
            for row in rows
            if row["step"] == self.step and key in row and not record.best_is_earlier
        }
