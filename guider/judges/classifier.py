"""The Conditional MaskGAN paper's classifier: a GRU's maximum, mean and last state."""

import dataclasses

import keras
import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents, Windows
from guider.data.vocabulary import PAD
from guider.engine.batching import Batches, WindowBatches, chunks
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import IDS, Batch, Columns
from guider.judges.fitting import JudgeTrainingSettings, fit
from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.recurrent import GRUStack
from guider.nn.sequences import weights_of
from guider.runs.judge_settings import ClassifierSettings

_VALIDATIONS = 8


class PooledGRU(Network):
    def __init__(self, embeddings: np.ndarray, labels: int, size: int, depth: int) -> None:
        super().__init__("classifier")
        self.embedding = Embedding("classifier.embedding", *embeddings.shape)
        self.embedding.table.assign(embeddings)
        self.stack = GRUStack("classifier", embeddings.shape[1], size, depth)
        self.verdict = Linear("classifier.verdict", 3 * size, labels, gain=0.1)
        self._logits = tf.function(lambda ids: self(ids), input_signature=[IDS], autograph=False)

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B, labels]; column i is label i + 1."""
        states, finals = self.stack(self.embedding(ids), ids != PAD, dropout=dropout)
        present = (ids != PAD)[:, :, None]
        mean = tf.reduce_sum(states * weights_of(present), 1) / tf.reduce_sum(
            weights_of(present), 1
        )
        pooled = tf.concat([tf.reduce_max(tf.where(present, states, -1.0), 1), mean, finals[-1]], 1)
        return self.verdict(dropout("pooled", pooled))

    def logits(self, ids: np.ndarray) -> np.ndarray:
        return np.concatenate([self._logits(ids[rows]) for rows in chunks(len(ids), 512)])

    def agrees(self, windows: Windows) -> np.ndarray:
        return self.logits(windows.ids).argmax(axis=1) + 1 == windows.labels

    def accuracy(self, windows: Windows) -> float:
        return float(self.agrees(windows).mean())

    def labels_of(self, documents: Documents, length: int) -> np.ndarray:
        """Judges each whole text by the sum of its windows' logits."""
        rows, starts = documents.tiles(length)
        logits = self.logits(documents.windows(rows, starts, length).ids)
        return np.add.reduceat(logits, np.flatnonzero(starts == 0)).argmax(axis=1) + 1


@dataclasses.dataclass(frozen=True)
class ClassifierData:
    train: Documents  # all labelled
    valid: Documents
    embeddings: np.ndarray  # to start from, learned without labels
    labels: int
    length: int


class _Training(Stage):
    name = "classifier"
    time_share = 1.0

    def __init__(
        self,
        model: PooledGRU,
        data: ClassifierData,
        extra: Windows | None,
        settings: ClassifierSettings,
        cluster: Cluster,
    ) -> None:
        super().__init__(cluster)
        self.model, self.extra, self.settings = model, extra, settings
        self.steps = settings.classifier_steps
        self.validate_every = max(1, self.steps // _VALIDATIONS)
        size, seed = cluster.batch_size, cluster.seed
        added = 0 if extra is None else size // 2
        self.real = WindowBatches(data.train, data.length, size - added, seed, "real")
        self.stop_when_overfitted(self.real.per_epoch)
        self.added = None if extra is None else Batches(len(extra.ids), added, seed, "added")
        self.valid = data.valid.windows(*data.valid.tiles(data.length), data.length)
        self.trains(model, rate=settings.classifier_learning_rate)

    def batch(self, step: int, fraction: float) -> Columns:
        batch = self.real(step)
        if self.extra and self.added:
            pairs = zip(batch, self.extra.take(self.added.rows(step)), strict=True)
            batch = Windows(*map(np.concatenate, pairs))
        return batch._asdict()

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        logits = self.model(batch["ids"], dropout=Dropout(noise, self.settings.classifier_dropout))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"] - 1, logits)
        return batch.mean(losses), {"loss": sum_and_count(losses)}

    def validate(self, history: History) -> Validation:
        accuracy = self.model.accuracy(self.valid)
        return Validation(accuracy, {"accuracy": accuracy})


def train_classifier(
    data: ClassifierData, settings: ClassifierSettings, seed: int = 0, extra: Windows | None = None
) -> PooledGRU:
    """Keeps the weights that validate best. With `extra`, half of each batch comes from it."""
    training = JudgeTrainingSettings(
        seed=seed, batch_size=settings.classifier_batch_size, patience=_VALIDATIONS
    )
    keras.utils.set_random_seed(seed)
    model = PooledGRU(
        data.embeddings, data.labels, settings.classifier_size, settings.classifier_layers
    )
    fit(model, lambda cluster: [_Training(model, data, extra, settings, cluster)], training)
    return model
