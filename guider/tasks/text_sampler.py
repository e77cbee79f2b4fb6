"""Draws sentences from a text model, starting from noise."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import MASK
from guider.engine.decoding import COLDEST, decode
from guider.engine.noise import Noise
from guider.engine.packing import Tensors
from guider.engine.precision import products_in
from guider.models.text_model import TextModel

CHUNK = 1024


def sample_batch(
    model: TextModel,
    noise: Noise,
    template: tf.Tensor,
    temperature: tf.Tensor | float | None = 1.0,
    top_p: float = 1.0,
    tables: Tensors = (),
) -> tuple[tf.Tensor, tf.Tensor]:
    """The ids [B, T] of sentences that follow `template` [T], and the codes they started from."""
    code = model.prior(noise)
    uniform = noise.uniform("words", 2 * tf.size(template))
    templates = tf.tile(template[None], [noise.size, 1])
    return decode(model.decoder(code, tables), templates, uniform, temperature, top_p), code


def open_template(longest: int, prefix: Sequence[int] = ()) -> np.ndarray:
    """Room for the longest training sentence and its end token, after any prefix."""
    return np.array([*prefix] + [MASK] * (longest + 1), np.int32)


def _chunk_noise(seed: Any, index: Any, size: Any) -> Noise:
    return Noise(Noise.whole(seed, index, CHUNK).key, CHUNK, 0, size).named("sampler")


class Sampler:
    def __init__(self, model: TextModel, longest: int, precision: str) -> None:
        self._model, self._longest, self._precision = model, longest, precision
        self._compiled = functools.cache(self._compile)

    def sample(
        self,
        count: int,
        seed: int = 0,
        temperature: float = 1.0,
        top_p: float = 1.0,
        prefix: Sequence[int] = (),
    ) -> Iterator[list[int]]:
        """Yields rows of ids a chunk at a time, so memory does not grow with `count`."""
        with products_in(self._precision):
            tables = (
                self._model.word_tables() if count * self._longest > 4 * self._model.words else ()
            )
        chunk = self._compiled(temperature < COLDEST, top_p, tuple(t.shape[1] for t in tables))
        template = open_template(self._longest, prefix)
        for index, first in enumerate(range(0, count, CHUNK)):
            size = min(CHUNK, count - first)
            yield from chunk(seed, index, size, template, temperature, tables).numpy().tolist()

    def first_codes(self, count: int, seed: int) -> tf.Tensor:
        """What the first samples of that seed start from."""
        return self._model.prior(_chunk_noise(seed, 0, count))

    def _compile(self, greedy: bool, top_p: float, table_widths: tuple[int, ...]) -> Any:
        signature = [
            *[tf.TensorSpec([], tf.int32)] * 3,
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([], tf.float32),
            tuple(tf.TensorSpec([None, width], tf.float32) for width in table_widths),
        ]

        @tf.function(input_signature=signature, autograph=False)
        def chunk(
            seed: tf.Tensor, index: tf.Tensor, size: tf.Tensor,
            template: tf.Tensor, temperature: tf.Tensor, tables: Tensors,
        ) -> tf.Tensor:  # fmt: skip
            noise = _chunk_noise(seed, index, size)
            with products_in(self._precision):
                heat = None if greedy else temperature
                return sample_batch(self._model, noise, template, heat, top_p, tables)[0]

        return chunk
