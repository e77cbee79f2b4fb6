"""The Conditional MaskGAN paper's classifier: a GRU's maximum, mean and last state."""

import dataclasses
import tempfile

import keras
import numpy as np
import tensorflow as tf

from guider.data.labelled import Documents, Windows
from guider.engine.batching import Batches, WindowBatches, chunks
from guider.engine.cluster import IDS, LABELS, Batch, Cluster, Logs, mean_of
from guider.engine.layers import Embedding, Linear, Network
from guider.engine.loop import Trainer
from guider.engine.noise import NO_DROPOUT, Dropout, Noise
from guider.engine.packing import Packed, pack
from guider.engine.recurrent import GRUStack
from guider.engine.stage import History, Stage, Validation
from guider.models.encoder import max_over_time
from guider.runs.folder import RunFolder
from guider.runs.judge_settings import ClassifierSettings
from guider.runs.settings import TrainingSettings

_VALIDATIONS = 8


class PooledGRU(Network):
    def __init__(self, embeddings: np.ndarray, labels: int, size: int, depth: int) -> None:
        super().__init__("classifier")
        self.embedding = Embedding("classifier.embedding", *embeddings.shape)
        self.embedding.table.assign(embeddings)
        self.stack = GRUStack("classifier", embeddings.shape[1], size, depth)
        self.verdict = Linear("classifier.verdict", 3 * size, labels, gain=0.1)
        self._logits = tf.function(
            lambda ids: self(pack(ids)), input_signature=[IDS], autograph=False
        )

    def call(self, text: Packed, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        """[B, labels]; column i is label i + 1."""
        states, finals = self.stack(self.embedding(text.words), text, dropout=dropout)
        mean = text.sentence_sums(states) / tf.cast(text.lengths, tf.float32)[:, None]
        pooled = tf.concat([max_over_time(states, text), mean, finals[-1]], 1)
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
        self.model, self.extra, self.settings = model, extra, settings
        self.steps = settings.classifier_steps
        self.validate_every = max(1, self.steps // _VALIDATIONS)
        size, seed = cluster.batch_size, cluster.seed
        added = 0 if extra is None else size // 2
        self.real = WindowBatches(data.train, data.length, size - added, seed, "real")
        self.added = None if extra is None else Batches(len(extra.ids), added, seed, "added")
        self.valid = data.valid.windows(*data.valid.tiles(data.length), data.length)
        signature = {"ids": IDS, "labels": LABELS}
        self.trains(model.weights, settings.classifier_learning_rate, cluster, signature)

    def batch(self, step: int, fraction: float) -> Batch:
        batch = self.real(step)
        if self.extra and self.added:
            pairs = zip(batch, self.extra.take(self.added.rows(step)), strict=True)
            batch = Windows(*map(np.concatenate, pairs))
        return batch._asdict()

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        with self.optimizer.tape() as tape:
            logits = self.model(
                pack(batch["ids"]), dropout=Dropout(noise, self.settings.classifier_dropout)
            )
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"] - 1, logits)
            loss = tf.reduce_sum(losses) / self.settings.classifier_batch_size
        self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(losses)}

    def validate(self, history: History) -> Validation:
        accuracy = self.model.accuracy(self.valid)
        return Validation(accuracy, {"accuracy": accuracy})


def train_classifier(
    data: ClassifierData, settings: ClassifierSettings, seed: int = 0, extra: Windows | None = None
) -> PooledGRU:
    """Keeps the weights that validate best. With `extra`, half of each batch comes from it."""
    training = TrainingSettings(
        seed=seed, batch_size=settings.classifier_batch_size, patience=_VALIDATIONS
    )
    cluster = Cluster(training)
    keras.utils.set_random_seed(seed)
    model = PooledGRU(
        data.embeddings, data.labels, settings.classifier_size, settings.classifier_layers
    )
    stage = _Training(model, data, extra, settings, cluster)
    with tempfile.TemporaryDirectory() as scratch:
        Trainer(model, [stage], RunFolder(scratch), cluster, training).run()
    return model
