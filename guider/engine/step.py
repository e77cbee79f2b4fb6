"""Compiles a stage's step, with the same result on one device, several, or several machines.

Each piece is one XLA program for each shape of batch. Only all-reduces, and whatever the stage does
on the host, stand between them.
"""

import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from guider.engine.cluster import Cluster
from guider.engine.logs import Logs, StepLogs, sum_and_count
from guider.engine.optimizer import Adam
from guider.errors import UserError
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.nn.sequences import weights_of

Columns = dict[str, tf.Tensor | np.ndarray]  # each has a row, or several, for each example
type Losses = tf.Tensor | Sequence[tf.Tensor]  # one for each optimiser
Specs = Mapping[str, tf.TensorSpec]

NO_SPECS: Specs = types.MappingProxyType({})
IDS = tf.TensorSpec([None, None], tf.int32)
LABELS = tf.TensorSpec([None], tf.int32)


@dataclasses.dataclass(frozen=True)
class Batch(Mapping[str, tf.Tensor]):
    """One replica's rows of the `whole` batch, which has `total` examples."""

    whole: Columns
    total: int
    first: int
    stop: int

    @classmethod
    def of(cls, columns: Columns) -> "Batch":
        rows = min(column.shape[0] for column in columns.values())
        return cls(columns, rows, 0, rows)

    def __getitem__(self, name: str) -> tf.Tensor:
        return self.own(self.whole[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)

    def own(self, values: tf.Tensor) -> tf.Tensor:
        """This replica's rows of values for the whole batch."""
        each = values.shape[0] // self.total
        return tf.convert_to_tensor(values)[each * self.first : each * self.stop]

    def mean(self, values: tf.Tensor, counted: tf.Tensor | None = None) -> tf.Tensor:
        """This replica's share of the whole batch's mean. `counted` is for the whole batch."""
        if counted is None:
            return tf.reduce_mean(values) * (self.stop - self.first) / self.total
        return tf.reduce_sum(tf.where(self.own(counted), values, 0.0)) / count(counted)

    def logged(self, share: tf.Tensor) -> tf.Tensor:
        """A log entry for the sum of the replicas' shares."""
        return tf.stack([share, (self.stop - self.first) / self.total])


def count(counted: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.reduce_sum(weights_of(counted)), 1.0)


def spec_of(column: tf.Tensor | np.ndarray, by_word: bool = False) -> tf.TensorSpec:
    """The width of ids, masks and values `by_word` may vary, so that a step is traced once."""
    kind, shape = tf.as_dtype(column.dtype), list(column.shape)
    varies = len(shape) == 2 and (by_word or not kind.is_floating)
    return tf.TensorSpec([shape[0], None] if varies else shape, kind)


def _over_replicas(values: object) -> object:
    return tf.distribute.get_replica_context().all_reduce("SUM", values)


class _Piece:
    """A function of (batch, noise, fraction) that runs on every replica."""

    def __init__(self, name: str, cluster: Cluster) -> None:
        self._name, self._cluster = name, cluster
        self.function: Callable | None = None  # of (columns, step, fraction), once called

    def _on_replica(self, rows: tuple[int, int, int]) -> Callable:
        """For the examples (total, first, stop), a function of (columns, step, fraction)."""
        raise NotImplementedError

    def _compiled(
        self, function: Callable, rows: tuple[int, int, int], **options: object
    ) -> Callable:
        total, first, stop = rows

        def piece(columns: Columns, step: tf.Tensor, fraction: tf.Tensor) -> object:
            key = Noise.whole(self._cluster.seed, step, total).key
            noise = Noise(key, total, first, stop - first).named(self._name)
            return function(Batch(columns, *rows), noise, fraction)

        return compiled(piece, self._cluster.precision, **options)

    def _alone(self, total: int, signature: list) -> Callable:
        raise NotImplementedError

    def _build(self, columns: Columns, specs: Specs) -> Callable:
        total, cluster = Batch.of(columns).total, self._cluster
        own = {name: specs.get(name) or spec_of(column) for name, column in columns.items()}
        signature = [own, tf.TensorSpec([], tf.int64), tf.TensorSpec([], tf.float32)]
        if cluster.replicas == 1:
            return self._alone(total, signature)
        if total < cluster.replicas:
            least = -(-cluster.batch_size * cluster.replicas // total)
            raise UserError(
                f"--batch_size must be at least {least} for {cluster.replicas} replicas."
            )

        @tf.autograph.experimental.do_not_convert
        def on_replica(*arguments: object) -> object:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            index = int(tf.get_static_value(replica))
            first, stop = (place * total // cluster.replicas for place in (index, index + 1))
            return self._on_replica((total, first, stop))(*arguments)

        def everywhere(*arguments: object) -> object:
            results = cluster.strategy.run(on_replica, arguments)
            return cluster.strategy.experimental_local_results(results)[0]

        return tf.function(everywhere, input_signature=signature, autograph=False)


class Drawing(_Piece):
    """Adds columns to a batch, such as samples and their rewards, with no gradient."""

    def __init__(
        self, name: str, cluster: Cluster, draw: Callable[[Batch, Noise], Columns]
    ) -> None:
        super().__init__(name, cluster)
        self._draw = lambda batch, noise, _: draw(batch, noise)

    def __call__(self, columns: Columns, step: int, specs: Specs = NO_SPECS) -> Columns:
        self.function = self.function or self._build(columns, specs)
        return self.function(columns, step, 0.0)

    @functools.cached_property
    def specs(self) -> Specs:
        """Of its results that are not ids, with the widths that vary left open."""
        outputs = self.function.get_concrete_function().structured_outputs  # type: ignore[union-attr]
        floats = {name: x for name, x in outputs.items() if x.dtype.is_floating}
        return {name: tf.TensorSpec(x.shape, x.dtype) for name, x in floats.items()}

    def _alone(self, total: int, signature: list) -> Callable:
        return self._compiled(self._draw, (total, 0, total), input_signature=signature)

    def _on_replica(self, rows: tuple[int, int, int]) -> Callable:
        total, first, stop = rows

        def gathered(own: tf.Tensor) -> tf.Tensor:
            each = own.shape[0] // (stop - first)
            padding = [[each * first, each * (total - stop)], *[[0, 0]] * (own.shape.rank - 1)]
            whole = tf.pad(tf.cast(own, tf.float32), padding)
            return tf.ensure_shape(tf.cast(_over_replicas(whole), own.dtype), whole.shape)

        draw = self._compiled(self._draw, rows)
        return lambda *arguments: tf.nest.map_structure(gathered, draw(*arguments))


class Update(_Piece):
    """Descends a stage's losses."""

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        loss: Callable[[Batch, Noise, tf.Tensor], tuple[Losses, Logs]],
        optimizers: Sequence[Adam],
    ) -> None:
        super().__init__(name, cluster)
        self._loss, self._optimizers = loss, optimizers
        self._log_names: list[str] = []

    def __call__(self, columns: Columns, step: int, fraction: float, specs: Specs) -> StepLogs:
        self.function = self.function or self._build(columns, specs)
        means = self.function(columns, step, fraction)
        return StepLogs(self._log_names, [means])

    def _gradients(self, batch: Batch, noise: Noise, fraction: tf.Tensor) -> tuple[list, tf.Tensor]:
        with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
            tape.watch([list(optimizer.weights.values()) for optimizer in self._optimizers])
            losses, logs = self._loss(batch, noise, fraction)
        pairs = zip(self._optimizers, tf.nest.flatten(losses), strict=True)
        self._log_names = [*logs, "gradient_norm"]
        return [adam.gradients(tape, loss) for adam, loss in pairs], tf.stack(list(logs.values()))

    def _apply(self, gradients: list, logs: tf.Tensor, fraction: tf.Tensor) -> tf.Tensor:
        pairs = zip(self._optimizers, gradients, strict=True)
        norms = [optimizer.apply(own, fraction) for optimizer, own in pairs]
        sums, counts = tf.unstack(tf.concat([logs, sum_and_count(norms[0])[None]], 0), axis=1)
        return tf.math.divide_no_nan(sums, counts)

    def _alone(self, total: int, signature: list) -> Callable:
        def update(batch: Batch, noise: Noise, fraction: tf.Tensor) -> tf.Tensor:
            return self._apply(*self._gradients(batch, noise, fraction), fraction)

        return self._compiled(update, (total, 0, total), input_signature=signature)

    def _on_replica(self, rows: tuple[int, int, int]) -> Callable:
        gradients = self._compiled(self._gradients, rows)
        apply = compiled(self._apply, self._cluster.precision)

        def update(columns: Columns, step: tf.Tensor, fraction: tf.Tensor) -> tf.Tensor:
            return apply(*_over_replicas(gradients(columns, step, fraction)), fraction)  # type: ignore[misc]

        return update
