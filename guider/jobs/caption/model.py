"""The captioner: a writer whose code is an image's features or its tags."""

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import FIRST_WORD
from guider.jobs.caption.settings import CaptionSettings
from guider.jobs.caption.tags import TagDetector
from guider.nn.generator import Generator
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.writer import Writer

_READER_SIZE = 128
_CODE_LENGTH, _MOST_EXAMPLES = 8.0, 10_000


class Normalisation(Network):
    """Square roots, centred and brought to one length.

    A few large values then drown no others, and any extractor's features suit the same rates.
    Uncentred, thousands of inputs would move together and jolt the LSTM at each of Adam's steps.
    """

    def __init__(self, name: str, size: int) -> None:
        super().__init__(name)
        self.centre = self.weight("centre", (size,))

    @staticmethod
    def _roots(x: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.sign(x) * tf.sqrt(tf.abs(x)), 1)

    def adapt(self, examples: np.ndarray) -> None:
        some = examples[:: -(-len(examples) // _MOST_EXAMPLES)].astype(np.float32)
        self.centre.assign(tf.reduce_mean(self._roots(some), 0))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return _CODE_LENGTH * tf.math.l2_normalize(self._roots(x) - self.centre, 1)


class CaptionModel(Writer):
    def __init__(self, settings: CaptionSettings, words: int, image_size: int) -> None:
        tags = min(settings.tags, words - FIRST_WORD) if settings.features == "tags" else 0
        guided_by = settings if settings.guided else None
        super().__init__(
            settings, words, tags or image_size, guided_by, settings.image_at_every_word
        )
        self.tags = tags
        self.normalise_features = Normalisation("features", image_size)
        self.normalise_tags = Normalisation("tag_values", tags)
        self.detector = TagDetector(image_size, settings.tag_size, tags) if tags else None
        # Decodes the text encoder's features back into the caption, only to pretrain it.
        size, latent = min(_READER_SIZE, settings.hidden_size), settings.feature_size
        self.reader = (
            Generator(words, size, size, tied=True, latent=latent, name="reader")
            if settings.guided
            else None
        )

    def code(
        self, features: tf.Tensor, folds: tf.Tensor, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """Starts both LSTMs. It has no weights that RL trains, since the guider reads it."""
        seen = self.normalise_features(features)
        if self.detector is not None:
            seen = self.normalise_tags(self.detector.probabilities(seen, folds))
        return dropout("image", seen)
