"""Stock Keras models in float32, written as a user would write them."""

import keras
import numpy as np
import tensorflow as tf

from guider.data.vocabulary import END, MASK, START


class StockLSTM:
    """Embedding(300), LSTM(300), Dense(V), on batches padded to the corpus's longest sentence."""

    def __init__(self, words: int, width: int) -> None:
        self.width = width
        self.embedding = keras.layers.Embedding(words, 300)
        self.lstm = keras.layers.LSTM(300, return_sequences=True)
        self.dense = keras.layers.Dense(words)
        self.model = keras.Sequential([keras.Input([width]), self.embedding, self.lstm, self.dense])
        self.model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    def batch(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        targets = np.pad(ids, [(0, 0), (0, self.width - ids.shape[1])])
        inputs = np.pad(targets[:, :-1], [(0, 0), (1, 0)], constant_values=START)
        return inputs, targets

    def train(self, ids: np.ndarray) -> None:
        self.model.train_on_batch(*self.batch(ids))

    @tf.function
    def write(self, batch: int) -> tf.Tensor:
        words, state = tf.fill([batch], START), [tf.zeros([batch, 300])] * 2
        text = tf.TensorArray(tf.int32, self.width)
        for time in tf.range(self.width):
            output, state = self.lstm.cell(self.embedding(words), state)
            words = tf.random.categorical(self.dense(output), 1, tf.int32)[:, 0]
            text = text.write(time, words)
        return tf.transpose(text.stack())

    def sample(self, count: int, batch: int) -> int:
        """Samples at least `count` sentences, and returns the number of real words."""
        ids = np.concatenate([self.write(batch) for _ in range(-(-count // batch))])
        return int(((ids == END).cumsum(axis=1) == 0).sum())


class StockSeq2Seq:
    """Two GRU(650) each side, attention, embedding 300, and Dense(V) on every position."""

    def __init__(self, words: int, length: int) -> None:
        layers = keras.layers
        inputs, embedding = [keras.Input([length]) for _ in range(2)], layers.Embedding(words, 300)
        memory, decoded = map(embedding, inputs)
        for _ in range(2):
            memory, state = layers.GRU(650, return_sequences=True, return_state=True)(memory)
            decoded = layers.GRU(650, return_sequences=True)(decoded, initial_state=state)
        logits = layers.Dense(words)(decoded + layers.Attention()([decoded, memory]))
        self.model = keras.Model(inputs, logits)
        self.model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))

    def batch(self, ids: np.ndarray, mask: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        previous = np.pad(ids[:, :-1], [(0, 0), (1, 0)], constant_values=START)
        return [np.where(mask, MASK, ids), previous], ids

    def train(self, ids: np.ndarray, mask: np.ndarray) -> None:
        self.model.train_on_batch(*self.batch(ids, mask))
