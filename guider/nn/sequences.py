"""Moving along the time axis of a padded batch."""

from collections.abc import Callable

import tensorflow as tf

from guider.data.vocabulary import PAD, START
from guider.nn.gradients import own_gradient

Tensor = tf.Tensor
Tensors = tuple[tf.Tensor, ...]


def lengths_of(ids: tf.Tensor) -> tf.Tensor:
    """[B], with the end token."""
    return tf.reduce_sum(tf.cast(ids != PAD, tf.int32), 1)


def weights_of(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(mask, tf.float32)


def delayed(x: tf.Tensor, by: int, fill: float = 0) -> tf.Tensor:
    """x_{t-by}, with `fill` before the start."""
    padding = [[0, 0], [by, 0], *[[0, 0]] * (len(x.shape) - 2)]
    return tf.pad(x, padding, constant_values=fill)[:, :-by] if by else x


def previous_words(ids: tf.Tensor) -> tf.Tensor:
    """What a decoder reads before it writes each of `ids`."""
    return delayed(ids, 1, START)


def shifted(x: tf.Tensor, by: int) -> tf.Tensor:
    """x_{t+by}, stopping at the two ends of the batch."""
    width = tf.shape(x)[1]
    return tf.gather(x, tf.clip_by_value(tf.range(width) + by, 0, width - 1), axis=1)


def discounted_sums(rewards: tf.Tensor, discount: float) -> tf.Tensor:
    """Σ_{i ≥ t} γ^(i - t) r_i, for rewards [B, T]."""
    times = tf.cast(tf.range(tf.shape(rewards)[1]), tf.float32)
    ahead = times[:, None] - times
    return rewards @ tf.where(ahead >= 0, discount ** tf.maximum(ahead, 0), 0.0)


def at_last(x: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[B, ...]: at each row's last place in `mask`."""
    last = tf.reduce_max(tf.where(mask, tf.range(tf.shape(mask)[1]), 0), 1)
    return tf.gather(x, last, batch_dims=1)


def permuted(x: tf.Tensor, order: tf.Tensor) -> tf.Tensor:
    """x[b, order[b, t]], whose gradient is a gather too, and no scatter."""

    @own_gradient
    def gathered(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def gradient(upstream: tf.Tensor) -> Tensors:
            return (tf.gather(tf.convert_to_tensor(upstream), tf.argsort(order), batch_dims=1),)

        return tf.gather(x, order, batch_dims=1), gradient

    return gathered(x)


def mirrored(x: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    """Each sentence backwards, with its padding still after it."""
    times = tf.range(tf.shape(x)[1])
    return permuted(x, tf.where(times < lengths[:, None], lengths[:, None] - 1 - times, times))


def padded_to(x: tf.Tensor, width: tf.Tensor | int) -> tf.Tensor:
    """[B, T] to [B, width], with zeros."""
    return tf.pad(x, [[0, 0], [0, width - (x.shape[1] or tf.shape(x)[1])]])


def swap_batch_and_time(x: tf.Tensor) -> tf.Tensor:
    return tf.transpose(x, [1, 0, *range(2, len(x.shape))])


def scan(
    step: Callable[[Tensors, Tensors], tuple[Tensors, Tensors]],
    inputs: Tensors,
    state: Tensors,
    reverse: bool = False,
) -> tuple[Tensors, Tensors]:
    """Runs `step(inputs, state) -> (outputs, state)` along the first axis of `inputs`.

    The number of steps is known when it is compiled, so a GPU never waits for the host.
    """
    steps = inputs[0].shape[0] or tf.shape(inputs[0])[0]

    def body(count: tf.Tensor, state: Tensors, outputs: Tensors) -> tuple:
        time = steps - 1 - count if reverse else count
        values, state = step(tuple(x[time] for x in inputs), state)
        written = tuple(out.write(time, x) for out, x in zip(outputs, values, strict=True))
        return count + 1, state, written

    like, _ = step(tuple(x[0] for x in inputs), state)  # for its shapes; it is never computed
    arrays = tuple(tf.TensorArray(x.dtype, steps, element_shape=x.shape) for x in like)
    _, state, arrays = tf.while_loop(lambda count, *_: count < steps, body, (0, state, arrays))
    return tuple(array.stack() for array in arrays), state
