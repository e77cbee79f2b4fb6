"""MaskGAN runs that share a corpus and settings."""

from typing import Any

from experiments.study import Study
from guider.runs.folder import RunFolder
from guider.runs.judge_settings import ClassifierSettings
from maskgan import api
from maskgan.run import StoredMaskGanRun, load_corpus
from maskgan.settings import MaskGanSettings
from maskgan.trained import TrainedMaskGan


class MaskGanStudy(Study):
    def __init__(self, classifier: ClassifierSettings, options: dict[str, Any]) -> None:
        self.classifier, self._options = classifier, options
        self.settings = settings = MaskGanSettings.create(options)
        self.corpus = load_corpus(settings)
        super().__init__(settings.run_dir or "runs/imdb", settings.lasting() | classifier.lasting())

    def train(self, name: str, start: str | None, stages: str, **changes: Any) -> None:
        """`start` is another run of the study and one of its stages, as in "lm:lm"."""
        source = start and str(self.root / start)
        place = {"run_dir": self.root / name, "init_from": source, "stages": stages}
        api.train(self.corpus, **StoredMaskGanRun.in_effect(self._options | place | changes))

    def load(self, name: str) -> TrainedMaskGan:
        """The run's own last stage, even if it is worse than its start."""
        *_, stage = RunFolder(self.root / name).read_progress().stages
        return api.load(self.root / name, checkpoint=stage)
