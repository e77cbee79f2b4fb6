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
    a, b = operand(a), operand(b)
    if _chosen[-1] == tf.float32:
        return tf.matmul(a, b, transpose_a, transpose_b)
    across, down = int(transpose_a), int(not transpose_b)  # the two axes of the result
    inner_varies = a.shape[1 - across] is None and b.shape[1 - down] is None
    result = tf.matmul(
        _rounded_up(a, across, inner_varies),
        _rounded_up(b, down, inner_varies),
        transpose_a,
        transpose_b,
    )
    if a.shape[across] is None:
        result = result[: tf.shape(a)[across]]
    if b.shape[down] is None:
        result = result[:, : tf.shape(b)[down]]
    return tf.cast(result, tf.float32)


def _rounded_up(matrix: tf.Tensor, outer: int, inner_varies: bool) -> tf.Tensor:
    """Pads each side that varies between batches with zeros, to one of a few sizes.

    oneDNN compiles and keeps a bfloat16 kernel for every shape, at about 2 ms and 1 MB each.
    """
    varies = [matrix.shape[axis] is None if axis == outer else inner_varies for axis in (0, 1)]
    if not any(varies):
        return matrix
    shape = tf.shape(matrix)
    extra = -shape % tf.where(shape > 512, 64, 16) * list(map(int, varies))
    return tf.ensure_shape(tf.pad(matrix, extra[:, None] * [0, 1]), matrix.shape)
