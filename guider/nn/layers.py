"""The base of every network, and the two layers that all of them use."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from guider.nn.precision import operand, product, raw_product

Weights = dict[str, tf.Variable]


class Network(keras.Model):
    """A model whose weights exist from the start, under the names that checkpoints use."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.built = True

    def weight(self, name: str, shape: Sequence[int], deviation: float = 0.0) -> keras.Variable:
        initializer = keras.initializers.RandomNormal(stddev=deviation) if deviation else "zeros"
        return self.add_weight(shape, initializer, name=f"{self.name}.{name}")

    def named_weights(self, trainable_only: bool = False) -> Weights:
        """Stock Keras layers reuse names, so their variables are told apart by their places."""
        named = {weight.name: weight.value for weight in self._trainable_variables}
        for place, layer in enumerate(self.layers):
            if isinstance(layer, Network):
                named |= layer.named_weights(trainable_only)
                continue
            for index, variable in enumerate(layer.variables):
                if variable.trainable or not trainable_only:
                    named[f"{self.name}.{place}.{index}.{variable.name}"] = variable.value
        if len(named) != len(self.trainable_variables if trainable_only else self.variables):
            raise ValueError(f"Two weights of {self.name} share a name.")
        return named


class Linear(Network):
    def __init__(self, name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__(name)
        self.kernel = self.weight("kernel", (inputs, outputs), gain * inputs**-0.5)
        self.bias = self.weight("bias", (outputs,))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return product(x, self.kernel) + self.bias

    def hoisted(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """The same map for a decoding loop, with the weights read and cast outside it."""
        kernel, bias = operand(self.kernel), tf.convert_to_tensor(self.bias)
        return lambda x: raw_product(x, kernel) + bias


class Embedding(Network):
    def __init__(self, name: str, words: int, size: int) -> None:
        super().__init__(name)
        self.table = self.weight("table", (words, size), size**-0.5)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Stored at unit length, which suits a tied softmax, and read at unit variance."""
        return tf.gather(tf.convert_to_tensor(self.table), ids) * self.table.shape[1] ** 0.5
