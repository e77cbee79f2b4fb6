"""The LSTM decoder, whose output the guider's prediction gates (equations 5 to 8)."""

import tensorflow as tf

from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.precision import product
from guider.nn.recurrent import LSTM
from guider.nn.sequences import Tensors, previous_words
from guider.nn.softmax import Logits

# The gate's inputs are many and move together, so unscaled each of Adam's steps would jolt it.
GATE_SCALE = 0.1


class Generator(Network):
    """Without `latent` and `features` it is a plain LSTM language model.

    The code starts the LSTM. With `code_at_every_word`, it is also added to every input and output.
    """

    def __init__(
        self,
        words: int,
        embedding: int,
        hidden: int,
        *,
        tied: bool,
        latent: int = 0,
        features: int = 0,
        gates_logits: bool = False,
        code_at_every_word: bool = False,
        name: str = "generator",
    ) -> None:
        super().__init__(name)
        self.gates_logits = gates_logits
        self.embedding = Embedding(f"{name}.embedding", words, embedding)
        self.lstm = LSTM(f"{name}.lstm", embedding, hidden)
        self.start = Linear(f"{name}.start", latent, 2 * hidden, gain=0.5) if latent else None
        width = embedding if tied else hidden
        self.narrow = Linear(f"{name}.narrow", hidden, width) if width != hidden else None
        self.words_out = self.embedding if tied else Embedding(f"{name}.output", words, width)
        self.bias = self.weight("bias", (words,))
        gate_width = words if gates_logits else width
        self.phi = Linear(f"{name}.phi", features, gate_width, gain=0) if features else None
        self._code_widths = embedding, hidden
        self.code_map = (
            Linear(f"{name}.reminder", latent, embedding + hidden, gain=0.1)
            if code_at_every_word
            else None
        )

    def first_state(self, code: tf.Tensor) -> Tensors:
        if self.start is None:
            return self.lstm.at_rest(code) * 2
        return tuple(tf.split(self.start(code), 2, 1))

    def code_inputs(self, code: tf.Tensor) -> Tensors:
        """What joins the LSTM's inputs, and what joins its outputs; or nothing."""
        if self.code_map is None:
            return ()
        return tuple(tf.split(self.code_map(code), self._code_widths, 1))

    def step_inputs(self, code: tf.Tensor) -> Tensors:
        """`code_inputs` for a decoding loop, where the first joins `input_products`."""
        added = self.code_inputs(code)
        return (product(added[0], self.lstm.project.kernel), added[1]) if added else ()

    def input_products(self, words: tf.Tensor) -> tf.Tensor:
        return self.lstm.project(self.embedding(words))

    def read_out(self, hidden: tf.Tensor, phi: tf.Tensor | None) -> Logits:
        """Equations 5 to 7: O_t = g(s_{t-1}) times w_t = 1 + φ(prediction), which starts at 1."""
        output = hidden if self.narrow is None else self.narrow(hidden)
        kernel, bias = map(tf.convert_to_tensor, (self.words_out.table, self.bias))
        if phi is None:
            return Logits(output, kernel, bias)
        gate = 1 + GATE_SCALE * phi
        if self.gates_logits:
            return Logits(output, kernel, bias, gate)
        return Logits(output * gate, kernel, bias)

    def call(
        self,
        ids: tf.Tensor,
        code: tf.Tensor,
        prediction: tf.Tensor | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Logits:
        """The logits of each word of `ids`, given the words before it."""
        hidden = self.states(ids, code, dropout)
        return self.read_out(hidden, None if self.phi is None else self.phi(prediction))

    def states(self, ids: tf.Tensor, code: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """s_{t-1} for each word t, [B, T, hidden]."""
        inputs = dropout("input", self.embedding(previous_words(ids)))
        added = self.code_inputs(code)
        states = self.lstm(inputs + added[0][:, None] if added else inputs, self.first_state(code))
        return dropout("output", states + added[1][:, None] if added else states)
