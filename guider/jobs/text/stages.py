"""The three kinds of stage that methods of text generation are built from."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.engine.adversarial import beats_chance, verdict_losses
from guider.engine.batching import widened
from guider.engine.logs import Logs, sum_and_count
from guider.engine.policy import Inputs, TextRewards
from guider.engine.policy_stage import PolicyStage
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import Batch, Columns, spec_of
from guider.jobs.text.model import TextModel, TextPolicy
from guider.jobs.text.settings import DiscriminatorSettings
from guider.jobs.text.training import TextTraining
from guider.nn.layers import Network
from guider.nn.noise import Dropout, Noise
from guider.runs.settings import AdversarialSettings, PolicySettings

_DISCRIMINATOR_DROPOUT = 0.25
_JUDGED_SENTENCES = 500

# From real sentences to a loss that is summed over them, and its logs.
SentenceLoss = Callable[[tf.Tensor, Noise], tuple[tf.Tensor, Logs]]
# From real "ids" and "samples", and a rate of dropout, to this replica's share of a loss, and its
# logs: a `loss`, and an `accuracy` if it has a stage of its own.
DiscriminatorLoss = Callable[[Batch, Noise, float], tuple[tf.Tensor, Logs]]
# From the stage, its batch, and the fraction of the stage that is done, likewise.
GeneratorLoss = Callable[["PolicyTraining", Batch, Noise, tf.Tensor], tuple[tf.Tensor, Logs]]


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
    """Real sentences against fresh samples: by cross entropy, unless given another `loss`.

    It goes on as a later stage's `rival`, with the same optimiser and rate.
    """

    name = "discriminator"
    time_share = 0.12
    validate_every = 200
    keeps_own_weights, old_checkpoint = True, "rescored"
    draws_from = ("rows",)

    def __init__(self, training: TextTraining, loss: DiscriminatorLoss | None = None) -> None:
        super().__init__(training.cluster)
        self.training, settings = training, training.settings
        assert isinstance(settings, DiscriminatorSettings) and training.model.discriminator
        self.discriminator, self._loss = training.model.discriminator, loss or self._cross_entropy
        self.steps = settings.discriminator_pretrain_steps
        # Not by length: the samples are of mixed length, so that would give the real ones away.
        self.batches = training.batches(self.name, by_length=False)
        self.validate_each_epoch(self.batches.per_epoch)
        # As wide as the samples, so that padding tells nothing.
        self.sample_widths = self.batches.widths = training.sample_widths
        self.trains(self.discriminator, rate=settings.discriminator_learning_rate, lasting=True)
        self._measure: Callable | None = None

    def batch(self, step: int, fraction: float) -> Columns:
        return {"ids": self.batches.ids(step), "rows": self.training.rows()}

    def draw(self, batch: Batch, noise: Noise) -> Columns:
        return self.training.policy.sample(batch, noise)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        return self._loss(batch, noise, _DISCRIMINATOR_DROPOUT)

    def _cross_entropy(self, batch: Batch, noise: Noise, dropout: float) -> tuple[tf.Tensor, Logs]:
        real, fake = (
            self.discriminator(
                ids, dropout=Dropout(noise.named(side) if dropout else None, dropout)
            )
            for side, ids in (("real", batch["ids"]), ("fake", batch["samples"]))
        )
        losses, right = verdict_losses(real, fake)
        return batch.mean(losses), {"loss": sum_and_count(losses), "accuracy": sum_and_count(right)}

    def validate(self, history: History) -> Validation:
        """On batches like training's, whose samples are the same each time."""
        text, size = self.training.validator.text, self.training.settings.batch_size
        count, totals = min(len(text), _JUDGED_SENTENCES), []
        width = max(int(text.widths[:count].max()), self.sample_widths[-1])
        assert self.drawing
        for index, rows in enumerate(np.resize(np.arange(count), (-(-count // size), size))):
            columns = self.drawing({"rows": self.training.rows()}, -1 - index)
            columns |= {"ids": widened(text.padded(rows), width)}
            columns["samples"] = widened(np.asarray(columns["samples"]), width)
            totals.append(self._logs(columns))
        sums = {name: np.sum([logs[name] for logs in totals], 0) for name in totals[0]}
        metrics = {name: float(total / counted) for name, (total, counted) in sums.items()}
        reliable = beats_chance(metrics["accuracy"], 2 * count)
        return Validation(-metrics["loss"], metrics, reliable=reliable)

    def _logs(self, columns: Columns) -> Logs:
        def logs(columns: Columns) -> Logs:
            batch = Batch.of(columns)
            return self._loss(batch, Noise.whole(0, 0, batch.total), 0.0)[1]

        specs = [{name: spec_of(column) for name, column in columns.items()}]
        self._measure = self._measure or tf.function(logs, input_signature=specs, autograph=False)
        return self._measure(columns)


class PolicyTraining(PolicyStage):
    """The generator by policy gradient, in turn with a `rival` that trains its discriminator.

    `rewards` adds columns to one replica's samples, and `advantages` makes [B, T] of the whole
    batch's. A user's reward replaces those, and `weigh_words` may share it out over the words.
    Another `loss` replaces the policy gradient's, and `likelihood` what that is mixed with.
    `with_real` adds the column "real": a random batch of real text, which `rewards` sees whole.
    """

    time_share = 0.18
    validate_every = 150
    draws_from: Sequence[str] = ("rows",)

    def __init__(
        self,
        training: TextTraining,
        name: str,
        steps: int,
        *,
        rival: DiscriminatorTraining | None = None,
        rewards: Callable[[Columns, Noise], Columns] = lambda batch, noise: {},
        advantages: Callable[[Columns], tf.Tensor] | None = None,
        weigh_words: Callable[[tf.Tensor, Columns], tf.Tensor] = lambda advantages, _: advantages,
        loss: GeneratorLoss | None = None,
        likelihood: SentenceLoss | None = None,
        networks: Sequence[Network] = (),
        with_real: bool = False,
    ) -> None:
        """It trains the `networks`, or by default the generator alone."""
        self.name, self.steps, self.training = name, steps, training
        self._rewards, self._advantages, self._weigh_words = rewards, advantages, weigh_words
        self._loss, self._likelihood = loss, likelihood or training.teacher_forcing
        model, settings, corpus = training.model, training.settings, training.corpus
        assert isinstance(settings, PolicySettings)
        own = TextRewards.of(training.plugins.rewards, corpus.tokens, corpus.tokenizer)
        super().__init__(
            model, lambda: training.build_model(training.words), settings, training.cluster, own
        )
        self.words_in_batch = training.words_in_batch
        self.batches = training.batches(name, by_length=True)
        self.sample_widths = training.sample_widths
        narrower = [width for width in self.batches.widths if width < self.sample_widths[0]]
        self.batches.widths = narrower + self.sample_widths
        self.trains(*networks or [model.generator], rate=settings.policy_learning_rate)
        if rival:
            assert isinstance(settings, AdversarialSettings)
            self.takes_turns_with(rival, settings)
        self._real = training.batches("real", by_length=False) if with_real else None
        if self._real:
            self._real.widths = self.sample_widths[-1:]
            self.draws_from, self.shared = ("rows", "real"), ("real",)

    def as_policy(self, model: Network) -> TextPolicy:
        assert isinstance(model, TextModel)
        return TextPolicy(model, self.training.longest)

    def batch(self, step: int, fraction: float) -> Columns:
        columns: Columns = {"rows": self.training.rows()}
        if self.mixes_in_likelihood:
            columns["ids"] = self.batches.ids(step)
        if self._real:
            columns["real"] = self._real.ids(step)
        return columns

    def rewards(self, batch: Columns, noise: Noise) -> Columns:
        return self._rewards(batch, noise)

    def advantages(self, batch: Batch) -> tf.Tensor:
        assert self._advantages
        return self._advantages(batch.whole)

    def adversarial_loss(
        self, batch: Batch, noise: Noise, fraction: tf.Tensor
    ) -> tuple[tf.Tensor, Logs]:
        if self._loss:
            return self._loss(self, batch, noise, fraction)
        return self.reward_loss(batch, noise)

    def weigh_words(self, advantages: tf.Tensor, batch: Batch) -> tf.Tensor:
        return self._weigh_words(advantages, batch.whole)

    def likelihood_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        total, logs = self._likelihood(batch["ids"], noise)
        return total / self.training.words_in_batch, logs

    def held_out(self) -> Sequence[Inputs]:
        return self.training.policy.held_out()

    def quality(self, history: History, selects: bool) -> Validation:
        validator = self.training.validator
        return validator.by_samples() if selects else validator.by_likelihood(with_checks=False)
