"""Recurrent layers that run a whole batch, or one word at a time, with the same cell."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from guider.nn.gradients import own_gradient
from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.precision import (
    by_rows,
    operand,
    raw_product,
    summed_outer_products,
    summed_rows,
    transposed,
)
from guider.nn.sequences import Tensors, at_last, scan, swap_batch_and_time


def _rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


class Recurrent(Network):
    """A subclass gives an element-wise `cell` and its gradient. The state's first part is the
    output."""

    gates: int

    def __init__(self, name: str, inputs: int, size: int) -> None:
        super().__init__(name)
        self.size = size
        self.project = Linear(f"{name}.input", inputs, self.gates * size, gain=0.5)
        self.kernel = self.weight("kernel", (size, self.gates * size), 0.5 * size**-0.5)

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        """The new state, and what its gradient needs."""
        raise NotImplementedError

    @staticmethod
    def cell_gradient(kept: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
        """Of (`projected`, `recurrent`), or of both as one if they are only added, and of the
        state, apart from its way through the kernel."""
        raise NotImplementedError

    def at_rest(self, rows: tf.Tensor) -> Tensors:
        """Zeros for one part of the state, for each of these rows."""
        return (tf.zeros([rows.shape[0] or tf.shape(rows)[0], self.size]),)

    def stepper(self) -> Callable[[tf.Tensor, Tensors], Tensors]:
        """One step, from an input that has been through `project`."""
        kernel = operand(self.kernel)

        def step(projected: tf.Tensor, state: Tensors) -> Tensors:
            return self.cell(projected, raw_product(state[0], kernel), state)[0]

        return step

    def call(self, inputs: tf.Tensor, state: Tensors) -> tf.Tensor:
        """[B, T, inputs] and the first state, in parts of [B, size], to outputs [B, T, size]."""
        weights = self.project.kernel, self.project.bias, self.kernel
        unroll = own_gradient(self._unroll)
        return swap_batch_and_time(unroll(swap_batch_and_time(inputs), *weights, *state))

    def _unroll(
        self,
        inputs: tf.Tensor,
        input_kernel: tf.Tensor,
        bias: tf.Tensor,
        kernel: tf.Tensor,
        *first: tf.Tensor,
    ) -> tuple[tf.Tensor, Callable]:
        """The automatic gradient of a loop does thin products for the kernels in every step. This
        one does a single large product for each, after the loop."""
        inputs, input_kernel, kernel = map(operand, (inputs, input_kernel, kernel))

        def forward(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
            previous = operand(state[0])
            new, kept = self.cell(x[0] + bias, raw_product(previous, kernel), state)
            return (new[0], previous, *kept), new

        projected = by_rows(lambda rows: raw_product(rows, input_kernel), inputs)
        (outputs, previous, *kept), _ = scan(forward, (projected,), first)

        def gradient(d_outputs: tf.Tensor) -> Tensors:
            back = transposed(kernel)

            def backward(x: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
                d_gates, d_state = self.cell_gradient(x[1:], (d_new[0] + x[0], *d_new[1:]))
                d_gates = tuple(map(operand, d_gates))
                return d_gates, (d_state[0] + raw_product(d_gates[-1], back), *d_state[1:])

            zeros = tuple(map(tf.zeros_like, first))
            sources = tf.convert_to_tensor(d_outputs), *kept
            d_gates, d_first = scan(backward, sources, zeros, reverse=True)
            d_projected = _rows(d_gates[0])
            return (
                by_rows(lambda rows: raw_product(rows, input_kernel, True), d_gates[0]),
                summed_outer_products(_rows(inputs), d_projected),
                summed_rows(d_projected),
                summed_outer_products(_rows(previous), _rows(d_gates[-1])),
                *d_first,
            )

        return outputs, gradient


def _sigmoid_or_tanh(size: int) -> tuple[np.ndarray, np.ndarray]:
    """(s, o) for each of an LSTM's gates, such that it is s tanh(s x) + o. That is one pass."""
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), size)
    return scale, 1 - scale


class LSTM(Recurrent):
    """The state is (h, c)."""

    gates = 4

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        scale, offset = _sigmoid_or_tanh(state[0].shape[1])
        gates = tf.tanh((projected + recurrent) * scale) * scale + offset
        write, forget, candidate, read = tf.split(gates, 4, 1)
        memory = forget * state[1] + write * candidate
        squashed = tf.tanh(memory)
        return (read * squashed, memory), (gates, state[1], squashed)

    @staticmethod
    def cell_gradient(kept: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
        (gates, old_memory, squashed), (d_hidden, d_memory) = kept, d_new
        write, forget, candidate, read = tf.split(gates, 4, 1)
        d_memory += d_hidden * read * (1 - squashed**2)
        d_gates = (
            d_memory * candidate * write * (1 - write),
            d_memory * old_memory * forget * (1 - forget),
            d_memory * write * (1 - candidate**2),
            d_hidden * squashed * read * (1 - read),
        )
        return (tf.concat(d_gates, 1),), (0.0, d_memory * forget)


class GRU(Recurrent):
    """The state is (h,). The reset gate acts after the product, as in cuDNN and Keras."""

    gates = 3

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        edge = 2 * state[0].shape[1]
        gates = tf.tanh((projected[:, :edge] + recurrent[:, :edge]) / 2) / 2 + 0.5  # the sigmoid
        (keep, reset), recalled = tf.split(gates, 2, 1), recurrent[:, edge:]
        candidate = tf.tanh(projected[:, edge:] + reset * recalled)
        gap = state[0] - candidate
        return (candidate + keep * gap,), (gates, recalled, candidate, gap)

    @staticmethod
    def cell_gradient(kept: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
        (gates, recalled, candidate, gap), (d_hidden,) = kept, d_new
        keep, reset = tf.split(gates, 2, 1)
        d_candidate = d_hidden * (1 - keep) * (1 - candidate**2)
        d_gates = d_hidden * gap * keep * (1 - keep), d_candidate * recalled * reset * (1 - reset)
        sides = (tf.concat([*d_gates, last], 1) for last in (d_candidate, d_candidate * reset))
        return tuple(sides), (d_hidden * keep,)


class GRUStack(Network):
    """The state has one part for each layer."""

    def __init__(self, name: str, inputs: int, size: int, depth: int) -> None:
        super().__init__(name)
        self.size = size
        self.grus = [GRU(f"{name}.gru{i}", size if i else inputs, size) for i in range(depth)]

    def call(
        self, x: tf.Tensor, present: tf.Tensor, state: Tensors = (), dropout: Dropout = NO_DROPOUT
    ) -> tuple[tf.Tensor, Tensors]:
        """The top layer's outputs [B, T, size], and the state after the last word `present`."""
        state = state or self.grus[0].at_rest(x) * len(self.grus)
        finals = []
        for gru, first in zip(self.grus, state, strict=True):
            x = gru(dropout(gru.name, x), (first,))
            finals.append(at_last(x, present))
        return x, tuple(finals)

    def stepper(self) -> Callable[[tf.Tensor, Tensors], Tensors]:
        layers = [(gru.project.hoisted(), gru.stepper()) for gru in self.grus]

        def step(x: tf.Tensor, state: Tensors) -> Tensors:
            new = []
            for (project, advance), part in zip(layers, state, strict=True):
                (x,) = advance(project(x), (part,))
                new.append(x)
            return tuple(new)

        return step
