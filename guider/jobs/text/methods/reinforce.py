"""REINFORCE (Williams 1992): the plain generator, on a user's reward less a KL penalty."""

from __future__ import annotations

from guider import kit
from guider.errors import UserError
from guider.jobs.text.method import Method
from guider.jobs.text.settings import TextSettings
from guider.runs.options import length_option
from guider.runs.settings import RewardSettings


class ReinforceSettings(TextSettings, RewardSettings):
    policy_steps: int = length_option(500, "The most steps of RL.")

    def check(self) -> None:
        super().check()
        if not self.user_reward:
            raise UserError("--model=reinforce needs your own --reward, written file.py:name.")

    @property
    def policy_stage(self) -> str:
        return "reinforce"

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", "reinforce"]


class Reinforce(Method):
    Settings = ReinforceSettings

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        policy = kit.PolicyTraining(training, "reinforce", self.settings.policy_steps)
        policy.time_share = 0.5
        return [kit.Pretraining(training), policy]
