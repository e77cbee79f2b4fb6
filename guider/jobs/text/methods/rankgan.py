"""RankGAN (Lin et al. 2017): a sample's reward is its rank among real sentences."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ClassVar

from guider import kit
from guider.data.vocabulary import PAD
from guider.jobs.text.methods.seqgan import SeqGAN
from guider.jobs.text.settings import RolloutSettings
from guider.runs.options import idle_if, option


class RankGanSettings(RolloutSettings):
    discriminator_kind: ClassVar[str] = "ranker"

    ranker_references: int = option(
        16, "Real sentences that a score compares with; at most half of a batch.", low=1
    )
    rank_sharpness: float = option(4.0, "γ, which scales the scores in a rank's softmax.", low=0)

    def unused(self) -> dict[str, str]:
        return super().unused() | idle_if(True, "with --model=rankgan", "discriminator")


def log_ranks(scores: kit.Tensor, others: kit.Tensor) -> kit.Tensor:
    """log of each score's softmax among itself and the `others`."""
    import tensorflow as tf

    return -tf.nn.softplus(tf.reduce_logsumexp(others) - scores)


class RankGAN(SeqGAN):
    Settings = RankGanSettings

    def build(self, words: int) -> kit.TextModel:
        # The CNN's own features are all positive, so their cosines would all be near 1.
        size = self.settings.discriminator_size
        return kit.TextModel(self.plain_writer(words), kit.SentenceCNN("ranker", words, size, size))

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        loss = functools.partial(self.ranker_loss, training.model)
        ranker = kit.DiscriminatorTraining(training, loss)
        policy = kit.PolicyTraining(
            training,
            "adversarial",
            self.settings.adversarial_steps,
            rival=ranker,
            rewards=functools.partial(self.rewards, training.policy),
            advantages=self.advantages,
            with_real=True,
        )
        return [kit.Pretraining(training), ranker, policy]

    def scorer(self, model: kit.TextModel, real: kit.Tensor) -> tuple[Callable, kit.Tensor]:
        """γ times a sentence's mean cosine with the first `real` ones; and the others' scores."""
        import tensorflow as tf

        def directions(ids: kit.Tensor) -> kit.Tensor:
            assert model.discriminator
            return tf.math.l2_normalize(model.discriminator(ids), 1)

        count, of_real = min(self.settings.ranker_references, real.shape[0] // 2), directions(real)
        reference = self.settings.rank_sharpness * tf.reduce_mean(of_real[:count], 0)
        return (
            lambda ids: tf.reduce_sum(directions(ids) * reference, 1),
            tf.reduce_sum(of_real[count:] * reference, 1),
        )

    def ranker_loss(
        self, model: kit.TextModel, batch: kit.Batch, noise: kit.Noise, dropout: float
    ) -> tuple[kit.Tensor, kit.Logs]:
        """A sample's log rank among real sentences, less a real sentence's among samples."""
        import tensorflow as tf

        score, real = self.scorer(model, batch.whole["ids"])
        fake = score(batch.whole["samples"])
        loss = tf.reduce_mean(log_ranks(fake, real)) - tf.reduce_mean(log_ranks(real, fake))
        middle = (tf.reduce_mean(real) + tf.reduce_mean(fake)) / 2
        right = tf.concat([real > middle, fake < middle], 0)
        return batch.mean(loss), {
            "loss": kit.sum_and_count(loss),
            "accuracy": kit.sum_and_count(right),
        }

    def rewards(self, policy: kit.TextPolicy, batch: kit.Columns, noise: kit.Noise) -> kit.Columns:
        import tensorflow as tf

        ids, (score, real) = batch["samples"], self.scorer(policy.model, batch["real"])
        values = kit.rollout_values(
            policy, ids, lambda x: tf.exp(log_ranks(score(x), real)), self.settings.rollouts, noise
        )
        return {"values": values, "final_reward": kit.at_last(values, ids != PAD)}
