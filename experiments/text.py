"""Compares the methods of text generation at equal diversity.

Each row is written to --output as it finishes. Runs and scores are kept under --run_dir, where
tables share them, and the same command resumes.

  python -m experiments.text --flagfile=flags/cpu/coco.cfg --table=rates --output=rates.json
  python -m experiments.text --flagfile=flags/cpu/emnlp.cfg --rates=rates.json --output=news.json
"""

import dataclasses
import functools
import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.results_file import chosen_rows, keep_row, read_rows
from benchmarks.timing import in_own_process
from experiments.study import Study
from experiments.text_design import Design
from experiments.text_runs import Recipes
from experiments.text_scores import Scorer
from experiments.text_tables import RIVALS, TABLES
from guider import cli
from guider.errors import UserError
from guider.jobs.text.methods import METHODS
from guider.jobs.text.settings import TextSettings


def _chosen_rates(design: Design) -> dict[str, float]:
    if not design.rates:
        return {}
    rates = json.loads(Path(design.rates).read_bytes()).get("chosen", {})
    if missing := [model for model in (*RIVALS, "mle") if model not in rates]:
        raise UserError(f"{design.rates} has no rate for {missing[0]}. Finish --table=rates.")
    return rates


def _run(options: cli.Values) -> None:
    design = Design.create(cli.take(options, Design))
    settings = TextSettings(**TextSettings.own(options))
    if settings.max_minutes:
        raise UserError("Set the training by its steps: MLE's time is taken from the others'.")
    if not design.output:
        raise UserError("Give an --output file.")
    root, output = Path(options.pop("run_dir", f"runs/{settings.data_name}")), Path(design.output)
    recipes = Recipes(root, options, design, _chosen_rates(design))
    scorer = Scorer(design, settings.dataset, root / "judges")
    table = TABLES[design.table](recipes, scorer, read_rows(output))
    names = chosen_rows(design.rows, table.measures())
    if design.table != "rates":
        scorer.check()
    lasting = {name: value for name, value in options.items() if name != "data_dir"}
    study = Study(str(root), {"options": lasting, "rates": recipes.rates, **design.lasting()})
    for name in names:
        measure = functools.partial(in_own_process, table.measure, name)
        keep_row(output, name, study.scores(f"{design.table}_{name}", measure), table.summary)
        table = dataclasses.replace(table, kept=read_rows(output))
    print(table.as_text())


def main(arguments: Sequence[str] | None = None) -> None:
    groups = [METHODS[model].Settings for model in RIVALS]
    cli.run(_run, __doc__, [*groups, Design], arguments)


if __name__ == "__main__":
    main()
