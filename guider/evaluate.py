"""Scores a trained run on its held-out text, or any file of sentences against references.

python -m guider.evaluate --run_dir=runs/emnlp-gmgan --at_self_bleu=0.2
python -m guider.evaluate --samples=generated.txt --references=test.txt --json
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from guider import api, cli
from guider.data.files import read_lines
from guider.errors import UserError
from guider.runs.options import Options, option
from guider.runs.settings import LoadingSettings
from guider.runs.text_settings import RunScoringSettings, TextScoringSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Files(Options):
    samples: str | None = option(None, "Sentences to score, one a line, in place of a run.")
    references: str | None = option(None, "Real sentences, one a line. All are used.")
    train_file: str | None = option(None, "Training text, for the share of --samples copied.")
    encoding: str | None = option(None, "The files' encoding; by default detected.")


def _refuse(unused: cli.Values, mode: str) -> None:
    if unused:
        raise UserError(f"--{next(iter(unused))} does not go with {mode}.")


def _score_run(values: cli.Values) -> dict[str, Any]:
    loading, scoring = cli.take(values, LoadingSettings), cli.take(values, RunScoringSettings)
    _refuse(values, "--run_dir")
    return api.load(**loading).evaluate(**scoring)


def _score_files(values: cli.Values) -> dict[str, Any]:
    files, scoring = Files(**cli.take(values, Files)), cli.take(values, TextScoringSettings)
    if not (files.samples and files.references):
        raise UserError("Give --run_dir, or both --samples and --references.")
    _refuse(values, "--samples")
    return api.score(
        read_lines(files.samples, files.encoding),
        read_lines(files.references, files.encoding),
        read_lines(files.train_file, files.encoding) if files.train_file else None,
        **scoring,
    )


def _evaluate(values: cli.Values) -> None:
    as_json = values.pop("json", False)
    cli.print_scores((_score_run if "run_dir" in values else _score_files)(values), as_json)


def main(arguments: Sequence[str] | None = None) -> None:
    groups = [LoadingSettings, RunScoringSettings, Files, TextScoringSettings, cli.Output]
    cli.run(_evaluate, __doc__, groups, arguments)


if __name__ == "__main__":
    main()
