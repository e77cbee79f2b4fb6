"""A batch of windows with gaps, as the encoders and the decoders read it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import MASK, PAD
from guider.engine.step import IDS, LABELS
from guider.nn.sequences import discounted_sums, weights_of

SIGNATURE = {"ids": IDS, "mask": tf.TensorSpec([None, None], tf.bool), "labels": LABELS}


def as_batch(windows: Windows, mask: np.ndarray) -> dict[str, np.ndarray]:
    return {**windows._asdict(), "mask": mask}


class Gaps(NamedTuple):
    ids: tf.Tensor  # [B, T] x
    mask: tf.Tensor  # [B, T] True on the hidden words
    labels: tf.Tensor  # [B]

    @classmethod
    def of(cls, batch: Mapping[str, tf.Tensor]) -> "Gaps":
        return cls(*(tf.convert_to_tensor(batch[name]) for name in cls._fields))

    @property
    def masked(self) -> tf.Tensor:
        """m(x): what the encoders read."""
        return tf.where(self.mask, MASK, self.ids)

    @property
    def template(self) -> tf.Tensor:
        """m(x) as far as the last gap, which is all that a decoder needs."""
        return tf.where(discounted_sums(weights_of(self.mask), 1.0) > 0, self.masked, PAD)
