"""The devices that train: one, several, or those of several machines."""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from guider.errors import UserError
from guider.nn import devices
from guider.runs.settings import TrainingSettings
from guider.runs.workers import is_chief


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
        self.device = devices.describe()
        self.seed, self.batch_size = settings.seed, settings.batch_size
        self.clip_norm = settings.clip_norm
        self.replicas: int = self.strategy.num_replicas_in_sync
        self._many_workers = settings.strategy == "multi_worker"
        self.is_chief = is_chief(settings.strategy)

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
