"""The guider: a model of where a sentence's features will be c words from now."""

from collections.abc import Callable

import tensorflow as tf

from guider.nn.layers import Linear, Network
from guider.nn.recurrent import LSTM
from guider.nn.sequences import Tensors


def _joined(features: tf.Tensor, code: tf.Tensor) -> tf.Tensor:
    """[f_t, l], each as long as the other. Features grow in training, and would drown the label."""
    length = tf.norm(code, axis=-1, keepdims=True)
    return tf.concat([length * tf.math.l2_normalize(features, -1), code], -1)


class Guider(Network):
    """G(s_{t-1}, f_t) = f_t + W s_t, with s_t = h(s_{t-1}, f_t) as in equation 8.

    The LSTM is narrower than the features, so it predicts their change. With `joins_code`, the
    code that starts it also joins each input: equation 15, where it is the style's label. With a
    `shortcut`, it adds to the change directly too; through the LSTM alone, it may never reach the
    gate.
    """

    def __init__(
        self,
        latent: int,
        features: int,
        hidden: int,
        joins_code: bool = False,
        shortcut: bool = False,
    ) -> None:
        super().__init__("guider")
        self.joins_code = joins_code
        self.start = Linear("guider.start", latent, 2 * hidden, gain=0.5) if latent else None
        self.lstm = LSTM("guider.lstm", features + latent * joins_code, hidden)
        self.change = Linear("guider.change", hidden, features)
        self.label_change = Linear("guider.leaning", latent, features) if shortcut else None

    def first_state(self, code: tf.Tensor) -> Tensors:
        """The LSTM's two parts, then the code and its own part of the change, if it joins."""
        if self.start is None:
            return self.lstm.at_rest(code) * 2
        state = tuple(tf.split(self.start(code), 2, 1))
        if not self.joins_code:
            return state
        direct = self.label_change(code) if self.label_change else tf.zeros_like(code[:, :1])
        return *state, code, direct

    def call(self, features: tf.Tensor, code: tf.Tensor) -> tf.Tensor:
        """From f_{t-1} for each word t, [B, T, F], to the predicted change to f_{t-1+c}."""
        state = self.first_state(code)
        if not self.joins_code:
            return self.change(self.lstm(features, state))
        codes = code[:, None] * tf.ones_like(features[:, :, :1])
        return self.change(self.lstm(_joined(features, codes), state[:2])) + state[3][:, None]

    def stepper(self) -> Callable[[tf.Tensor, Tensors], tuple[tf.Tensor, Tensors]]:
        project, advance = self.lstm.project.hoisted(), self.lstm.stepper()
        change = self.change.hoisted()

        def step(features: tf.Tensor, state: Tensors) -> tuple[tf.Tensor, Tensors]:
            if not self.joins_code:
                state = advance(project(features), state)
                return change(state[0]), state
            code, label_change = state[2:]
            own = advance(project(_joined(features, code)), state[:2])
            return change(own[0]) + label_change, (*own, code, label_change)

        return step
