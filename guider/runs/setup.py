"""From a training command's flags to a run that is ready to start or to go on."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from guider.data.sentences import Words
from guider.data.splits import NO_PARENT, ParentData
from guider.data.text_cache import TextCache
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import Arrays, RunFolder
from guider.runs.options import no_effect
from guider.runs.parent import Parent, Start, check_same_parent
from guider.runs.plugins import NO_PLUGINS, Plugins, take_plugins
from guider.runs.progress import Progress
from guider.runs.settings import RunSettings
from guider.runs.stored import TRAINING_DATA, StoredRun

log = logging.getLogger(__name__)


_REWARD_RECORD, _PROBES = "data/reward.json", 300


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
    settings: RunSettings
    folder: RunFolder
    corpus: Any  # with a tokenizer, a vocabulary and a record
    store_data: Callable[[], None]  # writes what scoring will need
    labels: Sequence[str] = ()
    chosen: Sequence[str] = ()  # the settings that the user gave, and that are not their defaults
    parent: Mapping[str, Any] | None = None
    inherited: Sequence[str] = ()  # the stages that the parent has done for it
    start: Start | None = None  # unless the run is going on
    plugins: Plugins = NO_PLUGINS
    reward_fingerprint: Mapping[str, Any] | None = None
    extras: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # for the job's training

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
        new = wanted["settings"]
        old = {name: self.settings.default(name) for name in new} | stored["settings"]
        # A length of 0 leaves a stage out, so raising that would make another model.
        grown = [name for name, length in self.settings.lengths().items() if 0 < old[name] < length]
        new |= {name: old[name] for name in (*grown, *self.settings.unused()) if name in new}
        self.folder.check_same(stored | {"settings": {name: old[name] for name in new}}, wanted)
        progress = self.folder.surviving_progress()
        self._check_same_reward(progress)
        if progress.finished and not progress.may_go_on(self.settings.limits()):
            log.info("%s has finished. A larger limit would train it further.", self.folder.path)
            return False
        return True

    def _check_same_reward(self, progress: Progress) -> None:
        """A reward may be mended until RL has a result, or after that if its values stay."""
        rewarded = any(
            record.best_metrics.get("reward") is not None for record in progress.stages.values()
        )
        if not (self.reward_fingerprint and rewarded):
            return
        old, new = self.folder.read_json(_REWARD_RECORD), self.reward_fingerprint
        comparable = old["values"] and new["values"]
        other_values = comparable and not np.allclose(old["values"], new["values"], 1e-3, 0)
        if other_values or (progress.finished and old["code"] != new["code"]):
            raise UserError(
                f"{self.folder.path} was trained on another reward of the same name. Choose "
                f"another --run_dir; --init_from={self.folder.path} reuses its pretraining."
            )

    def store(self) -> None:
        self.folder.write_json("vocabulary.json", self.corpus.vocabulary.words, indent=0)
        self.store_data()

    def describe(self) -> None:
        origin = {"chosen": self.chosen, "parent": self.parent, "inherited": self.inherited}
        # Without their folders, which may be private.
        names = {"training_files": [path.name for path in self.settings.training_files()]}
        if self.reward_fingerprint:
            self.folder.write_json(_REWARD_RECORD, self.reward_fingerprint, indent=None)
        self.folder.start(self.job, self._identity() | origin | names)


class Request[Settings: RunSettings]:
    """A command's settings, completed from the run that it resumes or starts from.

    A setting that was left at its default keeps the default of the day that the run began.
    """

    def __init__(self, kind: type[StoredRun[Settings]], options: Mapping[str, Any]) -> None:
        options, self.plugins = take_plugins(options)
        settings_type = kind.settings_type_for(options.get("model"), self.plugins)
        typed = settings_type.create(options := _without_others(kind, settings_type, options))
        self._job, self.folder = kind.job, typed.folder()
        self.text_cache = TextCache(self.folder.path / "text.cache")
        self._chosen = [k for k, value in typed.lasting().items() if value != typed.default(k)]
        self._resumed = kind(self.folder, self.plugins) if self.folder.holds_work() else None
        self._parent, self.parent_data, implied = None, NO_PARENT, typed.implied()
        if run := self._resumed:
            check_same_parent(run, typed.init_from)
            needed = set(run.description["chosen"]) - run.settings.unused().keys()
            implied |= {k: v for k, v in run.settings.lasting().items() if k not in needed}
            if run.description["parent"]:
                self.parent_data = ParentData(run.vocabulary.words, run.fingerprints("parent"))
            self.parent_data = dataclasses.replace(self.parent_data, tokenizer=run.tokenizer.kind)
        elif typed.init_from:
            self._parent = Parent(kind, typed.init_from, self.plugins)
            implied |= (shapes := self._parent.settings_for(typed))
            self.parent_data = self._parent.data()
            settings_type = kind.settings_type_for((implied | options).get("model"), self.plugins)
            # The parent's generator may call for other defaults too.
            implied = settings_type(**settings_type.own(implied) | options).implied() | shapes
        self.settings: Settings = settings_type(**settings_type.own(implied) | options)
        self._fixed = {*implied, *options}

    def _fit_to(self, words: int, examples: int) -> None:
        """The defaults of a new run."""
        settings, fixed = self.settings, self._fixed | self.settings.unused().keys()
        fitted = settings.for_corpus(words, examples)
        changes = {k: v for k, v in fitted.items() if k not in fixed and v != getattr(settings, k)}
        if changes:
            flags = " ".join(f"--{name}={value}" for name, value in changes.items())
            log.info("For a corpus of %d words, the defaults are %s.", words, flags)
            self.settings = settings.replace(**changes)

    def setup(
        self,
        corpus: Corpus,
        words: int,
        store_held_out: Callable[[], None],
        training_data: Callable[[], Arrays] = dict,
        labels: Sequence[str] = (),
        probes: tuple[Sequence[Words], Sequence[str] | None] = ((), None),
        examples: int = 0,
    ) -> Setup:
        """`words` counts the training text's. `probes` are validation texts and their sources, to
        try a user's reward on."""

        def store_data() -> None:
            store_held_out()
            self.text_cache.save()
            marks = {
                "fingerprints": corpus.train_fingerprints,
                "parent": self.parent_data.fingerprints,
            }
            self.folder.write_arrays(TRAINING_DATA, training_data() | marks)

        if not self._resumed:
            self._fit_to(words, examples)
        parent, inherited, start, fingerprint = None, [], None, None
        if self._resumed:
            parent, inherited = (self._resumed.description[key] for key in ("parent", "inherited"))
        elif self._parent:
            start = self._parent.start(self.settings, corpus.vocabulary.words, corpus.record)
            parent, inherited = start.record, start.inherited
        if rewards := self.plugins.rewards:
            texts, sources = probes
            fingerprint = rewards.fingerprint(
                texts[:_PROBES], corpus.tokenizer, sources and sources[:_PROBES]
            )
        return Setup(
            self._job, self.settings, self.folder, corpus, store_data, labels, self._chosen, parent,
            inherited, start, self.plugins, fingerprint,
        )  # fmt: skip


def _without_others[Settings: RunSettings](
    kind: type[StoredRun[Settings]], own: type[Settings], options: dict[str, Any]
) -> dict[str, Any]:
    """Refuses the flags of the job's other methods, unless they are at their defaults."""
    others = {
        n: other for other in kind.settings_types() for n in other.names() if n not in own.names()
    }
    for name, value in options.items():
        if name in others and value != others[name].default(name):
            raise no_effect(name, f"with --model={options.get('model') or own.default('model')}")
    return {name: value for name, value in options.items() if name not in others}
