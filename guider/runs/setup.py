"""From a training command's flags to a run that is ready to start or to go on."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Protocol

import numpy as np

from guider.data.splits import NO_PARENT, ParentData
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.runs.folder import Arrays, RunFolder
from guider.runs.parent import Parent, Start, check_same_parent
from guider.runs.settings import TrainingSettings
from guider.runs.stored import TRAINING_DATA, Settings, StoredRun

log = logging.getLogger(__name__)


class Corpus(Protocol):
    @property
    def tokenizer(self) -> Tokenizer: ...
    @property
    def vocabulary(self) -> Vocabulary: ...
    @property
    def record(self) -> dict[str, Any]: ...
    @property
    def train_fingerprints(self) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class Setup:
    """A run whose input has been read and checked."""

    job: str
    settings: TrainingSettings
    folder: RunFolder
    corpus: Any  # with a tokenizer, a vocabulary and a record
    store_data: Callable[[], None]  # writes what scoring will need
    labels: Sequence[str] = ()
    chosen: Sequence[str] = ()  # the settings that the user gave, and that are not their defaults
    parent: Mapping[str, Any] | None = None
    inherited: Sequence[str] = ()  # the stages that the parent has done for it
    start: Start | None = None  # unless the run is going on

    def _identity(self) -> dict[str, Any]:
        return {
            "settings": self.settings.lasting(),
            "tokenizer": dataclasses.asdict(self.corpus.tokenizer),
            **({"labels": self.labels} if self.labels else {}),
            "data": self.corpus.record,
        }

    def needs_training(self) -> bool:
        """False for a finished run with no larger limit. Refuses other settings or other data."""
        if not self.folder.holds_work():
            return True
        stored, wanted = self.folder.describe(self.job), self._identity()
        old, new = stored["settings"], wanted["settings"]
        # A length of 0 leaves a stage out, so raising that would make another model.
        grown = [name for name, length in self.settings.lengths().items() if 0 < old[name] < length]
        new |= {name: old[name] for name in (*grown, *self.settings.unused())}
        self.folder.check_same(stored, wanted)
        progress = self.folder.surviving_progress()
        if progress.finished and not progress.may_go_on(self.settings.limits()):
            log.info("%s has finished. A larger limit would train it further.", self.folder.path)
            return False
        return True

    def store(self) -> None:
        self.folder.write_json("vocabulary.json", self.corpus.vocabulary.words, indent=0)
        self.store_data()

    def describe(self) -> None:
        origin = {"chosen": self.chosen, "parent": self.parent, "inherited": self.inherited}
        self.folder.start(self.job, self._identity() | origin)


class Request(Generic[Settings]):
    """A command's settings, completed from the run that it resumes or starts from.

    A setting that was left at its default keeps the default of the day that the run began.
    """

    def __init__(self, kind: type[StoredRun[Settings]], options: Mapping[str, Any]) -> None:
        typed = kind.settings_type.create(options)
        self._job, self.folder = kind.job, typed.folder()
        self._chosen = [
            name for name in typed.lasting() if getattr(typed, name) != typed.default(name)
        ]
        self._resumed = kind(self.folder) if self.folder.holds_work() else None
        self._parent, self.parent_data, implied = None, NO_PARENT, {}
        if run := self._resumed:
            check_same_parent(run, typed.init_from)
            needed = set(run.description["chosen"]) - run.settings.unused().keys()
            implied = {k: v for k, v in run.settings.lasting().items() if k not in needed}
            if run.description["parent"]:
                self.parent_data = ParentData(run.vocabulary.words, run.fingerprints("parent"))
        elif typed.init_from:
            self._parent = Parent(kind, typed.init_from)
            implied, self.parent_data = self._parent.settings_for(typed), self._parent.data()
        self.settings: Settings = kind.settings_type(**{**implied, **options})

    def setup(
        self,
        corpus: Corpus,
        store_held_out: Callable[[], None],
        training_data: Callable[[], Arrays] = dict,
        labels: Sequence[str] = (),
    ) -> Setup:
        def store_data() -> None:
            store_held_out()
            marks = {
                "fingerprints": corpus.train_fingerprints,
                "parent": self.parent_data.fingerprints,
            }
            self.folder.write_arrays(TRAINING_DATA, training_data() | marks)

        setup = Setup(
            self._job, self.settings, self.folder, corpus, store_data, labels, self._chosen
        )
        if self._resumed:
            stored = self._resumed.description
            return dataclasses.replace(
                setup, parent=stored["parent"], inherited=stored["inherited"]
            )
        if self._parent:
            start = self._parent.start(self.settings, corpus.vocabulary.words, corpus.record)
            return dataclasses.replace(
                setup, parent=start.record, inherited=start.inherited, start=start
            )
        return setup
