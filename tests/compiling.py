"""Compiling is most of a toy run's time, so tests of what happens around the steps skip it.

The steps themselves, their equations and the stored runs are always tested compiled.
"""

import contextlib
import functools
from unittest import mock


@contextlib.contextmanager
def steps(compiled):
    """Unless they are `compiled`, they run as plain TensorFlow graphs, in float32."""
    import tensorflow as tf

    function, products_in = _originals()
    options = tf.config.optimizer.get_experimental_options()
    if not compiled:
        function, products_in = functools.partial(_graph, function), contextlib.nullcontext
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not compiled})
    try:
        with (
            mock.patch("tensorflow.function", function),
            mock.patch("guider.nn.precision.products_in", products_in),
        ):
            yield
    finally:
        before = options.get("disable_meta_optimizer", False)
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


@functools.cache
def _originals():
    import tensorflow as tf

    from guider.nn import precision

    return tf.function, precision.products_in


def _graph(function, *arguments, jit_compile=None, **options):
    return function(*arguments, **options)
