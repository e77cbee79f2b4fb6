"""Runs a training step on one device, several, or several machines, with the same result."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from guider.engine import devices
from guider.engine.noise import Noise
from guider.engine.precision import products_in
from guider.errors import UserError
from guider.runs.settings import TrainingSettings
from guider.runs.workers import is_chief

Batch = Mapping[str, tf.Tensor]
Logs = dict[str, tf.Tensor]
Update = Callable[[Batch, Noise, tf.Tensor], Logs]

IDS = tf.TensorSpec([None, None], tf.int32)
LABELS = tf.TensorSpec([None], tf.int32)


def over_replicas(values: Any) -> Any:
    """Inside a step: the sum over all replicas."""
    context = tf.distribute.get_replica_context()
    return context.all_reduce("SUM", values) if context.num_replicas_in_sync > 1 else values


def global_count(values: tf.Tensor) -> tf.Tensor:
    return tf.maximum(over_replicas(tf.cast(tf.size(values), tf.float32)), 1.0)


def global_mean(values: tf.Tensor) -> tf.Tensor:
    """This replica's share of the mean over the global batch."""
    return tf.reduce_sum(values) / global_count(values)


def mean_of(values: tf.Tensor) -> tf.Tensor:
    """A log entry, kept as a sum and a count so that replicas can pool it."""
    values = tf.cast(values, tf.float32)
    return tf.stack([tf.reduce_sum(values), tf.cast(tf.size(values), tf.float32)])


@functools.cache
def multi_worker_strategy() -> tf.distribute.Strategy:
    """A process can make only one, and only before it first uses TensorFlow."""
    devices.set_up()
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"TF_CONFIG does not describe a cluster: {error!r}") from error
    except RuntimeError as error:
        raise UserError(
            "--strategy=multi_worker must be a program's first use of TensorFlow."
        ) from error


def _strategy(name: str) -> tf.distribute.Strategy:
    if name == "multi_worker":
        return multi_worker_strategy()
    if name == "mirrored":
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy(found)
    return tf.distribute.get_strategy()


class Cluster:
    def __init__(self, settings: TrainingSettings) -> None:
        devices.set_up()
        self.strategy = _strategy(settings.strategy)
        self.precision = devices.resolve_precision(settings.precision)
        self.seed, self.batch_size = settings.seed, settings.batch_size
        self.clip_norm = settings.clip_norm
        self.replicas: int = self.strategy.num_replicas_in_sync
        self._many_workers = settings.strategy == "multi_worker"
        self.is_chief = is_chief(settings.strategy)

    def compile(
        self,
        name: str,
        update: Update,
        signature: Mapping[str, tf.TensorSpec],
        rows: int | None = None,
    ) -> Any:
        """Makes `update(batch, noise, fraction)` a `tf.function` of (global batch, step, fraction).

        It is traced once. Each replica takes its rows of the batch, and must divide its loss by a
        figure for the global batch. The result holds the means of the logs. The batch has
        --batch_size rows, unless `rows` says otherwise.
        """
        total, replicas = rows or self.batch_size, self.replicas
        if total < replicas:
            least = -(-self.batch_size * replicas // total)
            raise UserError(f"--batch_size must be at least {least} for {replicas} replicas.")

        def on_replica(batch: Batch, step: tf.Tensor, fraction: tf.Tensor) -> Logs:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            replica = tf.cast(replica, tf.int32) if replicas > 1 else 0
            first, stop = replica * total // replicas, (replica + 1) * total // replicas
            noise = Noise(Noise.whole(self.seed, step, total).key, total, first, stop - first)
            own = {key: values[first:stop] for key, values in batch.items()}
            return over_replicas(update(own, noise.named(name), fraction))

        scalars = [tf.TensorSpec([], tf.int64), tf.TensorSpec([], tf.float32)]

        @tf.function(input_signature=[dict(signature), *scalars], autograph=False)
        def step(batch: Batch, step: tf.Tensor, fraction: tf.Tensor) -> Logs:
            with products_in(self.precision):
                logs = self.strategy.run(
                    tf.autograph.experimental.do_not_convert(on_replica), (batch, step, fraction)
                )
            pooled = self.strategy.experimental_local_results(logs)[0]
            return {key: tf.math.divide_no_nan(pair[0], pair[1]) for key, pair in pooled.items()}

        return step

    def agree(self, values: Sequence[float]) -> list[float]:
        """The chief's `values`, on every worker. All must call it, so it is also a barrier."""
        if not self._many_workers:
            return list(values)
        share = np.array(values, float) * self.is_chief
        local = iter([share] + [0 * share] * len(self.strategy.extended.worker_devices))
        spread = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(next(local))
        )
        return self.strategy.reduce("SUM", spread, axis=None).numpy().tolist()
