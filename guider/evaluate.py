"""Scores a trained run on its held-out data, or any system's output against references.

These flags are those of one job: for the others', add --task=text, caption or style to --help.

  python -m guider.evaluate --run_dir=runs/emnlp-gmgan --at_self_bleu=0.2
  python -m guider.evaluate --run_dir=runs/emnlp-gmgan --sweep
  python -m guider.evaluate --samples=generated.txt --references=test.txt --json
  python -m guider.evaluate --task=caption --samples=results.json --references=captions.json
  python -m guider.evaluate --run_dir=runs/yelp-guider --samples=from_negative,from_positive
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from guider import api, cli
from guider.data.caption_files import read_captions, read_results
from guider.data.files import read_lines, user_path
from guider.errors import UserError
from guider.reporting.tables import sweep_table
from guider.runs.caption_settings import MeteorSettings
from guider.runs.options import Options, option, path_option
from guider.runs.settings import LoadingSettings
from guider.runs.tasks import TASKS, task_of
from guider.runs.text_settings import TextScoringSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class Job(Options):
    task: str | None = option(None, "That of --samples; a run knows its own.", choices=tuple(TASKS))


@dataclasses.dataclass(frozen=True, kw_only=True)
class CaptionFiles(Options):
    samples: str | None = option(None, "Captions in COCO's results format, in place of a run.")
    references: str | None = option(None, "Their references, in COCO's or Flickr's format.")
    encoding: str | None = option(None, "The files' encoding; by default detected.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TextFiles(CaptionFiles):
    samples: str | None = option(None, "Sentences to score, one a line, in place of a run.")
    references: str | None = option(None, "Real sentences, one a line. All are used.")
    train_file: str | None = path_option(None, "Training text, for the share of --samples copied.")


_FILE_GROUPS: dict[str, list[type[Options]]] = {
    "text": [TextFiles, TextScoringSettings],
    "caption": [CaptionFiles, MeteorSettings],
    "style": [],
}


def _score_run(values: cli.Values, task: str | None) -> dict[str, Any]:
    loading = cli.take(values, LoadingSettings)
    job = LoadingSettings(**loading).folder().describe(*([task] if task else TASKS))["job"]
    scoring = cli.take(values, TASKS[job].scoring)
    cli.refuse(values, f"--run_dir of a {job} run")
    return api.load(**loading).evaluate(**scoring)


def _score_files(values: cli.Values, task: str | None) -> dict[str, Any]:
    if task == "style":
        raise UserError("Give a --run_dir, whose judges and held-out sentences score the files.")
    if not (values.get("samples") and values.get("references")):
        raise UserError("Give --run_dir, or both --samples and --references.")
    samples, references = user_path(values["samples"]), user_path(values["references"])
    task = task or ("caption" if samples.suffix.lower() == ".json" else "text")
    files, scoring = (cli.take(values, group) for group in _FILE_GROUPS[task])
    cli.refuse(values, "--samples")
    encoding, train_file = files.get("encoding"), files.get("train_file")
    if task == "text":
        training_text = read_lines(user_path(train_file), encoding) if train_file else None
        lines = (read_lines(path, encoding) for path in (samples, references))
        return api.score(next(lines), next(lines), training_text, **scoring)
    captions = read_results(samples, encoding)
    known = {str(i.id): i.captions for i in read_captions(references, encoding).values()}
    if absent := [image for image in captions if str(image) not in known]:
        raise UserError(f"{references} has no caption of image {absent[0]!r}.")
    return api.score_captions(list(captions.values()), [known[str(i)] for i in captions], **scoring)


def _evaluate(values: cli.Values) -> None:
    as_json, task = values.pop("json", False), cli.take(values, Job).get("task")
    scores = (_score_run if "run_dir" in values else _score_files)(values, task)
    cli.print_scores(scores, as_json)
    if "sweep" in scores and not as_json:
        print(f"\n{sweep_table(scores).as_text()}")


def _groups(task: str) -> list[type[Options]]:
    return [Job, LoadingSettings, TASKS[task].scoring, *_FILE_GROUPS[task], cli.Output]


def main(arguments: Sequence[str] | None = None) -> None:
    groups = [group for task in TASKS for group in _groups(task)]
    cli.run(_evaluate, __doc__, groups, arguments, shown=lambda values: _groups(task_of(values)))


if __name__ == "__main__":
    main()
