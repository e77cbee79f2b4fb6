"""Image features from a pretrained ResNet: the spatial mean of its last layer."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from guider.data.pictures import SIDE
from guider.errors import UserError, missing_extra
from guider.jobs.caption.features import EXTRACTORS
from guider.nn import devices

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def load_backbone(preset: str) -> Callable[[tf.Tensor], tf.Tensor]:
    try:
        import keras_hub
    except ImportError as error:
        raise missing_extra("Extracting features", "images") from error
    try:
        return keras_hub.models.Backbone.from_preset(preset)
    except Exception as error:  # each model hub's client has errors of its own
        raise UserError(
            f"Could not download {preset} ({type(error).__name__}). Check the network, or try "
            f"another --extractor: {', '.join(EXTRACTORS)}."
        ) from error


@functools.cache
def _compiled(extractor: str) -> Callable[[np.ndarray], tf.Tensor]:
    devices.set_up()
    backbone = load_backbone(EXTRACTORS[extractor])

    @tf.function(input_signature=[tf.TensorSpec([None, SIDE, SIDE, 3], tf.uint8)])
    def features(pixels: tf.Tensor) -> tf.Tensor:
        normalised = (tf.cast(pixels, tf.float32) / 255 - _MEAN) / _DEVIATION
        return tf.reduce_mean(backbone(normalised), (1, 2))

    return features


def extract(extractor: str, pixels: np.ndarray) -> np.ndarray:
    return _compiled(extractor)(pixels).numpy()
