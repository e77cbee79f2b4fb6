"""Times each job's commands as a user waits for them, on small and large inputs.

Its runs have default sizes, and just enough steps to write sentences. Each time is written to
--output as it is taken.

  python -m benchmarks.commands --data_dir=data [JOB...]
"""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results_file import keep_row
from benchmarks.speed import check_cases
from benchmarks.timing import DataOption, Figures, command
from guider import cli
from guider.jobs.style.datasets import STYLE_SETS
from guider.runs.options import path_option

Timings = Iterator[tuple[str, Figures]]
_STEPS = 150


class Settings(DataOption):
    output: str = path_option("results/commands.json", "The rows of other jobs are kept.")


def _trained(module: str, dataset: str, data_dir: str, run: str) -> Figures:
    return command(
        module, f"--dataset={dataset}", f"--data_dir={data_dir}", run, f"--max_steps={_STEPS}"
    )


def _reviews(data_dir: str, count: int) -> list[str]:
    path = STYLE_SETS["yelp"].files(Path(data_dir, "yelp"))["train"]["negative"]
    return path.read_text(encoding="utf-8").splitlines()[:count]


def text(data_dir: str, work: Path, run: str) -> Timings:
    yield "train", _trained("guider.train", "coco", data_dir, run)
    for count in (100, 100_000):
        yield f"generate_{count}", command("guider.generate", run, f"--num_samples={count}")
    yield "evaluate", command("guider.evaluate", run)
    yield "evaluate_at_self_bleu", command("guider.evaluate", run, "--at_self_bleu=0.35")
    for name in ("sweep_with_judge", "sweep"):
        yield name, command("guider.evaluate", run, "--sweep")


def caption(data_dir: str, work: Path, run: str) -> Timings:
    yield "train", _trained("guider.train", "flickr8k", data_dir, run)
    features = f"--features_file={data_dir}/flickr8k/resnet50.npz"
    for beam in (1, 3):
        yield (
            f"caption_beam_{beam}",
            command("guider.caption", run, features, f"--beam_size={beam}"),
        )
    yield "evaluate", command("guider.evaluate", run)


def style(data_dir: str, work: Path, run: str) -> Timings:
    yield "train", _trained("guider.train", "yelp", data_dir, run)
    for count in (100, 20_000):
        (path := work / "sentences.txt").write_text("\n".join(_reviews(data_dir, count)))
        with path.open("rb") as lines:
            yield f"transfer_{count}", command("guider.transfer", run, "--to=positive", stdin=lines)
    for name in ("evaluate_with_judges", "evaluate"):
        yield name, command("guider.evaluate", run)


def maskgan(data_dir: str, work: Path, run: str) -> Timings:
    yield "train", _trained("maskgan.train", "imdb", data_dir, run)
    yield "fill", command("maskgan.fill", run, "the plot was ___ ___ ___ but i loved it")
    for count in (100, 5_000):
        with (path := work / "reviews.csv").open("w", newline="") as file:
            rows = [(line, "negative") for line in _reviews(data_dir, count)]
            csv.writer(file).writerows([("text", "label"), *rows])
        files = f"--input={path}", f"--output={work / f'more_{count}.csv'}"
        yield f"augment_{count}", command("maskgan.augment", run, *files)
    yield "evaluate", command("maskgan.evaluate", run)


JOBS = {job.__name__: job for job in (text, caption, style, maskgan)}


def _measure(values: cli.Values, *names: str) -> None:
    check_cases(names, list(JOBS))
    settings = Settings.create(values)
    for job in names or JOBS:
        with tempfile.TemporaryDirectory() as work:
            for name, figures in JOBS[job](settings.data_dir, Path(work), f"--run_dir={work}/run"):
                row = {key: round(value, 1) for key, value in figures.items()}
                keep_row(Path(settings.output), f"{job}_{name}", row)
                print(job, name, row, flush=True)


if __name__ == "__main__":
    cli.run(_measure, __doc__, [Settings], positional=True)
