"""Reads a text model at equal diversity, and as a curve over temperature."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from benchmarks.results_file import Row
from experiments.text_design import Design
from experiments.text_runs import Run
from guider import api
from guider.errors import UserError
from guider.metrics.samples import SELF_BLEU_SET
from guider.metrics.temperature import DiversityOutOfReach
from guider.reporting import published
from guider.runs.judge_settings import OutsideSettings

if TYPE_CHECKING:
    from guider.jobs.text.trained import TrainedText

_EXAMPLES = 6
_TOP_PS = (0.8, 0.9, 0.95)
_ORACLE_QUALITY = 8.0  # where Caccia et al. (2020) compare their curves


def read_off(curve: Sequence[Row], key: str, where: str, equals: float) -> float | None:
    """`key` at the point of the curve `where` another score `equals` that. Never extrapolated."""
    points = sorted((row[where], row[key]) for row in curve if key in row)
    if not points or not points[0][0] <= equals <= points[-1][0]:
        return None
    places, values = zip(*points, strict=True)
    return float(np.interp(equals, places, values))


@dataclasses.dataclass(frozen=True)
class Scorer:
    design: Design
    dataset: str | None
    judge_dir: Path

    @property
    def keys(self) -> tuple[str, ...]:
        """The scores that are compared."""
        if self.dataset == "oracle":
            return "nll_oracle", "nll_test", "nll_oracle_at_real_diversity", "nll_test_at_8"
        outside = "pretrained_nll", "frechet_distance", "mauve", "two_sample_accuracy"
        return "bleu_4", "self_bleu_4", "lm_score", "reverse_lm_score", *outside

    @property
    def diversity(self) -> float | None:
        paper = published.TEXT.get(self.dataset or "", {}).get("GMGAN", {})
        return self.design.at_self_bleu or paper.get("self_bleu_4")

    def check(self) -> None:
        """Before hours of training."""
        if self.dataset != "oracle" and self.diversity is None:
            raise UserError("The paper has no table for this data, so give --at_self_bleu.")

    def row(self, run: Run, split: str = "test", curve: bool = True, top_p: float = 1.0) -> Row:
        model, design, record = self._opened(run), self.design, run.record
        options: Row = {"split": split, "top_p": top_p}
        if self.dataset != "oracle":
            options |= {"sweep": True, "temperatures": design.temperatures if curve else ""}
            options |= {"judge_dir": self.judge_dir, "judge_steps": design.judge_steps}
        scores = self._scores(model, options)
        data = model.stored.data
        return {
            **scores,
            "examples": model.generate(_EXAMPLES, temperature=scores["temperature"], top_p=top_p),
            "minutes": run.seconds / 60,
            "steps": record.steps,
            "improved": record.improved,
            "validation": record.validation,
            "settings": model.settings.lasting(),
            "data": {key: value for key, value in data.items() if isinstance(value, int)},
            "precision": model.precision,
        }

    def best_top_p(self, run: Run) -> float:
        """On validation text, by the score that a method must beat it on."""
        model = self._opened(run)

        def loss(top_p: float) -> float:
            scores = self._scores(
                model, {"split": "valid", "top_p": top_p, "importance_samples": 0}
            )
            if not scores["at_equal_diversity"]:
                return math.inf
            if self.dataset == "oracle":
                return scores["nll_oracle_at_real_diversity"]
            return scores["pretrained_nll"] if self.design.outside else -scores["bleu_4"]

        return min(_TOP_PS, key=loss)

    def _opened(self, run: Run) -> "TrainedText":
        return api.load(run.path, "text", checkpoint=run.checkpoint)

    def _scores(self, model: "TrainedText", options: Row) -> Row:
        options = options | {"num_samples": self.design.num_samples}
        if self.dataset == "oracle":
            return self._by_oracle(model, options)
        if self.design.outside:
            options |= OutsideSettings.own(dict(self.design))
        try:
            found = model.evaluate(at_self_bleu=self.diversity, **options)
        except DiversityOutOfReach:
            return {
                **model.evaluate(self_bleu_samples=SELF_BLEU_SET, **options),
                "at_equal_diversity": False,
            }
        return {**found, "at_equal_diversity": True}

    def _by_oracle(self, model: "TrainedText", options: Row) -> Row:
        scores: Row = dict(
            model.evaluate(sweep=True, temperatures=self.design.temperatures, **options)
        )
        curve, real = scores["sweep"], scores["real_text"]["self_bleu_2"]
        # Of random words, hardly a longer n-gram comes twice.
        equal = read_off(curve, "nll_oracle", "self_bleu_2", real)
        readings = {
            "nll_oracle_at_real_diversity": equal,
            "nll_test_at_8": read_off(curve, "nll_test", "nll_oracle", _ORACLE_QUALITY),
        }
        found = {key: value for key, value in readings.items() if value is not None}
        return scores | found | {"at_equal_diversity": equal is not None}
