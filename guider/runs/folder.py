"""A run folder: everything needed to resume, sample and score, as JSON and plain arrays."""

import contextlib
import hashlib
import json
import logging
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from guider.data.saving import whole_file, write_text
from guider.errors import UserError
from guider.runs.samples import Sample

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
LATEST = "latest"
_DESCRIPTION = "run.json"
_LOCK = ".lock"
_RECORD = "record.json"
_DAMAGE = (
    OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip

Arrays = dict[str, np.ndarray]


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
        return description

    def check_usable(self) -> None:
        """Refuses a place that holds something other than a run."""
        # The lock file comes first and stays, so it also marks a start that was cut short.
        if not self.path.exists() or self.started or (self.path / _LOCK).exists():
            return
        if not self.path.is_dir() or any(self.path.iterdir()):
            raise UserError(
                f"{self.path} is not a run or an empty folder. Choose another {self._flag}."
            )

    def needs_training(self, job: str, description: Mapping[str, Any]) -> bool:
        """False for a finished run. Refuses to resume one with other settings or other data."""
        if not self.started:
            return True
        stored = self.describe(job)
        wanted = json.loads(json.dumps(description))
        found = [text for key in wanted for text in differences(stored.get(key), wanted[key], key)]
        if found:
            raise UserError(
                f"{self.path} holds a run with other settings or data: {'; '.join(found[:3])}. "
                f"Repeat its command, or choose another {self._flag}."
            )
        if finished := self.read_results()["finished"]:
            log.info("%s has finished, and is left as it is.", self.path)
        return not finished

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
            np.savez(file, allow_pickle=False, **arrays)

    def read_arrays(self, name: str) -> Arrays:
        with self.reading(name) as path, np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    def has_checkpoint(self, name: str) -> bool:
        return (self.path / f"checkpoints/{name}.npz").is_file()

    def write_checkpoint(self, name: str, arrays: Arrays, record: Mapping[str, Any]) -> None:
        """One file holds both, so the weights and their step cannot disagree."""
        encoded = np.frombuffer(json.dumps(record).encode(), np.uint8)
        self.write_arrays(f"checkpoints/{name}.npz", {**arrays, _RECORD: encoded})

    def read_checkpoint(self, name: str) -> tuple[Arrays, dict[str, Any]]:
        arrays = self.read_arrays(f"checkpoints/{name}.npz")
        with self.reading(f"checkpoints/{name}.npz"):
            record = json.loads(arrays.pop(_RECORD).tobytes())
        return arrays, record

    def choose_checkpoint(self, name: str | None, stages: tuple[str, ...]) -> str:
        """`name`, or the best weights of the last of `stages` that has any."""
        present = [stage for stage in (LATEST, *stages) if self.has_checkpoint(stage)]
        if not present:
            raise UserError(f"{self.path} has no checkpoint yet. Train it further.")
        if name is not None and name not in present:
            raise UserError(f"{self.path} has no checkpoint {name!r}, only: {', '.join(present)}.")
        if name is None and present == [LATEST] and self.read_results()["finished"]:
            raise UserError(
                f"No checkpoint of {self.path} passed validation. "
                "--checkpoint=latest opens its last weights all the same."
            )
        return name or present[-1]

    def write_results(self, results: Mapping[str, Any]) -> None:
        self.write_json("results.json", {"format_version": FORMAT_VERSION, **results})

    def read_results(self) -> dict[str, Any]:
        if not (self.path / "results.json").is_file():
            return {"finished": False, "stages": {}}
        return self.read_json("results.json")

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
        return [self.read_json(f"evaluations/{path.name}") for path in paths]

    @contextlib.contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except _DAMAGE as error:
            raise UserError(f"{self.path / name} is missing or damaged.") from error
