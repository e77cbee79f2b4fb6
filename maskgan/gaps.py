"""A batch of windows with gaps, laid out for the encoders and the decoders."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import MASK, PAD
from guider.engine.cluster import IDS, LABELS, Batch
from guider.engine.packing import Packed, pack

SIGNATURE = {"ids": IDS, "mask": tf.TensorSpec([None, None], tf.bool), "labels": LABELS}


def as_batch(windows: Windows, mask: np.ndarray) -> dict[str, np.ndarray]:
    return {**windows._asdict(), "mask": mask}


class Gaps(NamedTuple):
    labels: tf.Tensor  # [B]
    mask: tf.Tensor  # [B, T]
    context: Packed  # m(x): what the encoders read
    template: tf.Tensor  # [B, T] m(x) as far as the last gap, which is all that a decoder needs
    real: Packed  # x, as far as the last gap
    places: tf.Tensor  # [M] the hidden words' indices in `real`
    cells: tf.Tensor  # [M, 2] their rows and times

    def hidden(self, values: tf.Tensor) -> tf.Tensor:
        """[N, ...] in the layout of `real` to [M, ...]."""
        return tf.gather(values, self.places)

    def spread(self, values: tf.Tensor) -> tf.Tensor:
        """[M, ...] to [B, T, ...], with zeros outside the gaps."""
        return tf.scatter_nd(
            self.cells, values, [*tf.unstack(tf.shape(self.mask)), *values.shape[1:]]
        )

    def collect(self, padded: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] to [M, ...]."""
        return tf.gather_nd(padded, self.cells)

    def filled(self, ids: tf.Tensor) -> Packed:
        """`ids` [B, T] in the layout of `real`."""
        return self.real._replace(words=self.real.pack(ids))


def lay_out(batch: Batch) -> Gaps:
    """Every window needs at least one gap."""
    ids, mask = batch["ids"], batch["mask"]
    masked = tf.where(mask, MASK, ids)
    needed = tf.cumsum(tf.cast(mask, tf.int32), 1, reverse=True) > 0
    real = pack(tf.where(needed, ids, PAD))
    places = tf.where(real.pack(mask))[:, 0]
    cells = tf.gather(tf.stack([real.rows, real.times], 1), places)
    return Gaps(
        batch["labels"], mask, pack(masked), tf.where(needed, masked, PAD), real, places, cells
    )
