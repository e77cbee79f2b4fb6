"""Does a run on later State of the Union addresses help with a few from before 1900? Prints JSON.

Its runs and scores are kept under --run_dir, and the same command resumes.

  python -m experiments.fine_tuning --run_dir=runs/fine_tuning
"""

import functools
import json
import random
from pathlib import Path
from typing import Any

from benchmarks.timing import hardware
from experiments.study import Study
from guider import api, cli
from guider.data.saving import write_text
from guider.data.splits import ParentData
from guider.jobs.text.datasets import sotu_sentences
from guider.jobs.text.job import JOB
from guider.jobs.text.settings import TextSettings
from guider.runs.options import Options, option, path_option

SIZES = {"train": 2000, "valid": 500, "test": 2000}
_LATER = 1900
# Fine-tuning validates once an epoch, so its control does too.
_EPOCH_STEPS = -(-SIZES["train"] // TextSettings.default("batch_size"))

# As the sotu data set is read.
_READING: dict[str, Any] = {"tokenizer": "text", "layout": "plain"}


class Design(Options):
    run_dir: str = path_option("runs/fine_tuning", "Where its runs are kept.", per_call=True)
    parent_epochs: int = option(5, "Passes over the later addresses.", low=1)
    seeds: int = option(3, "Of the runs on the early addresses.", low=1, per_call=True)


class Comparison(Study):
    def __init__(self, design: Design) -> None:
        super().__init__(design.run_dir, design.lasting())
        early = sorted(set(sotu_sentences(range(_LATER))))
        random.Random(0).shuffle(early)
        self.files: dict[str, Path] = {}
        for split, size in SIZES.items():
            self.files[f"{split}_file"], early = self._saved(split, early[:size]), early[size:]
        later = self._saved("later", sotu_sentences(range(_LATER, 10_000)))
        epochs, folder = design.parent_epochs, self.root / "parent"
        self.parent = api.load(
            api.train(**_READING, train_file=later, model="mle", epochs=epochs, run_dir=folder),
            "text",
        )

    def _saved(self, name: str, lines: list[str]) -> Path:
        write_text(path := self.root / f"{name}.txt", "\n".join(lines))
        return path

    def _from_scratch(self, options: dict[str, Any]) -> Path:
        """With the fine-tuned run's vocabulary and splits, and fresh weights."""
        request = JOB.request(options | {"validate_every": _EPOCH_STEPS})
        parent = self.parent.stored
        request.parent_data = ParentData(parent.vocabulary.words, parent.fingerprints())
        return JOB.train(JOB.set_up(request))

    def row(self, seed: int) -> dict[str, Any]:
        options: dict[str, Any] = {**self.files, **_READING, "model": "mle", "seed": seed}
        tuned = api.train(
            **options, init_from=self.parent.run_dir, run_dir=self.root / f"tuned_{seed}"
        )
        scratch = self._from_scratch(options | {"run_dir": self.root / f"scratch_{seed}"})
        runs = {
            "parent": api.load(tuned, "text", checkpoint="start"),
            "from_scratch": api.load(scratch, "text"),
            "fine_tuned": api.load(tuned, "text", checkpoint="pretrain"),
        }
        assert len({tuple(run.stored.vocabulary.words) for run in runs.values()}) == 1
        scores = {name: run.evaluate(num_samples=2)["nll"] for name, run in runs.items()}
        return scores | {"data": runs["fine_tuned"].stored.data}


def _run(values: cli.Values) -> None:
    design = Design.create(values)
    study = Comparison(design)
    rows = [
        study.scores(f"seed_{seed}", functools.partial(study.row, seed))
        for seed in range(design.seeds)
    ]
    results = {
        "nll": {key: [row[key] for row in rows] for key in rows[0] if key != "data"},
        "data": rows[0]["data"],
        "parent_data": study.parent.stored.data,
        "settings": design.lasting(),
        "hardware": f"{hardware()}, {study.parent.precision}",
    }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    cli.run(_run, __doc__, [Design])
