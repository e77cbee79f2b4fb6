"""A run's weights and progress: which weights each stage starts from, and what is saved."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from guider.engine.checkpoints import restore, snapshot
from guider.engine.cluster import Cluster
from guider.engine.optimizer import Adam
from guider.engine.recovery import recover
from guider.engine.stage import Stage, Validation
from guider.errors import UserError
from guider.nn.layers import Network
from guider.runs.folder import LATEST, Arrays, Checkpoint, RunFolder

log = logging.getLogger(__name__)


def diverged(stage: str, step: int) -> UserError:
    return UserError(
        f"The {stage} loss stopped being finite by step {step}. The checkpoints are from before "
        "that. Start a new run with a lower learning rate."
    )


class RunState:
    """Every worker keeps it. Only the chief writes it."""

    def __init__(
        self,
        model: Network,
        lasting: Sequence[Adam],
        most_steps: Mapping[str, int],
        folder: RunFolder,
        cluster: Cluster,
    ) -> None:
        """The state of the `lasting` optimisers goes wherever the weights go."""
        self._weights, self._folder, self._cluster = model.named_weights(), folder, cluster
        self._lasting = lasting
        self.progress, self._latest = recover(folder, most_steps)
        self._records, self._names = self.progress.stages, list(most_steps)
        self._first = self._snapshot()
        # Workers of a new run may be unable to read the folder.
        self._best: dict[str, Arrays] = {}
        self._clock = self.saved_at = time.monotonic()
        steps = sum(record.steps for record in self._records.values())
        if cluster.agree([steps]) != [steps]:
            raise UserError("To resume, every worker must be able to read the same --run_dir.")

    def _snapshot(self) -> Arrays:
        states = (adam.state for adam in self._lasting if adam.has_stepped)
        return snapshot(self._weights | {key: x for state in states for key, x in state.items()})

    def _restore(self, arrays: Arrays) -> None:
        restore(self._weights, arrays)
        for adam in self._lasting:
            adam.restore(arrays)

    def _interrupted_in(self, name: str) -> bool:
        record, latest = self._records[name], self._latest
        return bool(latest and latest.stage == name and not (record.finished or record.stale))

    def _has_own_best(self, name: str) -> bool:
        return self._records[name].best_step is not None and not self._records[name].best_is_earlier

    def can_go_on(self, name: str) -> bool:
        return self._interrupted_in(name) or self._has_own_best(name) or name != self._names[0]

    def _best_of(self, name: str) -> Arrays:
        return self._best.get(name) or self._folder.read_checkpoint(name).arrays

    def _best_before(self, index: int) -> Arrays:
        improved = [name for name in self._names[:index] if self._records[name].improved]
        self._best = {name: self._best[name] for name in improved[-1:] if name in self._best}
        return self._best_of(improved[-1]) if improved else self._first

    def load_best(self) -> None:
        restore(self._weights, self._best_before(len(self._names)))

    def enter(self, stage: Stage, has_room: bool, score: Callable[[], Validation]) -> None:
        """Sets the weights, the optimisers and the record to where the stage goes on from."""
        name, record = stage.name, self._records[stage.name]
        latest = self._latest if self._interrupted_in(name) else None
        self._latest = None
        stage.begin(lambda: self._best_before(self._names.index(name)))
        if latest:
            self._restore(latest.arrays)
            for adam in stage.all_optimizers:
                adam.restore(latest.arrays)
        elif self._has_own_best(name) and not record.stale:
            self._restore(self._best_of(name))
            record.rewind(record.best_step or 0)
        else:
            self._enter_afresh(stage, has_room, score)

    def _enter_afresh(self, stage: Stage, has_room: bool, score: Callable[[], Validation]) -> None:
        name, record = stage.name, self._records[stage.name]
        start = self._best_before(self._names.index(name))
        if record.best_step is not None and record.stale and stage.old_checkpoint == "dropped":
            self._drop_best(name)
        goes_on = stage.keeps_own_weights and has_room and self._has_own_best(name)
        rescored = stage.old_checkpoint == "rescored" and record.stale
        if record.best_step is not None and (goes_on or rescored):
            old = self._best_of(name)
            self._restore(start | {key: old[key] for key in stage.weight_names if key in old})
            if rescored:
                self.keep_as_best(stage, score())
        if not goes_on:
            self._restore(start)
        record.start_score = None  # it was that of other weights
        record.rewind((record.best_step or 0) if goes_on else 0)

    def _drop_best(self, name: str) -> None:
        self._records[name].forget_best()
        if self._cluster.is_chief:
            self._folder.drop_checkpoint(name)

    def keep_as_best(self, stage: Stage, validation: Validation) -> None:
        """The weights, as those of the record's `best_step`."""
        name, record = stage.name, self._records[stage.name]
        record.best_score, record.best_metrics = validation.score, validation.metrics
        record.samples, record.reliable = list(validation.samples), validation.reliable
        for later in self._names[self._names.index(name) + 1 :][:1]:
            self._records[later].stale = self._records[later].begun
        self._best[name] = self._snapshot()
        if self._cluster.is_chief:
            self._folder.write_checkpoint(
                name, Checkpoint(self._best[name], name, record.best_step or 0)
            )

    def keep_as_validated(self, stage: Stage) -> None:
        step = self._records[stage.name].steps
        if self._cluster.is_chief:
            kept = Checkpoint(snapshot(self._weights), stage.name, step)
            self._folder.write_checkpoint(f"{stage.name}_{step}", kept)

    def keep_fallback_if_better(self, stage: Stage, score: Callable[[], Validation]) -> None:
        record, last = self._records[stage.name], snapshot(self._weights)
        if not (name := stage.fall_back()):
            return
        validation, rivals = score(), (record.best_score, record.start_score)
        best = max((value for value in rivals if value is not None), default=-math.inf)
        if validation.score is not None and validation.score > best:
            log.warning(
                "The %s stage validated worse than %s, so its checkpoint is that model. It needs "
                "more text or more steps.", stage.name, name,
            )  # fmt: skip
            record.best_step, record.best_is_earlier = record.steps, False
            self.keep_as_best(stage, validation)
        restore(self._weights, last)

    def count_time(self, stage: Stage) -> None:
        now = time.monotonic()
        self._records[stage.name].seconds += now - self._clock
        self._clock = now

    def save_latest(self, stage: Stage) -> None:
        record = self._records[stage.name]
        self.count_time(stage)
        arrays = self._snapshot() | snapshot({} if record.finished else stage.optimizer_state)
        # The last update can spoil the weights before any loss shows it.
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise diverged(stage.name, record.steps)
        if self._cluster.is_chief:
            latest = Checkpoint(arrays, stage.name, record.steps, self.progress)
            self._folder.write_checkpoint(LATEST, latest)
        self.saved_at = time.monotonic()
        record.overhead_seconds += self.saved_at - self._clock

    def write_results(self) -> None:
        if (cluster := self._cluster).is_chief:
            self._folder.write_results(
                self.progress,
                device=cluster.device,
                precision=cluster.precision,
                replicas=cluster.replicas,
            )
