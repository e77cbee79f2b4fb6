"""Matrix products in the chosen precision. Weights, sums and everything else stay in float32."""

import contextlib
from collections.abc import Iterator

import tensorflow as tf

# Not thread-local: a strategy traces each replica in a thread of its own.
_chosen = [tf.float32]


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    """Sets the precision of the products that are traced inside it."""
    _chosen.append(tf.as_dtype(precision))
    try:
        yield
    finally:
        _chosen.pop()


def operand(matrix: tf.Tensor) -> tf.Tensor:
    """Casts a matrix once, ahead of a loop that multiplies by it."""
    return tf.cast(matrix, _chosen[-1])


def product(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> tf.Tensor:
    return tf.cast(tf.matmul(operand(a), operand(b), transpose_a, transpose_b), tf.float32)
