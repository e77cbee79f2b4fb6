"""Functions that give a gradient tape their own gradient."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record


def own_gradient(function: Callable[..., tuple[Any, Callable]]) -> Callable:
    """As `tf.custom_gradient`, which keeps every graph that uses it until the process ends."""

    @functools.wraps(function)
    def recorded(*arguments: tf.Tensor) -> Any:
        inputs = list(map(tf.convert_to_tensor, arguments))
        with record.stop_recording():
            results, gradient = function(*inputs)
        record.record_operation(function.__name__, tf.nest.flatten(results), inputs, gradient)
        return results

    return recorded
