"""Feature matching: the guider's objective (equation 9) and the rewards (equations 10 and 11)."""

from typing import NamedTuple

import tensorflow as tf

from guider.engine.packing import Packed
from guider.engine.policy import discounted_returns


class Plan(NamedTuple):
    """For each word t of a packed batch, [N, F]."""

    before: tf.Tensor  # f_{t-1}
    after: tf.Tensor  # f_t
    change: tf.Tensor  # the guider's prediction of f_{t-1+c}, less f_{t-1}
    prediction: tf.Tensor  # that prediction


@tf.custom_gradient
def cosine(a: tf.Tensor, b: tf.Tensor) -> tuple:
    """Row by row. With a zero vector it is 0, and its gradient is finite."""
    a_square, b_square, dot = (tf.reduce_sum(x, 1, True) for x in (a * a, b * b, a * b))
    scale = tf.math.rsqrt(a_square * b_square + 1e-12)
    value = dot * scale

    def gradient(upstream: tf.Tensor) -> tuple:  # in a third of the automatic one's passes
        across, along = upstream[:, None] * scale, upstream[:, None] * value * scale**2
        return across * b - (along * b_square) * a, across * a - (along * a_square) * b

    return value[:, 0], gradient


def future_features(plan: Plan, text: Packed, lookahead: int) -> tf.Tensor:
    """What each prediction is of. Past the end, it is the whole sentence's feature."""
    return tf.gather(plan.after, text.shifted(lookahead - 1))


def guider_objective(plan: Plan, text: Packed, lookahead: int) -> tf.Tensor:
    """Equation 9, to be maximised, [N]: cos(f_{t+c}, G) + cos(f_{t+c} - f_t, G - f_t)."""
    future = future_features(plan, text, lookahead)
    return cosine(future, plan.prediction) + cosine(future - plan.before, plan.change)


def feature_rewards(plan: Plan, text: Packed, lookahead: int) -> tf.Tensor:
    """Equation 10, [N]: r_t = 1/2c Σ_i cos(f_t, f̂_t) + cos(f_t - f_{t-i}, f̂_t - f_{t-i}).

    f̂_t was predicted from f_{t-c}. Before the start, features are those of the empty prefix.
    """
    predicted = tf.gather(plan.prediction, text.shifted(1 - lookahead))
    earlier = (tf.gather(plan.before, text.shifted(-back)) for back in range(lookahead))
    directions = tf.add_n([cosine(plan.after - past, predicted - past) for past in earlier])
    return (cosine(plan.after, predicted) + directions / lookahead) / 2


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
    values = present if feature is None else discounted_returns(feature * present, discount)
    if averaged and feature is not None:
        values = tf.math.divide_no_nan(values, discounted_returns(present, discount))
    return values if final is None else values * final[:, None]


def self_critical_q_values(
    feature: tf.Tensor | None, surplus: tf.Tensor, present: tf.Tensor, discount: float
) -> tf.Tensor:
    """Equation 13, [B, T], where `surplus` [B] is equation 12's r^f_s. Without `feature`, SCST.

    Q_t = r^f_s Σ_{i ≥ t} γ^(i-t) r_i if r^f_s > 0, and otherwise the same with 1 - r_i.
    """
    if feature is not None:
        feature = tf.where(surplus[:, None] > 0, feature, 1 - feature)
    return q_values(feature, surplus, present, discount)
