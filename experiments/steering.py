"""Steers one pretrained LSTM by each of several rewards, with default settings.

Each row is written to --output as it finishes, and the same command resumes.

  python -m experiments.steering --dataset=coco --run_dir=runs/steering --rows=keyword
"""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.results_file import Row, chosen_rows, keep_row
from experiments.study import Study
from guider import api, cli
from guider.errors import UserError
from guider.jobs.text.methods.reinforce import ReinforceSettings
from guider.jobs.text.run import StoredTextRun
from guider.runs.folder import RunFolder
from guider.runs.options import Options, option, path_option

if TYPE_CHECKING:
    from guider.jobs.text.trained import TrainedText


LENGTH = 15
_RIME = re.compile(r"[aeiouy]+[^aeiouy]*e?$")  # "ake" of "cake", and "each" of "beach"
_ROWS, _EXAMPLES = 512, 6


def keyword(texts: list[str]) -> list[float]:
    return [float("dog" in text.split()) for text in texts]


def length(texts: list[str]) -> list[float]:
    """1, less the number of tokens too many or too few."""
    return [1.0 - abs(len(text.split()) - LENGTH) for text in texts]


def _rhymes(text: str) -> bool:
    *others, last = re.findall("[a-z]+", text.lower()) or [""]
    ending = _RIME.findall(last)
    alike = (word != last and _RIME.findall(word) == ending for word in others)
    return len("".join(ending)) > 1 and any(alike)


def rhyme(texts: list[str]) -> list[float]:
    """1 if the last word rhymes with another, going by their spelling."""
    return [float(_rhymes(text)) for text in texts]


# The most that each reward gives is 1.
ARMS: dict[str, tuple[Callable[[list[str]], list[float]], Row]] = {
    "keyword": (keyword, {}),
    "length": (length, {}),
    "rhyme": (rhyme, {}),
    "keyword_without_kl": (keyword, {"kl_weight": 0.0}),
}


class Design(Options):
    rows: str = option("", "Which to run; by default all.", per_call=True, kind="list")
    output: str = path_option("results/steering.json", "Its other rows are kept.", per_call=True)
    pretrained: str | None = path_option(
        None, "An MLE run, trained if it is absent; by default <run_dir>/pretrained."
    )
    pretrain_epochs: int = option(2, "Passes over the text, if it is trained here.", low=1)
    num_samples: int = option(20_000, "Fresh samples that each model is measured on.", low=2)


def least_kl(before: np.ndarray, mean: float) -> float:
    """The least KL that any policy needs for that mean, from a policy with the rewards `before`.

    It is the largest β mean - log E exp(β reward). For a reward of 0 or 1, that is the KL between
    two Bernoulli distributions.
    """
    values, counts = np.unique(before, return_counts=True)
    sizes = np.geomspace(1e-3, 1e2, 10_000) / before.std()
    betas = np.concatenate([-sizes, [0], sizes])[:, None]
    logs = np.logaddexp.reduce(betas * (values - mean) + np.log(counts / len(before)), axis=1)
    return float(-logs.min())


def fresh_samples(
    run: "TrainedText", reference: "TrainedText", count: int
) -> tuple[list[str], np.ndarray]:
    """Samples of `run`, and each one's log ratio to `reference`, whose mean is the KL.

    Validation chose the checkpoint on other draws, which would flatter it.
    """
    from guider.nn.noise import Noise
    from guider.nn.precision import compiled

    policy, frozen = run.as_policy(run.model), reference.as_policy(reference.model)

    rows = min(_ROWS, run.model.sentences_at_once)

    def draw(index: Any) -> tuple:
        batch = policy.sample({}, Noise.whole(0, index, rows).named("steering"))
        return batch["samples"], policy.log_probabilities(batch) - frozen.log_probabilities(batch)

    program = compiled(draw, run.precision)
    parts = [program(np.array(index)) for index in range(-(-count // rows))]
    ids, log_ratios = (np.concatenate(part)[:count] for part in zip(*parts, strict=True))
    words = map(run.stored.tokens.decode, ids.tolist())
    return list(map(run.stored.tokenizer.join, words)), log_ratios.sum(axis=1, dtype=float)


def _described(texts: Sequence[str], nll: float) -> Row:
    return {
        "nll": nll,
        "distinct_share": len(set(texts)) / len(texts),
        "mean_length": float(np.mean([len(text.split()) for text in texts])),
        "examples": texts[:_EXAMPLES],
    }


class Steering(Study):
    def __init__(self, options: Row, design: Design) -> None:
        self.options, self.design = options, design
        given = ReinforceSettings.create(options | {"model": "reinforce", "user_reward": "each"})
        settings = given.replace(**given.implied() | options)
        super().__init__(settings.run_dir or "runs/steering", settings.lasting() | design.lasting())
        folder = Path(design.pretrained or self.root / "pretrained")
        if not RunFolder(folder).read_progress().finished:
            own = {"model": "mle", "epochs": design.pretrain_epochs, "run_dir": folder}
            api.train(**StoredTextRun.in_effect(options | own))
        self.pretrained = api.load(folder, "text", checkpoint="pretrain")
        self.before: list[str] = self.scores("before", self._sample_pretrained)["texts"]

    def _sample_pretrained(self) -> Row:
        return {"texts": self.pretrained.generate(self.design.num_samples, seed=1)}

    def measure(self, name: str) -> Row:
        reward, changes = ARMS[name]
        place = {"run_dir": self.root / name, "init_from": f"{self.pretrained.run_dir}:pretrain"}
        options: Row = self.options | changes | place | {"model": "reinforce", "reward": reward}
        run = api.load(api.train(**options), "text", checkpoint="reinforce")
        if run.stored.description["inherited"] != ["pretrain"]:
            raise UserError(f"{self.pretrained.run_dir} was trained on other data.")
        texts, log_ratios = fresh_samples(run, self.pretrained, self.design.num_samples)
        before, after = np.array(reward(self.before)), np.array(reward(texts))
        record = run.stored.folder.read_progress().stages[run.stage]
        least = least_kl(before, after.mean())
        return {
            "share_before": np.mean(before == 1),
            "share": np.mean(after == 1),
            "reward_before": before.mean(),
            "reward": after.mean(),
            "kl": log_ratios.mean(),
            "kl_standard_error": log_ratios.std(ddof=1) / len(texts) ** 0.5,
            "least_kl": least,
            "kl_over_least": log_ratios.mean() / least if least > 1e-9 else None,
            "seconds": record.seconds,
            "steps": record.steps,
            "step": run.step,
            **_described(texts, record.best_metrics["nll"]),
            "settings": run.settings.lasting(),
        }

    def start(self) -> Row:
        pretrained = self.pretrained
        record = pretrained.stored.folder.read_progress().stages["pretrain"]
        return _described(self.before, record.best_metrics["nll"]) | {
            "step": pretrained.step,
            "settings": pretrained.settings.lasting(),
            "num_samples": self.design.num_samples,
            "target_length": LENGTH,
            "data": pretrained.stored.data,
            "precision": pretrained.precision,
        }


def _run(values: cli.Values) -> None:
    design = Design.create(cli.take(values, Design))
    names, study = chosen_rows(design.rows, ARMS), Steering(values, design)
    keep_row(Path(design.output), "pretrained", study.start())
    for name in names:
        row = study.scores(name, functools.partial(study.measure, name))
        keep_row(Path(design.output), name, row)


if __name__ == "__main__":
    cli.run(_run, __doc__, [ReinforceSettings, Design])
