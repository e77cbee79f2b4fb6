"""Turns a time budget into a number of steps, since schedules count steps."""

import time


class StepPlan:
    """Revises a stage's length from the pace of its own steps."""

    def __init__(self, most: int, seconds: float | None, validate_every: int) -> None:
        self._most, self._every = most, validate_every
        self._deadline = None if seconds is None else time.monotonic() + seconds
        self._timed_steps, self._step_seconds = -1, 0.0
        self.validation_seconds = 0.0

    def after_step(self, step: int, seconds: float) -> int:
        """The steps that the stage should have, now that `step` of them are done."""
        if self._deadline is None:
            return self._most
        left = self._deadline - time.monotonic() - self.validation_seconds
        self._timed_steps += 1
        if not self._timed_steps:  # the first step pays for tracing, so it shows no pace
            return self._most if left > 0 else step
        self._step_seconds += (seconds - self._step_seconds) / min(self._timed_steps, 200)
        pace = self._step_seconds + self.validation_seconds / self._every
        return min(self._most, step + max(0, int(left / pace)))
