"""Runs under one folder that share their settings, with scores that are computed only once."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from guider.runs.folder import RunFolder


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
