"""Quality against diversity, and learning curves, as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from guider.reporting.tables import Row, heading
from guider.runs.progress import StageRecord

# Names are never read as formulas, the viewer's fonts draw them, and equal plots are equal files.
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "guider",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_PLANES = (
    ("self_bleu_4", "bleu_4", "Up and left is better"),
    ("reverse_lm_score", "lm_score", "Down and left is better"),
)
_CURVES = {
    "training": (
        "loss", "kl", "feature_reward", "final_reward", "reward", "policy_kl",
        "policy_loss", "sample_length"),
    "validation": (
        "nll", "perplexity", "bleu_4", "cider", "accuracy", "source_bleu", "sample_perplexity",
        "discriminator_accuracy", "guider_cosine", "reward", "policy_kl",
    ),
}  # fmt: skip
_COLUMNS = 4


def _as_svg(figure: Figure) -> bytes:
    with io.BytesIO() as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        return file.getvalue()


@matplotlib.rc_context(_STYLE)
def quality_and_diversity(
    curves: Mapping[str, Sequence[Row]], real: Row, published: Mapping[str, Row]
) -> bytes:
    """Each curve has a row for each temperature."""
    figure = Figure((10, 4.2), layout="constrained")
    for axes, (x, y, title) in zip(figure.subplots(1, 2), _PLANES, strict=True):
        drawn = [
            axes.plot([row[x] for row in rows], [row[y] for row in rows], "o-", markersize=3)[0]
            for rows in curves.values()
        ]
        drawn += axes.plot(real[x], real[y], "k*", markersize=12)
        drawn += [
            axes.plot(row.get(x, []), row.get(y, []), "x", color="grey")[0]
            for row in published.values()
        ]
        axes.set(xlabel=heading(x), ylabel=heading(y), title=title)
        axes.grid(alpha=0.25)
    names = [*curves, "Real text", *(f"The paper's {name}" for name in published)]
    figure.legend(drawn, names, loc="outside lower center", ncols=5, frameon=False)
    return _as_svg(figure)


@matplotlib.rc_context(_STYLE)
def learning_curves(stages: Mapping[str, StageRecord]) -> bytes | None:
    """From the stages of results.json. A dotted line marks the step whose weights were kept."""
    panels = [
        (f"{name}: {part} {key}", points, None if stage.best_is_earlier else stage.best_step)
        for name, stage in stages.items()
        for part, keys in _CURVES.items()
        for key in keys
        if (points := [(row["step"], row[key]) for row in getattr(stage, part) if key in row])
    ]
    if not panels:
        return None
    rows = -(-len(panels) // _COLUMNS)
    figure = Figure((12, 2 * rows), layout="constrained")
    for place, (title, points, best) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, _COLUMNS, place)
        axes.plot(*zip(*points, strict=True), marker="o" if len(points) < 30 else "", markersize=3)
        if best:
            axes.axvline(best, color="grey", linestyle=":")
        axes.set_title(title, fontsize=9)
        axes.tick_params(labelsize=8)
    return _as_svg(figure)
