"""Figure 1 of the guider paper: a generator that writes from a code, alone or led by the guider."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD, START
from guider.nn.decoding import Decoder, State
from guider.nn.encoder import Encoder, Encoding
from guider.nn.feature_matching import Plan
from guider.nn.generator import Generator
from guider.nn.guider import Guider
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.sequences import Tensors, weights_of
from guider.nn.softmax import Logits
from guider.runs.writer_settings import GeneratorSettings, GuiderSettings


class Outputs(NamedTuple):
    """Of one pass over a batch. A plain generator has only the logits."""

    logits: Logits
    plan: Plan | None = None


@dataclasses.dataclass(frozen=True)
class WordTables:
    """Every word's input products, which pay off when sampling more words than there are."""

    inputs: tf.Tensor | None = None
    taps: tf.Tensor | None = None


NO_TABLES = WordTables()


def looked_up(
    table: tf.Tensor | None, words: tf.Tensor, compute: Callable[[tf.Tensor], tf.Tensor]
) -> tf.Tensor:
    return compute(words) if table is None else tf.gather(table, words)


def build_generator(
    sizes: GeneratorSettings,
    words: int,
    code_size: int,
    gated_by: GuiderSettings | None,
    code_at_every_word: bool = False,
) -> Generator:
    return Generator(
        words,
        sizes.embedding_size,
        sizes.hidden_size,
        tied=sizes.tie_embeddings,
        latent=code_size,
        features=gated_by.feature_size if gated_by else 0,
        gates_logits=bool(gated_by and gated_by.gate == "logits"),
        code_at_every_word=code_at_every_word,
    )


class FeaturePredictor(Network):
    """The encoder and the guider: from the words so far to a prediction of the feature to come."""

    def __init__(
        self,
        sizes: GuiderSettings,
        words: int,
        code_size: int,
        joins_code: bool = False,
        span: int = 0,
        shortcut: bool = False,
    ) -> None:
        super().__init__("predictor")
        self.encoder = Encoder(words, sizes.embedding_size, sizes.feature_size, sizes.window, span)
        hidden = sizes.guider_size or sizes.hidden_size
        self.guider = Guider(code_size, sizes.feature_size, hidden, joins_code, shortcut)

    def call(self, encoding: Encoding, code: tf.Tensor) -> Plan:
        """No gradient passes from the guider into the encoder or the code."""
        change = self.guider(encoding.before, tf.stop_gradient(code))
        return Plan(encoding.before, encoding.after, change, encoding.before + change)

    def plan(self, ids: tf.Tensor, code: tf.Tensor) -> Plan:
        return self(self.encoder(ids), code)

    def taps(self, words: tf.Tensor) -> tf.Tensor:
        return self.encoder.convolution.taps(tf.where(words == START, PAD, words))

    def stepper(self, code: tf.Tensor, taps: tf.Tensor | None = None) -> tuple[Callable, State]:
        """`step(previous words, state)`, which gives (prediction, state), and the first state."""
        advance = self.guider.stepper()

        def step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
            is_word = weights_of(words != START)[:, None]
            own_taps = looked_up(taps, words, self.taps)
            features, prefix = self.encoder.advance(own_taps, is_word, state[0])
            change, own = advance(features, state[1])
            return features + change, (prefix, own)

        empty = self.encoder.empty_state(code.shape[0] or tf.shape(code)[0])
        return step, (empty, self.guider.first_state(code))


class Writer(Network):
    """One code starts both the generator and, if it is `guided_by` any settings, the guider."""

    def __init__(
        self,
        sizes: GeneratorSettings,
        words: int,
        code_size: int = 0,
        guided_by: GuiderSettings | None = None,
        code_at_every_word: bool = False,
        feature_span: int = 0,
        joint: bool = False,
    ) -> None:
        super().__init__("writer")
        self.words, self._joint = words, joint
        self.predictor = (
            FeaturePredictor(guided_by, words, code_size, span=feature_span) if guided_by else None
        )
        self.generator = build_generator(sizes, words, code_size, guided_by, code_at_every_word)

    def start_from_frequencies(self, log_frequencies: tf.Tensor) -> None:
        self.generator.bias.assign(log_frequencies)

    def call(
        self,
        ids: tf.Tensor,
        code: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        encoding: Encoding | None = None,
    ) -> Outputs:
        """Teacher forcing. The generator's gradient reaches the guider only if they are `joint`."""
        if self.predictor is None:
            return Outputs(self.generator(ids, code, None, dropout=dropout))
        plan = self.predictor(encoding or self.predictor.encoder(ids), code)
        prediction = plan.prediction if self._joint else tf.stop_gradient(plan.prediction)
        return Outputs(self.generator(ids, code, prediction, dropout=dropout), plan)

    def word_tables(self) -> Tensors:
        """The parts of its `WordTables`."""
        words = tf.range(self.words)
        inputs = self.generator.input_products(words)
        return (inputs, self.predictor.taps(words)) if self.predictor else (inputs,)

    def decoder(self, code: tf.Tensor, width: int = 0, tables: WordTables = NO_TABLES) -> Decoder:
        """A recurrent generator needs no `width`, the most words that will be written."""
        generator, advance = self.generator, self.generator.lstm.stepper()
        predict, guider_state = None, ()
        if self.predictor:
            predict, guider_state = self.predictor.stepper(code, tables.taps)
        phi = generator.phi and generator.phi.hoisted()
        added = generator.step_inputs(code)

        def step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, tf.Tensor | None, State]:
            own, guider_state, added = state
            projected, gate = looked_up(tables.inputs, words, generator.input_products), None
            own = advance(projected + added[0] if added else projected, own)
            if predict and phi:
                prediction, guider_state = predict(words, guider_state)
                gate = phi(prediction)
            logits = generator.read_out(own[0] + added[1] if added else own[0], gate)
            return logits.vectors, logits.gate, (own, guider_state, added)

        state = generator.first_state(code), guider_state, added
        return Decoder(step, state, generator.words_out.table, generator.bias)
