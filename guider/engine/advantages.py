"""From rewards to the policy gradient's weights. All of these take the whole batch."""

import tensorflow as tf

from guider.engine.step import count
from guider.nn.sequences import at_last, discounted_sums, weights_of


def leave_one_out_advantages(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Each value [B, T] less the mean of the other sentences at that position.

    A word with nothing to be compared with gets 0.
    """
    weights = weights_of(present)
    total, others = tf.reduce_sum(values * weights, 0), tf.reduce_sum(weights, 0) - 1
    baseline = (total - values) / tf.maximum(others, 1)
    return tf.where(others > 0, (values - baseline) * weights, 0.0)


def sibling_advantages(rewards: tf.Tensor, siblings: int) -> tf.Tensor:
    """Each row of [B, T] less the mean of the other `siblings` rows for the same input."""
    groups = tf.reshape(rewards, [rewards.shape[0] // siblings, siblings, -1])
    others = (tf.reduce_sum(groups, 1, True) - groups) / (siblings - 1)
    return tf.reshape(groups - others, [rewards.shape[0], -1])


def return_advantages(rewards: tf.Tensor, present: tf.Tensor, siblings: int) -> tf.Tensor:
    """The sum of the rewards from each word on, less the siblings' at that position.

    A sibling that has ended stands for its last return, so a reward for the whole sentence gives
    all of its words the same advantage.
    """
    returns = discounted_sums(rewards * weights_of(present), 1.0)
    ended = discounted_sums(weights_of(present), 1.0) == 0
    returns = tf.where(ended, at_last(returns, present)[:, None], returns)
    return sibling_advantages(returns, siblings) * weights_of(present)


def root_mean_square(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(tf.reduce_sum(values**2 * weights_of(present)) / count(present) + 1e-12)


def rl_share(fraction: tf.Tensor, final: float, reached_at: float = 0.5) -> tf.Tensor:
    """The policy loss's weight: 0 at a stage's start, and `final` from `reached_at` on."""
    return final * tf.minimum(1.0, fraction / reached_at) if reached_at else tf.constant(final)
