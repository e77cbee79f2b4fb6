"""SeqGAN (Yu et al. 2017): a word's reward is the discriminator's verdict on its completions."""

from __future__ import annotations

import functools

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.method import Method
from guider.jobs.text.settings import RolloutSettings


class SeqGAN(Method):
    Settings = RolloutSettings

    def build(self, words: int) -> kit.TextModel:
        return kit.TextModel(self.plain_writer(words), self.discriminator(words))

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        discriminator = kit.DiscriminatorTraining(training)
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=discriminator,
            rewards=functools.partial(self.rewards, training.policy),
            advantages=self.advantages,
        )
        return [kit.Pretraining(training), discriminator, policy]

    def rewards(self, policy: kit.TextPolicy, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        ids, rollouts = batch["samples"], self.settings.rollouts
        values = kit.rollout_values(policy, ids, policy.model.realness, rollouts, noise)
        return {"values": values, "final_reward": kit.at_last(values, ids != PAD)}

    def advantages(self, batch: kit.Columns) -> kit.Tensor:
        return kit.leave_one_out_advantages(batch["values"], batch["samples"] != PAD)
