"""The stage loop of every job: steps, validation, early stopping, checkpoints and going on."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence

from guider.engine.budget import StepPlan, seconds_left, seconds_unspent
from guider.engine.cluster import Cluster
from guider.engine.interrupts import deferred_interrupts
from guider.engine.logs import StepLogs, means
from guider.engine.monitor import Monitor, write_hparams
from guider.engine.run_state import RunState, diverged
from guider.engine.stage import Stage, Validation, lasting_optimizers
from guider.nn.layers import Network
from guider.runs.folder import RunFolder
from guider.runs.rewards import RewardError
from guider.runs.settings import TrainingSettings

log = logging.getLogger(__name__)

LOG_EVERY_STEPS = 20
SAVE_EVERY_SECONDS = 120.0


class Trainer:
    """Runs `stages` in order. Each starts from the best weights of the one before.

    A finished stage goes on when the limit that ended it is raised, and those after it follow.
    """

    def __init__(
        self,
        model: Network,
        stages: Sequence[Stage],
        folder: RunFolder,
        cluster: Cluster,
        settings: TrainingSettings,
        quiet: bool = False,
    ) -> None:
        """A `quiet` one, for a model that is not kept, shows only a passing progress bar."""
        self._shows = cluster.is_chief and not quiet
        self._stages, self._folder, self._cluster = stages, folder, cluster
        self._settings = settings
        self._most = {stage.name: settings.most_steps(stage.steps) for stage in stages}
        self._state = RunState(model, lasting_optimizers(stages), self._most, folder, cluster)
        self._progress, self._records = self._state.progress, self._state.progress.stages
        self._unlogged: list[StepLogs] = []

    def has_weights_to_go_on_from(self) -> bool:
        """Whether it can do without the weights that the model has now."""
        return all(self._state.can_go_on(stage.name) for stage in self._pending()[:1])

    def run(self, before_training: Callable[[], None] = lambda: None) -> None:
        """Leaves the model with its best weights."""
        folder, cluster = self._folder, self._cluster
        if self._pending():
            self._begin(before_training)
        elif self._progress.finished:
            log.info(
                "%s has finished, and these limits give no stage room to go on. A stage ends at "
                "its own length, --max_steps or --max_minutes, whichever comes first.", folder.path,
            )  # fmt: skip
            return
        if (pending := self._pending()) and self._shows:
            log.info(
                "Training in %s, on %s in %s. Replicas: %d.",
                folder.path,
                cluster.device,
                cluster.precision,
                cluster.replicas,
            )
        with deferred_interrupts() as interrupted:
            while pending:
                self._run_stage(pending, interrupted)
                pending = self._pending()
        self._state.load_best()
        self._progress.finished = True
        if self._shows:
            kept = [record for record in self._records.values() if record.improved]
            logs = folder.tensorboard(self._progress.times_extended)
            write_hparams(logs, self._settings.lasting(), kept[-1].best_metrics if kept else {})
        self._state.write_results()

    def _begin(self, before_training: Callable[[], None]) -> None:
        progress, limits = self._progress, self._settings.limits()
        if self._records[self._pending()[0].name].finished and progress.limits != limits:
            progress.times_extended += 1
            if self._cluster.is_chief:
                copy = self._folder.set_aside(progress.times_extended)
                log.info("Training further. The run as it was is kept in %s.", copy)
        was_finished, progress.finished, progress.limits = progress.finished, False, limits
        if self._cluster.is_chief:
            before_training()
        if was_finished:
            self._state.write_results()

    def _has_room(self, stage: Stage) -> bool:
        record, minutes = self._records[stage.name], self._settings.max_minutes
        if not record.finished:
            return True
        has_time = minutes is None or seconds_unspent(minutes, self._progress) > 0
        (room,) = self._cluster.agree(
            [has_time and record.has_room(self._most[stage.name], minutes)]
        )
        return bool(room)

    def _pending(self) -> Sequence[Stage]:
        """The first stage that has work to do, and all after it."""
        for index, stage in enumerate(self._stages):
            if self._records[stage.name].stale or self._has_room(stage):
                return self._stages[index:]
        return []

    def _run_stage(self, pending: Sequence[Stage], interrupted: threading.Event) -> None:
        stage, record = pending[0], self._records[pending[0].name]
        self._state.enter(stage, self._has_room(stage), lambda: self._score(stage))
        if record.steps:
            log.info("Resuming %s at step %d.", stage.name, record.steps)
        plan = self._plan(pending)
        logs = self._folder.tensorboard(self._progress.times_extended)
        monitor = Monitor(
            stage.name, record.steps, record.planned_steps, logs if self._shows else None
        )
        with contextlib.closing(monitor):
            if stage.validates_start and not record.steps and not record.validation:
                self._validate(stage, monitor)
            record.skipped = self._reason_to_skip(stage)
            stopped = bool(record.skipped) or self._train(stage, plan, monitor, interrupted)
            if not stopped and self._may_borrow(pending):
                log.info(
                    "The %s is no better than chance, so it takes half of RL's time.", stage.name
                )
                record.borrowed_time = True
                stopped = self._train(stage, self._plan(pending), monitor, interrupted)
        self._state.keep_fallback_if_better(stage, lambda: self._score(stage))
        self._finish(stage, stopped)

    def _validate_every(self, stage: Stage) -> int:
        return self._settings.validate_every or stage.validate_every

    def _plan(self, pending: Sequence[Stage]) -> StepPlan:
        stage, record = pending[0], self._records[pending[0].name]
        self._state.count_time(stage)
        seconds = seconds_left(self._settings.max_minutes, pending, self._progress)
        plan = StepPlan(record, self._most[stage.name], seconds, self._validate_every(stage))
        record.planned_steps = int(*self._cluster.agree([plan.steps()]))
        return plan

    def _may_borrow(self, pending: Sequence[Stage]) -> bool:
        name = pending[0].name
        record, cut_short = self._records[name], self._records[name].steps < self._most[name]
        needed = pending[-1].needs_reward_model
        return needed and cut_short and not (record.reliable or record.borrowed_time)

    def _reason_to_skip(self, stage: Stage) -> str | None:
        for name, record in self._records.items():
            if stage.needs_reward_model and record.cut_short_at_chance:
                return (
                    f"time ran out while the {name} was no better than chance, so its rewards "
                    "would be noise. The same command with a larger --max_minutes goes on"
                )
        return None

    def _train(
        self, stage: Stage, plan: StepPlan, monitor: Monitor, interrupted: threading.Event
    ) -> bool:
        """To the planned step. Returns whether validation stopped it."""
        record, every = self._records[stage.name], self._validate_every(stage)
        while True:
            last = record.steps >= record.planned_steps
            unscored = record.steps == record.best_step and record.best_score is None
            due = record.steps and (record.steps % every == 0 or last or unscored)
            done = record.validation and record.validation[-1]["step"] == record.steps
            if due and not done and self._validate(stage, monitor):
                return True
            if last:
                return False
            began = time.monotonic()
            try:
                logs = stage.step(record.steps, record.steps / record.planned_steps)
            except RewardError:
                self._log(stage, monitor)
                self._state.save_latest(stage)
                raise
            self._unlogged.append(logs)
            record.steps += 1
            if record.steps % LOG_EVERY_STEPS == 0:
                self._log(stage, monitor)
            plan.time_step(time.monotonic() - began)
            save_due = time.monotonic() - self._state.saved_at > SAVE_EVERY_SECONDS
            planned, save, stop = self._cluster.agree(
                [plan.steps(), save_due, interrupted.is_set()]
            )
            record.planned_steps = int(planned)
            monitor.stepped(record.planned_steps)
            if save or stop:
                self._log(stage, monitor)
                self._state.save_latest(stage)
            if stop:
                log.info("Saved at step %d. The same command resumes.", record.steps)
                raise KeyboardInterrupt

    def _score(self, stage: Stage) -> Validation:
        """The stage's validation, with the chief's verdicts."""
        own = stage.validate(self._records[stage.name].validation)
        score = math.nan if own.score is None else own.score
        scored, score, stop, reliable = self._cluster.agree(
            [math.isfinite(score), score if math.isfinite(score) else 0, own.stop, own.reliable]
        )
        verdict = score if scored else None
        return Validation(verdict, own.metrics, own.samples, bool(stop), bool(reliable))

    def _validate(self, stage: Stage, monitor: Monitor) -> bool:
        """Keeps the weights if they are the stage's best, and says whether it should stop."""
        record = self._records[stage.name]
        self._log(stage, monitor)
        # Saved first, so a scorer that fails loses nothing: resuming repeats this validation.
        self._state.save_latest(stage)
        began = time.monotonic()
        validation = self._score(stage)
        score = validation.score
        monitor.validated(record.steps, validation)
        record.validation.append({"step": record.steps, **validation.metrics})
        if self._settings.keep_validated:
            self._state.keep_as_validated(stage)
        if not record.steps:
            record.start_score = score
        elif score is None or (record.top_score is not None and score <= record.top_score):
            record.validations_since_best += 1
        else:
            record.top_score, record.validations_since_best = score, 0
            if record.best_score is None or score > record.best_score:
                record.best_step, record.best_is_earlier = record.steps, False
                self._state.keep_as_best(stage, validation)
        record.validation_seconds = time.monotonic() - began
        record.overhead_seconds += record.validation_seconds
        self._state.write_results()
        own = math.inf if self._settings.validate_every else stage.patience
        return validation.stop or record.validations_since_best >= min(self._settings.patience, own)

    def _finish(self, stage: Stage, stopped: bool) -> None:
        record, most = self._records[stage.name], self._most[stage.name]
        cut_short = record.skipped or (not stopped and record.steps < most)
        record.minutes_limit = (self._settings.max_minutes or 0) if cut_short else 0
        record.step_limit = record.steps if record.minutes_limit else most
        record.finished = True
        if record.skipped:
            log.warning("The %s stage is skipped: %s.", stage.name, record.skipped)
        elif record.best_step is None:
            log.warning(
                "No checkpoint of the %s stage passed validation; none is kept.", stage.name
            )
        elif record.worse_than_start:
            log.warning(
                "The %s stage validated worse than the weights that it began with, so those are "
                "used. --checkpoint=%s opens its own.", stage.name, stage.name,
            )  # fmt: skip
        self._state.save_latest(stage)
        self._state.write_results()

    def _log(self, stage: Stage, monitor: Monitor) -> None:
        """Fetches the logs of several steps at once, so that a device seldom waits for the host."""
        if not self._unlogged:
            return
        record = self._records[stage.name]
        found, self._unlogged = means(self._unlogged), []
        if not all(map(math.isfinite, found.values())):
            raise diverged(stage.name, record.steps)
        monitor.trained(record.steps, found)
        record.training.append({"step": record.steps, **found})
