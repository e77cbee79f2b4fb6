"""Recurrent layers that run a whole batch, or one word at a time, with the same cell."""

from collections.abc import Callable

import tensorflow as tf

from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.precision import operand, raw_product, summed_outer_products
from guider.nn.sequences import Tensors, at_last, scan, swap_batch_and_time


def _rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, x.shape[-1]])


class Recurrent(Network):
    """A subclass gives `cell`, which is element-wise. The state's first part is the output."""

    gates: int
    adds_inputs = False  # `cell` reads only the sum of its two inputs, so they share a gradient

    def __init__(self, name: str, inputs: int, size: int) -> None:
        super().__init__(name)
        self.size = size
        self.project = Linear(f"{name}.input", inputs, self.gates * size, gain=0.5)
        self.kernel = self.weight("kernel", (size, self.gates * size), 0.5 * size**-0.5)

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> Tensors:
        raise NotImplementedError

    def stepper(self) -> Callable[[tf.Tensor, Tensors], Tensors]:
        """One step, from an input that has been through `project`."""
        kernel = operand(self.kernel)
        return lambda projected, state: self.cell(projected, raw_product(state[0], kernel), state)

    def call(self, inputs: tf.Tensor, state: Tensors) -> tf.Tensor:
        """[B, T, inputs] and the first state, in parts of [B, size], to outputs [B, T, size]."""

        # The automatic gradient of a loop does one thin product for the kernel in every step.
        # This one does a single large product after the loop.
        @tf.custom_gradient
        def unroll(projected: tf.Tensor, kernel: tf.Tensor, *first: tf.Tensor) -> tuple:
            # Or a tape would record the loop as well.
            projected, kernel, first = tf.nest.map_structure(
                tf.stop_gradient, (projected, kernel, first)
            )
            kernel, gates = operand(kernel), projected[0]

            def forward(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
                recurrent = raw_product(state[0], kernel)
                new = self.cell(x[0], recurrent, state)
                return (new[0], recurrent, *state), new

            like = first[0], gates, *first
            (outputs, recurrents, *states), _ = scan(forward, (projected,), first, like)

            def backward(x: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
                d_output, *sources = x
                with tf.GradientTape() as tape:
                    tape.watch(sources)
                    new = self.cell(sources[0], sources[1], tuple(sources[2:]))
                d_projected, d_recurrent, d_hidden, *d_rest = tape.gradient(
                    new, sources, (d_new[0] + d_output, *d_new[1:])
                )
                through_kernel = raw_product(d_recurrent, kernel, transpose_b=True)
                d_hidden = through_kernel if d_hidden is None else d_hidden + through_kernel
                d_gates = (d_projected,) if self.adds_inputs else (d_projected, d_recurrent)
                return d_gates, (d_hidden, *d_rest)

            def gradient(d_outputs: tf.Tensor) -> tuple:
                sources = tf.convert_to_tensor(d_outputs), projected, recurrents, *states
                zeros = tuple(map(tf.zeros_like, first))
                like = (gates,) if self.adds_inputs else (gates, gates)
                d_gates, d_first = scan(backward, sources, zeros, like, reverse=True)
                d_kernel = summed_outer_products(_rows(states[0]), _rows(d_gates[-1]))
                return d_gates[0], d_kernel, *d_first

            return outputs, gradient

        projected = self.project(swap_batch_and_time(inputs))
        return swap_batch_and_time(unroll(projected, tf.convert_to_tensor(self.kernel), *state))


class LSTM(Recurrent):
    """The state is (h, c)."""

    gates = 4
    adds_inputs = True

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> Tensors:
        write, forget, candidate, read = tf.split(projected + recurrent, 4, 1)
        memory = tf.sigmoid(forget) * state[1] + tf.sigmoid(write) * tf.tanh(candidate)
        return tf.sigmoid(read) * tf.tanh(memory), memory


class GRU(Recurrent):
    """The state is (h,). The reset gate acts after the product, as in cuDNN and Keras."""

    gates = 3

    @staticmethod
    def cell(projected: tf.Tensor, recurrent: tf.Tensor, state: Tensors) -> Tensors:
        (keep, reset, new), (keep_h, reset_h, new_h) = (
            tf.split(projected, 3, 1),
            tf.split(recurrent, 3, 1),
        )
        candidate = tf.tanh(new + tf.sigmoid(reset + reset_h) * new_h)
        return (candidate + tf.sigmoid(keep + keep_h) * (state[0] - candidate),)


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
        state = state or (tf.zeros([x.shape[0] or tf.shape(x)[0], self.size]),) * len(self.grus)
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
