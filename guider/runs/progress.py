"""How far a run has come, as results.json and the latest checkpoint hold it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from guider.runs.samples import Sample

Limits = Mapping[str, float | None]


@dataclasses.dataclass
class StageRecord:
    """A stage is attempted again when an earlier one improves. It keeps the new curves."""

    steps: int = 0
    planned_steps: int = 0
    finished: bool = False
    skipped: str | None = None  # why
    training: list[dict[str, float]] = dataclasses.field(default_factory=list)
    validation: list[dict[str, float]] = dataclasses.field(default_factory=list)

    seconds: float = 0.0
    overhead_seconds: float = 0.0  # the part of them spent on validation and checkpoints
    earlier_seconds: float = 0.0  # the part spent before the stage was last reopened
    step_seconds: float = 0.0  # the pace, by which a time budget becomes steps
    validation_seconds: float = 0.0
    borrowed_time: bool = False

    # What ended the stage. It has room to go on once both are exceeded.
    step_limit: int = 0
    minutes_limit: float = 0.0  # 0 unless time cut it short
    stale: bool = False  # an earlier stage has improved since this one began

    start_score: float | None = None  # of the weights that it began with
    top_score: float | None = None  # of this attempt
    validations_since_best: int = 0

    # Of the stage's checkpoint.
    best_step: int | None = None
    best_score: float | None = None
    best_metrics: dict[str, float] = dataclasses.field(default_factory=dict)
    samples: list[Sample] = dataclasses.field(default_factory=list)
    best_is_earlier: bool = False  # from an attempt that this one has not beaten
    reliable: bool = True  # False for a reward model that is no better than chance

    @property
    def begun(self) -> bool:
        return bool(self.finished or self.steps or self.validation or self.best_step)

    @property
    def worse_than_start(self) -> bool:
        if self.best_score is None or self.start_score is None:
            return False
        return self.best_score < self.start_score

    @property
    def improved(self) -> bool:
        """Whether its checkpoint is to be used in place of the weights that it began with."""
        return self.best_step is not None and not self.worse_than_start

    @property
    def cut_short_at_chance(self) -> bool:
        return bool(self.minutes_limit) and not self.reliable

    def has_room(self, most_steps: int, max_minutes: float | None) -> bool:
        return most_steps > self.step_limit and (max_minutes or math.inf) > self.minutes_limit

    def rewind(self, step: int) -> None:
        """Opens the stage again, at its best step or at 0."""
        if self.finished:
            self.earlier_seconds, self.borrowed_time = self.seconds, False
        self.steps, self.validations_since_best = step, 0
        self.finished, self.stale, self.skipped = False, False, None
        self.training = [row for row in self.training if row["step"] <= step]
        self.validation = [row for row in self.validation if step and row["step"] <= step]
        self.top_score = self.best_score if step else None
        if not step:
            self.start_score, self.best_is_earlier = None, self.best_step is not None

    def forget_best(self) -> None:
        self.best_step = self.best_score = self.top_score = None
        self.best_metrics, self.samples, self.best_is_earlier = {}, [], False


@dataclasses.dataclass
class Progress:
    stages: dict[str, StageRecord] = dataclasses.field(default_factory=dict)
    finished: bool = False
    limits: Limits | None = None  # of the last command that trained, if they are known
    times_extended: int = 0

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"stages": {name: vars(part) for name, part in self.stages.items()}}

    def may_go_on(self, limits: Limits) -> bool:
        """False if none of `limits` is larger than it was."""
        if self.limits is None:
            return True
        old = self.limits
        return any((new or math.inf) > (old.get(name) or math.inf) for name, new in limits.items())
