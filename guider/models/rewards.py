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


def cosine(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Row by row. With a zero vector it is 0, and its gradient is finite."""
    squares = tf.reduce_sum(tf.square(a), -1) * tf.reduce_sum(tf.square(b), -1)
    return tf.reduce_sum(a * b, -1) * tf.math.rsqrt(squares + 1e-12)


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
    feature: tf.Tensor | None, final: tf.Tensor | None, present: tf.Tensor, discount: float
) -> tf.Tensor:
    """Equation 11, [B, T]: Q_t = (Σ_{i ≥ t} γ^(i-t) r_i) r^f. The ablations leave a factor out.

    `feature` is [B, T], `final` is [B], and `present` is 1 on words and end tokens, else 0.
    """
    values = present if feature is None else discounted_returns(feature * present, discount)
    return values if final is None else values * final[:, None]
