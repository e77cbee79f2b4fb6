"""Are the defaults as good as a small search, on small corpora?

Each row is written to --output as it finishes, and the same command resumes.

  python -m experiments.small_data --run_dir=runs/small_data --rows=text_1000,style_5000
"""

import dataclasses
import math
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.results_file import Row, chosen_rows, keep_row
from benchmarks.timing import DataOption, in_own_process
from experiments import small_corpora
from experiments.study import Study
from guider import api, cli
from guider.jobs.style.settings import StyleSettings
from guider.jobs.text.settings import TextSettings
from guider.runs.folder import RunFolder
from guider.runs.options import Options, option, path_option
from maskgan import api as maskgan_api
from maskgan.settings import MaskGanSettings

_DROPOUT_STEP = 0.15


@dataclasses.dataclass(frozen=True)
class Likelihood:
    """A job's stages before RL, which is not chosen by perplexity."""

    settings: type[Options]
    options: Row
    stage: str
    metric: str
    lengths: tuple[str, ...]
    rates: tuple[str, ...]

    def search(self, defaults: Row, steps: int) -> dict[str, Row]:
        """One change at a time, either way."""
        dropout = defaults["dropout"]
        changes: dict[str, Row] = {
            "less_dropout": {"dropout": round(max(dropout - _DROPOUT_STEP, 0), 2)},
            "more_dropout": {"dropout": round(dropout + _DROPOUT_STEP, 2)},
            "half_rate": {name: defaults[name] / 2 for name in self.rates},
            "double_rate": {name: defaults[name] * 2 for name in self.rates},
            "half_length": {name: -(-defaults[name] // 2) for name in self.lengths},
            "double_length": {name: defaults[name] * 2 for name in self.lengths},
        }
        if "epochs" in self.lengths:  # which has a least number of steps
            changes["half_length"]["max_steps"] = steps // 2
        return changes

    def for_large_corpora(self) -> Row:
        return {
            name: self.settings.default(name) for name in ("dropout", *self.lengths, *self.rates)
        }


JOBS = {
    "text": Likelihood(
        TextSettings, {"model": "mle"}, "pretrain", "nll", ("epochs",), ("learning_rate",)
    ),
    "maskgan": Likelihood(
        MaskGanSettings, {"stages": "lm,generator"}, "generator", "perplexity",
        ("lm_steps", "generator_pretrain_steps"), ("lm_learning_rate", "learning_rate"),
    ),
    "style": Likelihood(
        StyleSettings, {"task": "style", "policy_steps": 0}, "pretrain", "restoration_perplexity",
        ("least_pretrain_steps",), ("learning_rate",),
    ),
}  # fmt: skip
TUNED_ON = {"text": "sotu", "maskgan": "imdb_openings", "style": "yelp"}
NOT_TUNED_ON = {"text": "news", "maskgan": "sotu", "style": "sotu"}
ROWS = {
    f"{job}_{texts}": (job, corpus, texts)
    for texts in (1000, 5000, 25_000)
    for job, corpus in TUNED_ON.items()
} | {f"{job}_unfamiliar": (job, corpus, 5000) for job, corpus in NOT_TUNED_ON.items()}


class Design(DataOption):
    run_dir: str = path_option("runs/small_data", "Where its figures are kept.", per_call=True)
    rows: str = option("", "Which to run; by default all.", per_call=True, kind="list")
    output: str = path_option("results/small_data.json", "Its other rows are kept.", per_call=True)


def train(name: str, data: Mapping[str, Any], changes: Row, run_dir: Path) -> Row:
    """The validation perplexity of the checkpoint that the run keeps."""
    job = JOBS[name]
    if name == "text":
        data = {flag: [text for text, _ in examples] for flag, examples in data.items()}
    options: Row = {**data, **job.options, **changes, "run_dir": run_dir}
    folder = RunFolder(maskgan_api.train(**options) if name == "maskgan" else api.train(**options))
    stages, description = folder.read_progress().stages, folder.read_json("run.json")
    record = stages[job.stage]
    found = record.best_metrics[job.metric]
    return {
        "perplexity": math.exp(found) if job.metric == "nll" else found,
        "metrics": record.best_metrics,
        "best_step": record.best_step,
        "steps": record.steps,
        "planned_steps": record.planned_steps,
        "seconds": sum(stage.seconds for stage in stages.values()),
        "settings": {key: description["settings"][key] for key in job.for_large_corpora()},
        "train_words": description["data"]["train_words"],
        "precision": folder.read_json("results.json")["precision"],
    }


class SmallData(Study):
    def __init__(self, design: Design) -> None:
        super().__init__(design.run_dir, {})
        self.data_dir = Path(design.data_dir)

    def _trained(self, row: str, variant: str, changes: Row) -> Row:
        job, corpus, texts = ROWS[row]
        run_dir = self.root / f"{row}_{variant}"

        def measure() -> Row:
            data = small_corpora.splits(corpus, texts, self.data_dir)
            return in_own_process(train, job, data, changes, run_dir)

        found = self.scores(run_dir.name, measure)
        shutil.rmtree(run_dir, ignore_errors=True)
        return found

    def row(self, name: str) -> Row:
        job, corpus, texts = ROWS[name]
        default = self._trained(name, "default", {})
        search = JOBS[job].search(default["settings"], default["planned_steps"])
        search["large_corpus_defaults"] = JOBS[job].for_large_corpora()
        found = {"default": default["perplexity"]} | {
            variant: self._trained(name, variant, changes)["perplexity"]
            for variant, changes in search.items()
        }
        best = min(found, key=found.__getitem__)
        return {
            "job": job,
            "corpus": corpus,
            "texts": texts,
            "default_over_best": found["default"] / found[best],
            "best": best,
            "perplexities": found,
            "default": default,
        }


def _worst(rows: Mapping[str, Row]) -> Row:
    return {"worst_default_over_best": max(row["default_over_best"] for row in rows.values())}


def _run(values: cli.Values) -> None:
    design = Design.create(values)
    study = SmallData(design)
    for name in chosen_rows(design.rows, ROWS):
        row = study.row(name)
        keep_row(Path(design.output), name, row, _worst)
        print(f"{name}: default over best {row['default_over_best']:.3f}", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_run, __doc__, [Design], arguments)


if __name__ == "__main__":
    main()
