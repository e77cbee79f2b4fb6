"""The one way to start a run from another: --init_from=RUN or RUN:CHECKPOINT."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

from guider.data.spacing import JOINER, plain
from guider.data.splits import ParentData
from guider.errors import UserError
from guider.runs.folder import START, Checkpoint, RunFolder, differences
from guider.runs.plugins import Plugins
from guider.runs.settings import RunSettings
from guider.runs.stored import StoredRun

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Start:
    """A parent's weights, with the words and labels that their rows stand for."""

    checkpoint: Checkpoint
    words: list[str]
    labels: list[str]
    inherited: list[str]  # the stages that the child need not run
    record: dict[str, Any]  # for the child's run.json


def _split(init_from: str) -> tuple[Path, str | None]:
    path, _, checkpoint = init_from.rpartition(":")
    if path and checkpoint.isidentifier() and not Path(init_from).exists():
        return Path(path), checkpoint
    return Path(init_from), None


class Parent:
    def __init__(self, kind: type[StoredRun[Any]], init_from: str, plugins: Plugins) -> None:
        path, self._named = _split(init_from)
        self.run = kind(RunFolder(path), plugins)
        self._progress = self.run.folder.read_progress()

    def settings_for(self, child: RunSettings) -> dict[str, Any]:
        """What a child takes from its parent, unless it is told otherwise."""
        implied = {k: v for k, v in self.run.settings if k in self.run.shape_settings}
        if not child.dataset:  # which has a tokeniser of its own
            implied["tokenizer"] = self.run.settings.tokenizer
            implied["lowercase"] = self.run.tokenizer.lowercase or self.run.settings.lowercase
        return implied

    def data(self) -> ParentData:
        run = self.run
        kind = None if run.settings.dataset else run.tokenizer.kind
        return ParentData(run.vocabulary.words, run.fingerprints(), kind)

    def start(self, settings: RunSettings, words: list[str], data: dict[str, Any]) -> Start:
        """For a child with that vocabulary and that record of its data."""
        run, wanted = self.run, settings.stage_names
        run.check_child(settings, data)
        same_data = words == run.vocabulary.words and not any(differences(run.data, data))
        name = self._checkpoint(same_data)
        checkpoint = run.folder.read_checkpoint(name)
        behind = self._stages_behind(name, checkpoint.stage)
        inherited = [
            stage for stage in wanted if stage in behind and stage != settings.policy_stage
        ]
        inherited = run.bequeaths(settings, inherited) if same_data else []
        ancestors = (run.description["parent"] or {}).get("stages", [])
        record = {
            "name": run.folder.path.resolve().name,  # and not its path, which may be private
            "checkpoint": name,
            "sha256": run.folder.checkpoint_hashes(name)[0],
            "stage": checkpoint.stage,
            "step": checkpoint.step,
            "stages": list(dict.fromkeys([*ancestors, *behind])),
        }
        inherited = [] if inherited == wanted else inherited
        return Start(checkpoint, self._words_in(words), run.label_names, inherited, record)

    def _words_in(self, words: list[str]) -> list[str]:
        """What its rows stand for in a child. Its full stop serves one that has a joiner."""
        own = self.run.vocabulary
        if own.has_joiners:
            return own.words
        commonest = {plain(word): word for word in reversed(words)}
        spaced = {key: word for key, word in commonest.items() if JOINER in word}
        return [spaced.get(word, word) for word in own.words]

    def _checkpoint(self, same_data: bool) -> str:
        """By default: for the same data the last before RL, and for other data the run's best."""
        run, records = self.run, self._progress.stages
        if self._named:
            return run.folder.choose_checkpoint(self._named, run.settings.stage_names)
        if not same_data:
            return run.checkpoint(None)
        if run.stages[0] in records and not records[run.stages[0]].finished:
            raise UserError(f"{run.folder.path} has not finished its {run.stages[0]} stage.")
        for name, record in reversed(records.items()):
            usable = record.finished and record.improved and not record.cut_short_at_chance
            if usable and name != run.settings.policy_stage:
                return name
        return run.checkpoint(START)

    def _stages_behind(self, checkpoint: str, stage: str) -> list[str]:
        own = list(self._progress.stages)
        own = own[: own.index(stage) + 1] if checkpoint != START and stage in own else []
        return [*self.run.description["inherited"], *own]


def check_same_parent(run: StoredRun[Any], init_from: str | None) -> None:
    """Refuses to resume with another --init_from. The parent itself is no longer needed."""
    record, where = run.description["parent"], run.folder.path
    advice = "Repeat its command, or choose another --run_dir."
    if record is None:
        if init_from:
            raise UserError(f"{where} was started without --init_from. {advice}")
        return
    if not init_from and (record or run.description["inherited"]):
        raise UserError(f"{where} was started with --init_from. {advice}")
    if init_from and not record:
        log.info("%s does not record its parent. It goes on from its own checkpoints.", where)
    elif init_from:
        path, checkpoint = _split(init_from)
        if (parent := RunFolder(path)).started:
            same = record["sha256"] in parent.checkpoint_hashes(record["checkpoint"])
        else:
            same = path.resolve().name == record["name"]
        if not same or checkpoint not in (None, record["checkpoint"]):
            origin = f"{record['name']}:{record['checkpoint']}"
            raise UserError(f"{where} was started from other weights, those of {origin}. {advice}")
