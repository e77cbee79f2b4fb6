"""The stage loop of every job: steps, validation, early stopping, checkpoints and resuming."""

import contextlib
import dataclasses
import logging
import math
import threading
import time
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from guider.engine.budget import StepPlan
from guider.engine.checkpoints import named_weights, restore, snapshot
from guider.engine.cluster import Cluster, Logs
from guider.engine.interrupts import deferred_interrupts
from guider.engine.monitor import Monitor
from guider.engine.stage import Stage
from guider.errors import UserError
from guider.runs.folder import LATEST, Arrays, RunFolder
from guider.runs.samples import Sample
from guider.runs.settings import TrainingSettings

log = logging.getLogger(__name__)

LOG_EVERY_STEPS = 20
SAVE_EVERY_SECONDS = 120.0


@dataclasses.dataclass
class StageRecord:
    """A stage's progress, as checkpoints and results.json hold it."""

    steps: int = 0
    planned_steps: int = 0
    seconds: float = 0.0
    overhead_seconds: float = 0.0  # the part of them spent on validation and checkpoints
    finished: bool = False
    best_step: int | None = None
    best_score: float | None = None
    validations_since_best: int = 0
    training: list[dict[str, float]] = dataclasses.field(default_factory=list)
    validation: list[dict[str, float]] = dataclasses.field(default_factory=list)
    samples: list[Sample] = dataclasses.field(default_factory=list)  # of the best weights


class Trainer:
    """Runs `stages` in order. Each starts from the best weights of the one before."""

    def __init__(
        self,
        model: keras.Model,
        stages: Sequence[Stage],
        folder: RunFolder,
        cluster: Cluster,
        settings: TrainingSettings,
    ) -> None:
        self._weights = named_weights(model)
        self._stages, self._folder, self._cluster = stages, folder, cluster
        self._settings = settings
        self._records = {stage.name: StageRecord() for stage in stages}
        self._best: Arrays | None = None
        self._unlogged: list[Logs] = []
        self._clock = self._saved_at = time.monotonic()

    def run(self) -> None:
        self._resume()
        with deferred_interrupts() as interrupted:
            for stage in self._unfinished():
                self._run_stage(stage, interrupted)
        self._write_results()

    def _run_stage(self, stage: Stage, interrupted: threading.Event) -> None:
        record = self._records[stage.name]
        every = self._settings.validate_every or stage.validate_every
        most = min(stage.steps, self._settings.max_steps or stage.steps)
        plan = StepPlan(most, self._seconds_left(stage), every)
        timed = self._settings.max_minutes is not None
        record.planned_steps = min(most, record.planned_steps or most) if timed else most
        folder = self._folder.path if self._cluster.is_chief else None
        monitor = Monitor(stage.name, record.steps, record.planned_steps, folder)
        with contextlib.closing(monitor):
            while True:
                last = record.steps >= record.planned_steps
                due = (record.steps % every == 0 or last) if record.steps else stage.validates_start
                done = record.validation and record.validation[-1]["step"] == record.steps
                if due and not done:
                    began = time.monotonic()
                    last |= self._validate(stage, monitor)
                    plan.validation_seconds = time.monotonic() - began
                if last:
                    break
                began = time.monotonic()
                self._unlogged.append(stage.step(record.steps, record.steps / record.planned_steps))
                record.steps += 1
                if record.steps % LOG_EVERY_STEPS == 0:
                    self._log(stage, monitor)
                now = time.monotonic()
                planned, save, stop = self._cluster.agree(
                    [
                        plan.after_step(record.steps, now - began),
                        now - self._saved_at > SAVE_EVERY_SECONDS,
                        interrupted.is_set(),
                    ]
                )
                record.planned_steps = int(planned)
                monitor.stepped(record.planned_steps)
                if save or stop:
                    self._log(stage, monitor)
                    self._save_latest(stage)
                if stop:
                    log.info("Saved at step %d. The same command resumes.", record.steps)
                    raise KeyboardInterrupt
        self._finish(stage)

    def _validate(self, stage: Stage, monitor: Monitor) -> bool:
        """Keeps the weights if they are the stage's best, and says whether it should stop."""
        record = self._records[stage.name]
        self._log(stage, monitor)
        # Saved first, so a scorer that fails loses nothing: resuming repeats this validation.
        self._save_latest(stage)
        began = time.monotonic()
        validation = stage.validate(record.validation)
        monitor.validated(record.steps, validation)
        record.validation.append({"step": record.steps, **validation.metrics})
        scored = validation.score is not None and math.isfinite(validation.score)
        eligible, score, stop = self._cluster.agree(
            [scored and record.steps > 0, (scored and validation.score) or 0, validation.stop]
        )
        if eligible and (record.best_score is None or score > record.best_score):
            record.best_step, record.best_score = record.steps, score
            record.validations_since_best, record.samples = 0, list(validation.samples)
            self._keep_as_best(stage)
        elif record.steps:
            record.validations_since_best += 1
        self._write_results()
        record.overhead_seconds += time.monotonic() - began
        return bool(stop) or record.validations_since_best >= self._settings.patience

    def _keep_as_best(self, stage: Stage) -> None:
        self._best = snapshot(self._weights)
        if self._cluster.is_chief:
            place = {"stage": stage.name, "step": self._records[stage.name].steps}
            self._folder.write_checkpoint(stage.name, self._best, place)

    def _finish(self, stage: Stage) -> None:
        record = self._records[stage.name]
        if record.best_step is None:
            log.warning(
                "No checkpoint of the %s stage passed validation; none is kept.", stage.name
            )
        if self._best is not None:
            restore(self._weights, self._best)
        record.finished = True
        self._save_latest(stage)

    def _log(self, stage: Stage, monitor: Monitor) -> None:
        """Fetches the logs of several steps at once, so that a device seldom waits for the host."""
        if not self._unlogged:
            return
        record = self._records[stage.name]
        keys = dict.fromkeys(key for logs in self._unlogged for key in logs)
        means = {
            key: float(np.mean([logs[key].numpy() for logs in self._unlogged if key in logs]))
            for key in keys
        }
        self._unlogged = []
        if not all(map(math.isfinite, means.values())):
            raise _diverged(stage.name, record.steps)
        monitor.trained(record.steps, means)
        record.training.append({"step": record.steps, **means})

    def _save_latest(self, stage: Stage) -> None:
        record, began = self._records[stage.name], time.monotonic()
        record.seconds += began - self._clock
        self._clock = began
        arrays = snapshot(self._weights | ({} if record.finished else _optimizer_state(stage)))
        # The last update can spoil the weights before any loss shows it.
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise _diverged(stage.name, record.steps)
        if self._cluster.is_chief:
            place = {"stage": stage.name, "step": record.steps, "stages": self._as_json()}
            self._folder.write_checkpoint(LATEST, arrays, place)
        self._saved_at = time.monotonic()
        record.overhead_seconds += self._saved_at - began

    def _resume(self) -> None:
        if self._folder.has_checkpoint(LATEST):
            arrays, place = self._folder.read_checkpoint(LATEST)
            self._records = {name: StageRecord(**r) for name, r in place["stages"].items()}
            restore(self._weights, arrays)
            for stage in self._unfinished()[:1]:
                log.info("Resuming %s at step %d.", stage.name, self._records[stage.name].steps)
                if stage.name == place["stage"]:
                    restore(_optimizer_state(stage), arrays)
            kept = [name for name, record in self._records.items() if record.best_step]
            if kept:
                self._best = self._folder.read_checkpoint(kept[-1])[0]
        steps = sum(record.steps for record in self._records.values())
        if self._cluster.agree([steps]) != [steps]:
            raise UserError("To resume, every worker must be able to read the same --run_dir.")

    def _unfinished(self) -> list[Stage]:
        return [stage for stage in self._stages if not self._records[stage.name].finished]

    def _seconds_left(self, stage: Stage) -> float | None:
        """What an earlier stage left unused goes to the later ones."""
        if self._settings.max_minutes is None:
            return None
        spent = sum(record.seconds for record in self._records.values() if record.finished)
        share = stage.time_share / sum(other.time_share for other in self._unfinished())
        return (60 * self._settings.max_minutes - spent) * share - self._records[stage.name].seconds

    def _as_json(self) -> dict[str, Any]:
        return {name: vars(record) for name, record in self._records.items()}

    def _write_results(self) -> None:
        if self._cluster.is_chief:
            self._folder.write_results(
                {
                    "finished": not self._unfinished(),
                    "precision": self._cluster.precision,
                    "replicas": self._cluster.replicas,
                    "stages": self._as_json(),
                }
            )


def _diverged(stage: str, step: int) -> UserError:
    return UserError(
        f"The {stage} loss stopped being finite by step {step}. The checkpoints are from before "
        "that. Start a new run with a lower learning rate."
    )


def _optimizer_state(stage: Stage) -> dict[str, Any]:
    return {name: part for optimizer in stage.optimizers for name, part in optimizer.state.items()}
