"""A CNN classifier and an LSTM language model of sentences, and the stage that trains either."""

import abc
import math

import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents
from guider.engine.adversarial import beats_chance
from guider.engine.batching import Batches, scoring_batches
from guider.engine.cluster import IDS, LABELS, Batch, Cluster, Logs, global_mean, mean_of
from guider.engine.layers import Network
from guider.engine.noise import NO_DROPOUT, Dropout, Noise
from guider.engine.packing import Packed, pack
from guider.engine.softmax import Logits, log_probabilities, training_log_probabilities
from guider.engine.stage import History, Stage, Validation
from guider.models.discriminator import SentenceCNN
from guider.models.generator import Generator

SIGNATURE = {"ids": IDS, "labels": LABELS}
_SOFTMAX_SAMPLES = 1000


def batch_of(documents: Documents, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {"ids": documents.texts.padded(rows), "labels": documents.labels[rows].astype(np.int32)}


class Judge(Network, abc.ABC):
    learning_rate: float
    dropout_rate: float

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._compiled = tf.function(
            lambda batch: self.log_likelihoods(pack(batch["ids"]), batch["labels"]),
            input_signature=[SIGNATURE],
            autograph=False,
        )

    @abc.abstractmethod
    def log_likelihoods(self, text: Packed, labels: tf.Tensor) -> tf.Tensor:
        """One row for each sentence."""

    @abc.abstractmethod
    def losses(self, text: Packed, labels: tf.Tensor, noise: Noise) -> tf.Tensor:
        """What training lowers the mean of."""

    @abc.abstractmethod
    def measure(self, documents: Documents) -> Validation: ...

    def over(self, documents: Documents) -> np.ndarray:
        batches = list(scoring_batches(documents.texts.lengths))
        found = np.concatenate([self._compiled(batch_of(documents, rows)) for rows in batches])
        return found[np.argsort(np.concatenate(batches))]


class Classifier(Judge):
    learning_rate, dropout_rate = 3e-3, 0.5

    def __init__(self, name: str, words: int, labels: int, size: int) -> None:
        super().__init__(name)
        self.cnn = SentenceCNN(name, words, size, labels)

    def log_likelihoods(
        self, text: Packed, labels: tf.Tensor, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """[B, 2]: of the given label, and of the likeliest other one."""
        every = tf.nn.log_softmax(self.cnn(text, dropout=dropout))
        given = tf.one_hot(labels - 1, every.shape[1], True, False)
        sides = (tf.reduce_max(tf.where(side, every, -np.inf), 1) for side in (given, ~given))
        return tf.stack(list(sides), 1)

    def losses(self, text: Packed, labels: tf.Tensor, noise: Noise) -> tf.Tensor:
        return -self.log_likelihoods(text, labels, Dropout(noise, self.dropout_rate))[:, 0]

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

    def _logits(self, text: Packed, labels: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Logits:
        return self.generator(text, tf.one_hot(labels - 1, self.labels), None, dropout=dropout)

    def log_likelihoods(self, text: Packed, labels: tf.Tensor) -> tf.Tensor:
        return text.sentence_sums(log_probabilities(self._logits(text, labels), text.words))

    def losses(self, text: Packed, labels: tf.Tensor, noise: Noise) -> tf.Tensor:
        logits = self._logits(text, labels, Dropout(noise, self.dropout_rate))
        return -training_log_probabilities(logits, text.words, _SOFTMAX_SAMPLES, noise)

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
        self.name, self.judge, self.train, self.valid = judge.name, judge, train, valid
        self.steps = steps
        if isinstance(judge, LanguageModel):
            judge.generator.bias.assign(train.texts.log_frequencies(judge.generator.bias.shape[0]))
        self.batches = Batches(len(train), cluster.batch_size, cluster.seed, self.name)
        self.trains(judge.weights, judge.learning_rate, cluster, SIGNATURE)

    def batch(self, step: int, fraction: float) -> Batch:
        return batch_of(self.train, self.batches.rows(step))

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        with self.optimizer.tape() as tape:
            losses = self.judge.losses(pack(batch["ids"]), batch["labels"], noise)
            loss = global_mean(losses)
        self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(losses)}

    def validate(self, history: History) -> Validation:
        return self.judge.measure(self.valid)
