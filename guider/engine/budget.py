"""Shares a time budget out over the stages, as steps, since schedules count steps."""

import time
from collections.abc import Sequence

from guider.engine.stage import Stage
from guider.runs.progress import Progress, StageRecord

_PACE_WINDOW = 200  # steps


def seconds_unspent(max_minutes: float, progress: Progress) -> float:
    return 60 * max_minutes - sum(record.seconds for record in progress.stages.values())


def seconds_left(
    max_minutes: float | None, pending: Sequence[Stage], progress: Progress
) -> float | None:
    """For the first of the `pending` stages. What an earlier one left unused goes to the later."""
    if max_minutes is None:
        return None
    record = progress.stages[pending[0].name]
    share = pending[0].time_share + (pending[-1].time_share / 2 if record.borrowed_time else 0)
    share /= sum(stage.time_share for stage in pending)
    used = record.seconds - record.earlier_seconds
    return (seconds_unspent(max_minutes, progress) + used) * share - used


class StepPlan:
    """Revises a stage's length from its pace. The record keeps that, so resuming moves no rate."""

    def __init__(
        self, record: StageRecord, most: int, seconds: float | None, validate_every: int
    ) -> None:
        self._record, self._most, self._every = record, most, validate_every
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._traced = False

    def time_step(self, seconds: float) -> None:
        record = self._record
        if self._traced:  # the first step pays for tracing, so it shows no pace
            weight = min(record.steps - 1, _PACE_WINDOW) if record.step_seconds else 1
            record.step_seconds += (seconds - record.step_seconds) / weight
        self._traced = True

    def steps(self) -> int:
        """The steps that the stage should have in all."""
        record = self._record
        if self._deadline is None:
            return self._most
        left = self._deadline - time.monotonic() - record.validation_seconds
        if left <= 0:
            return min(self._most, max(record.steps, 1))
        if not record.step_seconds:
            return self._most
        pace = record.step_seconds + record.validation_seconds / self._every
        return int(min(self._most, max(record.steps + left / pace, 1)))
