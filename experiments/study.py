"""Runs under one folder that share their settings, with scores that are computed only once."""

import concurrent.futures
import json
import multiprocessing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from guider.data.saving import write_text
from guider.runs.folder import RunFolder

Row = dict[str, Any]


def in_own_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """For work that compiles: a process keeps every program until it ends."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own:
        return own.submit(function, *arguments).result()


class ResultsFile:
    """Gains each row as it finishes, and keeps its other rows. `summarise` adds figures of all."""

    def __init__(
        self, path: str, summarise: Callable[[Mapping[str, Row]], Row] = lambda rows: {}
    ) -> None:
        self._path, self._summarise = Path(path), summarise

    @property
    def rows(self) -> dict[str, Row]:
        return json.loads(self._path.read_bytes())["rows"] if self._path.exists() else {}

    def keep(self, name: str, row: Row) -> None:
        rows = self.rows | {name: row}
        whole = self._summarise(rows) | {"rows": rows}
        write_text(self._path, json.dumps(whole, indent=1, ensure_ascii=False) + "\n")


class Study:
    def __init__(self, root: str, settings: Mapping[str, Any]) -> None:
        self.root = Path(root)
        # Refuses other settings, which the stored scores would not reflect.
        self._scores = RunFolder(self.root / "scores")
        if self._scores.started:
            self._scores.check_same(self._scores.read_json("run.json"), {"settings": settings})
        else:
            self._scores.start("study", {"settings": settings})

    def has(self, name: str) -> bool:
        return (self._scores.path / f"{name}.json").exists()

    def kept(self, name: str) -> dict[str, Any]:
        return self._scores.read_json(f"{name}.json")

    def scores(self, name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not self.has(name):
            self._scores.write_json(f"{name}.json", measure())
        return self.kept(name)
