"""The compiled pieces of our steps and of stock Keras's, as StableHLO text."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from benchmarks.baselines import StockLSTM
from benchmarks.steps import HALF_WAY, own_step, steps_of_each_shape
from guider.engine.stage import Stage
from guider.jobs.text.model import CHUNK
from guider.jobs.text.sampling import Sampler
from guider.nn import devices

Pieces = Iterator[tuple[str, str]]  # each one's name and text
# TensorFlow leaves this one operation outside StableHLO, and JAX on a GPU refuses it.
_COPY = re.compile(r"mhlo\.copy (%[^ ]+) : (tensor<[^>]*>)")


def gpu_tiling() -> Any:
    """A context in which steps are traced as they would be for a GPU."""
    return mock.patch.object(devices, "tiling", lambda: devices.GPU)


def _text(function: Any, *arguments: object) -> str:
    tensors = tf.nest.map_structure(tf.convert_to_tensor, arguments)
    text = function.experimental_get_compiler_ir(*tensors)(stage="stablehlo")
    return _COPY.sub(r"stablehlo.reshape \1 : (\2) -> \2", text)


def stage_pieces(stage: Stage) -> Pieces:
    """Each piece at each shape that its steps take. A name ends in the widths that may vary."""
    own_step(stage, 0)  # which makes the functions
    kinds = {"draw": stage.drawing, "assess": stage.assessing, "update": stage.update}
    written = set()
    for step in steps_of_each_shape(stage):
        with contextlib.ExitStack() as stack:
            spies = {
                kind: stack.enter_context(
                    mock.patch.object(piece, "function", wraps=piece.function)
                )
                for kind, piece in kinds.items()
                if piece
            }
            own_step(stage, step)
        for kind, spy in spies.items():
            inputs = spy.call_args.args[0]
            widths = {x.shape[1] for x in inputs.values() if len(x.shape) == 2 and _is_ids(x)}
            name = "_".join([kind, *map(str, sorted(widths))])
            if name not in written:
                written.add(name)
                function = kinds[kind].function  # type: ignore[union-attr]
                yield name, _text(function, inputs, np.int64(step), np.float32(HALF_WAY))


def _is_ids(column: tf.Tensor | np.ndarray) -> bool:
    return not tf.as_dtype(column.dtype).is_floating


def sampler_pieces(sampler: Sampler) -> Pieces:
    """One chunk of samples, at a temperature and with no top-p."""
    place, how = np.zeros(2, np.int64), np.ones(2, np.float32)
    arguments = sampler.template(CHUNK), sampler.prior(0), place, how, sampler.tables()
    yield f"write_{CHUNK}", _text(sampler.program(False, False), *arguments)


def _compiled(function: Callable) -> Callable:
    return tf.function(function, jit_compile=True)


def stock_training_pieces(model: keras.Model, batch: tuple) -> Pieces:
    model.train_on_batch(*batch)  # which makes the optimiser's variables
    yield "stock", _text(_compiled(model.train_step), batch)


def stock_sampling_pieces(stock: StockLSTM) -> Pieces:
    yield f"stock_{CHUNK}", _text(_compiled(lambda: stock.write(CHUNK)))
