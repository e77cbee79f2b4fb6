"""The captioner as a policy, and the held-out images that it is measured on."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import Vocabulary
from guider.engine.policy import Inputs, Policy, measured_rows
from guider.engine.step import Batch, Columns
from guider.jobs.caption.corpus import Gallery
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.tags import FOLDS, UNSEEN
from guider.nn.decoding import write_freely
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.softmax import Logits


def code_of(
    model: CaptionModel, batch: Mapping[str, tf.Tensor], dropout: Dropout = NO_DROPOUT
) -> tf.Tensor:
    """A batch of training images has their numbers, and a held-out one does not."""
    features = batch["features"]
    if "images" in batch:
        return model.code(features, batch["images"] % FOLDS, dropout)
    return model.code(features, tf.fill([features.shape[0] or tf.shape(features)[0]], UNSEEN))


class CaptionPolicy(Policy):
    def __init__(
        self, model: CaptionModel, longest: int, siblings: int = 1, image_dropout: float = 0
    ) -> None:
        self.model, self.longest, self.siblings = model, longest, siblings
        self._image_dropout = image_dropout

    def sample(self, batch: Batch, noise: Noise) -> Columns:
        model, rate = self.model, self._image_dropout if "images" in batch else 0
        code = tf.repeat(code_of(model, batch, Dropout(noise, rate)), self.siblings, 0)
        ids = write_freely(model.decoder(code), self.longest, noise.repeated(self.siblings))
        return {"samples": ids, "code": code}

    def predictions(self, batch: Mapping[str, tf.Tensor]) -> Columns:
        if not (predictor := self.model.predictor):
            return {}
        return {"prediction": predictor.plan(batch["samples"], batch["code"]).prediction}

    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        return self.model.generator(batch["samples"], batch["code"], batch.get("prediction"))

    def real_logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        return self.model(batch["ids"], code_of(self.model, batch)).logits


def held_out_inputs(gallery: Gallery, vocabulary: Vocabulary) -> list[Inputs]:
    """With each image's first caption. Its source is its name."""
    images, features = gallery
    text = Sentences.from_ids(vocabulary.encode(image.captions[0]) for image in images)
    ids = text.padded(np.arange(len(text)))
    return [
        Inputs(
            {"ids": ids[rows], "features": features[rows].astype(np.float32)},
            [images[row].name for row in rows],
        )
        for rows in measured_rows(len(images))
    ]
