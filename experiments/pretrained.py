"""A pretrained generator against the best LSTM, on 5,000 sentences.

Each row is written to --output as it finishes, and the same command resumes.

  python -m experiments.pretrained --run_dir=runs/pretrained --rows=sotu
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.results_file import Row, chosen_rows, keep_row
from benchmarks.timing import DataOption, in_own_process, peak_megabytes
from experiments import small_corpora, small_data
from experiments.study import Study
from guider import api, cli
from guider.runs.folder import RunFolder
from guider.runs.options import option, path_option

CORPORA = ("sotu", "yelp")
_EXAMPLES = 10


class Design(DataOption):
    run_dir: str = path_option("runs/pretrained", "Where its runs are kept.", per_call=True)
    rows: str = option("", "Which corpora to run; by default all.", per_call=True, kind="list")
    output: str = path_option("results/pretrained.json", "Its other rows are kept.", per_call=True)
    generator: str = option("distilbert/distilgpt2", "It must not be the judge, GPT-2 itself.")
    sentences: int = option(5000, "To train on.", low=10)
    tests: int = option(2000, "Held-out sentences. Half as many samples are judged.", low=80)
    max_minutes: float = option(10.0, "For each model.", low=0.001)


def _train(options: Row) -> Row:
    folder = RunFolder(api.train(**options))
    record = folder.read_progress().stages["pretrain"]
    return {
        "valid_nll": record.best_metrics["nll"],
        "steps": record.steps,
        "planned_steps": record.planned_steps,
        "minutes": record.seconds / 60,
        "peak_megabytes": peak_megabytes(),
        "settings": folder.read_json("run.json")["settings"],
    }


def _score(run_dir: Path, tests: Sequence[str]) -> Row:
    run = api.load(run_dir, "text")
    each = run.score(
        text for text in tests if len(run.stored.tokenizer.split(text)) <= run.settings.max_length
    )
    return {
        **run.evaluate(num_samples=len(tests) // 2, outside=True),
        "examples": run.generate(_EXAMPLES),
        "precision": run.precision,
        "nats": [None if score.unknown_tokens else -score.log_likelihood for score in each],
    }


class Comparison(Study):
    def __init__(self, design: Design) -> None:
        super().__init__(design.run_dir, design.lasting())
        self.design = design

    def row(self, corpus: str) -> Row:
        design = self.design
        data = small_corpora.sentences(
            corpus, design.sentences, design.tests, Path(design.data_dir)
        )

        def trained(name: str, changes: Row) -> Row:
            own = {"model": "mle", "max_minutes": design.max_minutes, **data, **changes}
            own["run_dir"] = self.root / (key := f"{corpus}_{name}")
            return self.scores(key, functools.partial(in_own_process, _train, own))

        def scored(name: str) -> Row:
            given = self.root / f"{corpus}_{name}", data["test_file"]
            return self.scores(f"{corpus}_{name}_test", lambda: in_own_process(_score, *given))

        default = trained("default", {})
        search = small_data.JOBS["text"].search(default["settings"], default["planned_steps"])
        lstms = {"default": default} | {name: trained(name, own) for name, own in search.items()}
        best = min(lstms, key=lambda name: lstms[name]["valid_nll"])
        lstm = lstms[best] | scored(best) | {"variant": best}
        tuned = trained("pretrained", {"generator": design.generator}) | scored("pretrained")
        both = [pair for pair in zip(tuned.pop("nats"), lstm.pop("nats"), strict=True) if all(pair)]
        ours, theirs = map(sum, zip(*both, strict=True))
        return {
            "nll_ratio": ours / theirs,
            "spelled_sentences": len(both),
            "pretrained": tuned | {"nats_a_sentence": ours / len(both)},
            "lstm": lstm | {"nats_a_sentence": theirs / len(both)},
        }


def _worst(rows: Mapping[str, Row]) -> Row:
    return {"nll_ratio": max(row["nll_ratio"] for row in rows.values())}


def _run(values: cli.Values) -> None:
    design = Design.create(values)
    study = Comparison(design)
    for corpus in chosen_rows(design.rows, CORPORA):
        keep_row(Path(design.output), corpus, study.row(corpus), _worst)


if __name__ == "__main__":
    cli.run(_run, __doc__, [Design])
