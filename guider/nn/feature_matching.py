"""Feature matching: the guider's objective (equation 9) and the rewards (equations 10 and 11)."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from guider.data.vocabulary import PAD
from guider.nn.encoder import Encoding
from guider.nn.gradients import own_gradient
from guider.nn.sequences import discounted_sums, shifted, weights_of
from guider.runs.writer_settings import FeatureRewardSettings


class Plan(NamedTuple):
    """For each word t, [B, T, F]."""

    before: tf.Tensor  # f_{t-1}
    after: tf.Tensor  # f_t
    change: tf.Tensor  # the guider's prediction of f_{t-1+c}, less f_{t-1}
    prediction: tf.Tensor  # that prediction

    @classmethod
    def of(cls, encoding: Encoding, prediction: tf.Tensor) -> "Plan":
        return cls(encoding.before, encoding.after, prediction - encoding.before, prediction)


@own_gradient
def cosine(a: tf.Tensor, b: tf.Tensor) -> tuple:
    """Along the last axis. With a zero vector it is 0, and its gradient is finite."""
    a_square, b_square, dot = (tf.reduce_sum(x, -1, True) for x in (a * a, b * b, a * b))
    scale = tf.math.rsqrt(a_square * b_square + 1e-12)
    value = dot * scale

    def gradient(upstream: tf.Tensor) -> tuple:  # in a third of the automatic one's passes
        across, along = upstream[..., None] * scale, upstream[..., None] * value * scale**2
        return across * b - (along * b_square) * a, across * a - (along * a_square) * b

    return value[..., 0], gradient


def future_features(plan: Plan, lookahead: int) -> tf.Tensor:
    """What each prediction is of. Past the end, it is the whole sentence's feature."""
    return shifted(plan.after, lookahead - 1)


def guider_objective(plan: Plan, lookahead: int) -> tf.Tensor:
    """Equation 9, to be maximised, [B, T]: cos(f_{t+c}, G) + cos(f_{t+c} - f_t, G - f_t)."""
    future = future_features(plan, lookahead)
    return cosine(future, plan.prediction) + cosine(future - plan.before, plan.change)


def feature_rewards(plan: Plan, lookahead: int) -> tf.Tensor:
    """Equation 10, [B, T]: r_t = 1/2c Σ_i cos(f_t, f̂_t) + cos(f_t - f_{t-i}, f̂_t - f_{t-i}).

    f̂_t was predicted from f_{t-c}. Before the start, features are those of the empty prefix.
    """
    predicted = shifted(plan.prediction, 1 - lookahead)
    earlier = (shifted(plan.before, -back) for back in range(lookahead))
    directions = tf.add_n([cosine(plan.after - past, predicted - past) for past in earlier])
    return (cosine(plan.after, predicted) + directions / lookahead) / 2


def standardised(feature: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
    """Φ of each reward's standard score in the whole batch, so that r and 1 - r differ."""
    mean, variance = tf.nn.weighted_moments(feature, [0, 1], present)
    return (1 + tf.math.erf((feature - mean) * tf.math.rsqrt(2 * variance + 1e-12))) / 2


def feature_column(
    batch: Mapping[str, tf.Tensor], settings: FeatureRewardSettings
) -> tf.Tensor | None:
    """The whole batch's "feature_reward", if it has one, as equations 11 and 13 are to read it."""
    feature = batch.get("feature_reward")
    if feature is None or not settings.standardise_rewards:
        return feature
    return standardised(feature, weights_of(batch["samples"] != PAD))


def q_values(
    feature: tf.Tensor | None,
    final: tf.Tensor | None,
    present: tf.Tensor,
    discount: float,
    averaged: bool = False,
) -> tf.Tensor:
    """Equation 11, [B, T]: Q_t = (Σ_{i ≥ t} γ^(i-t) r_i) r^f. The ablations leave a factor out.

    `feature` is [B, T], `final` is [B], and `present` is 1 on words and end tokens, else 0. Going
    on earns a larger sum than stopping, unless it is `averaged`: divided by Σ_{i ≥ t} γ^(i-t).
    """
    values = present if feature is None else discounted_sums(feature * present, discount)
    if averaged and feature is not None:
        values = tf.math.divide_no_nan(values, discounted_sums(present, discount))
    return values if final is None else values * final[:, None]


def self_critical_q_values(
    feature: tf.Tensor | None,
    surplus: tf.Tensor,
    present: tf.Tensor,
    discount: float,
    averaged: bool = False,
) -> tf.Tensor:
    """Equation 13, [B, T], where `surplus` is equation 12's r^f_s. Without `feature`, SCST.

    Q_t = r^f_s Σ_{i ≥ t} γ^(i-t) r_i if r^f_s > 0, and otherwise the same with 1 - r_i. `surplus`
    is [B, 1], or [B, T] where each word has its own.
    """
    if feature is None:
        return surplus * present
    gains, losses = (q_values(r, None, present, discount, averaged) for r in (feature, 1 - feature))
    return surplus * tf.where(surplus > 0, gains, losses)
