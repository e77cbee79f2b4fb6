"""Appendix B of the guider paper: the generator carries the content, and the guider the style."""

from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.jobs.style.attention import Source, SourceAttention
from guider.jobs.style.baselines import CrossAlignSettings, VaeSettings
from guider.jobs.style.rewards import Critics
from guider.jobs.style.settings import StyleSettings
from guider.nn.decoding import Decoder
from guider.nn.encoder import Encoding
from guider.nn.feature_matching import Plan
from guider.nn.latent import Posterior
from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout, Noise
from guider.nn.recurrent import GRUStack
from guider.nn.sequences import Tensors, delayed, lengths_of, mirrored, weights_of
from guider.nn.softmax import Logits
from guider.nn.writer import FeaturePredictor, Outputs, build_generator

CODE_LENGTH = 5.0  # of the latent code, and of the label
_STATES_IN_A_WINDOW = 5


class Content(NamedTuple):
    """What the generator knows of the sentence that it rewrites."""

    code: tf.Tensor  # [B, Z]
    source: Source | tuple[()]  # empty without attention
    kl: tf.Tensor | tuple[()] = ()  # [B] of a VAE's code

    def repeated(self, times: int) -> "Content":
        return tf.nest.map_structure(lambda part: tf.repeat(part, times, 0), self)


class Adversary(Network):
    """Guesses the style from the latent code."""

    def __init__(self, latent: int, styles: int) -> None:
        super().__init__("adversary")
        self.hidden = Linear("adversary.hidden", latent, latent)
        self.verdict = Linear("adversary.verdict", latent, styles)

    def call(self, code: tf.Tensor) -> tf.Tensor:
        """Log probabilities [B, styles]."""
        return tf.nn.log_softmax(self.verdict(tf.nn.leaky_relu(self.hidden(code))))


class Rewriter(Network):
    """Without a guider, the label joins the generator's code."""

    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("rewriter")
        self.styles, self.guided = styles, settings.guided
        recurrent, shortcut = settings.content_encoder == "gru", settings.label_shortcut
        self.predictor = (
            FeaturePredictor(settings, words, styles, joins_code=True, shortcut=shortcut)
            if self.guided or not recurrent
            else None
        )
        sizes = settings.embedding_size, settings.hidden_size
        self.reader = GRUStack("reader", *sizes, 1) if recurrent else None
        read = settings.hidden_size if recurrent else settings.feature_size
        self.latent: Posterior | Linear = (
            Posterior(read, settings.latent_size)
            if isinstance(settings, VaeSettings)
            else Linear("latent", read, settings.latent_size, gain=0.5)
        )
        self.generator = build_generator(
            settings,
            words,
            settings.latent_size + (0 if self.guided else styles),
            settings if self.guided or shortcut else None,
            settings.code_at_every_word,
        )
        direct = shortcut and not self.guided
        self.label_gate = Linear("label_gate", styles, settings.feature_size) if direct else None
        output = self.generator.words_out.table.shape[1]
        self.attention = SourceAttention(*sizes, output) if settings.attention else None

    def content(self, source: tf.Tensor, noise: Noise | None = None) -> Content:
        """A VAE's code is its likeliest, or with `noise` a draw."""
        features = self._features(source)
        attended = self.attention.source(source, self.generator) if self.attention else ()
        if isinstance(self.latent, Posterior):
            normal = noise.normal("code", self.latent.size) if noise else tf.zeros(())
            code = self.latent(features, normal)
            return Content(code.value, attended, code.kl)
        # Of a fixed length, so that it neither saturates the LSTM nor outgrows the adversary.
        return Content(CODE_LENGTH * tf.math.l2_normalize(self.latent(features), 1), attended)

    def _features(self, source: tf.Tensor) -> tf.Tensor:
        if self.reader is None:
            assert self.predictor
            return self.predictor.encoder(source).sentences
        # Backwards, so that the first words to be written are the last to be read.
        backwards = mirrored(self.generator.embedding(source), lengths_of(source))
        return self.reader(backwards, source != PAD)[1][0]

    def _label(self, labels: tf.Tensor) -> tf.Tensor:
        return CODE_LENGTH * tf.one_hot(labels - 1, self.styles)

    def _code(self, content: Content, labels: tf.Tensor) -> tf.Tensor:
        """What starts the generator."""
        return content.code if self.guided else tf.concat([content.code, self._label(labels)], 1)

    def _read_out(self, states: tf.Tensor, prediction: Tensors, content: Content) -> Logits:
        """From states [B, T, H], and a prediction [B, T or 1, F] if there is a gate."""
        phi = self.generator.phi(*prediction) if self.generator.phi else None
        if self.attention is None:
            return self.generator.read_out(states, phi)
        states, words = self.attention(states, content.source)
        return self.attention.copy(self.generator.read_out(states, phi), words)

    def states(
        self, ids: tf.Tensor, content: Content, labels: tf.Tensor, dropout: Dropout = NO_DROPOUT
    ) -> tf.Tensor:
        """The generator's [B, T, H], before each word."""
        return self.generator.states(ids, self._code(content, labels), dropout)

    def plan(self, ids: tf.Tensor, labels: tf.Tensor, encoding: Encoding | None = None) -> Plan:
        assert self.predictor
        return self.predictor(encoding or self.predictor.encoder(ids), self._label(labels))

    def _fixed_prediction(self, label: tf.Tensor) -> Tensors:
        return (self.label_gate(label)[:, None],) if self.label_gate else ()

    def read(
        self,
        ids: tf.Tensor,
        content: Content,
        labels: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        encoding: Encoding | None = None,
    ) -> Outputs:
        """Teacher forcing. The generator's loss trains the guider too: it alone has the label."""
        plan = self.plan(ids, labels, encoding) if self.guided else None
        fixed = self._fixed_prediction(self._label(labels))
        states = self.states(ids, content, labels, dropout)
        return Outputs(self._read_out(states, (plan.prediction,) if plan else fixed, content), plan)

    def decoder(self, content: Content, labels: tf.Tensor) -> Decoder:
        code, label, generator = self._code(content, labels), self._label(labels), self.generator
        advance, predict = generator.lstm.stepper(), None
        guider_state = self._fixed_prediction(label)
        if self.guided and self.predictor:
            predict, guider_state = self.predictor.stepper(label)
        added = generator.step_inputs(code)

        def step(words: tf.Tensor, state: tuple) -> tuple:
            own, guider_state, content, added = state
            projected, prediction = generator.input_products(words), guider_state
            own = advance(projected + added[0] if added else projected, own)
            if predict:
                features, guider_state = predict(words, guider_state)
                prediction = (features[:, None],)
            hidden = own[0] + added[1] if added else own[0]
            vectors, _, _, gate = self._read_out(hidden[:, None], prediction, content)
            state = own, guider_state, content, added
            return vectors[:, 0], None if gate is None else gate[:, 0], state

        state = generator.first_state(code), guider_state, content, added
        return Decoder(step, state, generator.words_out.table, generator.bias)


class StateDiscriminator(Network):
    """Tells the generator's states on real sentences of a style from those on transfers to it."""

    def __init__(self, hidden: int, filters: int, styles: int) -> None:
        super().__init__("aligner")
        self.convolution = Linear("aligner.convolution", _STATES_IN_A_WINDOW * hidden, filters)
        self.verdict = Linear("aligner.verdict", filters, styles, gain=0.1)

    def call(self, states: tf.Tensor, ids: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """[B] logits of being real."""
        windows = tf.concat([delayed(states, back) for back in range(_STATES_IN_A_WINDOW)], 2)
        found = tf.nn.relu(self.convolution(windows)) * weights_of(ids != PAD)[:, :, None]
        return tf.gather(self.verdict(tf.reduce_max(found, 1)), labels - 1, batch_dims=1)


class StyleModel(Network):
    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("style_model")
        self.rewriter = Rewriter(settings, words, styles)
        self.critics = Critics(settings, words, styles)
        opposed = settings.adversary_weight > 0
        self.adversary = Adversary(settings.latent_size, styles) if opposed else None
        self.aligner = (
            StateDiscriminator(settings.hidden_size, settings.discriminator_size, styles)
            if isinstance(settings, CrossAlignSettings)
            else None
        )
