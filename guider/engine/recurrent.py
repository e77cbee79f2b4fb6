"""Recurrent layers that run a whole packed batch, or one word at a time, with the same cell."""

from collections.abc import Callable

import tensorflow as tf

from guider.engine.layers import Linear, Network
from guider.engine.noise import NO_DROPOUT, Dropout
from guider.engine.packing import Packed, Tensors, scan
from guider.engine.precision import operand, product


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
        return lambda projected, state: self.cell(projected, product(state[0], kernel), state)

    def call(self, inputs: tf.Tensor, state: Tensors, text: Packed) -> tf.Tensor:
        """[N, inputs] and the first state, in parts of [B, size], to the outputs [N, size]."""
        gate_width = self.gates * self.size

        # The automatic gradient of a loop does one thin product for the kernel in every step.
        # This one does a single large product after the loop.
        @tf.custom_gradient
        def unroll(projected: tf.Tensor, kernel: tf.Tensor, *first: tf.Tensor) -> tuple:
            kernel = operand(kernel)

            def forward(x: Tensors, state: Tensors) -> tuple[Tensors, Tensors]:
                recurrent = product(state[0], kernel)
                new = self.cell(x[0], recurrent, state)
                return (new[0], recurrent, *state), new

            widths = (self.size, gate_width, *[self.size] * len(first))
            (outputs, recurrents, *states), _ = scan(forward, (projected,), first, text, widths)

            def gradient(d_outputs: tf.Tensor) -> tuple:
                transposed = tf.transpose(kernel)

                def backward(x: Tensors, d_new: Tensors) -> tuple[Tensors, Tensors]:
                    d_output, *sources = x
                    with tf.GradientTape() as tape:
                        tape.watch(sources)
                        new = self.cell(sources[0], sources[1], tuple(sources[2:]))
                    d_projected, d_recurrent, d_hidden, *d_rest = tape.gradient(
                        new, sources, (d_new[0] + d_output, *d_new[1:])
                    )
                    through_kernel = product(d_recurrent, transposed)
                    d_hidden = through_kernel if d_hidden is None else d_hidden + through_kernel
                    return (d_projected, d_recurrent), (d_hidden, *d_rest)

                (d_projected, d_recurrents), d_first = scan(
                    backward,
                    (tf.convert_to_tensor(d_outputs), projected, recurrents, *states),
                    tuple(tf.zeros([0, self.size]) for _ in first),
                    text,
                    (gate_width, gate_width),
                    reverse=True,
                )
                d_inputs = d_projected.joined()
                d_products = d_inputs if self.adds_inputs else d_recurrents.joined()
                return d_inputs, product(states[0].joined(), d_products, transpose_a=True), *d_first

            return outputs.joined(), gradient

        ordered = (tf.gather(part, text.order) for part in state)
        return unroll(self.project(inputs), tf.convert_to_tensor(self.kernel), *ordered)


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
        self, x: tf.Tensor, text: Packed, state: Tensors = (), dropout: Dropout = NO_DROPOUT
    ) -> tuple[tf.Tensor, Tensors]:
        """The top layer's outputs [N, size], and the state after each sentence's last word."""
        state = state or (tf.zeros([text.batch_size, self.size]),) * len(self.grus)
        finals = []
        for gru, first in zip(self.grus, state, strict=True):
            x = gru(dropout(gru.name, x, text.rows), (first,), text)
            finals.append(tf.gather(x, text.last))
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
