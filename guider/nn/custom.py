"""Users' networks, made of stock Keras layers, in the shape of ours. See docs/extending.md."""

from collections.abc import Callable

import keras
import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.errors import UserError
from guider.nn.decoding import Decoder, State
from guider.nn.generator import GATE_SCALE
from guider.nn.layers import Linear, Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.sequences import Tensors, previous_words
from guider.nn.softmax import Logits
from guider.nn.writer import NO_TABLES, FeaturePredictor, WordTables, Writer

# From the size of the vocabulary and the most positions in a row.
BuildNetwork = Callable[[int, int], keras.Layer]

_PROBE = [[5, 4, 3], [5, 4, 1]]


class _Holder(Network):
    """Gives a user's layers the name of their part in a checkpoint."""

    def __init__(self, name: str, layer: keras.Layer) -> None:
        super().__init__(name)
        self.layer = layer


class CustomGenerator(_Holder):
    """Its layer maps the words so far [B, T] to the logits of each next word [B, T, V], or to
    vectors for its `output_layer`. A guider's prediction gates either, and starts as no change."""

    def __init__(self, layer: keras.Layer, words: int, features: int) -> None:
        super().__init__("generator", layer)
        self._words, name = words, type(layer).__name__
        found = layer(tf.constant(_PROBE))  # which also makes its weights
        kernel, _ = self.output_layer()
        if kernel is None and found.shape != (2, 3, words):
            raise UserError(f"{name} must return logits [batch, words, vocabulary].")
        if kernel is not None and kernel.shape != (words, found.shape[-1]):
            raise UserError(f"{name}'s output_layer must have a kernel [vocabulary, vector].")
        if tf.reduce_max(tf.abs(found[0, :2] - found[1, :2])) > 1e-4:
            raise UserError(f"{name} reads later words than it should. Give it a causal mask.")
        self.phi = Linear("generator.phi", features, found.shape[-1], gain=0) if features else None

    def output_layer(self) -> tuple[tf.Tensor | None, tf.Tensor]:
        if not hasattr(self.layer, "output_layer"):
            return None, tf.zeros(self._words)
        kernel, bias = map(tf.convert_to_tensor, self.layer.output_layer())
        return kernel, bias

    def gated(self, outputs: tf.Tensor, prediction: tf.Tensor | None) -> tf.Tensor:
        return outputs * (1 + GATE_SCALE * self.phi(prediction)) if self.phi else outputs

    def call(
        self,
        ids: tf.Tensor,
        code: tf.Tensor,
        prediction: tf.Tensor | None,
        dropout: Dropout = NO_DROPOUT,
    ) -> Logits:
        outputs = self.layer(previous_words(ids), training=dropout.noise is not None)
        return Logits(self.gated(outputs, prediction), *self.output_layer())

    def stepper(self, batch: tf.Tensor | int, width: int) -> tuple[Callable, State]:
        """Its layer's own, or else one that reads the whole row again for each word."""
        if hasattr(self.layer, "stepper"):
            return self.layer.stepper(batch, width)

        def step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
            ids, places = state
            ids = tf.where(tf.range(width) == places[:, None], words[:, None], ids)
            outputs = tf.gather(self.layer(ids), tf.minimum(places, width - 1), batch_dims=1)
            return outputs, (ids, places + 1)

        return step, (tf.fill([batch, width], PAD), tf.zeros([batch], tf.int32))


class CustomWriter(Network):
    """As `Writer`, around such a generator. It has no latent code."""

    def __init__(
        self,
        build: BuildNetwork,
        words: int,
        positions: int,
        predictor: FeaturePredictor | None = None,
        joint: bool = False,
    ) -> None:
        super().__init__("writer")
        self.words, self.predictor, self._joint = words, predictor, joint
        layer, features = build(words, positions), predictor.encoder.size if predictor else 0
        self.generator = CustomGenerator(layer, words, features)
        self.sentences_at_once = getattr(layer, "sentences_at_once", None)

    def start_from_frequencies(self, log_frequencies: tf.Tensor) -> None:
        """Its output layer is its own business."""

    call = Writer.call

    def word_tables(self) -> Tensors:
        return ()

    def decoder(self, code: tf.Tensor, width: int, tables: WordTables = NO_TABLES) -> Decoder:
        advance, own = self.generator.stepper(code.shape[0] or tf.shape(code)[0], width)
        predict, guider_state = self.predictor.stepper(code) if self.predictor else (None, ())

        def step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, None, State]:
            outputs, own = advance(words, state[0])
            prediction, guider_state = predict(words, state[1]) if predict else (None, ())
            return self.generator.gated(outputs, prediction), None, (own, guider_state)

        return Decoder(step, (own, guider_state), *self.generator.output_layer())


class CustomDiscriminator(_Holder):
    """Its layer maps sentences [B, T] to logits of being real, [B] or [B, 1]."""

    def __init__(self, build: BuildNetwork, words: int, positions: int) -> None:
        super().__init__("discriminator", build(words, positions))
        if tf.size(self.layer(tf.constant(_PROBE))) != len(_PROBE):
            raise UserError(f"{type(self.layer).__name__} must return one logit a sentence.")

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        return tf.reshape(self.layer(ids, training=dropout.noise is not None), [-1])
