"""What the stored runs of every job have in common."""

from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from guider.data.splits import NO_FINGERPRINTS
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import RunFolder
from guider.runs.settings import RunSettings

Settings = TypeVar("Settings", bound=RunSettings)

TRAINING_DATA = "data/train.npz"


class StoredRun(Generic[Settings]):
    """The parts of a run that need no TensorFlow."""

    job: ClassVar[str]
    stages: ClassVar[tuple[str, ...]]  # those whose best weights can be opened; RL is the last
    shape_settings: ClassVar[tuple[str, ...]]  # what a run must share with its parent
    settings_type: type[Settings]

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.description = folder, folder.describe(self.job)
        with folder.reading("run.json"):
            self.settings = self.settings_type(**self.description["settings"])
            self.tokenizer = Tokenizer(**self.description["tokenizer"])
            self.data: dict[str, Any] = self.description["data"]
        with folder.reading("vocabulary.json"):
            self.vocabulary = Vocabulary(folder.read_json("vocabulary.json"))

    @property
    def label_names(self) -> list[str]:
        return self.description.get("labels", [])

    def checkpoint(self, name: str | None) -> str:
        return self.folder.choose_checkpoint(name, self.stages)

    def fingerprints(self, key: str = "fingerprints") -> np.ndarray:
        """Of what the run and its parent trained on. Format 1 has them only for text runs."""
        if not (self.folder.path / TRAINING_DATA).exists():
            return NO_FINGERPRINTS
        return self.folder.read_arrays(TRAINING_DATA).get(key, NO_FINGERPRINTS)

    def check_child(self, settings: Settings, data: dict[str, Any]) -> None:
        """Refuses a run that could not use this one's weights."""
        unused = self.settings.unused() | settings.unused()
        for name in self.shape_settings:
            theirs, ours = getattr(self.settings, name), getattr(settings, name)
            if theirs != ours and name not in unused:
                raise UserError(f"{self.folder.path} has --{name}={theirs}, not {ours}.")

    def bequeaths(self, settings: Settings, stages: list[str]) -> list[str]:
        """Which of the `stages` behind its weights a child on the same data need not repeat."""
        return stages
