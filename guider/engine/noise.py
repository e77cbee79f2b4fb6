"""Random draws that depend only on the seed, the step, a name and the example's place."""

import dataclasses
import zlib
from collections.abc import Callable

import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Noise:
    """Draws for examples `first` .. `first + size` of a global batch of `total`.

    A resumed run, or one spread over replicas, therefore sees the very same numbers.
    """

    key: tf.Tensor  # int64 [2]
    total: tf.Tensor | int
    first: tf.Tensor | int
    size: tf.Tensor | int

    @classmethod
    def whole(cls, seed: tf.Tensor | int, step: tf.Tensor | int, size: tf.Tensor | int) -> "Noise":
        return cls(tf.stack([tf.cast(seed, tf.int64), tf.cast(step, tf.int64)]), size, 0, size)

    def named(self, name: str) -> "Noise":
        """An independent stream."""
        mixed = self.key[0] * 1_000_003 + zlib.crc32(name.encode())
        return dataclasses.replace(self, key=tf.stack([mixed % 2**43, self.key[1]]))

    def numbered(self, number: tf.Tensor) -> "Noise":
        """An independent stream for each pass of a loop."""
        shift = tf.constant([0, 2**40], tf.int64) * tf.cast(number + 1, tf.int64)
        return dataclasses.replace(self, key=self.key + shift)

    def repeated(self, times: tf.Tensor | int) -> "Noise":
        """For a batch in which each example stands `times` times in a row."""
        return Noise(self.key, self.total * times, self.first * times, self.size * times)

    def uniform(self, name: str, width: tf.Tensor | int) -> tf.Tensor:
        return self._rows(tf.random.stateless_uniform, name, width)

    def normal(self, name: str, width: tf.Tensor | int) -> tf.Tensor:
        return self._rows(tf.random.stateless_normal, name, width)

    def shared_uniform(self, name: str, width: tf.Tensor | int) -> tf.Tensor:
        """[width], the same for every example and replica."""
        return tf.random.stateless_uniform([width], self.named(name).key, alg="philox")

    def _rows(self, draw: Callable[..., tf.Tensor], name: str, width: tf.Tensor | int) -> tf.Tensor:
        # Drawn column by column, so that more padding leaves the earlier columns as they were.
        columns = draw([width, self.total], self.named(name).key, alg="philox")
        return tf.transpose(columns[:, self.first : self.first + self.size])


@dataclasses.dataclass(frozen=True)
class Dropout:
    """One mask a sentence, kept for all its words (variational dropout)."""

    noise: Noise | None = None
    rate: float = 0.0

    def __call__(self, name: str, x: tf.Tensor, rows: tf.Tensor | None = None) -> tf.Tensor:
        """`rows` gives the sentence of each row of `x`, unless there is one row a sentence."""
        if self.noise is None or not self.rate:
            return x
        kept = self.noise.uniform(name, x.shape[-1]) >= self.rate
        mask = tf.cast(kept, tf.float32) / (1 - self.rate)
        return x * (mask if rows is None else tf.gather(mask, rows))


NO_DROPOUT = Dropout()
