"""Figure 1 of the guider paper: the networks of text generation, wired together."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import END, PAD, START
from guider.engine.decoding import Decoder
from guider.engine.layers import Network
from guider.engine.noise import NO_DROPOUT, Dropout, Noise
from guider.engine.packing import Packed, Tensors
from guider.engine.softmax import Logits
from guider.models.discriminator import Discriminator
from guider.models.encoder import Encoder, Encoding, WordMap
from guider.models.generator import Generator
from guider.models.guider import Guider
from guider.models.latent import Code, Posterior
from guider.models.rewards import Plan
from guider.runs.text_settings import TextSettings


class Reading(NamedTuple):
    """What one pass over a batch gives. A plain LSTM has only the logits."""

    logits: Logits
    code: Code | None = None
    plan: Plan | None = None
    encoding: Encoding | None = None


def _lookup(table: tf.Tensor | None, words: tf.Tensor, compute: WordMap) -> tf.Tensor:
    return compute(words) if table is None else tf.gather(table, words)


def shuffle_words(text: Packed, noise: Noise) -> Packed:
    """Each sentence in a random order, with its end token still last."""
    ids = text.unpack(text.words)
    keys = noise.uniform("shuffle", tf.shape(ids)[1])
    keys = tf.where(ids == END, 1.0, tf.where(ids == PAD, 2.0, keys))
    return text._replace(words=text.pack(tf.gather(ids, tf.argsort(keys), batch_dims=1)))


class PlainModel(Network):
    """The MLE baseline: the generator alone."""

    def __init__(self, settings: TextSettings, words: int) -> None:
        super().__init__("plain_model")
        self.words = words
        self.generator = Generator(
            words, settings.embedding_size, settings.hidden_size, tied=settings.tie_embeddings
        )

    def prior(self, noise: Noise) -> tf.Tensor:
        return tf.zeros([noise.size, 0])

    def call(
        self,
        text: Packed,
        *,
        noise: Noise,
        code: tf.Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
        trains_encoder: bool = False,
    ) -> Reading:
        return Reading(self.generator(text, self.prior(noise), None, dropout=dropout))

    def word_tables(self) -> Tensors:
        """Every word's input products, which pay off when sampling more words than there are."""
        return (self.generator.input_products(tf.range(self.words)),)

    def decoder(self, code: tf.Tensor, tables: Tensors = ()) -> Decoder:
        generator, advance = self.generator, self.generator.lstm.stepper()
        (inputs,) = tables or (None,)

        def step(words: tf.Tensor, state: Tensors) -> tuple:
            state = advance(_lookup(inputs, words, generator.input_products), state)
            return generator.read_out(state[0], None).vectors, None, state

        return Decoder(step, generator.first_state(code), generator.words_out.table, generator.bias)


class GuidedModel(Network):
    """VAE-g, and with its discriminator GMGAN."""

    def __init__(self, settings: TextSettings, words: int) -> None:
        super().__init__("guided_model")
        self.words, self.latent = words, settings.latent_size
        embedding, features = settings.embedding_size, settings.feature_size
        self.encoder = Encoder(words, embedding, features, settings.window)
        self.posterior = Posterior(features, self.latent)
        self.guider = Guider(self.latent, features, settings.hidden_size)
        self.generator = Generator(
            words, embedding, settings.hidden_size, tied=settings.tie_embeddings,
            latent=self.latent, features=features, gates_logits=settings.gate == "logits",
        )  # fmt: skip
        judged = settings.model == "gmgan" and settings.reward != "feature"
        self.discriminator = Discriminator(words, settings.discriminator_size) if judged else None

    def prior(self, noise: Noise) -> tf.Tensor:
        return noise.normal("prior", self.latent)

    def call(
        self,
        text: Packed,
        *,
        noise: Noise,
        code: tf.Tensor | None = None,
        dropout: Dropout = NO_DROPOUT,
        trains_encoder: bool = False,
    ) -> Reading:
        """Starts from `code` if given, and otherwise from a draw of each sentence's own.

        No gradient passes from the guider into the encoder, or from the generator into the guider.
        """
        encoding = self.encoder(text, shuffle_words(text, noise) if trains_encoder else None)
        encoded = None
        if code is None:
            encoded = self.posterior(encoding.sentences, noise.normal("posterior", self.latent))
            code = encoded.value
        change = self.guider(encoding.before, tf.stop_gradient(code), text)
        plan = Plan(encoding.before, encoding.after, change, encoding.before + change)
        logits = self.generator(text, code, tf.stop_gradient(plan.prediction), dropout=dropout)
        return Reading(logits, encoded, plan, encoding)

    def _taps(self, words: tf.Tensor) -> tf.Tensor:
        return self.encoder.convolution.taps(tf.where(words == START, PAD, words))

    def word_tables(self) -> Tensors:
        words = tf.range(self.words)
        return self.generator.input_products(words), self._taps(words)

    def decoder(self, code: tf.Tensor, tables: Tensors = ()) -> Decoder:
        generator = self.generator
        advance, guide = generator.lstm.stepper(), self.guider.stepper()
        phi = generator.phi.hoisted()  # type: ignore[union-attr]
        inputs, taps = tables or (None, None)

        def step(words: tf.Tensor, state: tuple[Tensors, Tensors, Tensors]) -> tuple:
            prefix, guider_state, own = state
            is_word = tf.cast(words != START, tf.float32)[:, None]
            features, prefix = self.encoder.advance(
                _lookup(taps, words, self._taps), is_word, prefix
            )
            change, guider_state = guide(features, guider_state)
            own = advance(_lookup(inputs, words, generator.input_products), own)
            logits = generator.read_out(own[0], phi(features + change))
            return logits.vectors, logits.gate, (prefix, guider_state, own)

        state = (
            self.encoder.empty_state(tf.shape(code)[0]),
            self.guider.first_state(code),
            generator.first_state(code),
        )
        return Decoder(step, state, generator.words_out.table, generator.bias)


TextModel = PlainModel | GuidedModel


def build_model(settings: TextSettings, words: int) -> TextModel:
    return (PlainModel if settings.model == "mle" else GuidedModel)(settings, words)
