"""What the runs of every job have in common, before training and after it."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import Arrays, RunFolder, differences
from guider.runs.settings import TrainingSettings

Settings = TypeVar("Settings", bound=TrainingSettings)


@dataclasses.dataclass(frozen=True)
class Setup:
    """A run whose input has been read and checked."""

    job: str
    settings: TrainingSettings
    folder: RunFolder
    corpus: Any  # with a tokenizer, a vocabulary and a record
    store_data: Callable[[], None]  # writes what scoring will need
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # more for run.json
    weights: Arrays | None = None  # to start from
    inherited: Sequence[str] = ()  # the stages that those weights have been through

    @property
    def description(self) -> dict[str, Any]:
        return {
            "settings": self.settings.lasting(),
            "tokenizer": dataclasses.asdict(self.corpus.tokenizer),
            **self.facts,
            "data": self.corpus.record,
        }

    def needs_training(self) -> bool:
        return self.folder.needs_training(self.job, self.description)

    def start(self) -> None:
        self.folder.write_json("vocabulary.json", self.corpus.vocabulary.words, indent=0)
        self.store_data()
        self.folder.start(self.job, self.description)


class StoredRun(Generic[Settings]):
    """The parts of a run that need no TensorFlow."""

    job: ClassVar[str]
    stages: ClassVar[tuple[str, ...]]  # those whose best weights can be opened, in order
    settings_type: type[Settings]

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.description = folder, folder.describe(self.job)
        with folder.reading("run.json"):
            self.settings = self.settings_type.create(self.description["settings"])
            self.tokenizer = Tokenizer(**self.description["tokenizer"])
            self.data: dict[str, Any] = self.description["data"]
        with folder.reading("vocabulary.json"):
            self.vocabulary = Vocabulary(folder.read_json("vocabulary.json"))

    def checkpoint(self, name: str | None) -> str:
        return self.folder.choose_checkpoint(name, self.stages)

    def check_shared(self, settings: Settings, names: Iterable[str]) -> None:
        """Refuses to start a run with `settings` from this one, if any of `names` differs."""
        for name in names:
            theirs, ours = getattr(self.settings, name), getattr(settings, name)
            if theirs != ours:
                raise UserError(f"{self.folder.path} has --{name}={theirs}, not {ours}.")

    def check_same_data(self, corpus: Any) -> None:
        found = list(differences(self.data, corpus.record))
        if self.vocabulary.words != corpus.vocabulary.words:
            found.append("its words")
        if found:
            raise UserError(f"{self.folder.path} was trained on other data: {found[0]}.")

    def has_finished(self, stage: str) -> bool:
        return self.folder.read_results()["stages"].get(stage, {}).get("finished", False)

    def finished_weights(self, stage: str) -> Arrays:
        if not self.has_finished(stage):
            raise UserError(f"{self.folder.path} has no finished {stage} stage of its own.")
        return self.folder.read_checkpoint(stage)[0]
