"""Scores a trained run on its held-out data, or any system's output against references.

These flags are those of one job: for the others', add --task=text, caption or style to --help.

  python -m guider.evaluate --run_dir=runs/emnlp-gmgan --at_self_bleu=0.2
  python -m guider.evaluate --run_dir=runs/emnlp-gmgan --sweep
  python -m guider.evaluate --samples=generated.txt --references=test.txt --json
  python -m guider.evaluate --task=caption --samples=results.json --references=captions.json
  python -m guider.evaluate --run_dir=runs/yelp-guider --samples=from_negative,from_positive
"""

from collections.abc import Mapping, Sequence
from typing import Any

from guider import cli
from guider.data.files import user_path
from guider.errors import UserError
from guider.jobs.caption.files import holds_results
from guider.jobs.job import Job
from guider.jobs.table import GUIDER_JOBS, job_of
from guider.reporting.tables import summary_table, sweep_table
from guider.runs.options import Options, option
from guider.runs.settings import LoadingSettings, OwnCodeSettings


class Task(Options):
    task: str | None = option(
        None, "That of --samples; a run knows its own.", choices=tuple(GUIDER_JOBS)
    )


def _score_run(values: cli.Values, task: str | None) -> Mapping[str, Any]:
    loading = cli.take(values, LoadingSettings, OwnCodeSettings)
    folder = LoadingSettings(run_dir=loading["run_dir"]).folder()
    job = GUIDER_JOBS[folder.describe(*([task] if task else GUIDER_JOBS))["job"]]
    scoring = cli.take(values, job.scoring_settings)
    cli.refuse(values, f"--run_dir of a {job.name} run")
    return job.load(loading).evaluate(**scoring)


def _score_files(values: cli.Values, task: str | None) -> Mapping[str, Any]:
    if not task and values.get("samples") and not values.keys() & {"text_column", "layout"}:
        captions = holds_results(user_path(values["samples"]), values.get("encoding"))
        task = "caption" if captions else "text"
    job = GUIDER_JOBS[task or "text"]
    if job.score_files is None:
        raise UserError("Give a --run_dir, whose judges and held-out sentences score the files.")
    if not (values.get("samples") and values.get("references")):
        raise UserError("Give --run_dir, or both --samples and --references.")
    settings = [group(**cli.take(values, group)) for group in job.file_settings]
    cli.refuse(values, "--samples")
    return job.score_files(*settings)


def _evaluate(values: cli.Values) -> None:
    as_json, task = values.pop("json", False), cli.take(values, Task).get("task")
    summary = values.get("summary") and not as_json
    scores = (_score_run if "run_dir" in values else _score_files)(values, task)
    if summary:
        print(summary_table(scores).as_text())
    else:
        cli.print_scores(scores, as_json)
    if "pretrained_nll" in scores and not (as_json or summary or "sweep" in scores):
        print(f"\n{summary_table(scores).as_text()}")
    if "sweep" in scores and not as_json:
        print(f"\n{sweep_table(scores).as_text()}")


def _groups(job: Job) -> cli.Groups:
    return [Task, LoadingSettings, OwnCodeSettings, job.scoring_settings, *job.file_settings]


def main(arguments: Sequence[str] | None = None) -> None:
    groups = [group for job in GUIDER_JOBS.values() for group in _groups(job)]
    cli.run(
        _evaluate,
        __doc__,
        groups,
        arguments,
        prints_json=True,
        shown=lambda values: _groups(job_of(values)),
    )


if __name__ == "__main__":
    main()
