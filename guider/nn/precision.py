"""Matrix products in the chosen precision. Weights, sums and everything else stay in float32."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

from guider.nn.gradients import own_gradient

_precision = contextvars.ContextVar("precision", default=tf.float32)


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    """Sets the precision of the products that are traced inside it. bfloat16 needs XLA."""
    token = _precision.set(tf.as_dtype(precision))
    try:
        yield
    finally:
        _precision.reset(token)


def compiled(function: Callable, precision: str, **options: object) -> Callable:
    """As one XLA program for each set of shapes, with its products in that precision."""

    def in_precision(*arguments: object) -> object:
        with products_in(precision):
            return function(*arguments)

    return tf.function(in_precision, jit_compile=True, autograph=False, **options)


def operand(matrix: tf.Tensor) -> tf.Tensor:
    """Casts a matrix once, ahead of a loop that multiplies by it."""
    return tf.cast(matrix, _precision.get())


def raw_product(a: tf.Tensor, b: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """Of two matrices, for code that writes its own gradient."""
    if _precision.get() == tf.float32:
        return tf.matmul(a, b, transpose_b=transpose_b)
    # On a processor, a bfloat16 result would take over twice as long.
    return tf.matmul(operand(a), operand(b), transpose_b=transpose_b, output_type=tf.float32)


def transposed(matrix: tf.Tensor) -> tf.Tensor:
    """A real copy. XLA would fold a plain transpose into each product, where it is slower."""
    if _precision.get() == tf.float32:
        return tf.transpose(matrix)
    (flat,) = xla.optimization_barrier(tf.reshape(tf.transpose(operand(matrix)), [-1]))
    return tf.reshape(flat, [matrix.shape[1], matrix.shape[0] or -1])


def summed_outer_products(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """aᵀ b for a [N, m] and b [N, n], which is a kernel's gradient."""
    if _precision.get() == tf.float32:
        return tf.matmul(a, b, transpose_a=True)
    # On a processor, XLA multiplies in bfloat16 only if the left side is stored row by row.
    return raw_product(transposed(a), b)


def summed_rows(x: tf.Tensor) -> tf.Tensor:
    """As a product, which reads bfloat16 with no float32 copy."""
    return raw_product(tf.ones([2, tf.shape(x)[0]]), x)[0]


def product(x: tf.Tensor, kernel: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """[..., m] times [m, n], or [n, m] to be transposed. Never transpose a kernel beforehand: XLA
    would fold that into the product for its gradient, which bfloat16 then cannot run."""

    @own_gradient
    def multiply(rows: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = operand(tf.convert_to_tensor(upstream))
            sides = (upstream, rows) if transpose_b else (rows, upstream)
            return raw_product(upstream, kernel, not transpose_b), summed_outer_products(*sides)

        return raw_product(rows, kernel, transpose_b), gradient

    return by_rows(lambda rows: multiply(rows, kernel), x)


def by_rows(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """Applies a function of matrices to the last axis of `x`."""
    x = tf.convert_to_tensor(x)
    if x.shape.rank == 2:
        return function(x)
    result = function(tf.reshape(x, [-1, x.shape[-1]]))
    outer = [size or tf.shape(x)[axis] for axis, size in enumerate(x.shape[:-1])]
    return tf.reshape(result, [*outer, result.shape[-1]])
