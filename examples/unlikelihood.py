"""A whole method: unlikelihood training (Welleck et al. 2020), which makes repeated words rarer.

python -m guider.train --dataset=coco --model=examples/unlikelihood.py:Unlikelihood --penalty=2
"""

from collections.abc import Sequence

import tensorflow as tf

from guider import kit


class UnlikelihoodSettings(kit.TextSettings):
    penalty: float = kit.option(1.0, "The weight of the loss on repeated words.", low=0)
    unlikelihood_steps: int = kit.length_option(500, "The most steps of that stage.")

    @property
    def stage_names(self) -> list[str]:
        return ["pretrain", "unlikelihood"]


class UnlikelihoodStage(kit.Stage):
    """Descends -log p(the next word) - penalty * Σ log(1 - p(each other word so far))."""

    name, time_share, validate_every = "unlikelihood", 0.3, 100

    def __init__(self, training: kit.TextTraining, settings: UnlikelihoodSettings) -> None:
        super().__init__(training.cluster)
        self.training, self.penalty = training, settings.penalty
        self.steps = settings.unlikelihood_steps
        self.batches = training.batches(self.name, by_length=True)
        self.trains(training.model.generator, rate=settings.learning_rate / 4)

    def batch(self, step: int, fraction: float) -> kit.Columns:
        return {"ids": self.batches.ids(step)}

    def loss(
        self, batch: kit.Batch, noise: kit.Noise, fraction: tf.Tensor
    ) -> tuple[tf.Tensor, kit.Logs]:
        ids, model = batch["ids"], self.training.model
        logits, _ = model(ids, noise=noise)
        cross_entropy, logs = self.training.cross_entropy(logits, ids, noise)
        target = tf.one_hot(ids, model.words)
        earlier = tf.cumsum(target, axis=1, exclusive=True) > 0
        repeats = earlier & (target == 0) & (ids != kit.PAD)[:, :, None]
        chances = tf.where(repeats, tf.nn.softmax(logits.dense()), 0.0)
        unlikelihood = -tf.reduce_sum(tf.math.log(tf.maximum(1 - chances, 1e-6)))
        logs["repeat_chance"] = kit.sum_and_count(tf.reduce_sum(chances, 2), ids != kit.PAD)
        # Divided by a constant of the whole batch, so that the replicas' shares add up.
        return (cross_entropy + self.penalty * unlikelihood) / self.training.words_in_batch, logs

    def validate(self, history: Sequence) -> kit.Validation:
        return self.training.validator.by_likelihood()


class Unlikelihood(kit.Method):
    Settings = UnlikelihoodSettings

    def stages(self, training: kit.TextTraining) -> list[kit.Stage]:
        return [kit.Pretraining(training), UnlikelihoodStage(training, self.settings)]
