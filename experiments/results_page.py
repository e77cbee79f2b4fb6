"""Writes docs/results.md and its pictures from results/.

python -m experiments.results_page
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from guider.reporting import plots, published
from guider.reporting.tables import BLEU_KEYS, SELF_BLEU_KEYS, Row, Table, cell

ROOT = Path(__file__).parents[1]
MODELS = {
    "mle": "MLE",
    "seqgan": "SeqGAN",
    "vae_g": "VAE-g",
    "final": "Final reward",
    "feature": "Feature reward",
    "gmgan": "GMGAN",
}


def read_results() -> dict[str, Any]:
    # Until the text and style tables have all their rows, the page shows those of release 0.1.0.
    paths = [*ROOT.glob("results/*.json"), *ROOT.glob("results/0.1.0/*.json")]
    return {path.stem: json.loads(path.read_bytes()) for path in paths}


def table(rows: Mapping[str, Row], keys: Sequence[str], title: str = "model") -> str:
    """A row of several seeds shows their standard deviation in a few of its cells."""

    def shown(row: Row) -> Row:
        spread = row.get("spread", {})
        varied = [key for key in ("bleu_4", "lm_score", "reverse_lm_score") if key in spread]
        return {**row, **{key: f"{cell(row[key])} ± {cell(spread[key])}" for key in varied}}

    named = [{**shown(row), title: name} for name, row in rows.items()]
    return Table((title, *keys), named).as_text("github")


def models(result: Row) -> dict[str, Row]:
    """With the RL step that each seed kept."""
    rows = {name: result[key] for key, name in MODELS.items() if key in result}
    kept = {name: row["by_seed"]["step"] for name, row in rows.items() if "by_seed" in row}
    return {
        name: row | {"RL_steps": ", ".join(map(str, kept.get(name, [])))}
        for name, row in rows.items()
    }


def page(results: Row) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), undefined=jinja2.StrictUndefined,
        trim_blocks=True, keep_trailing_newline=True,
    )  # fmt: skip
    environment.filters.update(n=cell, signed="{:+.3f}".format, count="{:,}".format)
    return environment.get_template("results_page.md").render(
        results, table=table, models=models, published=published, bleu=BLEU_KEYS + SELF_BLEU_KEYS
    )


def picture(result: Row, name: str) -> bytes:
    curves = {model: row["sweep"] for model, row in models(result).items() if "sweep" in row}
    quoted = {"GMGAN": published.TEXT[name]["GMGAN"]}
    return plots.quality_and_diversity(curves, result["real_text"], quoted)


if __name__ == "__main__":
    found = read_results()
    (ROOT / "docs/results.md").write_text(page(found), "utf-8")
    for data in ("coco", "emnlp"):
        (ROOT / f"docs/{data}.svg").write_bytes(picture(found[data], data))
    print(ROOT / "docs/results.md")
