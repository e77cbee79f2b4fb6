"""The LSTM decoder, whose output the guider's prediction gates (equations 5 to 8)."""

import tensorflow as tf

from guider.data.vocabulary import START
from guider.engine.layers import Embedding, Linear, Network
from guider.engine.noise import NO_DROPOUT, Dropout
from guider.engine.packing import Packed, Tensors
from guider.engine.recurrent import LSTM
from guider.engine.softmax import Logits

# The gate's inputs are many and move together, so unscaled each of Adam's steps would jolt it.
GATE_SCALE = 0.1


class Generator(Network):
    """Without `latent` and `features` it is a plain LSTM language model.

    The code starts the LSTM. If it `reminds`, it is also added to every input and output.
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
        reminds: bool = False,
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
        self._reminder_widths = embedding, hidden
        self.reminder = (
            Linear(f"{name}.reminder", latent, embedding + hidden, gain=0.1) if reminds else None
        )

    def first_state(self, code: tf.Tensor) -> Tensors:
        if self.start is None:
            return (tf.zeros([tf.shape(code)[0], self.lstm.size]),) * 2
        return tuple(tf.split(self.start(code), 2, 1))

    def reminders(self, code: tf.Tensor) -> Tensors:
        """What joins the LSTM's inputs, and what joins its outputs; or nothing."""
        if self.reminder is None:
            return ()
        return tuple(tf.split(self.reminder(code), self._reminder_widths, 1))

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
        text: Packed,
        code: tf.Tensor,
        prediction: tf.Tensor | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Logits:
        """The logits of each word of `text`, given the words before it."""
        hidden = self.states(text, code, dropout)
        return self.read_out(hidden, None if self.phi is None else self.phi(prediction))

    def states(self, text: Packed, code: tf.Tensor, dropout: Dropout) -> tf.Tensor:
        """s_{t-1} for each word t, [N, hidden]."""
        inputs = dropout("input", self.embedding(text.earlier_words(1, START)), text.rows)
        added = [tf.gather(part, text.rows) for part in self.reminders(code)]
        states = self.lstm(inputs + added[0] if added else inputs, self.first_state(code), text)
        return dropout("output", states + added[1] if added else states, text.rows)
