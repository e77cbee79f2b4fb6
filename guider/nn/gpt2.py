"""A pretrained GPT-2 with low-rank adapters (Hu et al. 2021), as a generator like a user's own.

KerasHub loads it. Its layers keep one position for a whole batch and have their own precision, so
the few lines of the forward pass are here.
"""

import functools
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from guider.data.subwords import Subwords
from guider.data.vocabulary import END, FIRST_WORD
from guider.nn.precision import operand, product, raw_product
from guider.nn.softmax import BARRED

_EPSILON = 1e-5
_ADAPTER_SCALE = 2.0
_MAPS = ("attention_in", "attention_out", "widen", "narrow")

Map = Callable[[tf.Tensor], tf.Tensor]
Pair = tuple[tf.Variable, tf.Variable]


def _fixed(*arrays: np.ndarray) -> Any:
    return tuple(tf.Variable(np.float32(array), trainable=False) for array in arrays)


class Block(NamedTuple):
    maps: dict[str, Pair]  # kernel and bias
    norms: tuple[Pair, Pair]  # scale and offset

    @classmethod
    def of(cls, layer: keras.Layer) -> "Block":
        weights = layer.get_weights()
        size = len(weights[0])
        attention_in = (
            np.hstack([kernel.reshape(size, size) for kernel in weights[0:6:2]]),
            np.hstack([bias.ravel() for bias in weights[1:6:2]]),
        )
        attention_out = weights[6].reshape(size, size), weights[7]
        pairs = attention_in, attention_out, weights[10:12], weights[12:14]
        maps = {name: _fixed(*pair) for name, pair in zip(_MAPS, pairs, strict=True)}
        return cls(maps, (_fixed(*weights[8:10]), _fixed(*weights[14:16])))


class Base:
    """The weights that never change. Models share them, and no checkpoint holds them."""

    def __init__(self, tokens: Subwords, strategy: object) -> None:
        model = tokens.model
        seeds = random.getstate()
        backbone = model.backbone("GPT2Backbone", "GPT-2")
        random.setstate(seeds)  # or fresh weights would depend on whether it was already loaded
        self.heads, self.size = backbone.num_heads, backbone.hidden_dim
        self.blocks = list(map(Block.of, backbone.transformer_layers))
        self.norm = _fixed(*backbone.layer_norm.get_weights())
        (table,), (places,) = (
            backbone.token_embedding.get_weights(),
            backbone.position_embedding.get_weights(),
        )
        start = table[model.json("config.json")["bos_token_id"]]
        table = np.vstack([np.tile(start, (FIRST_WORD, 1)), table[: len(tokens.words)]])
        # It has learned to end a line, and seldom a document.
        (line_break,) = tokens.ids_of("\n")
        kernel = table.copy()
        kernel[END] = table[line_break]
        # The softmax ignores the mean, which is so large that bfloat16 would lose the rest.
        kernel -= kernel.mean(axis=0)
        bias = np.zeros(len(table))
        bias[[*range(FIRST_WORD), *tokens.unwritable]], bias[END] = BARRED, 0
        self.table, self.places, self.kernel, self.bias = _fixed(table, places, kernel, bias)


# Each strategy keeps variables of its own.
_base = functools.lru_cache(maxsize=1)(Base)


def _normalised(x: tf.Tensor, norm: Pair) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, -1, keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + _EPSILON) * norm[0] + norm[1]


class AdaptedGPT2(keras.Layer):
    """Each of a block's four maps x W + b gains x A B, where B starts at 0."""

    sentences_at_once = 128

    def __init__(self, tokens: Subwords, rank: int) -> None:
        super().__init__()
        base = _base(tokens, tf.distribute.get_strategy())
        self._base = lambda: base  # out of Keras's sight
        self._adapters = [
            {name: self._adapter(kernel, rank) for name, (kernel, _) in block.maps.items()}
            for block in base.blocks
        ]
        self.built = True

    def _adapter(self, kernel: tf.Variable, rank: int) -> list[keras.Variable]:
        inputs, outputs = kernel.shape
        spread = keras.initializers.RandomNormal(stddev=inputs**-0.5)
        return [
            self.add_weight((inputs, rank), spread, name="down"),
            self.add_weight((rank, outputs), "zeros", name="up"),
        ]

    def output_layer(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self._base().kernel, self._base().bias

    def _maps(self, hoisted: bool) -> list[dict[str, Map]]:
        """For a decoding loop they are `hoisted`: cast outside it, and with no gradient."""
        multiply, read = (raw_product, operand) if hoisted else (product, tf.convert_to_tensor)

        def adapted(own: Pair, adapter: list[keras.Variable]) -> Map:
            kernel, down, up = map(read, (own[0], adapter[0], _ADAPTER_SCALE * adapter[1]))
            bias = tf.convert_to_tensor(own[1])
            return lambda x: multiply(x, kernel) + multiply(multiply(x, down), up) + bias

        return [
            {name: adapted(block.maps[name], adapters[name]) for name in _MAPS}
            for block, adapters in zip(self._base().blocks, self._adapters, strict=True)
        ]

    def _forward(
        self, ids: tf.Tensor, places: tf.Tensor, maps: list[dict[str, Map]], attend: Callable
    ) -> tf.Tensor:
        """`attend(block, queries, keys, values)` takes and gives [..., heads, size of a head]."""
        base = self._base()
        places = tf.minimum(places, base.places.shape[0] - 1)
        x = tf.gather(base.table, ids) + tf.gather(base.places, places)
        outer, width = (
            [ids.shape[axis] or tf.shape(ids)[axis] for axis in range(len(ids.shape))],
            base.size // base.heads,
        )
        for index, (block, own) in enumerate(zip(base.blocks, maps, strict=True)):
            parts = tf.split(own["attention_in"](_normalised(x, block.norms[0])), 3, -1)
            queries, keys, values = (tf.reshape(y, [*outer, base.heads, width]) for y in parts)
            attended = attend(index, queries * width**-0.5, keys, values)
            x += own["attention_out"](tf.reshape(attended, [*outer, base.size]))
            wide = own["widen"](_normalised(x, block.norms[1]))
            x += own["narrow"](tf.nn.gelu(wide, approximate=True))
        return _normalised(x, base.norm)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        places = tf.range(tf.shape(ids)[1])
        bars = tf.where(places[:, None] >= places, 0.0, BARRED)

        def attend(_: int, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            weights = tf.nn.softmax(tf.einsum("bthk,bshk->bhts", queries, keys) + bars)
            return tf.einsum("bhts,bshk->bthk", weights, values)

        return self._forward(ids, places, self._maps(hoisted=False), attend)

    def stepper(self, batch: int, width: int) -> tuple[Callable, Any]:
        """The state is each row's place, and every block's keys and values so far."""
        base, maps = self._base(), self._maps(hoisted=True)

        def step(words: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            places, caches = state[0], list(state[1])
            slots = tf.stack([tf.range(tf.shape(places)[0]), tf.minimum(places, width - 1)], 1)
            bars = tf.where(tf.range(width) <= places[:, None], 0.0, BARRED)[:, :, None]

            def attend(index: int, queries: tf.Tensor, *new: tf.Tensor) -> tf.Tensor:
                keys, values = caches[index] = tuple(
                    tf.tensor_scatter_nd_update(cache, slots, part)
                    for cache, part in zip(caches[index], new, strict=True)
                )
                weights = tf.nn.softmax(tf.reduce_sum(queries[:, None] * keys, 3) + bars, 1)
                return tf.reduce_sum(weights[..., None] * values, 1)

            vectors = self._forward(words, places, maps, attend)
            return vectors, (places + 1, tuple(caches))

        empty = tf.zeros([batch, width, base.heads, base.size // base.heads])
        return step, (tf.zeros([batch], tf.int32), ((empty, empty),) * len(base.blocks))
