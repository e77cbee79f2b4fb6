"""The Conditional MaskGAN paper's comparisons, with controls. Prints one JSON object.

Its runs and scores are kept under --run_dir, and the same command resumes.

  python -m experiments.imdb --flagfile=flags/cpu/imdb.cfg --run_dir=runs/imdb
"""

import functools
import json
from typing import Any

from benchmarks.timing import hardware
from experiments import imdb_augmentation, imdb_outside
from experiments.imdb_study import MaskGanStudy
from guider import cli
from guider.data.labelled import Windows
from guider.judges.classifier import PooledGRU, train_classifier
from guider.metrics.temperature import scores_at
from guider.runs.judge_settings import ClassifierSettings
from guider.runs.samples import as_line
from maskgan import evaluation
from maskgan.scoring import UNGUIDED, shown_fills
from maskgan.settings import GuidedSampling, MaskGanSettings
from maskgan.stages import stopping_rule
from maskgan.trained import TrainedMaskGan

WINDOWS = 2000
SHORT_SPANS = (5, 10)
_EXAMPLES = 4
# The comparison of objectives reads each one's last weights, however bad they are.
_UNCHECKED = {"perplexity_tolerance": 1e300}
_SECTION_4_3 = {
    "stop_on": "discriminator",
    "generator_steps": 1,
    "adversarial_steps": 1000,
    "validate_every": 25,
}
_CURVE = ("step", "discriminator_accuracy", "perplexity", "sample_perplexity")


class Comparison:
    def __init__(self, study: MaskGanStudy) -> None:
        self.study, self.settings = study, study.settings
        self.test = study.corpus.splits["test"]

    def train_all(self) -> None:
        train, settings = self.study.train, self.settings
        train("lm", None, "lm", model="unconditional")
        train("conditional", "lm:lm", "generator,discriminator")
        train("unconditional", "lm:lm", "generator", model="unconditional")
        # They take over the discriminator's stage, and with it its optimiser.
        start, last = "conditional:discriminator", "discriminator,adversarial"
        train("mixer", start, last, objective="mixer")
        for objective in ("reinforce", "teacher_reinforce"):
            train(objective, start, last, objective=objective, **_UNCHECKED)
        train("section_4_3", "lm:lm", "adversarial", **_SECTION_4_3)
        short = dict(zip(("first_span", "span"), SHORT_SPANS, strict=True))
        train("mixer_short", start, last, objective="mixer", **short, **_UNCHECKED)
        train(
            "more_cross_entropy", "conditional:generator", "generator", seed=settings.seed + 1,
            generator_pretrain_steps=self.study.load("mixer").step,
            learning_rate=settings.policy_learning_rate,
        )  # fmt: skip

    def masked(self, span: int | None = None) -> evaluation.MaskedWindows:
        return evaluation.MaskedWindows.of(
            self.test, self.settings.length, span or self.settings.span, WINDOWS
        )

    @functools.cached_property
    def judge(self) -> PooledGRU:
        data = self.study.load("conditional").classifier_data()
        return train_classifier(data, self.study.classifier)

    def real(self) -> dict[str, Any]:
        run, masked = self.study.load("conditional"), self.masked()
        return {
            **evaluation.real_text_scores(run.scorer, masked),
            **evaluation.classifier_scores(self.judge, self.test, self.settings.length),
            "examples": _shown(run, masked.windows, masked),
        }

    def model(self, name: str) -> dict[str, Any]:
        run, masked = self.study.load(name), self.masked()
        scores: dict[str, Any] = {"step": run.step}
        scores |= evaluation.language_scores(run.scorer, masked, 0, run.stage != "generator")
        if name in ("unconditional", "conditional", "mixer"):
            labelled = functools.partial(
                evaluation.label_scores, run.scorer, self.judge, masked, len(run.labels)
            )
            scores |= {f"unguided_{key}": value for key, value in labelled(UNGUIDED).items()}
            if name != "unconditional":
                scores |= labelled(GuidedSampling())
        few = slice(_EXAMPLES)
        return scores | {
            "examples": _shown(
                run, run.scorer.fill(masked.windows.take(few), masked.mask[few]), masked
            )
        }

    def cooled(self, unique_4grams: float) -> dict[str, Any]:
        """The pretrained model at the temperature that gives this diversity."""
        scorer, masked = self.study.load("conditional").scorer, self.masked()

        def measure(temperature: float) -> dict[str, float]:
            how = UNGUIDED.replace(temperature=temperature)
            scores = scorer.fill_scores(scorer.fill(masked.windows, masked.mask, how), masked.mask)
            return scores | {"repeated_4grams": 1 - scores["unique_4grams"]}

        found, reached = scores_at("repeated_4grams", 1 - unique_4grams, measure, refinements=1)
        return found | {"reached": reached}

    def section_4_3(self) -> dict[str, Any]:
        """Where the paper's stopping rule fires, if it does."""
        run = self.study.load("section_4_3")
        *before, last = curve = run.stored.folder.read_progress().stages[run.stage].validation
        _, fired = stopping_rule(run.settings, before, last)
        rows = [{key: row[key] for key in _CURVE} for row in curve]
        return {"stopped_at": last["step"] if fired else None, "curve": rows}

    def spans(self) -> dict[str, Any]:
        found = {}
        for name in ("conditional", "mixer", "mixer_short"):
            scorer = self.study.load(name).scorer
            for span in SHORT_SPANS:
                found[f"{name}_span_{span}"] = evaluation.language_scores(
                    scorer, self.masked(span), 0, False
                )
        return found


def _shown(run: TrainedMaskGan, fills: Windows, masked: evaluation.MaskedWindows) -> list[str]:
    real = run.stored.shown_words("test")
    shown = shown_fills(run.stored.vocabulary, run.labels, fills, masked.mask, real)[:_EXAMPLES]
    return [as_line(sample | {"label": ""}) for sample in shown]


def _run(values: cli.Values) -> None:
    study = MaskGanStudy(ClassifierSettings.create(cli.take(values, ClassifierSettings)), values)
    comparison = Comparison(study)
    comparison.train_all()
    real = study.scores("real", comparison.real)
    names = (
        "unconditional",
        "conditional",
        "mixer",
        "reinforce",
        "teacher_reinforce",
        "mixer_short",
        "section_4_3",
        "more_cross_entropy",
    )
    models = {name: study.scores(name, functools.partial(comparison.model, name)) for name in names}
    before, after = models["conditional"], models["mixer"]
    cooled = study.scores("cooled", lambda: comparison.cooled(after["unique_4grams"]))
    spans = study.scores("spans", comparison.spans)
    outside = imdb_outside.scores(study, names, cooled["temperature"])
    few_labels = imdb_augmentation.few_labels(study)
    all_labels = study.scores("all_labels", lambda: imdb_augmentation.all_labels(study))
    results = {
        "discriminator_accuracy": before["discriminator_accuracy"],
        "teacher_perplexity_ratio": models["teacher_reinforce"]["infill_perplexity"]
        / before["infill_perplexity"],
        "lm_perplexity": real["lm_perplexity"],
        "infill_perplexity": before["infill_perplexity"],
        "gan_perplexity_ratio": after["infill_perplexity"] / before["infill_perplexity"],
        "sample_perplexity_ratio": after["sample_perplexity"] / before["sample_perplexity"],
        "unique_4grams_change": after["unique_4grams"] - before["unique_4grams"],
        "classifier_accuracy": real["classifier_accuracy"],
        "classifier_accuracy_whole_texts": real["classifier_accuracy_whole_texts"],
        "label_agreement": after["label_agreement"],
        "label_control": after["label_control"],
        "augmentation_gain": few_labels["gains"]["filtered_fills"]["mean"],
        "real": real,
        "models": models | {"cooled": cooled},
        "spans": spans,
        "section_4_3": study.scores("stopping", comparison.section_4_3),
        "outside": outside,
        "augmentation": {
            "few_labels": few_labels,
            "all_labels": all_labels | {"real": real["classifier_accuracy"]},
        },
        "windows": WINDOWS,
        "guidance": GuidedSampling().guidance,
        "settings": study.settings.lasting() | study.classifier.lasting(),
        "data": study.corpus.record,
        "hardware": hardware(),
    }
    print(json.dumps(results, indent=1, ensure_ascii=False))


if __name__ == "__main__":
    cli.run(_run, __doc__, [MaskGanSettings, ClassifierSettings])
