"""The language model, and the generator and discriminator that start from its weights."""

from typing import NamedTuple

import keras
import tensorflow as tf

from guider.data.splits import NO_LABEL
from guider.data.vocabulary import PAD
from guider.nn.decoding import Decoder
from guider.nn.layers import Embedding, Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.recurrent import GRUStack
from guider.nn.sequences import Tensors, previous_words
from guider.nn.softmax import BARRED, Logits
from maskgan.attention import Attention, Memory
from maskgan.gaps import Gaps
from maskgan.settings import MaskGanSettings

# Label embeddings start at 0 and join a trained network, so they are made to learn faster.
LABEL_SCALE = 5.0


class WordOutput(Network):
    """Projects a state into the embedding space, where the softmax shares the embeddings."""

    def __init__(self, name: str, settings: MaskGanSettings, words: int) -> None:
        super().__init__(name)
        self.narrow = Linear(f"{name}.narrow", settings.hidden_size, settings.embedding_size)
        self.bias = self.weight("bias", (words,))

    def logits(self, vectors: tf.Tensor, embedding: Embedding) -> Logits:
        return Logits(vectors, *map(tf.convert_to_tensor, (embedding.table, self.bias)))


def _stack(name: str, settings: MaskGanSettings) -> GRUStack:
    return GRUStack(name, settings.embedding_size, settings.hidden_size, settings.layers)


class LanguageModel(Network):
    def __init__(self, settings: MaskGanSettings, words: int) -> None:
        super().__init__("lm")
        self.embedding = Embedding("lm.embedding", words, settings.embedding_size)
        self.stack = _stack("lm", settings)
        self.words_out = WordOutput("lm.output", settings, words)

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> Logits:
        states, _ = self.stack(self.embedding(previous_words(ids)), ids != PAD, dropout=dropout)
        return self.words_out.logits(
            self.words_out.narrow(dropout("output", states)), self.embedding
        )


class Context(NamedTuple):
    """What a decoder knows of the masked text and the label."""

    memory: Memory
    state: Tensors
    label: tf.Tensor  # [B, E] added to the decoder's inputs; zeros unless label_in_decoder


class Seq2Seq(Network):
    """The encoder reads m(x), starting from the label's embedding, and starts the decoder.

    Label 0 is "unknown", and the only one that an unconditional model has.
    """

    def __init__(self, name: str, settings: MaskGanSettings, words: int, labels: int) -> None:
        super().__init__(name)
        self.conditional = settings.model == "conditional" and labels > 0
        self.depth, rows = settings.layers, 1 + (labels if self.conditional else 0)
        self.embedding = Embedding(f"{name}.embedding", words, settings.embedding_size)
        self.label_state = self.weight("label_state", (rows, self.depth * settings.hidden_size))
        shape = (rows, settings.embedding_size)
        self.label_input = self.weight("label_input", shape) if settings.label_in_decoder else None
        self.encoder = _stack(f"{name}.encoder", settings)
        self.decoder = _stack(f"{name}.decoder", settings)
        self.attention = Attention(
            f"{name}.attention", settings.hidden_size,
            settings.relative_attention, settings.attention == "intra_temporal",
        )  # fmt: skip

    def _of_label(self, table: keras.Variable, labels: tf.Tensor) -> tf.Tensor:
        rows = labels if self.conditional else tf.zeros_like(labels)
        return tf.gather(LABEL_SCALE * table, rows)

    def encode(self, gaps: Gaps, dropout: Dropout = NO_DROPOUT) -> Context:
        ids, start = gaps.masked, tf.tanh(self._of_label(self.label_state, gaps.labels))
        first = tuple(tf.split(start, self.depth, 1))
        states, finals = self.encoder(self.embedding(ids), ids != PAD, first, dropout=dropout)
        label = (
            tf.zeros_like(start[:, :1])
            if self.label_input is None
            else self._of_label(self.label_input, gaps.labels)
        )
        return Context(Memory(states, tf.where(ids == PAD, BARRED, 0.0)), finals, label)

    def read(self, inputs: tf.Tensor, context: Context, gaps: Gaps, dropout: Dropout) -> tf.Tensor:
        """The decoder's states [B, T, H] over embedded `inputs`."""
        return self.decoder(
            inputs + context.label[:, None], gaps.mask, context.state, dropout=dropout
        )[0]


class Generator(Seq2Seq):
    def __init__(self, settings: MaskGanSettings, words: int, labels: int) -> None:
        super().__init__("generator", settings, words, labels)
        self.words_out = WordOutput("generator.output", settings, words)
        shape = (self.label_state.shape[0], settings.embedding_size)
        self.label_output = (
            self.weight("label_output", shape) if settings.label_in_decoder else None
        )

    def _label_bias(self, labels: tf.Tensor) -> tf.Tensor:
        """[n, E] added to the output vector: the words that a label favours anywhere."""
        if self.label_output is None:
            return tf.zeros_like(labels, tf.float32)[:, None]
        return self._of_label(self.label_output, labels)

    def call(
        self, ids: tf.Tensor, context: Context, gaps: Gaps, dropout: Dropout = NO_DROPOUT
    ) -> Logits:
        """G(x_t) = P(x_t | x_1 .. x_{t-1}, m(x)), which counts for each hidden word of `ids`."""
        states = self.read(self.embedding(previous_words(ids)), context, gaps, dropout)
        attended = self.attention(states, context.memory, gaps.mask)
        vectors = self.words_out.narrow(dropout("output", attended))
        return self.words_out.logits(
            vectors + self._label_bias(gaps.labels)[:, None], self.embedding
        )

    def decoder_for(self, context: Context, gaps: Gaps) -> Decoder:
        advance, attend = self.decoder.stepper(), self.attention.stepper()
        narrow = self.words_out.narrow.hoisted()

        def step(words: tf.Tensor, state: tuple) -> tuple:
            context, label_bias, mask, times, past = state
            layers = advance(self.embedding(words) + context.label, context.state)
            in_gap = tf.reduce_any(mask & (tf.range(tf.shape(mask)[1]) == times[:, None]), 1)
            attended, past = attend(layers[-1], times, in_gap, context.memory, past)
            state = context._replace(state=layers), label_bias, mask, times + 1, past
            return narrow(attended) + label_bias, None, state

        times, past = tf.zeros_like(gaps.labels), tf.zeros_like(context.memory.bars)
        state = context, self._label_bias(gaps.labels), gaps.mask, times, past
        return Decoder(step, state, self.embedding.table, self.words_out.bias)

    def guided_decoder(self, gaps: Gaps, guidance: tf.Tensor) -> Decoder:
        """Logits are unlabelled + guidance * (labelled - unlabelled) (Ho and Salimans, 2022)."""
        unlabelled = gaps._replace(labels=tf.zeros_like(gaps.labels) + NO_LABEL)
        sides = [self.decoder_for(self.encode(side), side) for side in (gaps, unlabelled)]

        def step(words: tf.Tensor, states: tuple) -> tuple:
            steps = (side.step(words, state) for side, state in zip(sides, states, strict=True))
            (labelled, plain), _, states = zip(*steps, strict=True)
            return plain + guidance * (labelled - plain), None, states

        return Decoder(step, tuple(side.state for side in sides), sides[0].kernel, sides[0].bias)


class Verdicts(NamedTuple):
    logits: tf.Tensor  # [B, T] of each hidden word being real
    before: tf.Tensor  # [B, T, H] the state before it was read, for the critic


class Discriminator(Seq2Seq):
    def __init__(self, settings: MaskGanSettings, words: int, labels: int) -> None:
        super().__init__("discriminator", settings, words, labels)
        self.verdict = Linear("discriminator.verdict", settings.hidden_size, 1, gain=0.1)

    def call(
        self, embedded: tf.Tensor, context: Context, gaps: Gaps, dropout: Dropout = NO_DROPOUT
    ) -> Verdicts:
        """D(x_t | x_1 .. x_t, m(x)), from words [B, T, E] that are already embedded."""
        states = self.read(embedded, context, gaps, dropout)
        attended = self.attention(states, context.memory, gaps.mask)
        before = tf.concat([context.state[-1][:, None], states[:, :-1]], 1)
        return Verdicts(
            self.verdict(dropout("output", attended))[:, :, 0], tf.stop_gradient(before)
        )


class MaskGan(Network):
    def __init__(self, settings: MaskGanSettings, words: int, labels: int) -> None:
        super().__init__("maskgan")
        self.lm = LanguageModel(settings, words)
        self.generator = Generator(settings, words, labels)
        self.discriminator = Discriminator(settings, words, labels)
        self.critic = Linear("critic", settings.hidden_size, 1, gain=0)

    def values(self, before: tf.Tensor) -> tf.Tensor:
        """b_t, [B, T]: the critic's guess of the return, made before the word is seen."""
        return self.critic(before)[:, :, 0]

    def start_from_language_model(self) -> None:
        """Section 3.2: attention and label embeddings keep their fresh weights."""
        lm, copies = self.lm, [(self.lm.words_out, self.generator.words_out)]
        for network in (self.generator, self.discriminator):
            copies += [(lm.embedding, network.embedding)]
            copies += [(lm.stack, network.encoder), (lm.stack, network.decoder)]
        for source, target in copies:
            target.set_weights(source.get_weights())

    def fill_as_language_model(self) -> None:
        """Makes the generator that model, which reads neither the label nor the masked text."""
        generator, lm = self.generator, self.lm
        silent = [generator.label_state, generator.label_input, generator.label_output]
        for weight in (*silent, *generator.encoder.weights, *generator.attention.combine.weights):
            if weight is not None:
                weight.assign(tf.zeros(weight.shape))
        generator.embedding.set_weights(lm.embedding.get_weights())
        generator.decoder.set_weights(lm.stack.get_weights())
        generator.words_out.set_weights(lm.words_out.get_weights())
