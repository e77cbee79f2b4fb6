"""The guider paper's Table 7, with GMST against SCST over three seeds. Prints one JSON object.

Its runs and scores are kept under --run_dir, and the same command resumes.

  python -m experiments.captions --flagfile=flags/cpu/flickr8k.cfg --run_dir=runs/flickr8k
"""

import functools
import itertools
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.timing import hardware
from experiments.study import Study
from guider import api, cli
from guider.jobs.caption.run import StoredCaptionRun
from guider.jobs.caption.settings import CaptionSettings, MeteorSettings
from guider.metrics.captions import ReferenceSet, interval, resamplings
from guider.runs.judge_settings import FluencySettings

if TYPE_CHECKING:
    from guider.jobs.caption.trained import TrainedCaptioner

SEEDS = 3
_RL_MODELS = ("scst", "gmst")
_ARMS: dict[str, dict[str, Any]] = {
    "scst": {"model": "scst"},
    "gmst": {"model": "gmst"},
    "standardised": {"model": "gmst", "standardise_rewards": True},
}
_EXAMPLES = 8


def _curve(run: "TrainedCaptioner") -> list[dict[str, float]]:
    """CIDEr and an outside model's NLL through RL, on the validation images."""
    from guider.engine.checkpoints import restore
    from guider.judges.pretrained import language_judge

    run = api.load(run.run_dir, "caption", checkpoint=run.stage)  # whose weights may be changed
    folder, (_, features), points = run.stored.folder, run.stored.gallery("valid"), []
    judge = language_judge(FluencySettings().lm_judge)
    for row in folder.read_progress().stages[run.stage].validation[::2]:
        restore(
            run.model.named_weights(),
            folder.read_checkpoint(f"{run.stage}_{row['step']:.0f}").arrays,
        )
        nll = judge.nll(list(map(run.stored.tokenizer.join, run.captioner(features))))
        points.append({"step": row["step"], "cider": row["cider"], "pretrained_nll": nll})
    return points


class Table(Study):
    def __init__(self, options: dict[str, Any], scoring: dict[str, Any]) -> None:
        self.options, self.scoring = options, scoring
        self.settings = CaptionSettings.create(options)
        super().__init__(
            self.settings.run_dir or "runs/captions", self.settings.lasting() | scoring
        )

    def row(self, name: str, **changes: Any) -> dict[str, Any]:
        return self.scores(name, functools.partial(self._measure, name, changes))

    def _measure(self, name: str, changes: dict[str, Any]) -> dict[str, Any]:
        options = StoredCaptionRun.in_effect(self.options | changes | {"run_dir": self.root / name})
        # An RL row is of RL weights, even if they are worse than its start.
        last = CaptionSettings(**options).stage_names[-1]
        run = api.load(api.train(**options), "caption", checkpoint=last)
        images, features = run.stored.gallery("test")
        captions = run.captioner(features)
        examples = zip(images[:_EXAMPLES], captions, strict=False)
        # METEOR is slow, and the further seeds are only for CIDEr.
        scoring = self.scoring if run.settings.seed == self.settings.seed else {}
        return {
            **run.evaluate(**scoring),
            **({"curve": _curve(run)} if changes.get("keep_validated") else {}),
            "beam_3_cider": run.evaluate(beam_size=3)["cider"],
            "examples": {image.name: " ".join(words) for image, words in examples},
            "each_cider": ReferenceSet([i.captions for i in images]).cider(captions).tolist(),
            "data": run.stored.data,
            "precision": run.precision,
        }

    def reinforced(self, features: str, arm: str, metric: str, seed: int = 0) -> dict[str, Any]:
        """All of one kind of features start from the same AE-g checkpoint."""
        return self.row(
            f"{features}_{arm}_{metric}_{seed}", features=features, **_ARMS[arm],
            reward_metric=metric, seed=self.settings.seed + seed,
            init_from=self.root / f"{features}_ae_g",
            keep_validated=(features, metric) == ("resnet", "cider"),
        )  # fmt: skip

    def seeds(self, arm: str) -> list[dict[str, Any]]:
        return [self.reinforced("resnet", arm, "cider", seed) for seed in range(SEEDS)]

    def rows(self, features: str) -> dict[str, dict[str, Any]]:
        found = {m: self.row(f"{features}_{m}", features=features, model=m) for m in ("ae", "ae_g")}
        for metric, model in itertools.product(("cider", "bleu4"), _RL_MODELS):
            name = model if metric == "cider" else f"{model}_{metric}"
            found[name] = self.reinforced(features, model, metric)
        return found

    def paired(self, arm: str) -> dict[str, Any]:
        """Its CIDEr less SCST's. The interval is over resampled images, for the seeds' mean."""
        scst, gmst = (np.array([row["each_cider"] for row in self.seeds(x)]) for x in ("scst", arm))
        gains = (gmst - scst).mean(axis=0)
        low, high = interval(resamplings(len(gains)) @ gains / len(gains))
        return {
            "mean": gains.mean(),
            "low": low,
            "high": high,
            "scst_by_seed": scst.mean(axis=1).tolist(),
            "gmst_by_seed": gmst.mean(axis=1).tolist(),
        }


def _published(rows: dict[str, dict[str, Any]]) -> dict[str, Any]:
    shared = ("curve", "each_cider", "data", "precision")
    return {name: {k: v for k, v in row.items() if k not in shared} for name, row in rows.items()}


def _run(values: cli.Values) -> None:
    scoring = cli.take(values, MeteorSettings)
    table = Table(values, scoring)
    resnet, paired, tags = table.rows("resnet"), table.paired("gmst"), table.rows("tags")
    results = {
        **_published(resnet),
        "tags": _published(tags),
        "gmst_minus_scst": paired,
        "standardised_minus_scst": table.paired("standardised"),
        "curves": {arm: [row["curve"] for row in table.seeds(arm)] for arm in _ARMS},
        "settings": table.settings.lasting(),
        "data": resnet["ae"]["data"],
        "hardware": f"{hardware()}, {resnet['ae']['precision']}",
    }
    print(json.dumps(results, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    cli.run(_run, __doc__, [CaptionSettings, MeteorSettings])
