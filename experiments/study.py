"""MaskGAN runs that share a corpus and settings, with scores that are computed only once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from guider.runs.folder import RunFolder
from guider.runs.judge_settings import ClassifierSettings
from maskgan import api
from maskgan.run import load_corpus
from maskgan.settings import MaskGanSettings
from maskgan.trained import TrainedMaskGan


class Study:
    def __init__(self, classifier: ClassifierSettings, options: dict[str, Any]) -> None:
        self.classifier, self._options = classifier, options
        self.settings = MaskGanSettings.create(options)
        self.corpus = load_corpus(self.settings)
        self._root = Path(self.settings.run_dir or "runs/imdb")
        # Refuses other settings, which the stored scores would not reflect.
        self._scores = RunFolder(self._root / "scores")
        description = {"settings": self.settings.lasting() | classifier.lasting()}
        if self._scores.needs_training("study", description):
            self._scores.start("study", description)

    def train(self, name: str, start: str | None, stages: str, **changes: Any) -> None:
        """`start` is another run of the study and one of its stages, as in "lm:lm"."""
        source = start and str(self._root / start)
        place = {"run_dir": self._root / name, "init_from": source, "stages": stages}
        api.train(self.corpus, **self._options | place | changes)

    def load(self, name: str) -> TrainedMaskGan:
        return api.load(self._root / name)

    def scores(self, name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not (self._scores.path / f"{name}.json").exists():
            self._scores.write_json(f"{name}.json", measure())
        return self._scores.read_json(f"{name}.json")
