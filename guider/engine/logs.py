"""What a step reports. It stays on the device until it is read."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

Logs = dict[str, tf.Tensor]  # of `sum_and_count`


def sum_and_count(values: tf.Tensor | float, counted: tf.Tensor | None = None) -> tf.Tensor:
    """A log entry for the mean of the `counted` values, in a form that replicas can pool."""
    values = tf.cast(values, tf.float32)
    counted = tf.ones_like(values, tf.bool) if counted is None else counted
    total = tf.reduce_sum(tf.where(counted, values, 0.0))
    return tf.stack([total, tf.reduce_sum(tf.cast(counted, tf.float32))])


class StepLogs(Mapping[str, float]):
    """A step's means, in one tensor for each update that it made."""

    def __init__(self, names: Sequence[str] = (), parts: Sequence[tf.Tensor] = ()) -> None:
        self.names, self.parts = list(names), list(parts)

    def __getitem__(self, name: str) -> float:
        return means([self])[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def joined(self, other: "StepLogs", prefix: str) -> "StepLogs":
        return StepLogs(self.names + [prefix + name for name in other], self.parts + other.parts)


def means(steps: Sequence[StepLogs]) -> dict[str, float]:
    """Over several steps, fetched in one transfer."""
    values = tf.concat([part for logs in steps for part in logs.parts], 0).numpy()
    names = np.array([name for logs in steps for name in logs])
    return {name: float(values[names == name].mean()) for name in dict.fromkeys(names.tolist())}
