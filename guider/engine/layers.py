"""The base of every network, and the two layers that all of them use."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from guider.engine.precision import operand, product


class Network(keras.Model):
    """A model whose weights exist from the start, under the names that checkpoints use."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.built = True

    def weight(self, name: str, shape: Sequence[int], deviation: float = 0.0) -> keras.Variable:
        initializer = keras.initializers.RandomNormal(stddev=deviation) if deviation else "zeros"
        return self.add_weight(shape, initializer, name=f"{self.name}.{name}")


class Linear(Network):
    def __init__(self, name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__(name)
        self.kernel = self.weight("kernel", (inputs, outputs), gain * inputs**-0.5)
        self.bias = self.weight("bias", (outputs,))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(product(x, self.kernel), self.bias)

    def hoisted(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """The same map for use in a loop, with the weights read and cast outside it."""
        kernel, bias = operand(self.kernel), tf.convert_to_tensor(self.bias)
        return lambda x: tf.nn.bias_add(product(x, kernel), bias)


class Embedding(Network):
    def __init__(self, name: str, words: int, size: int) -> None:
        super().__init__(name)
        self.table = self.weight("table", (words, size), size**-0.5)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Stored at unit length, which suits a tied softmax, and read at unit variance."""
        return tf.gather(tf.convert_to_tensor(self.table), ids) * self.table.shape[1] ** 0.5
