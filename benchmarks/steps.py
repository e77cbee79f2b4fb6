"""Builds a job's training with no run folder, and takes its steps."""

import itertools
import pkgutil
from collections.abc import Mapping
from typing import Any

from benchmarks.timing import Work
from guider.engine.cluster import Cluster
from guider.engine.logs import StepLogs
from guider.engine.stage import Stage
from guider.jobs.table import JOBS
from guider.runs.plugins import NO_PLUGINS

HALF_WAY = 0.5  # through a stage's schedules
_STEPS_AHEAD = 200  # more than a benchmark takes


def fresh_training(job_name: str, options: Mapping[str, Any], corpus: Any = None) -> Any:
    """Those of `options` that the model has no use for are left out."""
    job = JOBS[job_name]
    kind = job.stored.settings_type_for(options.get("model"), NO_PLUGINS)
    settings = kind.create(job.stored.in_effect(options))
    build = pkgutil.resolve_name(job.training)
    return build(settings, corpus or job.load_corpus(settings), Cluster(settings))


def own_step(stage: Stage, step: int) -> StepLogs:
    """Without a discriminator's turn."""
    return stage.own_step(step, HALF_WAY)


def steps_of_each_shape(stage: Stage) -> list[int]:
    """The first step with each shape of batch."""
    first: dict[tuple, int] = {}
    for step in range(_STEPS_AHEAD):
        columns = stage.batch(step, HALF_WAY).values()
        first.setdefault(tuple(column.shape for column in columns), step)
    return list(first.values())


def warm_up(stage: Stage, steps: int) -> None:
    for step in range(steps):
        own_step(stage, step)


def stepping(stage: Stage, batch_size: int, steps: int) -> Work:
    """Further steps of a stage. Each shape is compiled now, so that no timed round pays for it."""
    for step in steps_of_each_shape(stage):
        own_step(stage, step)
    counter = itertools.count()

    def work() -> float:
        for _ in range(steps):
            logs = own_step(stage, next(counter))
        logs["loss"]  # waits for a GPU
        return steps * batch_size

    return work
