"""A run folder: everything needed to resume, sample and score, as JSON and plain arrays."""

import contextlib
import hashlib
import json
import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from guider.data.saving import PARTIAL, whole_file, write_text
from guider.errors import UserError
from guider.runs import upgrade
from guider.runs.progress import Progress
from guider.runs.samples import Sample
from guider.runs.schemas import Description, Evaluation, Header, Record, checked
from guider.runs.upgrade import FORMAT_VERSION

log = logging.getLogger(__name__)

LATEST = "latest"
START = "start"  # the weights that a run took from its parent
_DESCRIPTION = "run.json"
_LOCK = ".lock"
_RECORD = "record.json"
_RESULTS = "results.json"
_EARLIER = "earlier"
_DAMAGE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)

Arrays = dict[str, np.ndarray]


class Checkpoint(NamedTuple):
    arrays: Arrays
    stage: str
    step: int
    progress: Progress | None = None  # only `latest` has it


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in {**wanted, **stored}:
            # A file may be renamed; its hash is what identifies it.
            if key != "name":
                yield from differences(stored.get(key), wanted.get(key), key)
    elif stored != wanted:
        yield f"{name} is {stored} there and {wanted} here"


class RunFolder:
    def __init__(self, path: str | Path, flag: str = "--run_dir") -> None:
        self.path, self._flag = Path(path), flag

    @property
    def started(self) -> bool:
        return (self.path / _DESCRIPTION).is_file()

    def describe(self, *jobs: str) -> dict[str, Any]:
        """Reads run.json, refusing anything but a run of one of `jobs` in a known format."""
        if not self.started:
            raise UserError(f"{self.path} is not a run folder: it has no {_DESCRIPTION}.")
        description = self.read_json(_DESCRIPTION)
        version = description.get("format_version") if isinstance(description, dict) else None
        if not isinstance(version, int):
            raise UserError(f"{self.path} is not a run folder: it names no format version.")
        if version > FORMAT_VERSION:
            raise UserError(f"{self.path} has format {version}. Upgrade guider to open it.")
        if description.get("job") not in jobs:
            wanted = " or ".join(jobs)
            raise UserError(
                f"{self.path} holds a {description.get('job')} run, not a {wanted} run."
            )
        with self.reading(_DESCRIPTION):
            description = upgrade.upgrade_description(dict(checked(Header, description)))
            return dict(checked(Description, description))

    def check_usable(self) -> None:
        """Refuses a place that holds something other than a run."""
        # The lock file comes first and stays, so it also marks a start that was cut short.
        if not self.path.exists() or self.started or (self.path / _LOCK).exists():
            return
        if not self.path.is_dir() or any(self.path.iterdir()):
            raise UserError(
                f"{self.path} is not a run or an empty folder. Choose another {self._flag}."
            )

    def check_same(self, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
        """Refuses to go on with other settings or other data."""
        wanted = json.loads(json.dumps(wanted))
        found = [text for key in wanted for text in differences(stored.get(key), wanted[key], key)]
        if found:
            raise UserError(
                f"{self.path} holds a run with other settings or data: {'; '.join(found[:3])}. "
                f"Repeat its command, or choose another {self._flag}."
            )

    def holds_work(self) -> bool:
        """False until a step of training has been saved."""
        names = {path.stem for path in self.path.glob("checkpoints/*.npz")} - {START}
        if not self.started or names - {LATEST}:
            return self.started
        latest = self.whole_checkpoint(LATEST)
        progress = (latest and latest.progress) or self.surviving_progress()
        return any(record.steps for record in progress.stages.values())

    def clear(self) -> None:
        """Undoes a start that came to nothing."""
        for name in (_DESCRIPTION, _RESULTS):
            (self.path / name).unlink(missing_ok=True)
        for name in (LATEST, START):
            self.drop_checkpoint(name)

    def start(self, job: str, description: Mapping[str, Any]) -> None:
        """Marks the folder as a run, so it comes after the files that a run must have."""
        self.write_json(_DESCRIPTION, {"format_version": FORMAT_VERSION, "job": job, **description})

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Holds the folder for one trainer."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False, preserve_lock_file=True)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(f"Another process is training in {self.path}.") from error
        except OSError as error:
            raise UserError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            for path in self.path.glob(f"checkpoints/*{PARTIAL}"):
                path.unlink()  # left by a kill during a save
            yield
        finally:
            lock.release()

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        write_text(self.path / name, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")

    def read_json(self, name: str) -> Any:
        with self.reading(name) as path:
            return json.loads(path.read_bytes())

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with whole_file(self.path / name) as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def read_arrays(self, name: str) -> Arrays:
        with self.reading(name) as path, np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    def has_checkpoint(self, name: str) -> bool:
        return (self.path / f"checkpoints/{name}.npz").is_file()

    def drop_checkpoint(self, name: str) -> None:
        (self.path / f"checkpoints/{name}.npz").unlink(missing_ok=True)

    def write_checkpoint(self, name: str, checkpoint: Checkpoint) -> None:
        """One file holds it all, so the weights and their step cannot disagree."""
        arrays, stage, step, progress = checkpoint
        record = {"format_version": FORMAT_VERSION, "stage": stage, "step": step}
        record["progress"] = progress and progress.as_json()
        encoded = np.frombuffer(json.dumps(record).encode(), np.uint8)
        self.write_arrays(f"checkpoints/{name}.npz", {**arrays, _RECORD: encoded})

    def read_checkpoint(self, name: str) -> Checkpoint:
        arrays = self.read_arrays(f"checkpoints/{name}.npz")
        with self.reading(f"checkpoints/{name}.npz"):
            stored = dict(checked(Record, json.loads(arrays.pop(_RECORD).tobytes())))
            record = upgrade.upgrade_checkpoint(stored, self._job())
            progress = record.get("progress") and checked(Progress, record["progress"])
            return Checkpoint(arrays, record["stage"], record["step"], progress)

    def whole_checkpoint(self, name: str) -> Checkpoint | None:
        """None if it is missing or damaged."""
        try:
            return self.read_checkpoint(name)
        except UserError:
            return None

    def checkpoint_hashes(self, name: str) -> list[str]:
        """Of that checkpoint, and then of what it was before each further training."""
        file, hashes = f"checkpoints/{name}.npz", []
        for path in filter(
            Path.exists, [self.path / file, *self.path.glob(f"{_EARLIER}/*/{file}")]
        ):
            with path.open("rb") as opened:
                hashes.append(hashlib.file_digest(opened, "sha256").hexdigest())
        return hashes

    def choose_checkpoint(self, name: str | None, stages: Sequence[str]) -> str:
        """`name`, or the best weights of the last of `stages` that did not make them worse."""
        present = [stage for stage in (LATEST, START, *stages) if self.has_checkpoint(stage)]
        if not present:
            raise UserError(f"{self.path} has no checkpoint yet. Train it further.")
        if name is not None:
            stage, _, step = name.rpartition("_")
            if name not in present and not (
                stage in stages and step.isdigit() and self.has_checkpoint(name)
            ):
                only = ", ".join(present)
                raise UserError(f"{self.path} has no checkpoint {name!r}, only: {only}.")
            return name
        progress = self.read_progress()
        if present == [LATEST] and progress.finished:
            raise UserError(
                f"No checkpoint of {self.path} passed validation. "
                "--checkpoint=latest opens its last weights all the same."
            )
        worse = [stage for stage, record in progress.stages.items() if record.worse_than_start]
        better = [stage for stage in present if stage not in (LATEST, *worse)]
        chosen = (better or present)[-1]
        if chosen in progress.stages and progress.stages[chosen].stale:
            log.info(
                "Opening %s as it was: an earlier stage has improved since, and the run has not "
                "finished. --checkpoint=latest has its newest weights.", chosen,
            )  # fmt: skip
        return chosen

    def write_results(self, progress: Progress, **facts: object) -> None:
        self.write_json(_RESULTS, {"format_version": FORMAT_VERSION, **facts, **progress.as_json()})

    def read_progress(self) -> Progress:
        if not (self.path / _RESULTS).is_file():
            return Progress()
        stored = self.read_json(_RESULTS)
        with self.reading(_RESULTS):
            return checked(
                Progress, upgrade.upgrade_progress(dict(checked(Record, stored)), self._job())
            )

    def surviving_progress(self) -> Progress:
        """For training, which can do without results.json."""
        try:
            return self.read_progress()
        except UserError:
            return Progress()

    def set_aside(self, number: int) -> Path:
        """Copies the run as it stands to a run folder inside it. Its evaluations move there."""
        copy = self.path / _EARLIER / str(number)
        if not copy.exists():
            partial = copy.with_suffix(PARTIAL)
            shutil.rmtree(partial, ignore_errors=True)
            left_out = _EARLIER, _LOCK, "tensorboard", "judges", "*.cache", f"*{PARTIAL}"
            ignore = shutil.ignore_patterns(*left_out)
            shutil.copytree(self.path, partial, symlinks=True, ignore=ignore)
            partial.rename(copy)
            shutil.rmtree(self.path / "evaluations", ignore_errors=True)
        return copy

    def tensorboard(self, times_extended: int) -> Path:
        """Further training repeats step numbers, so it is a run of its own there."""
        return self.path / "tensorboard" / (f"further_{times_extended}" if times_extended else "")

    def _job(self) -> str:
        return self.read_json(_DESCRIPTION).get("job") if self.started else ""

    def keep_evaluation(self, scores: Mapping[str, Any], samples: Sequence[Sample]) -> None:
        """Named by its scores, so the same evaluation is kept only once."""
        name = hashlib.sha256(json.dumps(scores).encode()).hexdigest()[:16]
        kept = {"format_version": FORMAT_VERSION, "scores": scores, "samples": samples}
        try:
            self.write_json(f"evaluations/{name}.json", kept, indent=None)
        except UserError as error:
            log.info("%s The report will lack these scores.", error)

    def read_evaluations(self) -> list[dict[str, Any]]:
        """The oldest first."""
        paths = sorted(self.path.glob("evaluations/*.json"), key=lambda path: path.stat().st_mtime)
        stages, found = self.read_progress().as_json()["stages"], []
        for name in (f"evaluations/{path.name}" for path in paths):
            with self.reading(name):
                found.append(
                    upgrade.upgrade_evaluation(
                        dict(checked(Evaluation, self.read_json(name))), stages
                    )
                )
        return found

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except _DAMAGE as error:
            raise UserError(f"{self.path / name} is missing or damaged.") from error
