"""The three kinds of stage that methods of text generation are built from."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.engine.advantages import leave_one_out_advantages
from guider.engine.adversarial import beats_chance, verdict_losses
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, TextRewards
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import IDS, Batch, Columns
from guider.jobs.text.model import TextModel, TextPolicy
from guider.jobs.text.settings import DiscriminatorSettings
from guider.jobs.text.training import TextTraining
from guider.jobs.text.validation import SAMPLED_INPUTS
from guider.nn.layers import Network
from guider.nn.noise import Dropout, Noise
from guider.runs.settings import PolicySettings

_DISCRIMINATOR_DROPOUT = 0.25
_JUDGED_SENTENCES = 500

# From real sentences to a loss that is summed over them, and its logs.
SentenceLoss = Callable[[tf.Tensor, Noise], tuple[tf.Tensor, Logs]]


class Pretraining(Stage):
    """Trains all but the discriminator on real text: by likelihood, unless given another `loss`."""

    name = "pretrain"
    time_share = 0.7

    def __init__(self, training: TextTraining, loss: SentenceLoss | None = None) -> None:
        super().__init__(training.cluster)
        self.training, model = training, training.model
        self._loss = loss or training.teacher_forcing
        self.batches = training.batches(self.name, by_length=True)
        self.run_for_epochs(training.settings.epochs, self.batches)
        networks = (part for part in model.layers if part is not model.discriminator)
        self.trains(*networks, rate=training.settings.learning_rate)

    def batch(self, step: int, fraction: float) -> Columns:
        return {"ids": self.batches.ids(step)}

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        total, logs = self._loss(batch["ids"], noise)
        return total / self.training.words_in_batch, logs

    def validate(self, history: History) -> Validation:
        return self.training.validator.by_likelihood()


class DiscriminatorTraining(Stage):
    """Real sentences against fresh samples."""

    name = "discriminator"
    time_share = 0.12
    validate_every = 200
    keeps_own_weights, old_checkpoint = True, "rescored"
    draws_from = ("rows",)

    def __init__(self, training: TextTraining, name: str = name) -> None:
        self.name, self.training, settings = name, training, training.settings
        super().__init__(training.cluster)
        assert isinstance(settings, DiscriminatorSettings) and training.model.discriminator
        self.discriminator = discriminator = training.model.discriminator
        self.steps = settings.discriminator_pretrain_steps
        # Not by length: the samples are of mixed length, so that would give the real ones away.
        self.batches = training.batches(name, by_length=False)
        self.validate_each_epoch(self.batches.per_epoch)
        # As wide as the samples, so that padding tells nothing.
        self.sample_widths = self.batches.widths = training.sample_widths
        self.trains(discriminator, rate=settings.discriminator_learning_rate)
        self._logits = tf.function(
            lambda ids: discriminator(ids), input_signature=[IDS], autograph=False
        )

    def batch(self, step: int, fraction: float) -> Columns:
        return {"ids": self.batches.ids(step), "rows": self.training.rows()}

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        return {"samples": TextPolicy(self.training.model, self.training.longest).write(noise)[0]}

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        real, fake = (
            self.discriminator(ids, dropout=Dropout(noise.named(side), _DISCRIMINATOR_DROPOUT))
            for side, ids in (("real", batch["ids"]), ("fake", batch["samples"]))
        )
        losses, right = verdict_losses(real, fake)
        return batch.mean(losses), {"loss": sum_and_count(losses), "accuracy": sum_and_count(right)}

    def validate(self, history: History) -> Validation:
        validator = self.training.validator
        count = min(len(validator.text), _JUDGED_SENTENCES)
        real = self._logits(validator.text.padded(np.arange(count)))
        fake = self._logits(np.array(list(validator.sampler.sample(count)), np.int32))
        loss, accuracy = (float(np.mean(values)) for values in verdict_losses(real, fake))
        reliable = beats_chance(accuracy, 2 * count)
        return Validation(-loss, {"loss": loss, "accuracy": accuracy}, reliable=reliable)


class PolicyTraining(PolicyStage):
    """The generator by policy gradient, in turn with the discriminator if the model has one.

    `rewards` adds columns to one replica's samples, and `values` makes Q [B, T] of the whole
    batch's. A user's reward replaces Q, and `weigh_words` may share it out over the words.
    """

    time_share = 0.18
    validate_every = 150
    draws_from = ("rows",)

    def __init__(
        self,
        training: TextTraining,
        name: str,
        steps: int,
        *,
        rewards: Callable[[Columns, Noise], Columns] = lambda batch, noise: {},
        values: Callable[[Columns], tf.Tensor] | None = None,
        weigh_words: Callable[[tf.Tensor, Columns], tf.Tensor] = lambda advantages, _: advantages,
    ) -> None:
        self.name, self.steps, self.training = name, steps, training
        self._rewards, self._values, self._weigh_words = rewards, values, weigh_words
        model, settings, corpus = training.model, training.settings, training.corpus
        assert isinstance(settings, PolicySettings)
        own = TextRewards.of(training.plugins.rewards, corpus.vocabulary, corpus.tokenizer)
        super().__init__(
            model, lambda: training.build_model(training.words), settings, training.cluster, own
        )
        self.words_in_batch = training.words_in_batch
        self.batches = training.batches(name, by_length=True)
        self.sample_widths = training.sample_widths
        narrower = [width for width in self.batches.widths if width < self.sample_widths[0]]
        self.batches.widths = narrower + self.sample_widths
        self.trains(model.generator, rate=settings.policy_learning_rate)
        self.rival = DiscriminatorTraining(training, "rival") if model.discriminator else None

    def as_policy(self, model: Network) -> TextPolicy:
        assert isinstance(model, TextModel)
        return TextPolicy(model, self.training.longest)

    def batch(self, step: int, fraction: float) -> Columns:
        real = {"ids": self.batches.ids(step)} if self.mixes_in_likelihood else {}
        return real | {"rows": self.training.rows()}

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        return self._rewards(batch, noise)

    def advantages(self, batch: Batch) -> tf.Tensor:
        assert self._values
        return leave_one_out_advantages(self._values(batch.whole), self.policy.chosen(batch.whole))

    def weigh_words(self, advantages: tf.Tensor, batch: Batch) -> tf.Tensor:
        return self._weigh_words(advantages, batch.whole)

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        total, logs = self.training.teacher_forcing(batch["ids"], noise)
        return total / self.training.words_in_batch, logs

    def held_out(self) -> Sequence[Inputs]:
        return SAMPLED_INPUTS

    def quality(self, history: History, selects: bool) -> Validation:
        validator = self.training.validator
        return validator.by_bleu() if selects else validator.by_likelihood(with_checks=False)
