"""Pretrains the two extractors that a captioner then keeps fixed: of tags, and of text features."""

import numpy as np
import tensorflow as tf

from guider.data.caption_corpus import CaptionCorpus
from guider.data.sentences import Sentences
from guider.data.vocabulary import FIRST_WORD
from guider.engine.batching import Batches, chunks, scoring_batches
from guider.engine.cluster import IDS, LABELS, Batch, Cluster, Logs, global_mean, mean_of
from guider.engine.noise import Dropout, Noise
from guider.engine.packing import pack
from guider.engine.softmax import log_probabilities, training_log_probabilities
from guider.engine.stage import History, Stage, Validation
from guider.models.caption_model import CaptionModel
from guider.models.encoder import shuffle_words
from guider.models.tags import FOLDS
from guider.runs.caption_settings import CaptionSettings

_TAG_RATE, _TAG_DROPOUT = 2e-3, 0.3
_ENCODER_RATE, _VALIDATION_CAPTIONS = 4e-3, 500
_TAG_EPOCHS = 15


def tags_of(captions: Sentences, owners: np.ndarray, tags: int) -> np.ndarray:
    """[images, tags]: whether any of an image's captions holds each of the commonest words."""
    words, images = captions.ids - FIRST_WORD, np.repeat(owners, captions.lengths)
    found, is_tag = np.zeros((owners[-1] + 1, tags), bool), (words >= 0) & (words < tags)
    found[images[is_tag], words[is_tag]] = True
    return found


def _validation_captions(corpus: CaptionCorpus) -> tuple[Sentences, np.ndarray]:
    images = corpus.held_out["valid"].images
    text = Sentences.from_ids(corpus.vocabulary.encode(c) for i in images for c in i.captions)
    return text, np.repeat(np.arange(len(images)), [len(image.captions) for image in images])


class TagTraining(Stage):
    name = "tags"
    time_share = 0.05

    def __init__(
        self,
        model: CaptionModel,
        settings: CaptionSettings,
        corpus: CaptionCorpus,
        cluster: Cluster,
    ) -> None:
        assert model.detector
        self.detector, self.even, self.corpus = model.detector, model.even_features, corpus
        self.tags = tags_of(corpus.captions, corpus.owners, model.tags)
        self.valid_tags = tags_of(*_validation_captions(corpus), model.tags)
        shares = (self.tags.sum(axis=0) + 0.5) / (len(self.tags) + 1)
        model.even_tags.adapt(shares[None])
        for head in self.detector.heads:
            head.bias.assign(np.log(shares / (1 - shares)))
        self.batches = Batches(len(self.tags), settings.batch_size, settings.seed, self.name)
        self.run_for_epochs(_TAG_EPOCHS, self.batches)
        signature = {
            "features": tf.TensorSpec([None, corpus.features.shape[1]]),
            "tags": tf.TensorSpec([None, model.tags]),
            "images": LABELS,
        }
        self.trains(self.detector.weights, _TAG_RATE, cluster, signature)

    def batch(self, step: int, fraction: float) -> Batch:
        rows = self.batches.rows(step)
        return {
            "features": self.corpus.features[rows].astype(np.float32),
            "tags": self.tags[rows].astype(np.float32),
            "images": rows.astype(np.int32),
        }

    def _losses(self, features: tf.Tensor, tags: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """[B, FOLDS]: the binary cross entropy, summed over the tags."""
        logits = self.detector(self.even(features), dropout=dropout)
        return tf.reduce_sum(tf.nn.softplus(logits) - tags[:, None] * logits, 2)

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        with self.optimizer.tape() as tape:
            losses = self._losses(batch["features"], batch["tags"], Dropout(noise, _TAG_DROPOUT))
            loss = global_mean(losses * (1 - tf.one_hot(batch["images"] % FOLDS, FOLDS)))
        self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(losses)}

    def validate(self, history: History) -> Validation:
        features = self.corpus.held_out["valid"].features.astype(np.float32)
        tags = self.valid_tags.astype(np.float32)
        losses = [self._losses(features[rows], tags[rows], Dropout()) for rows in chunks(len(tags))]
        loss = float(np.concatenate(losses).mean())
        return Validation(-loss, {"loss": loss})


class EncoderPretraining(Stage):
    """Section 3.3: the encoder learns, as in text generation, by a decoder that reads its code."""

    name = "encoder"
    time_share = 0.05
    validate_every = 400
    keeps_own_weights, old_checkpoint = True, "rescored"

    def __init__(
        self,
        model: CaptionModel,
        settings: CaptionSettings,
        corpus: CaptionCorpus,
        cluster: Cluster,
    ) -> None:
        assert model.guide and model.reader
        self.encoder, self.reader, self.settings = model.guide.encoder, model.reader, settings
        self.captions, self.steps = corpus.captions, settings.encoder_steps
        valid = _validation_captions(corpus)[0]
        self.valid = valid.where(np.arange(len(valid)) < _VALIDATION_CAPTIONS)
        self.batches = Batches(len(self.captions), settings.batch_size, settings.seed, self.name)
        weights = self.encoder.weights + self.reader.weights
        self.trains(weights, _ENCODER_RATE, cluster, {"ids": IDS})
        self._measure = tf.function(self._reconstruction, input_signature=[IDS], autograph=False)

    def batch(self, step: int, fraction: float) -> Batch:
        return {"ids": self.captions.padded(self.batches.rows(step))}

    def learn(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> Logs:
        text, settings = pack(batch["ids"]), self.settings
        with self.optimizer.tape() as tape:
            encoding = self.encoder(text, shuffle_words(text, noise))
            logits = self.reader(text, encoding.sentences, None)
            words = -training_log_probabilities(logits, text.words, settings.softmax_samples, noise)
            loss = global_mean(words + self.encoder.own_loss(encoding, settings.order_weight))
        self.optimizer.minimize(tape, loss, fraction)
        return {"loss": mean_of(words), "order_loss": mean_of(encoding.order_loss)}

    def _reconstruction(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        text = pack(ids)
        features = self.encoder(text).sentences
        return -log_probabilities(self.reader(text, features, None), text.words), features

    def validate(self, history: History) -> Validation:
        parts = [self._measure(self.valid.padded(r)) for r in scoring_batches(self.valid.lengths)]
        losses, features = map(np.concatenate, zip(*parts, strict=True))
        live = float(np.mean(features.std(axis=0) > 1e-3))
        loss = float(losses.mean())
        return Validation(-loss, {"reconstruction_loss": loss, "live_features": live})
