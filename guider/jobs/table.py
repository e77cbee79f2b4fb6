"""The one table of jobs, and which of them a set of flags is for."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from guider.errors import UserError
from guider.jobs.job import Job

_HOMES = ("guider.jobs.text", "guider.jobs.caption", "guider.jobs.style", "maskgan")

JOBS: dict[str, Job] = {
    job.name: job for job in (pkgutil.resolve_name(f"{home}.job:JOB") for home in _HOMES)
}
# Those of guider's commands, which --task chooses among. MaskGAN has commands of its own.
GUIDER_JOBS = {name: job for name, job in JOBS.items() if "task" in job.data_settings.names()}
_DATASETS = {
    dataset: name
    for name, job in GUIDER_JOBS.items()
    for dataset in job.data_settings.rules("dataset").choices
}


def job_of(options: Mapping[str, Any]) -> Job:
    """As --task says, or as the data implies."""
    dataset, task = options.get("dataset"), options.get("task")
    for flag, value, known in (("dataset", dataset, _DATASETS), ("task", task, GUIDER_JOBS)):
        if value is not None and value not in known:
            raise UserError(f"Unknown --{flag} {value!r}. Choose from: {', '.join(known)}.")
    if dataset and task and _DATASETS[dataset] != task:
        raise UserError(f"--dataset={dataset} is for --task={_DATASETS[dataset]}, not {task}.")
    implied = [name for name, job in JOBS.items() if any(map(options.get, job.telling_flags))]
    return JOBS[task or _DATASETS.get(dataset or "") or next(iter(implied), "text")]


def _flags(job: Job) -> set[str]:
    return {name for kind in job.stored.settings_types() for name in kind.names()}


def refuse_foreign(options: Mapping[str, Any], job: Job) -> None:
    """Names a flag that belongs to another job."""
    for flag in options.keys() - _flags(job):
        if owners := [name for name, other in GUIDER_JOBS.items() if flag in _flags(other)]:
            raise UserError(f"--{flag} is for --task={' or '.join(owners)}, not {job.name}.")
