"""The rows of each text-generation table, and how each is measured."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.results_file import Row
from experiments.text_runs import Recipes, Run, rate_name
from experiments.text_scores import Scorer
from guider import cli
from guider.errors import UserError
from guider.jobs.text.methods.gmgan import GmganSettings
from guider.jobs.text.settings import TextDataSettings
from guider.reporting.comparison import Comparison

Rows = Mapping[str, Row]
Measures = dict[str, Callable[[], Row]]

RIVALS = ("gmgan", "seqgan", "maligan", "rankgan", "gsgan", "textgan", "leakgan", "cot")
_RATE_FACTORS = {"usual": 1, "third": 1 / 3, "triple": 3}
_PAPER_FLAGS = Path(__file__).parents[1] / "flags/paper/gmgan.cfg"
_VARIANTS: dict[str, Row] = {
    "default": {},
    "no_code": {"latent_size": 0},
    "joint_guider": {"joint_guider": True},
    "feature_span": {"feature_span": 4},
}


def comparison(rows: Rows, keys: tuple[str, ...], baseline: str) -> Comparison:
    """A method that no temperature brings to the common diversity is marked with a star."""
    methods: dict[str, list[Row]] = {}
    for row in rows.values():
        methods.setdefault(row["method"] + "*" * (not row["at_equal_diversity"]), []).append(row)
    measured = [key for key in keys if any(key in row for row in rows.values())]
    return Comparison(methods, measured, baseline if baseline in methods else next(iter(methods)))


@dataclasses.dataclass(frozen=True)
class TextTable(abc.ABC):
    """`kept` are its rows so far."""

    recipes: Recipes
    scorer: Scorer
    kept: Rows

    baseline = ""

    @abc.abstractmethod
    def measures(self) -> Measures:
        """By the name of the row, in the order to run them."""

    def measure(self, name: str) -> Row:
        return self.measures()[name]()

    def summary(self, rows: Rows) -> Row:
        return {}

    def as_text(self) -> str:
        return comparison(self.kept, self.scorer.keys, self.baseline).as_text()


class Rates(TextTable):
    """The same short search for each method, by the score that picks its checkpoints."""

    def measures(self) -> Measures:
        return {
            f"{model}_{name}": functools.partial(self._tried, model, name)
            for model in (*RIVALS, "mle")
            for name in _RATE_FACTORS
        }

    def _tried(self, model: str, name: str) -> Row:
        recipes, flag = self.recipes, rate_name(model)
        rate = float(f"{dict(recipes.settings(model))[flag] * _RATE_FACTORS[name]:.3g}")
        if model == "mle":
            run = recipes.pretrained(
                model, 0, "" if name == "usual" else f"mle_{name}", **{flag: rate}
            )
        else:
            steps = recipes.design.search_steps
            run = recipes.reinforced(
                model, 0, f"{model}_{name}", adversarial_steps=steps, **{flag: rate}
            )
        record = run.record
        return {
            "method": model,
            "rate": rate,
            "score": record.best_score,
            "start_score": record.start_score,
            "validation": record.validation,
            "minutes": record.seconds / 60,
        }

    def summary(self, rows: Rows) -> Row:
        """A method that collapsed at every rate gets the least."""
        chosen = {}
        for model in (*RIVALS, "mle"):
            tried = [row for row in rows.values() if row["method"] == model]
            if len(tried) == len(_RATE_FACTORS):
                scored = [row for row in tried if row["score"] is not None]
                least = min(tried, key=lambda row: row["rate"])
                chosen[model] = max(scored, key=lambda row: row["score"], default=least)["rate"]
        return {"chosen": chosen}

    def as_text(self) -> str:
        chosen = self.summary(self.kept)["chosen"]
        return "\n".join(f"{model} --{rate_name(model)}={rate}" for model, rate in chosen.items())


class Variants(TextTable):
    """Other ways to build GMGAN, before and after RL, on validation text."""

    baseline = "default"

    def measures(self) -> Measures:
        usual = self.recipes
        recipes = {
            name: dataclasses.replace(
                usual, options=usual.options | changes, label=name * bool(changes)
            )
            for name, changes in _VARIANTS.items()
        }
        shared = {
            k: v for k, v in usual.options.items() if k in (*TextDataSettings.names(), "max_steps")
        }
        paper = shared | cli.read_flag_file(_PAPER_FLAGS, GmganSettings)
        recipes["paper"] = dataclasses.replace(usual, options=paper, rates={}, label="paper")
        runs = {"mle": usual.pretrained("mle", 0), "no_guider": usual.pretrained("vae", 0)}
        for name, recipe in recipes.items():
            run = recipe.reinforced("gmgan", 0)
            runs |= {f"{name}_before_rl": _before_rl(run), name: run}
        return {name: functools.partial(self._scored, name, run) for name, run in runs.items()}

    def _scored(self, name: str, run: Run) -> Row:
        return {"method": name} | self.scorer.row(run, "valid", curve=False)


class Methods(TextTable):
    """MLE comes last, since it gets the longest of the others' times."""

    baseline = "mle_top_p"

    def measures(self) -> Measures:
        seeds, found = range(self.recipes.design.seeds), Measures()
        for model in RIVALS:
            for seed in seeds if model == "gmgan" or self.scorer.dataset == "oracle" else [0]:
                run = self.recipes.reinforced(model, seed)
                runs = {"vae_g": _before_rl(run), model: run} if model == "gmgan" else {model: run}
                for name, own in runs.items():
                    found[f"{name}_{seed}"] = functools.partial(self._scored, name, seed, own)
        for seed in seeds:
            for name in ("mle", "mle_top_p"):
                found[f"{name}_{seed}"] = functools.partial(self._mle, name, seed)
        return found

    def _scored(self, name: str, seed: int, run: Run, top_p: float = 1.0) -> Row:
        scores = self.scorer.row(run, curve=seed == 0, top_p=top_p)
        time = {"time_in_mle_steps": self.recipes.in_mle_steps(run.seconds)}
        return {"method": name, "seed": seed} | scores | time

    def _mle(self, name: str, seed: int) -> Row:
        """More passes may overfit, so its usual length stays in the running."""
        if missing := [f"{model}_0" for model in RIVALS if f"{model}_0" not in self.kept]:
            raise UserError(f"MLE's time is taken from other rows. First run {','.join(missing)}.")
        steps = max(self.kept[f"{model}_0"]["time_in_mle_steps"] for model in RIVALS)
        runs = self.recipes.pretrained("mle", seed), self.recipes.long_mle(seed, steps)
        run = max(runs, key=lambda run: run.validation_score)
        top_p = self.scorer.best_top_p(run) if name == "mle_top_p" else 1.0
        tried = {str(run.record.steps): -run.validation_score for run in runs}
        return self._scored(name, seed, run, top_p) | {"validation_nll_by_steps": tried}


class Ablation(TextTable):
    """GMGAN with one of its two rewards, from the same pretraining."""

    baseline = "final"

    def measures(self) -> Measures:
        return {
            f"{reward}_{seed}": functools.partial(self._scored, reward, seed)
            for reward in ("final", "feature")
            for seed in range(self.recipes.design.seeds)
        }

    def _scored(self, reward: str, seed: int) -> Row:
        run = self.recipes.reinforced("gmgan", seed, reward, reward=reward)
        return {"method": reward, "seed": seed} | self.scorer.row(run, curve=False)


def _before_rl(run: Run) -> Run:
    assert run.parent
    return run.parent.up_to("pretrain")


TABLES: dict[str, type[TextTable]] = {
    "rates": Rates,
    "variants": Variants,
    "methods": Methods,
    "ablation": Ablation,
}
