"""The one step from a stored run's format to today's. It works in memory, and writes nothing."""

from collections.abc import Mapping
from typing import Any

from guider.runs.frozen_defaults import FROZEN_DEFAULTS

FORMAT_VERSION = 2

Json = dict[str, Any]

# Format 1 kept no time budget, so it is worked out from each stage's share of one.
_FORMAT_1_SHARES: dict[str, dict[str, float]] = {
    "text": {"pretrain": 0.75, "discriminator": 0.05, "adversarial": 0.2},
    "caption": {"tags": 0.05, "encoder": 0.05, "pretrain": 0.45, "self_critical": 0.45},
    "style": {"classifier": 0.08, "language_model": 0.08, "pretrain": 0.35, "transfer": 0.5},
    "maskgan": {"lm": 0.45, "generator": 0.25, "discriminator": 0.1, "adversarial": 0.2},
}
_TIMING_MARGIN = 1.1


def _is_format_1(stored: Mapping[str, Any]) -> bool:
    return stored.get("format_version", 1) == 1


def upgrade_description(stored: Json) -> Json:
    """Of run.json."""
    job = stored["job"]
    defaults = FROZEN_DEFAULTS.get(job, {})
    settings = {**defaults, **stored["settings"]}
    if not _is_format_1(stored):
        return stored | {"settings": settings}
    inherited = stored.get("inherited", [])
    if job == "caption" and "pretrain" not in stored["stages"]:
        inherited = ["tags", "encoder", "pretrain"]
    return stored | {
        "settings": settings,
        "chosen": [name for name in settings if settings[name] != defaults.get(name)],
        "inherited": inherited,
        # It named no parent, and of a MaskGAN run did not even say whether there was one.
        "parent": {} if inherited or job == "maskgan" else None,
    }


def upgrade_progress(stored: Json, job: str) -> Json:
    """Of results.json, or of the latest checkpoint's record."""
    if not _is_format_1(stored):
        return stored
    shares = {name: _FORMAT_1_SHARES.get(job, {}).get(name, 1.0) for name in stored["stages"]}
    stages, spent = {}, 0.0
    for name, old in stored["stages"].items():
        steps, best = max(old["steps"], 1), _row_at(old, old["best_step"])
        allowed = old["seconds"] * old["planned_steps"] / steps
        budget = spent + allowed * sum(shares.values()) / shares.pop(name)
        spent += old["seconds"]
        stages[name] = old | {
            "step_seconds": (old["seconds"] - old["overhead_seconds"]) / steps,
            "validation_seconds": old["overhead_seconds"] / max(len(old["validation"]), 1),
            "step_limit": old["planned_steps"],
            "minutes_limit": _TIMING_MARGIN * budget / 60,
            "start_score": _start_score(job, _row_at(old, 0), best, old["best_score"]),
            "top_score": old["best_score"],
            "best_metrics": {key: value for key, value in best.items() if key != "step"},
        }
    return {"finished": False, **stored, "stages": stages, "limits": None, "times_extended": 0}


def _row_at(record: Json, step: int | None) -> Json:
    return next((row for row in record["validation"] if row["step"] == step), {})


def _start_score(job: str, start: Json, best: Json, best_score: float | None) -> float | None:
    """Format 1 kept the metrics of the weights that RL began with, but not their score."""
    if not start or job == "maskgan":
        return None
    if job == "style":
        return start["accuracy"] ** 4 * start["source_bleu"]
    by_cider = job == "caption" and best.get("cider") == best_score
    return start["cider" if by_cider else "bleu_4"]


def upgrade_checkpoint(stored: Json, job: str) -> Json:
    """Of a checkpoint's record."""
    if not _is_format_1(stored) or "stages" not in stored:
        return stored
    progress = upgrade_progress({"stages": stored["stages"]}, job)
    return _true_place(stored, stored["stages"]) | {"progress": progress}


def upgrade_evaluation(stored: Json, stages: Json) -> Json:
    if not _is_format_1(stored):
        return stored
    return stored | {"scores": stored["scores"] | _true_place(stored["scores"], stages)}


def _true_place(place: Json, stages: Json) -> Json:
    """At a stage's end, format 1's `latest` held the best weights under the last step's name."""
    names = list(stages)
    ended = stages.get(place["stage"], {})
    if ended.get("finished") and place["step"] == ended["steps"]:
        for name in reversed(names[: names.index(place["stage"]) + 1]):
            if stages[name]["best_step"]:
                return {"stage": name, "step": stages[name]["best_step"]}
    return {"stage": place["stage"], "step": place["step"]}
