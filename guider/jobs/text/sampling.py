"""Draws sentences from a text model, starting from noise or from given codes."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from guider.data.vocabulary import MASK, PAD
from guider.jobs.text.model import TextModel
from guider.nn.decoding import COLDEST, Choice, decode
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.nn.sequences import Tensors

_MOST_TABLED_WORDS = 25_000  # past which the tables would take too much memory
_PREFIX_STEP = 16


class Sampler:
    """Every call writes chunks of one shape, whose spare rows are skipped. So it is compiled once,
    and a seed's first samples are the same however many follow."""

    def __init__(self, model: TextModel, longest: int, precision: str) -> None:
        self._model, self._longest, self._precision = model, longest, precision
        self._chunk = model.sentences_at_once
        self._tables = compiled(model.word_tables, precision)
        self.program = functools.cache(self._compile)

    def sample(
        self,
        count: int,
        seed: int = 0,
        temperature: float = 1.0,
        top_p: float = 1.0,
        prefix: Sequence[int] = (),
        codes: np.ndarray | None = None,
    ) -> Iterator[list[int]]:
        """Yields rows of ids a chunk at a time, so memory does not grow with `count`."""
        write, tables = self.program(temperature < COLDEST, top_p < 1), self.tables()
        for index, first in enumerate(range(0, count, self._chunk)):
            size = min(self._chunk, count - first)
            code = self.prior(seed, index)
            if codes is not None:
                code[:size] = codes[first : first + size]
            scalars = np.array([seed, index]), np.array([temperature, top_p], np.float32)
            ids = write(self.template(size, prefix), code, *scalars, tables)
            yield from ids.numpy()[:size, : len(prefix) + self._longest + 1].tolist()

    def _noise(self, seed: tf.Tensor | int, index: tf.Tensor | int) -> Noise:
        return Noise.whole(seed, index, self._chunk).named("sampler")

    def tables(self) -> Tensors:
        return self._tables() if self._model.words <= _MOST_TABLED_WORDS else ()

    def template(self, size: int, prefix: Sequence[int] = ()) -> np.ndarray:
        """Room for the longest training sentence and its end token, after any prefix."""
        row = [
            *prefix,
            *[MASK] * (self._longest + self._model.ends),
            *[PAD] * (-len(prefix) % _PREFIX_STEP),
        ]
        return np.where(np.arange(self._chunk)[:, None] < size, row, PAD).astype(np.int32)

    def prior(self, seed: int, index: int = 0) -> np.ndarray:
        """What that chunk of a seed's samples starts from."""
        return self._model.prior(self._noise(seed, index)).numpy()

    def _compile(self, greedy: bool, has_top_p: bool) -> Callable:
        def write(
            template: tf.Tensor, code: tf.Tensor, place: tf.Tensor, how: tf.Tensor, tables: Tensors
        ) -> tf.Tensor:
            width = template.shape[1]
            uniform = (
                None if greedy else self._noise(place[0], place[1]).uniform("words", 2 * width)
            )
            temperature, top_p = None if greedy else how[0], how[1] if has_top_p else None
            choice = Choice(temperature, top_p, self._model.bars())
            return decode(self._model.decoder(code, width, tables), template, uniform, choice)

        return compiled(write, self._precision)
