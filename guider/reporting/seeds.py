"""Finds the runs that differ only by their seed, and the scores of theirs that can be compared."""

import json
from collections.abc import Sequence

from guider.errors import UserError
from guider.reporting.comparison import Comparison
from guider.reporting.summaries import Group, Summary
from guider.reporting.tables import Row

# What a score depends on, besides the model and its data.
_SCORING = (
    "split", "temperature", "at_self_bleu", "num_samples", "num_references", "self_bleu_samples",
    "tokenizer", "lowercase", "beam_size", "num_images", "num_sentences", "num_windows", "span",
    "guidance",
)  # fmt: skip
# These must agree only among the rows that have the scores which they affect.
_JUDGING = (
    "importance_samples", "judge_steps", "judged_samples", "lm_judge", "embedding_judge",
    "style_judge", "reward_name",
)  # fmt: skip
_UNTELLING = ("seed", "generator_sha256")
_BY_TOKEN = ("nll", "perplexity")


def _signature(scores: Row) -> dict[str, object]:
    """At a given self-BLEU, each run has a temperature of its own."""
    free = "temperature" if "at_self_bleu" in scores else None
    return {key: scores.get(key) for key in _SCORING if key != free}


def _refusal(key: str, *pairs: tuple[str, Row]) -> UserError:
    told = ", and ".join(f"{name} with {key}={scores.get(key)}" for name, scores in pairs)
    return UserError(f"These scores cannot be compared: {told}. Score them in the same way.")


def _comparable(runs: Sequence[Summary]) -> list[tuple[Summary, Row]]:
    """Each run's newest scores for each checkpoint and top-p, made in a way that all share."""
    for run in runs:
        if not run.evaluations:
            raise UserError(f"{run.name} has no scores yet. Score it with its evaluate command.")
    scores = [[kept["scores"] for kept in run.evaluations] for run in runs]
    ways = [list(map(_signature, own)) for own in scores]
    way = next((way for way in ways[0][::-1] if all(way in own for own in ways)), None)
    if way is None:
        other = next(i for i, own in enumerate(ways) if ways[0][-1] not in own)
        first, second = scores[0][-1], scores[other][-1]
        key = next(
            k for k in ("at_self_bleu", *_SCORING) if ways[0][-1].get(k) != ways[other][-1].get(k)
        )
        raise _refusal(key, (runs[0].name, first), (runs[other].name, second))
    newest = {
        (run.name, row["stage"], row.get("top_p", 1)): (run, row)
        for run, own in zip(runs, scores, strict=True)
        for row in own
        if _signature(row) == way
    }
    for key in _JUDGING:
        named = {row[key]: (run.name, row) for run, row in newest.values() if key in row}
        if len(named) > 1:
            raise _refusal(key, *list(named.values())[:2])
    return list(newest.values())


def _recipe(run: Summary, scores: Row) -> dict[str, object]:
    """All but the seed. Each seed may have a parent of its own, so only its stages count."""
    parent = run.description["parent"]
    return {
        **{
            key: value
            for key, value in run.description["settings"].items()
            if key not in _UNTELLING
        },
        **(run.progress.limits or {}),
        "after": parent and "+".join(parent["stages"]),
        "stage": scores["stage"],
        "top_p": scores.get("top_p", 1),
    }


def _name(recipe: Row, recipes: Sequence[Row]) -> str:
    """The model, and what tells it from the others of that model."""
    siblings = [other for other in recipes if other["model"] == recipe["model"]]
    telling = [key for key in recipe if any(x.get(key) != recipe[key] for x in siblings)]
    return " ".join([recipe["model"], *(f"{key}={recipe[key]}" for key in telling)])


def compare(group: Group, baseline: str | None = None, keys: Sequence[str] = ()) -> Comparison:
    """The `baseline` is a method's name or one of its runs'; by default the first."""
    found = _comparable(group.runs)
    recipes = [_recipe(run, scores) for run, scores in found]
    methods: dict[str, dict[int, tuple[str, Row]]] = {}
    for (run, scores), recipe in zip(found, recipes, strict=True):
        seeds, seed = (
            methods.setdefault(_name(recipe, recipes), {}),
            run.description["settings"]["seed"],
        )
        if seed in seeds:
            raise UserError(f"{seeds[seed][0]} and {run.name} have the same settings and seed.")
        seeds[seed] = run.name, scores
    of_run = {run: name for name, seeds in reversed(methods.items()) for run, _ in seeds.values()}
    chosen = of_run.get(baseline or "", baseline or next(iter(methods)))
    if chosen not in methods:
        raise UserError(f"Unknown --baseline {baseline!r}. Choose from: {json.dumps([*methods])}.")
    for key in keys:
        if not any(isinstance(scores.get(key), int | float) for _, scores in found):
            raise UserError(f"None of these runs has a score called {key!r}.")
    rows = {name: [scores for _, scores in seeds.values()] for name, seeds in methods.items()}
    usual = [key for key in group.presentation.scores if key not in (*_SCORING, "top_p")]
    by_tokens = {scores.get("tokens"): (run.name, scores) for run, scores in found}
    if len(by_tokens) > 1:
        if set(keys) & set(_BY_TOKEN):
            raise _refusal("tokens", *list(by_tokens.values())[:2])
        usual = [key for key in usual if key not in _BY_TOKEN]
    return Comparison(rows, keys or usual, chosen)
