"""How each method of text generation is trained for the tables. Runs share their first stages."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

from benchmarks.results_file import Row
from experiments.text_design import Design
from guider import api
from guider.jobs.text.methods import METHODS
from guider.jobs.text.run import StoredTextRun
from guider.jobs.text.settings import RolloutSettings, TextSettings
from guider.runs.folder import LATEST, RunFolder
from guider.runs.progress import StageRecord

_VALIDATIONS = 6


def rate_name(model: str) -> str:
    return "learning_rate" if model == "mle" else "policy_learning_rate"


@dataclasses.dataclass(frozen=True)
class Run:
    """What counts of it ends with `stage`."""

    path: Path
    options: Row
    stage: str
    parent: "Run | None" = None

    def train(self) -> None:
        if RunFolder(self.path).read_progress().finished:
            return
        if self.parent:
            self.parent.train()
        start = self.parent.path if self.parent else None
        api.train(**StoredTextRun.in_effect(self.options), run_dir=self.path, init_from=start)

    def up_to(self, stage: str) -> "Run":
        return dataclasses.replace(self, stage=stage)

    def _records(self) -> dict[str, StageRecord]:
        self.train()
        return RunFolder(self.path).read_progress().stages

    @property
    def record(self) -> StageRecord:
        return self._records()[self.stage]

    @property
    def validation_score(self) -> float:
        """Higher is better."""
        return -math.inf if (score := self.record.best_score) is None else score

    @property
    def checkpoint(self) -> str:
        """The stage's own, even if it is worse than its start, or else the collapsed weights."""
        return LATEST if self.record.best_step is None else self.stage

    @property
    def seconds(self) -> float:
        """Its parents' included."""
        records = self._records()
        counted = list(records.values())[: list(records).index(self.stage) + 1]
        return sum(record.seconds for record in counted) + (
            self.parent.seconds if self.parent else 0
        )


@dataclasses.dataclass(frozen=True)
class Recipes:
    """All methods share the `options`. A `label` keeps the runs of other options apart."""

    root: Path
    options: Row
    design: Design
    rates: Mapping[str, float]
    label: str = ""

    def _options(self, model: str, seed: int) -> Row:
        return self.options | {"model": model, "seed": self.options.get("seed", 0) + seed}

    def _path(self, name: str, seed: int) -> Path:
        return self.root / "_".join(filter(None, (self.label, name, str(seed))))

    def settings(self, model: str, options: Row | None = None) -> TextSettings:
        kind = METHODS[model].Settings
        return kind(**kind.own(options or self._options(model, 0)))

    def _rate(self, model: str) -> Row:
        return {rate_name(model): self.rates[model]} if model in self.rates else {}

    def pretrained(self, model: str, seed: int, name: str = "", **changes: object) -> Run:
        """Of a method that has only that stage."""
        options = self._options(model, seed) | self._rate(model) | changes
        return Run(self._path(name or model, seed), options, "pretrain")

    def long_mle(self, seed: int, steps: int) -> Run:
        steps = min(steps, self.options.get("max_steps", steps))
        lengths = dict.fromkeys(("max_steps", "epochs", "patience"), steps)
        dropout = {} if self.design.mle_dropout is None else {"dropout": self.design.mle_dropout}
        return self.pretrained("mle", seed, "long_mle", **lengths | dropout)

    def start(self, model: str, seed: int) -> Run | None:
        """The stages before RL. RL's own has the least length, and is not used."""
        settings = self.settings(model)
        if not (stages := settings.stage_names[:-1]):
            return None
        parent = self.pretrained("mle", seed) if settings.generator_kind == "plain" else None
        options = self._options(model, seed) | {"adversarial_steps": 1}
        return Run(self._path(f"{model}_start", seed), options, stages[-1], parent)

    def reinforced(self, model: str, seed: int, name: str = "", **changes: object) -> Run:
        """It has all its steps, whatever validation says. That only picks the checkpoint."""
        options = self._options(model, seed) | self._rate(model) | self._length(model) | changes
        settings = self.settings(model, options)
        steps = dict(settings)["adversarial_steps"]
        options |= {"patience": steps, "validate_every": math.ceil(steps / _VALIDATIONS)}
        path, stage = self._path(name or model, seed), settings.stage_names[-1]
        return Run(path, options, stage, self.start(model, seed))

    def _length(self, model: str) -> Row:
        if model == "cot":
            return {"adversarial_steps": self.design.cot_steps}
        rolls_out = isinstance(self.settings(model), RolloutSettings)
        return {"adversarial_steps": self.design.rollout_steps} if rolls_out else {}

    def in_mle_steps(self, seconds: float) -> int:
        """A measure of time that holds from one machine to another."""
        record = self.pretrained("mle", 0).record
        return math.ceil(seconds * record.steps / (record.seconds - record.overhead_seconds))
