"""Pretrains the two extractors that a captioner then keeps fixed: of tags, and of text features."""

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import FIRST_WORD, PAD
from guider.engine.batching import Batches, SentenceBatches, chunks, scoring_batches
from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, sum_and_count
from guider.engine.stage import History, Stage, Validation
from guider.engine.step import IDS, Batch, Columns, count
from guider.jobs.caption.corpus import CaptionCorpus
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.settings import CaptionSettings
from guider.jobs.caption.tags import FOLDS
from guider.nn.encoder import shuffled_order
from guider.nn.noise import Dropout, Noise
from guider.nn.softmax import log_probabilities, sampled_likelihood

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
        super().__init__(cluster)
        assert model.detector
        self.detector, self.normalise = model.detector, model.normalise_features
        self.corpus = corpus
        self.tags = tags_of(corpus.captions, corpus.owners, model.tags)
        self.valid_tags = tags_of(*_validation_captions(corpus), model.tags)
        shares = (self.tags.sum(axis=0) + 0.5) / (len(self.tags) + 1)
        model.normalise_tags.adapt(shares[None])
        for head in self.detector.heads:
            head.bias.assign(np.log(shares / (1 - shares)))
        self.batches = Batches(len(self.tags), settings.batch_size, settings.seed, self.name)
        self.run_for_epochs(_TAG_EPOCHS, self.batches)
        self.trains(self.detector, rate=_TAG_RATE)

    def batch(self, step: int, fraction: float) -> Columns:
        rows = self.batches.rows(step)
        return {
            "features": self.corpus.features[rows].astype(np.float32),
            "tags": self.tags[rows].astype(np.float32),
            "images": rows.astype(np.int32),
        }

    def _losses(self, features: tf.Tensor, tags: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """[B, FOLDS]: the binary cross entropy, summed over the tags."""
        logits = self.detector(self.normalise(features), dropout=dropout)
        return tf.reduce_sum(tf.nn.softplus(logits) - tags[:, None] * logits, 2)

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        losses = self._losses(batch["features"], batch["tags"], Dropout(noise, _TAG_DROPOUT))
        others = 1 - tf.one_hot(batch["images"] % FOLDS, FOLDS)
        return batch.mean(losses * others), {"loss": sum_and_count(losses)}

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
        super().__init__(cluster)
        assert model.predictor and model.reader
        self.encoder, self.reader, self.settings = model.predictor.encoder, model.reader, settings
        self.captions, self.steps = corpus.captions, settings.encoder_steps
        valid = _validation_captions(corpus)[0]
        self.valid = valid.where(np.arange(len(valid)) < _VALIDATION_CAPTIONS)
        self.batches = SentenceBatches(self.captions, settings.batch_size, settings.seed, self.name)
        self.validate_each_epoch(self.batches.per_epoch)
        self.trains(self.encoder, self.reader, rate=_ENCODER_RATE)
        self._measure = tf.function(self._reconstruction, input_signature=[IDS], autograph=False)

    def batch(self, step: int, fraction: float) -> Columns:
        return {"ids": self.batches.ids(step)}

    def loss(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[tf.Tensor, Logs]:
        ids, settings, counted = batch["ids"], self.settings, batch.whole["ids"] != PAD
        encoding = self.encoder(ids, shuffled_order(ids, noise))
        logits = self.reader(ids, encoding.sentences, None)
        total, words = sampled_likelihood(logits, ids, ids != PAD, settings.softmax_samples, noise)
        own = batch.mean(self.encoder.own_loss(encoding, settings.order_weight), counted)
        return own - total / count(counted), {
            "loss": sum_and_count(-words, ids != PAD),
            "order_loss": sum_and_count(encoding.order_loss, ids != PAD),
        }

    def _reconstruction(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features, present = self.encoder(ids).sentences, ids != PAD
        words = log_probabilities(self.reader(ids, features, None), ids, present)
        return -words[present], features

    def validate(self, history: History) -> Validation:
        parts = [self._measure(self.valid.padded(r)) for r in scoring_batches(self.valid.lengths)]
        losses, features = map(np.concatenate, zip(*parts, strict=True))
        live = float(np.mean(features.std(axis=0) > 1e-3))
        loss = float(losses.mean())
        return Validation(-loss, {"reconstruction_loss": loss, "live_features": live})
