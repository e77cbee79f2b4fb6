"""What the stored runs of every job have in common."""

import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from guider.data.splits import NO_FINGERPRINTS
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import START, RunFolder
from guider.runs.plugins import NO_PLUGINS, Plugins, take_plugins
from guider.runs.schemas import checked
from guider.runs.settings import RunSettings

TRAINING_DATA = "data/train.npz"


class StoredRun[Settings: RunSettings]:
    """The parts of a run that need no TensorFlow."""

    job: ClassVar[str]
    auxiliary_stages: ClassVar[tuple[str, ...]] = ()  # which leave the generator as it was
    shape_settings: ClassVar[tuple[str, ...]]  # what a run must share with its parent
    settings_type: type[Settings]

    @classmethod
    def settings_types(cls) -> list[type[Settings]]:
        """Those of all its built-in methods."""
        return [cls.settings_type]

    @classmethod
    def settings_type_for(cls, model: str | None, plugins: Plugins) -> type[Settings]:
        return cls.settings_type

    @classmethod
    def unused_among(cls, options: Mapping[str, Any]) -> dict[str, str]:
        """Those of `options` that the others leave without effect, each with its cause."""
        named, plugins = take_plugins(options)
        kind = cls.settings_type_for(named.get("model"), plugins)
        settings = kind(**kind.own(named))
        others = {name for other in cls.settings_types() for name in other.names()}
        cause = f"with --model={settings.model}"
        unused = dict.fromkeys(others - set(kind.names()), cause) | settings.unused()
        return {name: unused[name] for name in options if name in unused}

    @classmethod
    def in_effect(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """For options that several models share."""
        unused = cls.unused_among(options)
        return {name: value for name, value in options.items() if name not in unused}

    def __init__(self, folder: RunFolder, plugins: Plugins = NO_PLUGINS) -> None:
        self.folder, self.description, self.plugins = folder, folder.describe(self.job), plugins
        stored = self.description["settings"]
        kind = self.settings_type_for(stored["model"], plugins)
        self.settings = kind(**kind.own(stored))
        self.tokenizer = Tokenizer(**self.description["tokenizer"])
        self.data: dict[str, Any] = self.description["data"]
        with folder.reading("vocabulary.json"):
            self.vocabulary = Vocabulary(checked(list[str], folder.read_json("vocabulary.json")))

    @property
    def tokens(self) -> Vocabulary:
        """What the model's ids stand for."""
        return self.vocabulary

    @property
    def label_names(self) -> list[str]:
        return self.description.get("labels", [])

    @property
    def stages(self) -> list[str]:
        """Those whose best weights can be opened."""
        return [name for name in self.settings.stage_names if name not in self.auxiliary_stages]

    def checkpoint_before(self, stage: str) -> str:
        """The one that `stage` began from."""
        records = self.folder.read_progress().stages
        earlier = itertools.takewhile(lambda name: name != stage, records)
        return [START, *(name for name in earlier if records[name].improved)][-1]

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
        for name in self.settings.own(settings.own(dict.fromkeys(self.shape_settings))):
            theirs, ours = getattr(self.settings, name), getattr(settings, name)
            if theirs != ours and name not in unused:
                raise UserError(f"{self.folder.path} has --{name}={theirs}, not {ours}.")

    def bequeaths(self, settings: Settings, stages: list[str]) -> list[str]:
        """Which of the `stages` behind its weights a child on the same data need not repeat."""
        return stages
