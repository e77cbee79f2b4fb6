"""Reads runs of any job for the report, and groups those that can be compared."""

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from guider.reporting.published import Rows
from guider.reporting.tables import Row, Table
from guider.runs.folder import RunFolder
from guider.runs.progress import Progress, StageRecord
from guider.runs.samples import Sample

_POLICY_KEYS = ("reward", "validation_reward", "policy_kl", "policy_loss")


@dataclasses.dataclass(frozen=True)
class Presentation:
    """How the report shows a job."""

    title: str
    scores: Sequence[str]
    # From a data set's name to the paper's figures, and what they were measured on.
    published: Callable[[str | None], tuple[Rows, str]]


@dataclasses.dataclass(frozen=True)
class Summary:
    name: str
    description: dict[str, Any]
    progress: Progress
    evaluations: list[dict[str, Any]]

    @property
    def job(self) -> str:
        return self.description["job"]

    @property
    def data_size(self) -> str:
        data = self.description["data"]
        unit = next(unit for unit in ("images", "sentences", "texts") if f"train_{unit}" in data)
        share = data.get("share_of_published", 1)
        part = f" ({share:.0%} of the published set)" if share != 1 else ""
        return f"{data[f'train_{unit}']:,} training {unit}{part}"

    @property
    def data_name(self) -> str:
        """Format 1 named only a text run's file."""
        known = self.description["data"].get("files", {}).get("train", {}).get("name", "own data")
        files = " and ".join(self.description.get("training_files", ())) or known
        return self.description["settings"]["dataset"] or files

    @property
    def scores(self) -> list[Row]:
        """Every evaluation, or if there is none, the validation of the kept weights."""
        found = [evaluation["scores"] for evaluation in self.evaluations]
        if not found and (kept := self._kept()):
            name, stage = kept
            row = {"step": stage.best_step, **stage.best_metrics}
            model = self.description["settings"]["model"]
            found = [row | {"model": model, "stage": name, "split": "valid, in training"}]
        usual = ("top_p", 1)
        return [{"run": self.name} | dict(p for p in row.items() if p != usual) for row in found]

    @property
    def samples(self) -> tuple[list[Sample], Row]:
        """Those of the newest evaluation, or else of training, and the scores beside them."""
        if self.evaluations:
            return self.evaluations[-1]["samples"], self.scores[-1]
        kept = self._kept()
        return (kept[1].samples, {**self.scores[0], "temperature": None}) if kept else ([], {})

    def _kept(self) -> tuple[str, StageRecord] | None:
        shown = [(name, r) for name, r in self.progress.stages.items() if r.samples and r.improved]
        return shown[-1] if shown else None


@dataclasses.dataclass(frozen=True)
class Group:
    """Runs of one job on the same data."""

    presentation: Presentation
    runs: list[Summary]

    @property
    def title(self) -> str:
        return f"{self.presentation.title}: {self.runs[0].data_name}, {self.runs[0].data_size}"

    @property
    def published(self) -> tuple[Rows, str]:
        return self.presentation.published(self.runs[0].description["settings"]["dataset"])

    @property
    def table(self) -> Table:
        ours = [row for run in self.runs for row in run.scores]
        quoted = [{"run": "Paper", "model": name, **row} for name, row in self.published[0].items()]
        keys = ("run", "model", "stage", "step", "split", *_POLICY_KEYS, *self.presentation.scores)
        return Table(keys, ours + quoted)

    @property
    def sweeps(self) -> dict[str, Row]:
        """The longest of each checkpoint on each split."""
        rows = [row for run in self.runs for row in run.scores if "sweep" in row]
        rows.sort(key=lambda row: len(row["sweep"]))
        return {f"{row['run']} ({row['stage']}, {row['split']})": row for row in rows}


def short_names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that they share, so as not to say where they are kept."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(shared).as_posix() for path in whole]


def read_groups(paths: Sequence[Path], jobs: Mapping[str, Presentation]) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for name, path in dict(zip(short_names(paths), paths, strict=True)).items():
        folder = RunFolder(path)
        parts = folder.describe(*jobs), folder.read_progress(), folder.read_evaluations()
        with folder.reading("results.json"):
            run = Summary(name, *parts)
            key = run.job, run.data_size, _identity(run.description["data"])
            _ = run.data_name, run.scores, run.samples  # so that a damaged run is named now
        groups.setdefault(key, Group(jobs[run.job], [])).runs.append(run)
    return list(groups.values())


def _identity(record: Row) -> str:
    hashes = [file["sha256"] for file in record.get("files", {}).values()]
    return str(
        hashes or [value for key, value in record.items() if key.endswith(("hash", "sha256"))]
    )
