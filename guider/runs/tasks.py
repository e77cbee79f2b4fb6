"""The guider paper's three jobs, and which of them a set of flags is for."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from guider.errors import UserError
from guider.runs.caption_run import StoredCaptionRun
from guider.runs.caption_settings import CaptionDataSettings, CaptionScoringSettings
from guider.runs.folder import RunFolder
from guider.runs.options import Options
from guider.runs.settings import DataSettings
from guider.runs.stored import StoredRun
from guider.runs.style_run import StoredStyleRun
from guider.runs.style_settings import StyleDataSettings, StyleScoringSettings
from guider.runs.text_run import StoredTextRun
from guider.runs.text_settings import RunScoringSettings, TextDataSettings


class Task(NamedTuple):
    stored: type[StoredRun[Any]]
    data: type[DataSettings]
    scoring: type[Options]


TASKS = {
    "text": Task(StoredTextRun, TextDataSettings, RunScoringSettings),
    "caption": Task(StoredCaptionRun, CaptionDataSettings, CaptionScoringSettings),
    "style": Task(StoredStyleRun, StyleDataSettings, StyleScoringSettings),
}
_DATASETS = {
    dataset: name
    for name, task in TASKS.items()
    for dataset in task.data.__dataclass_fields__["dataset"].metadata["choices"]
}
_TELLING_FLAGS = {"images": "caption", "features_file": "caption", "style_files": "style"}


def task_of(options: Mapping[str, Any]) -> str:
    """As --task says, or as the data implies."""
    dataset, task = options.get("dataset"), options.get("task")
    for flag, value, known in (("dataset", dataset, _DATASETS), ("task", task, TASKS)):
        if value is not None and value not in known:
            raise UserError(f"Unknown --{flag} {value!r}. Choose from: {', '.join(known)}.")
    if dataset and task and _DATASETS[dataset] != task:
        raise UserError(f"--dataset={dataset} is for --task={_DATASETS[dataset]}, not {task}.")
    implied = [name for flag, name in _TELLING_FLAGS.items() if options.get(flag)]
    return task or _DATASETS.get(dataset) or next(iter(implied), "text")


def _names(group: type[Options]) -> set[str]:
    return {field.name for field in dataclasses.fields(group)}


def refuse_foreign(options: Mapping[str, Any], task: str) -> None:
    """Names a flag that belongs to another job."""
    groups = {name: _names(other.stored.settings_type) for name, other in TASKS.items()}
    for flag in options.keys() - groups[task]:
        if owners := [name for name, flags in groups.items() if flag in flags]:
            raise UserError(f"--{flag} is for --task={' or '.join(owners)}, not {task}.")


def open_run(folder: RunFolder) -> StoredRun[Any]:
    return TASKS[folder.describe(*TASKS)["job"]].stored(folder)
