"""Writes the captions of image features."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.engine.batching import chunks, rounded_up, widened
from guider.jobs.caption.corpus import Image
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.policy import code_of
from guider.nn.beam import beam_search
from guider.nn.decoding import write_freely
from guider.nn.precision import compiled
from guider.runs.samples import Sample

_ROWS, _FEWEST_ROWS = 512, 8


class Captioner:
    def __init__(
        self, model: CaptionModel, vocabulary: Vocabulary, longest: int, precision: str
    ) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._longest, self._precision = longest, precision
        self._compiled = functools.cache(self._compile)

    def __call__(self, features: np.ndarray, beam_size: int = 1) -> list[list[str]]:
        write = self._compiled(beam_size)
        found: list[list[str]] = []
        rows = min(rounded_up(len(features), _FEWEST_ROWS), max(_ROWS // beam_size, 1))
        for part in (features[chunk].astype(np.float32) for chunk in chunks(len(features), rows)):
            ids = write(widened(part, part.shape[1], rows)).numpy()[: len(part)]
            found += map(self._vocabulary.decode, ids.tolist())
        return found

    def write(self, features: tf.Tensor, beam_size: int = 1) -> tf.Tensor:
        decoder = self._model.decoder(code_of(self._model, {"features": features}))
        if beam_size == 1:
            return write_freely(decoder, self._longest)
        return beam_search(decoder, self._longest, beam_size)

    def _compile(self, beam_size: int) -> Callable[[np.ndarray], tf.Tensor]:
        return compiled(lambda features: self.write(features, beam_size), self._precision)


def captioned(
    images: Sequence[Image], captions: Sequence[Words], tokenizer: Tokenizer
) -> list[Sample]:
    pairs = zip(images, captions, strict=False)
    return [Sample(image=image.name, text=tokenizer.join(words)) for image, words in pairs]
