"""Users' networks, made of stock Keras layers, in the shape of ours. See docs/extending.md."""

from collections.abc import Callable

import keras
import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.errors import UserError
from guider.nn.decoding import Decoder, State
from guider.nn.layers import Network
from guider.nn.noise import NO_DROPOUT, Dropout
from guider.nn.sequences import Tensors, previous_words
from guider.nn.softmax import Logits
from guider.nn.writer import NO_TABLES, Outputs, WordTables

# From the size of the vocabulary and the most positions in a row.
BuildNetwork = Callable[[int, int], keras.Layer]

_PROBE = [[5, 4, 3], [5, 4, 1]]


class _Holder(Network):
    """Gives a user's layers the name of their part in a checkpoint."""

    def __init__(self, name: str, layer: keras.Layer) -> None:
        super().__init__(name)
        self.layer = layer


class CustomWriter(Network):
    """Its layer maps the words so far [B, T] to the logits of each next word [B, T, V]."""

    predictor = None

    def __init__(self, build: BuildNetwork, words: int, positions: int) -> None:
        super().__init__("writer")
        self.words, self.generator = words, _Holder("generator", build(words, positions))
        logits = self.generator.layer(tf.constant(_PROBE))  # which also makes its weights
        name = type(self.generator.layer).__name__
        if logits.shape != (2, 3, words):
            raise UserError(f"{name} must return logits [batch, words, vocabulary].")
        if tf.reduce_max(tf.abs(logits[0, :2] - logits[1, :2])) > 1e-4:
            raise UserError(f"{name} reads later words than it should. Give it a causal mask.")

    def start_from_frequencies(self, log_frequencies: tf.Tensor) -> None:
        """Its output layer is its own business."""

    def call(
        self, ids: tf.Tensor, code: tf.Tensor, dropout: Dropout = NO_DROPOUT, encoding: None = None
    ) -> Outputs:
        training = dropout.noise is not None
        return Outputs(Logits(self.generator.layer(previous_words(ids), training=training)))

    def word_tables(self) -> Tensors:
        return ()

    def decoder(self, code: tf.Tensor, width: int, tables: WordTables = NO_TABLES) -> Decoder:
        layer, batch = self.generator.layer, code.shape[0] or tf.shape(code)[0]

        def own_step(words: tf.Tensor, state: State) -> tuple[tf.Tensor, None, State]:
            logits, state = layer.step(words, state)
            return logits, None, state

        def rereading(words: tf.Tensor, state: State) -> tuple[tf.Tensor, None, State]:
            ids, places = state
            ids = tf.where(tf.range(width) == places[:, None], words[:, None], ids)
            logits = tf.gather(layer(ids), tf.minimum(places, width - 1), batch_dims=1)
            return logits, None, (ids, places + 1)

        if hasattr(layer, "step"):
            return Decoder(own_step, layer.initial_state(batch), None, tf.zeros(self.words))
        state = tf.fill([batch, width], PAD), tf.zeros([batch], tf.int32)
        return Decoder(rereading, state, None, tf.zeros(self.words))


class CustomDiscriminator(_Holder):
    """Its layer maps sentences [B, T] to logits of being real, [B] or [B, 1]."""

    def __init__(self, build: BuildNetwork, words: int, positions: int) -> None:
        super().__init__("discriminator", build(words, positions))
        if tf.size(self.layer(tf.constant(_PROBE))) != len(_PROBE):
            raise UserError(f"{type(self.layer).__name__} must return one logit a sentence.")

    def call(self, ids: tf.Tensor, dropout: Dropout = NO_DROPOUT) -> tf.Tensor:
        return tf.reshape(self.layer(ids, training=dropout.noise is not None), [-1])
