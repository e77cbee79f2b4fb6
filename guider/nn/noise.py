"""Random draws that depend only on the seed, the step, a name and the example's place."""

import dataclasses
import math
import zlib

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
        return self._own_rows(self.shared_uniform(name, width * self.total), width)

    def normal(self, name: str, width: tf.Tensor | int) -> tf.Tensor:
        """By the Box-Muller transform, as TensorFlow's."""
        count = width * self.total
        pairs = tf.reshape(self.shared_uniform(name, count + count % 2), [-1, 2])
        radius = tf.sqrt(-2 * tf.math.log(tf.maximum(pairs[:, :1], 1e-7)))
        angle = 2 * math.pi * pairs[:, 1:]
        draws = tf.reshape(radius * tf.concat([tf.sin(angle), tf.cos(angle)], 1), [-1])
        return self._own_rows(draws[:count], width)

    def shared_uniform(self, name: str, width: tf.Tensor | int) -> tf.Tensor:
        """[width], the same for every example and replica."""
        # XLA draws the same bits as TensorFlow's own kernels, but makes other floats of them.
        key = self.named(name).key
        bits = tf.random.stateless_uniform([width], key, None, None, tf.int32, alg="philox")
        return tf.cast(bits & (2**23 - 1), tf.float32) * 2.0**-23

    def _own_rows(self, draws: tf.Tensor, width: tf.Tensor | int) -> tf.Tensor:
        # Drawn column by column, so that more padding leaves the earlier columns as they were.
        columns = tf.reshape(draws, [width, self.total])
        return tf.transpose(columns[:, self.first : self.first + self.size])


@dataclasses.dataclass(frozen=True)
class Dropout:
    """One mask a sentence, kept for all its words (variational dropout)."""

    noise: Noise | None = None
    rate: float = 0.0

    def __call__(self, name: str, x: tf.Tensor) -> tf.Tensor:
        """`x` is [B, size] or [B, T, size]."""
        if self.noise is None or not self.rate:
            return x
        kept = self.noise.uniform(name, x.shape[-1]) >= self.rate
        mask = tf.cast(kept, tf.float32) / (1 - self.rate)
        return x * (mask if x.shape.rank == 2 else mask[:, None])


NO_DROPOUT = Dropout()
