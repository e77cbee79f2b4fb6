"""The guider paper's text-generation tables, read at its GMGAN's self-BLEU-4. Prints JSON.

Its runs and scores are kept under --run_dir, and the same command resumes. The ablation reuses the
main table's runs.

  python -m experiments.text --flagfile=flags/cpu/emnlp.cfg --run_dir=runs/emnlp
  python -m experiments.text --flagfile=flags/cpu/emnlp.cfg --run_dir=runs/emnlp --ablation
"""

import functools
import json
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.timing import hardware
from experiments.study import Row, Study
from guider import api, cli
from guider.errors import UserError
from guider.jobs.text.methods.gmgan import GmganSettings
from guider.jobs.text.methods.seqgan import SeqGAN
from guider.jobs.text.run import StoredTextRun
from guider.jobs.text.settings import RunScoringSettings
from guider.reporting import published
from guider.runs.folder import RunFolder
from guider.runs.options import Options, changed, option

_EXAMPLES = 6
_BY_SEED = (
    "temperature", "bleu_2", "bleu_3", "bleu_4", "bleu_5", "self_bleu_2", "self_bleu_3",
    "self_bleu_4", "copy_rate", "mean_length", "step",
)  # fmt: skip


class Design(Options):
    ablation: bool = option(False, "Tables 10 and 11, in place of the main ones.", per_call=True)
    seeds: int = option(3, "Seeds of each RL stage.", low=1, per_call=True)
    seqgan_seeds: int | None = option(None, "By default --seeds.", low=1, per_call=True)
    mle_dropout: float | None = option(
        None, "MLE makes more passes in GMGAN's time, so it may need more.", low=0, high=0.95
    )
    seqgan_steps: int = option(100, "SeqGAN's policy steps, which are slow.", low=1)
    at_self_bleu: float | None = option(None, "By default the paper's GMGAN's.", low=0, high=1)
    num_samples: int = changed(RunScoringSettings, "num_samples", 10_000)
    temperatures: str = changed(RunScoringSettings, "temperatures", "0.7,0.85,1")
    judge_steps: int = changed(
        RunScoringSettings, "judge_steps", RunScoringSettings.default("judge_steps")
    )


class Tables(Study):
    def __init__(self, options: Row, design: Design) -> None:
        self.options, self.design = options, design
        self.settings = GmganSettings.create(GmganSettings.own(options))
        seqgan = SeqGAN.Settings(**SeqGAN.Settings.own(options))
        self.all_settings = seqgan.lasting() | self.settings.lasting() | design.lasting()
        self.paper = published.TEXT.get(self.settings.dataset or "", {})
        self.target = design.at_self_bleu or self.paper.get("GMGAN", {}).get("self_bleu_4")
        if self.target is None:
            raise UserError("The paper has no table for this data, so give --at_self_bleu.")
        if self.settings.max_minutes:
            raise UserError("Set the training by its steps: MLE's time is taken from GMGAN's.")
        root = self.settings.run_dir or f"runs/{self.settings.data_name}"
        super().__init__(root, self.all_settings)

    def train(self, name: str) -> None:
        """A run is called <model or reward>_<seed>. Later seeds repeat only the RL stage."""
        if RunFolder(self.root / name).read_progress().finished:
            return
        kind, _, seed = name.partition("_")
        changes: Row = {"run_dir": self.root / name, "seed": self.settings.seed + int(seed)}
        start = "gmgan_0" if name != "gmgan_0" else None
        if kind == "mle":
            # As many passes as fit in the time that all of GMGAN's stages took.
            self.train("gmgan_0")
            changes |= {"model": kind, "max_minutes": self.minutes("gmgan_0"), "epochs": 1000}
            start = None
        elif kind == "seqgan":
            changes |= {"model": kind, "adversarial_steps": self.design.seqgan_steps}
            start = "seqgan_0" if int(seed) else "mle_0"
        elif kind != "gmgan":
            changes["reward"] = kind
        if kind in ("mle", "seqgan") and self.design.mle_dropout is not None:
            changes["dropout"] = self.design.mle_dropout
        if start:
            self.train(start)
        api.train(
            **StoredTextRun.in_effect(self.options | changes), init_from=start and self.root / start
        )

    def minutes(self, name: str, *left_out: str) -> float:
        stages = RunFolder(self.root / name).read_progress().stages
        return sum(stage.seconds for key, stage in stages.items() if key not in left_out) / 60

    def _measure(self, name: str, checkpoint: str) -> Row:
        self.train(name)
        run = api.load(self.root / name, "text", checkpoint=checkpoint)
        design, first = self.design, name.endswith("_0")
        options: Row = {"at_self_bleu": self.target, "num_samples": design.num_samples}
        # The other scores are slow, so a row has only those that are compared.
        whole, ours = first and not name.startswith(("final", "feature")), name.startswith("gmgan")
        options |= {} if whole else {"importance_samples": 0}
        if whole or ours:
            swept = first and not name.startswith("seqgan")
            options |= {"sweep": True, "temperatures": design.temperatures * swept}
            options |= {"judge_dir": self.root / "judges", "judge_steps": design.judge_steps}
        scores = run.evaluate(**options)
        later = ("discriminator", "adversarial") if checkpoint == "pretrain" else ()
        return {
            **scores,
            "minutes": self.minutes(name, *later),
            "examples": run.generate(_EXAMPLES, temperature=scores["temperature"]),
            "data": run.stored.data,
            "precision": run.precision,
        }

    def row(self, name: str, checkpoint: str) -> Row:
        measure = functools.partial(self._measure, name, checkpoint)
        return self.scores(f"{name}_{checkpoint}", measure)

    def reinforced(self, kind: str) -> Row:
        """The seeds' means, their standard deviations, and the first seed's other scores."""
        seeds = (kind == "seqgan" and self.design.seqgan_seeds) or self.design.seeds
        rows = [self.row(f"{kind}_{seed}", "adversarial") for seed in range(seeds)]
        keys = _BY_SEED + ("lm_score", "reverse_lm_score") * (kind == "gmgan")
        by_seed = {key: [row[key] for row in rows] for key in keys}
        means = {key: float(np.mean(values)) for key, values in by_seed.items()}
        spread = {k: float(np.std(v, ddof=1)) for k, v in by_seed.items() if len(rows) > 1}
        return rows[0] | means | {"spread": spread, "by_seed": by_seed}


def reverse_lm_gains(curve: Sequence[Row], by_seed: Mapping[str, list]) -> list[float] | None:
    """The curve's reverse score less each seed's, at that seed's LM score. Never extrapolated."""
    forward, reverse = zip(
        *sorted((r["lm_score"], r["reverse_lm_score"]) for r in curve), strict=True
    )
    matched = np.interp(by_seed["lm_score"], forward, reverse, np.nan, np.nan)
    return None if np.isnan(matched).any() else (matched - by_seed["reverse_lm_score"]).tolist()


def results(tables: Tables) -> Row:
    rows = {"mle": tables.row("mle_0", "pretrain"), "vae_g": tables.row("gmgan_0", "pretrain")}
    for kind in ("gmgan", *(("final", "feature") if tables.design.ablation else ("seqgan",))):
        rows[kind] = tables.reinforced(kind)
    shared, mle = ("real_text", "data", "precision"), rows["mle"]
    gains = reverse_lm_gains(mle["sweep"], rows["gmgan"]["by_seed"])
    return {
        **{name: {k: v for k, v in row.items() if k not in shared} for name, row in rows.items()},
        "real_text": mle["real_text"],
        "reverse_lm_gain": gains and float(np.mean(gains)),
        "reverse_lm_gain_by_seed": gains,
        "at_self_bleu": tables.target,
        "quoted_not_run": tables.paper,
        "settings": tables.all_settings,
        "data": mle["data"],
        "hardware": f"{hardware()}, {mle['precision']}",
    }


def _run(values: cli.Values) -> None:
    design = Design.create(cli.take(values, Design))
    print(json.dumps(results(Tables(values, design)), indent=1, ensure_ascii=False))


def main(arguments: Sequence[str] | None = None) -> None:
    cli.run(_run, __doc__, [GmganSettings, SeqGAN.Settings, Design], arguments)


if __name__ == "__main__":
    main()
