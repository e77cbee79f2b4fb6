"""Writes the captions of image features."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.data.caption_corpus import Image
from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.engine.batching import chunks
from guider.engine.beam import beam_search
from guider.engine.decoding import write_freely
from guider.engine.precision import products_in
from guider.models.caption_model import CaptionModel
from guider.models.tags import UNSEEN
from guider.runs.samples import Sample

_ROWS = 512


class Captioner:
    def __init__(
        self, model: CaptionModel, vocabulary: Vocabulary, longest: int, precision: str
    ) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._longest, self._precision = longest, precision
        self._compiled = functools.cache(self._compile)

    def __call__(self, features: np.ndarray, beam_size: int = 1) -> list[list[str]]:
        write = self._compiled(features.shape[1], beam_size)
        return [
            self._vocabulary.decode(ids)
            for rows in chunks(len(features), _ROWS // beam_size)
            for ids in write(features[rows].astype(np.float32)).numpy().tolist()
        ]

    def _compile(self, size: int, beam_size: int) -> Callable[[np.ndarray], tf.Tensor]:
        @tf.function(input_signature=[tf.TensorSpec([None, size])], autograph=False)
        def write(features: tf.Tensor) -> tf.Tensor:
            with products_in(self._precision):
                code = self._model.code(features, tf.fill(tf.shape(features)[:1], UNSEEN))
                decoder = self._model.decoder(code)
                if beam_size == 1:
                    return write_freely(decoder, self._longest)
                return beam_search(decoder, self._longest, beam_size)

        return write


def captioned(
    images: Sequence[Image], captions: Sequence[Words], tokenizer: Tokenizer
) -> list[Sample]:
    pairs = zip(images, captions, strict=False)
    return [Sample(image=image.name, text=tokenizer.join(words)) for image, words in pairs]
