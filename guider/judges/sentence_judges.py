"""A CNN classifier and an LSTM language model of sentences, and the stage that trains either."""

import abc
import math

import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents
from guider.data.vocabulary import PAD
from guider.engine.adversarial import beats_chance
from guider.engine.batching import SentenceBatches, scoring_batches
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import IDS, LABELS, Batch, Columns, count
from guider.nn.discriminator import SentenceCNN
from guider.nn.generator import Generator
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.softmax import Logits, log_probabilities, sampled_likelihood
from guider.runs.judge_settings import JudgeSettings
from guider.runs.small_corpora import BySize, fitted

_SOFTMAX_SAMPLES = 1000
_SMALL_CORPORA: BySize = {
    20_000: {"dropout": 0.65, "steps": 300},
    100_000: {"dropout": 0.5, "steps": 800},
    800_000: {},
}


class Judge(Network, abc.ABC):
    learning_rate: float
    dropout_rate: float

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._scored = tf.function(
            self.log_likelihoods, input_signature=[IDS, LABELS], autograph=False
        )

    @abc.abstractmethod
    def log_likelihoods(self, ids: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """One row for each sentence."""

    @abc.abstractmethod
    def training_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]: ...

    @abc.abstractmethod
    def measure(self, documents: Documents) -> Validation: ...

    def suit(self, text: Documents, steps: int) -> int:
        """Sets its dropout for that much text, and gives how many of the `steps` to plan for."""
        return steps

    def over(self, documents: Documents) -> np.ndarray:
        batches = list(scoring_batches(documents.texts.lengths))
        found = np.concatenate(
            [
                self._scored(documents.texts.padded(rows), documents.labels[rows].astype(np.int32))
                for rows in batches
            ]
        )
        return found[np.argsort(np.concatenate(batches))]


class Classifier(Judge):
    learning_rate, dropout_rate = 3e-3, 0.5

    def __init__(self, name: str, words: int, labels: int, size: int) -> None:
        super().__init__(name)
        self.cnn = SentenceCNN(name, words, size, labels)

    def log_likelihoods(
        self, ids: tf.Tensor, labels: tf.Tensor, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """[B, 2]: of the given label, and of the likeliest other one."""
        every = tf.nn.log_softmax(self.cnn(ids, dropout=dropout))
        given = tf.one_hot(labels - 1, every.shape[1], True, False)
        sides = (tf.reduce_max(tf.where(side, every, -np.inf), 1) for side in (given, ~given))
        return tf.stack(list(sides), 1)

    def training_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        dropout = Dropout(noise, self.dropout_rate)
        losses = -self.log_likelihoods(batch["ids"], batch["labels"], dropout)[:, 0]
        return batch.mean(losses), {"loss": sum_and_count(losses)}

    def agrees(self, documents: Documents) -> np.ndarray:
        given, other = self.over(documents).T
        return given > other

    def measure(self, documents: Documents) -> Validation:
        given, other = self.over(documents).T
        loss = float(-given.mean())
        accuracy = float(np.mean(given > other))
        # By label, or always guessing the commonest would pass.
        labels = np.unique(documents.labels)
        balanced = np.mean([np.mean((given > other)[documents.labels == i]) for i in labels])
        reliable = beats_chance(float(balanced), len(documents), 1 / max(len(labels), 2))
        return Validation(-loss, {"loss": loss, "accuracy": accuracy}, reliable=reliable)


class LanguageModel(Judge):
    """With 0 `labels`, it ignores them."""

    learning_rate, dropout_rate = 5e-3, 0.1

    def __init__(self, name: str, words: int, labels: int, size: int) -> None:
        super().__init__(name)
        self.labels = labels
        self.generator = Generator(words, size // 2, size, tied=True, latent=labels, name=name)

    def suit(self, text: Documents, steps: int) -> int:
        usual = {
            "dropout": LanguageModel.dropout_rate,
            "steps": JudgeSettings.default("judge_steps"),
        }
        own = fitted(_SMALL_CORPORA, usual, len(text.texts.ids))
        self.dropout_rate = own.get("dropout", usual["dropout"])
        return min(steps, own.get("steps", steps))

    def _logits(self, ids: tf.Tensor, labels: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Logits:
        return self.generator(ids, tf.one_hot(labels - 1, self.labels), None, dropout=dropout)

    def word_likelihoods(self, ids: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return log_probabilities(self._logits(ids, labels), ids, ids != PAD)

    def log_likelihoods(self, ids: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.word_likelihoods(ids, labels), 1)

    def training_loss(self, batch: Batch, noise: Noise) -> tuple[tf.Tensor, Logs]:
        ids = batch["ids"]
        logits = self._logits(ids, batch["labels"], Dropout(noise, self.dropout_rate))
        total, words = sampled_likelihood(logits, ids, ids != PAD, _SOFTMAX_SAMPLES, noise)
        return -total / count(batch.whole["ids"] != PAD), {
            "loss": sum_and_count(-words, ids != PAD)
        }

    def perplexity(self, documents: Documents) -> float:
        """Each end token counts as a word."""
        words = len(documents.texts.ids) + len(documents)
        return math.exp(-self.over(documents).sum(dtype=float) / words)

    def measure(self, documents: Documents) -> Validation:
        perplexity = self.perplexity(documents)
        return Validation(-perplexity, {"perplexity": perplexity})


class JudgeTraining(Stage):
    time_share = 0.08
    validate_every = 500
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(
        self, judge: Judge, train: Documents, valid: Documents, steps: int, cluster: Cluster
    ) -> None:
        """With 0 `steps`, the caller sets them, and the judge keeps its usual dropout."""
        self.name, self.judge, self.steps = judge.name, judge, steps and judge.suit(train, steps)
        super().__init__(cluster)
        self.trains(judge, rate=judge.learning_rate)
        self.read_from(train, valid)
        self.stop_when_overfitted(self.batches.per_epoch)

    def read_from(self, train: Documents, valid: Documents) -> None:
        self.train, self.valid = train, valid
        self.batches = SentenceBatches(
            train.texts, self.cluster.batch_size, self.cluster.seed, self.name
        )
        if isinstance(self.judge, LanguageModel):
            bias = self.judge.generator.bias
            bias.assign(train.texts.log_frequencies(bias.shape[0]))

    def batch(self, step: int, fraction: float) -> Columns:
        labels = self.train.labels[self.batches.rows(step)].astype(np.int32)
        return {"ids": self.batches.ids(step), "labels": labels}

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        return self.judge.training_loss(batch, noise)

    def validate(self, history: History) -> Validation:
        return self.judge.measure(self.valid)
