"""Appendix B of the guider paper: the generator carries the content, and the guider the style."""

from typing import NamedTuple

import tensorflow as tf

from guider.jobs.style.attention import Source, SourceAttention
from guider.jobs.style.rewards import Critics
from guider.jobs.style.settings import StyleSettings
from guider.nn.decoding import Decoder
from guider.nn.encoder import Encoding
from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.softmax import Logits
from guider.nn.writer import FeaturePredictor, Outputs, build_generator

CODE_LENGTH = 5.0  # of the latent code, and of the label


class Content(NamedTuple):
    """What the generator knows of the sentence that it rewrites."""

    code: tf.Tensor  # [B, Z]
    source: Source | tuple[()]  # empty without attention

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
    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("rewriter")
        self.styles, guided = styles, settings.model == "guider"
        self.predictor = FeaturePredictor(settings, words, styles, joins_code=True)
        self.latent = Linear("latent", settings.feature_size, settings.latent_size, gain=0.5)
        code_size = settings.latent_size + (0 if guided else styles)
        self.generator = build_generator(settings, words, code_size, gated_by=settings)
        # The ablation gives the label to the generator's first state and to its gate.
        self.label_gate = None if guided else Linear("label_gate", styles, settings.feature_size)
        sizes = settings.embedding_size, settings.hidden_size
        output = self.generator.words_out.table.shape[1]
        self.attention = SourceAttention(*sizes, output) if settings.attention else None

    def content(self, source: tf.Tensor) -> Content:
        latent = self.latent(self.predictor.encoder(source).sentences)
        attended = self.attention.source(source, self.generator) if self.attention else ()
        # Of a fixed length, so that it neither saturates the LSTM nor outgrows the adversary.
        return Content(CODE_LENGTH * tf.math.l2_normalize(latent, 1), attended)

    def _starts(self, content: Content, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The codes that start the generator and the guider."""
        label = CODE_LENGTH * tf.one_hot(labels - 1, self.styles)
        if self.label_gate is None:
            return content.code, label
        return tf.concat([content.code, label], 1), label

    def _read_out(self, states: tf.Tensor, prediction: tf.Tensor, content: Content) -> Logits:
        """From states [B, T, H] and predictions [B, T or 1, F]."""
        assert self.generator.phi
        phi = self.generator.phi(prediction)
        if self.attention is None:
            return self.generator.read_out(states, phi)
        states, words = self.attention(states, content.source)
        return self.attention.copy(self.generator.read_out(states, phi), words)

    def read(
        self,
        ids: tf.Tensor,
        content: Content,
        labels: tf.Tensor,
        dropout: Dropout = NO_DROPOUT,
        encoding: Encoding | None = None,
    ) -> Outputs:
        """Teacher forcing. The generator's loss trains the guider too: it alone has the label."""
        (code, label), plan = self._starts(content, labels), None
        if self.label_gate is None:
            plan = self.predictor(encoding or self.predictor.encoder(ids), label)
            prediction = plan.prediction
        else:
            prediction = self.label_gate(label)[:, None]
        states = self.generator.states(ids, code, dropout)
        return Outputs(self._read_out(states, prediction, content), plan)

    def decoder(self, content: Content, labels: tf.Tensor) -> Decoder:
        (code, label), generator = self._starts(content, labels), self.generator
        advance = generator.lstm.stepper()
        if self.label_gate is None:
            predict, guider_state = self.predictor.stepper(label)
        else:
            predict, guider_state = lambda _, fixed: (fixed[0], fixed), (self.label_gate(label),)

        def step(words: tf.Tensor, state: tuple) -> tuple:
            own, guider_state, content = state
            own = advance(generator.input_products(words), own)
            prediction, guider_state = predict(words, guider_state)
            vectors, _, _, gate = self._read_out(own[0][:, None], prediction[:, None], content)
            return vectors[:, 0], None if gate is None else gate[:, 0], (own, guider_state, content)

        state = generator.first_state(code), guider_state, content
        return Decoder(step, state, generator.words_out.table, generator.bias)


class StyleModel(Network):
    def __init__(self, settings: StyleSettings, words: int, styles: int) -> None:
        super().__init__("style_model")
        self.rewriter = Rewriter(settings, words, styles)
        self.critics = Critics(settings, words, styles)
        opposed = settings.adversary_weight > 0
        self.adversary = Adversary(settings.latent_size, styles) if opposed else None
