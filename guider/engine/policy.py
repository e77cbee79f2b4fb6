"""The policy gradient, its baseline, and the schedule that mixes it with likelihood."""

from collections.abc import Sequence

import tensorflow as tf

from guider.data.vocabulary import END
from guider.engine.cluster import Logs, global_mean, mean_of, over_replicas
from guider.engine.decoding import NEVER_WRITTEN
from guider.engine.packing import Packed
from guider.engine.softmax import Logits, log_probabilities


def discounted_returns(rewards: tf.Tensor, discount: float) -> tf.Tensor:
    """Σ_{i ≥ t} γ^(i - t) r_i, for rewards [B, T]."""
    times = tf.range(tf.shape(rewards)[1], dtype=tf.float32)
    ahead = times[:, None] - times
    return rewards @ tf.where(ahead >= 0, discount ** tf.maximum(ahead, 0), 0.0)


def leave_one_out_advantages(values: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Each value [B, T] less the mean of the global batch's other sentences at that position.

    A word with nothing to be compared with gets 0.
    """
    total, count = tf.unstack(
        over_replicas(tf.reduce_sum(tf.stack([values * present, present]), 1))
    )
    baseline = (total - values) / tf.maximum(count - 1, 1)
    return tf.where(count > 1, (values - baseline) * present, 0.0)


def sibling_advantages(rewards: tf.Tensor) -> tf.Tensor:
    """Each of the rewards [B, K] less the mean of the other samples for the same input."""
    return rewards - (tf.reduce_sum(rewards, 1, True) - rewards) / (rewards.shape[1] - 1)


def unit_scale(advantages: tf.Tensor) -> tf.Tensor:
    """Divides by the global root mean square, so that one mixing weight suits every reward."""
    return advantages * tf.math.rsqrt(over_replicas(global_mean(advantages**2)) + 1e-12)


def sampling_log_probabilities(
    logits: Logits, samples: Packed, barred: Sequence[int] = NEVER_WRITTEN
) -> tf.Tensor:
    """log p(y_t), [N], under the distribution that `decode` draws from: no sentence is empty."""
    first, later = slice(samples.batch_size), slice(samples.batch_size, None)
    parts = [
        log_probabilities(logits.rows(rows), samples.words[rows], bars)
        for rows, bars in ((first, (*barred, END)), (later, barred))
    ]
    return tf.concat(parts, 0)


def policy_loss(log_probabilities: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
    """-Σ Q_t log p(y_t), whose gradient is the guider paper's equation 14, negated."""
    return -tf.reduce_sum(tf.stop_gradient(advantages) * log_probabilities)


def rl_share(fraction: tf.Tensor, final: float, reached_at: float = 0.5) -> tf.Tensor:
    """The policy loss's weight: 0 at a stage's start, and `final` from `reached_at` on."""
    return final * tf.minimum(1.0, fraction / reached_at)


def policy_logs(samples: Packed, log_probabilities: tf.Tensor, share: tf.Tensor) -> Logs:
    """What shows a policy collapsing, or running on."""
    return {
        "sample_entropy": mean_of(-log_probabilities),
        "sample_length": mean_of(samples.lengths - 1),
        "rl_share": mean_of(share),
    }
