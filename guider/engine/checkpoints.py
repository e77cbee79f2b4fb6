"""Weights as named arrays, which is all that a checkpoint holds."""

from collections.abc import Mapping

import tensorflow as tf

from guider.errors import UserError
from guider.runs.folder import Arrays

Variables = Mapping[str, tf.Variable]


def snapshot(variables: Variables) -> Arrays:
    return {name: variable.numpy() for name, variable in variables.items()}


def restore(variables: Variables, arrays: Arrays) -> None:
    """Sets every variable, or fails: a checkpoint is never loaded in part."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise UserError(f"The checkpoint does not fit the run's settings: see its {name}.")
    for name, variable in variables.items():
        variable.assign(arrays[name])
