"""Figure 1 of the guider paper: a generator that writes from a code, alone or led by the guider."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD, START
from guider.engine.decoding import Decoder
from guider.engine.layers import Network
from guider.engine.noise import NO_DROPOUT, Dropout
from guider.engine.packing import Packed, Tensors
from guider.engine.precision import product
from guider.engine.softmax import Logits
from guider.models.encoder import Encoder, Encoding
from guider.models.generator import Generator
from guider.models.guider import Guider
from guider.models.latent import Code
from guider.models.rewards import Plan
from guider.runs.writer_settings import WriterSettings


class Reading(NamedTuple):
    """What one pass over a batch gives. A plain LSTM has only the logits."""

    logits: Logits
    code: Code | None = None
    plan: Plan | None = None
    encoding: Encoding | None = None


def _lookup(
    table: tf.Tensor | None, words: tf.Tensor, compute: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    return compute(words) if table is None else tf.gather(table, words)


def build_generator(
    sizes: WriterSettings, words: int, code_size: int, gated: bool, reminds: bool = False
) -> Generator:
    return Generator(
        words, sizes.embedding_size, sizes.hidden_size, tied=sizes.tie_embeddings, latent=code_size,
        features=sizes.feature_size * gated, gates_logits=sizes.gate == "logits", reminds=reminds,
    )  # fmt: skip


class Guide(Network):
    """The encoder and the guider: from the words so far to a prediction of the feature to come."""

    def __init__(
        self, sizes: WriterSettings, words: int, code_size: int, joins_code: bool = False
    ) -> None:
        super().__init__("guide")
        self.encoder = Encoder(words, sizes.embedding_size, sizes.feature_size, sizes.window)
        hidden = sizes.guider_size or sizes.hidden_size
        self.guider = Guider(code_size, sizes.feature_size, hidden, joins_code)

    def call(self, encoding: Encoding, code: tf.Tensor, text: Packed) -> Plan:
        """No gradient passes from the guider into the encoder or the code."""
        change = self.guider(encoding.before, tf.stop_gradient(code), text)
        return Plan(encoding.before, encoding.after, change, encoding.before + change)

    def taps(self, words: tf.Tensor) -> tf.Tensor:
        return self.encoder.convolution.taps(tf.where(words == START, PAD, words))

    def stepper(self, code: tf.Tensor, taps: tf.Tensor | None = None) -> tuple[Callable, tuple]:
        """`step(previous words, state)`, which gives (prediction, state), and the first state."""
        guide = self.guider.stepper()

        def step(words: tf.Tensor, state: tuple[Tensors, Tensors]) -> tuple:
            is_word = tf.cast(words != START, tf.float32)[:, None]
            features, prefix = self.encoder.advance(
                _lookup(taps, words, self.taps), is_word, state[0]
            )
            change, own = guide(features, state[1])
            return features + change, (prefix, own)

        return step, (self.encoder.empty_state(tf.shape(code)[0]), self.guider.first_state(code))


class Writer(Network):
    """One code starts both the generator and, if there is one, the guider."""

    def __init__(
        self, sizes: WriterSettings, words: int, code_size: int, guided: bool, reminds: bool = False
    ) -> None:
        super().__init__("writer")
        self.words = words
        self.guide = Guide(sizes, words, code_size) if guided else None
        self.generator = build_generator(sizes, words, code_size, guided, reminds)

    def read(
        self,
        text: Packed,
        code: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        encoding: Encoding | None = None,
    ) -> Reading:
        """Teacher forcing. No gradient passes from the generator into the guider."""
        if self.guide is None:
            return Reading(self.generator(text, code, None, dropout=dropout))
        encoding = encoding or self.guide.encoder(text)
        plan = self.guide(encoding, code, text)
        logits = self.generator(text, code, tf.stop_gradient(plan.prediction), dropout=dropout)
        return Reading(logits, None, plan, encoding)

    def word_tables(self) -> Tensors:
        """Every word's input products, which pay off when sampling more words than there are."""
        words = tf.range(self.words)
        taps = [] if self.guide is None else [self.guide.taps(words)]
        return self.generator.input_products(words), *taps

    def decoder(self, code: tf.Tensor, tables: Tensors = ()) -> Decoder:
        generator, advance = self.generator, self.generator.lstm.stepper()
        inputs, taps, *_ = *tables, None, None
        predict, guide_state = self.guide.stepper(code, taps) if self.guide else (None, ())
        phi = generator.phi and generator.phi.hoisted()
        if added := generator.reminders(code):
            added = product(added[0], generator.lstm.project.kernel), added[1]

        def step(words: tf.Tensor, state: tuple) -> tuple:
            own, guide_state, added = state
            projected, gate = _lookup(inputs, words, generator.input_products), None
            own = advance(projected + added[0] if added else projected, own)
            if predict and phi:
                prediction, guide_state = predict(words, guide_state)
                gate = phi(prediction)
            logits = generator.read_out(own[0] + added[1] if added else own[0], gate)
            return logits.vectors, logits.gate, (own, guide_state, added)

        state = generator.first_state(code), guide_state, added
        return Decoder(step, state, generator.words_out.table, generator.bias)
