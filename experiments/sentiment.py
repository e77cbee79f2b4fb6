"""Steers models of IMDB sentences towards praise, and holds them in each of three ways.

A row is GENERATOR_HOLD_SEED, and `sentiment` is the pretrained generator with default settings.
Each is written to --output as it finishes, and the same command resumes.

  python -m experiments.sentiment --run_dir=runs/sentiment --rows=sentiment,lstm_guider_0
"""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from benchmarks.results_file import Row, chosen_rows, keep_row
from benchmarks.timing import DataOption, in_own_process
from examples.sentiment import positive
from experiments import small_corpora
from experiments.steering import fresh_samples
from experiments.study import Study
from guider import api, cli
from guider.jobs.text.run import StoredTextRun
from guider.runs.judge_settings import FluencySettings
from guider.runs.options import option, path_option
from maskgan.imdb import read_imdb

HOLDS: dict[str, Row] = {
    "kl": {},
    "likelihood": {"kl_weight": 0.0, "rl_weight": 0.5},
    "guider": {"kl_weight": 0.0, "model": "gmgan", "standardise_rewards": True},
    "nothing": {"kl_weight": 0.0},
}
GENERATORS: dict[str, Row] = {
    "gpt2": {"generator": "distilbert/distilgpt2"},
    "lstm": {"latent_size": 0, "epochs": 3, "batch_size": 64},
}
ROWS = {"sentiment": ("gpt2", "kl", 0)} | {
    f"{generator}_{hold}_{seed}": (generator, hold, seed)
    for generator, seeds in (("lstm", 3), ("gpt2", 1))
    for seed in range(seeds)
    for hold in HOLDS
    if (generator, hold) != ("gpt2", "kl")
}
_TESTS, _EXAMPLES, _POINTS = 1000, 10, 4


class Design(DataOption):
    run_dir: str = path_option("runs/sentiment", "Where its runs are kept.", per_call=True)
    rows: str = option("", "Which to run; by default all.", per_call=True, kind="list")
    output: str = path_option("results/steering.json", "Its other rows are kept.", per_call=True)
    sentences: int = option(100_000, "To pretrain on.", low=10)
    tuning_steps: int = option(300, "Of the pretrained generator, on those sentences.", low=1)
    policy_steps: int = option(300, "Of RL.", low=_POINTS)
    num_samples: int = option(1024, "Fresh samples that each checkpoint is measured on.", low=2)


@functools.cache
def second_classifier(data_dir: Path) -> Pipeline:
    """Of words and pairs, from IMDB's test reviews. It shares nothing with the reward."""
    reviews, labels = zip(*read_imdb(data_dir / "imdb")["test"][1], strict=True)
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True)
    return make_pipeline(features, LogisticRegression(alpha=0.1, max_iter=1000)).fit(
        reviews, labels
    )


def _judged(texts: Sequence[str], data_dir: Path) -> Row:
    from guider.judges.pretrained import language_judge

    rewards, liked = positive(list(texts)), second_classifier(data_dir).predict(texts) == "positive"
    return {
        "share": np.mean(liked),
        "reward": float(rewards.mean()),
        "classifiers_agree": np.mean(liked == (rewards > 0.5)),
        "pretrained_nll": language_judge(FluencySettings().lm_judge).nll(texts),
        "distinct_share": len(set(texts)) / len(texts),
        "mean_length": np.mean([len(text.split()) for text in texts]),
    }


def _train(data: Row, options: Row) -> Path:
    return api.train(**data, **StoredTextRun.in_effect(options))


def _measure(run_dir: Path, design: Design) -> Row:
    from guider.engine.checkpoints import restore

    start, run = (api.load(run_dir, "text", checkpoint="start") for _ in range(2))
    folder, stage = run.stored.folder, str(run.settings.policy_stage)
    record, points = folder.read_progress().stages[stage], {}
    for step in (int(row["step"]) for row in record.validation):
        restore(run.model.named_weights(), folder.read_checkpoint(f"{stage}_{step}").arrays)
        texts, log_ratios = fresh_samples(run, start, design.num_samples)
        points[step] = {"step": step, "kl": log_ratios.mean(), "examples": texts[:_EXAMPLES]}
        points[step] |= _judged(texts, Path(design.data_dir))
    return points[record.best_step or 0] | {
        "curve": list(points.values()),
        "minutes": record.seconds / 60,
        "settings": run.settings.lasting(),
        "precision": run.precision,
    }


class Sentiment(Study):
    def __init__(self, design: Design) -> None:
        super().__init__(design.run_dir, design.lasting())
        self.design, self.data_dir = design, Path(design.data_dir)
        self.data = small_corpora.sentences(
            "imdb_sentences", design.sentences, _TESTS, self.data_dir
        )

    def row(self, name: str) -> Row:
        (generator, hold, seed), design = ROWS[name], self.design
        shared = GENERATORS[generator] | {"seed": seed}
        model = "vae_g" if hold == "guider" else "mle"
        own = {"model": model, "run_dir": self.root / f"{generator}_{model}_{seed}"}
        own |= {"max_steps": design.tuning_steps} if generator == "gpt2" else {}
        parent = in_own_process(_train, self.data, shared | own)
        lengths = dict.fromkeys(("policy_steps", "adversarial_steps"), design.policy_steps)
        own = {"model": "reinforce", "reward": positive, "init_from": parent, **lengths}
        own |= {"validate_every": design.policy_steps // _POINTS, "keep_validated": True}
        steered = in_own_process(
            _train, self.data, shared | own | HOLDS[hold] | {"run_dir": self.root / name}
        )
        real = self.scores(
            "real", lambda: in_own_process(_judged, self.data["test_file"], self.data_dir)
        )
        return in_own_process(_measure, steered, design) | {"real_text": real}


def _run(values: cli.Values) -> None:
    design = Design.create(values)
    names, study = chosen_rows(design.rows, ROWS), Sentiment(design)
    for name in names:
        keep_row(Path(design.output), name, study.scores(name, functools.partial(study.row, name)))


if __name__ == "__main__":
    cli.run(_run, __doc__, [Design])
