"""The guider: a model of where a sentence's features will be c words from now."""

from collections.abc import Callable

import tensorflow as tf

from guider.engine.layers import Linear, Network
from guider.engine.packing import Packed, Tensors
from guider.engine.recurrent import LSTM


class Guider(Network):
    """G(s_{t-1}, f_t) = f_t + W s_t, with s_t = h(s_{t-1}, f_t) as in equation 8.

    The LSTM is narrower than the features, so it predicts their change.
    """

    def __init__(self, latent: int, features: int, hidden: int) -> None:
        super().__init__("guider")
        self.start = Linear("guider.start", latent, 2 * hidden, gain=0.5)
        self.lstm = LSTM("guider.lstm", features, hidden)
        self.change = Linear("guider.change", hidden, features)

    def first_state(self, code: tf.Tensor) -> Tensors:
        return tuple(tf.split(self.start(code), 2, 1))

    def call(self, features: tf.Tensor, code: tf.Tensor, text: Packed) -> tf.Tensor:
        """From f_{t-1} for each word t, [N, F], to the predicted change to f_{t-1+c}, [N, F]."""
        return self.change(self.lstm(features, self.first_state(code), text))

    def stepper(self) -> Callable[[tf.Tensor, Tensors], tuple[tf.Tensor, Tensors]]:
        project, advance = self.lstm.project.hoisted(), self.lstm.stepper()
        change = self.change.hoisted()

        def step(features: tf.Tensor, state: Tensors) -> tuple[tf.Tensor, Tensors]:
            state = advance(project(features), state)
            return change(state[0]), state

        return step
