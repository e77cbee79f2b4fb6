"""Times the commands as a user waits for them, and the work at ten times the usual size.

Prints one JSON object. Its large corpora are spliced from the news sentences.

  python -m benchmarks.scale --data_dir=data
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import (
    TEXT_SIZES,
    DataOption,
    Figures,
    command,
    hardware,
    in_own_process,
    peak_megabytes,
    rate,
)
from guider import cli
from guider.jobs.text.datasets import DATASETS

_SIZES = [f"--{name}={size}" for name, size in TEXT_SIZES.items()]


def first_step(module: str, run_dir: Path, *arguments: object) -> Figures:
    """With one step allowed, the first checkpoint follows it at once."""
    until = run_dir / "checkpoints/latest.npz"
    flags = f"--run_dir={run_dir}", "--max_steps=1", *(_SIZES if module == "guider.train" else ())
    return command(module, *flags, *arguments, until=until)


def next_step(module: str, run_dir: Path, *arguments: object) -> Figures:
    """Of a run that `first_step` left: to the checkpoint that follows its second step."""
    flags = f"--run_dir={run_dir}", "--max_steps=2"
    return command(module, *flags, *arguments, until=run_dir / "checkpoints/latest.npz")


def step_rates(train_file: Path) -> Figures:
    """Words a second in GMGAN's steps. Meant for a fresh process, whose memory it reports."""
    from benchmarks.steps import fresh_training, stepping

    data = {"train_file": train_file, "tokenizer": "spaces", "vocab_size": 50_000}
    training = fresh_training("text", data | TEXT_SIZES)
    pretraining, _, adversarial = training.stages
    rates: Figures = {"vocabulary_words": len(training.corpus.vocabulary.words)}
    for name, stage, count in (("pretrain", pretraining, 6), ("policy", adversarial, 2)):
        work = stepping(stage, round(training.words_in_batch), count)
        rates[f"{name}_words_a_second"] = rate(work)
    return rates | {"peak_megabytes": peak_megabytes()}


def _measure(values: cli.Values) -> None:
    data_dir = DataOption.create(values).data_dir
    news = DATASETS["emnlp"].locate(Path(data_dir, "emnlp"))
    sentences = [line.split() for line in news["train"].read_text(encoding="utf-8").splitlines()]
    pick = random.Random(0)
    results: dict[str, object] = {"hardware": hardware()}

    def spliced() -> list[str]:
        first, second = pick.choices(sentences, k=2)
        return first[: len(first) // 2] + second[len(second) // 2 :]

    def report(name: str, figures: Figures) -> None:
        results[name] = {key: round(value, 2) for key, value in figures.items()}
        print(name, results[name], file=sys.stderr)

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)

        def corpus(name: str, count: int, make: Callable[[], list[str]] = spliced) -> Path:
            with (work / name).open("w", encoding="utf-8") as file:
                file.writelines(" ".join(make()) + "\n" for _ in range(count))
            return work / name

        report("help", command("guider.train", "--help"))
        report("flag_error", command("guider.train", "--model=none", status=1))
        for name, module in (
            ("emnlp", "guider.train"),
            ("sotu", "guider.train"),
            ("imdb", "maskgan.train"),
        ):
            folder = work if name == "sotu" else data_dir
            flags = f"--dataset={name}", f"--data_dir={folder}"
            report(f"first_step_{name}", first_step(module, work / f"run_{name}", *flags))
        flags = "--dataset=imdb", f"--data_dir={data_dir}"
        report("resume_imdb", next_step("maskgan.train", work / "run_imdb", *flags))
        for count in (280_000, 3_000_000):
            flag = f"--train_file={corpus(f'{count}.txt', count)}"
            report(f"first_step_{count}", first_step("guider.train", work / f"run_{count}", flag))
        run = f"--run_dir={work / 'run_280000'}"
        report(
            "train_280000",
            command(
                "guider.train", run, f"--train_file={work}/280000.txt", "--max_steps=20", *_SIZES
            ),
        )
        for count in (100, 2_000, 20_000):
            report(f"generate_{count}", command("guider.generate", run, f"--num_samples={count}"))
        for count in (10_000, 100_000):
            flags = f"--samples={corpus('samples.txt', count)}", f"--references={news['test']}"
            report(f"score_{count}", command("guider.evaluate", *flags))
        shapes: dict[str, Callable[[], list[str]]] = {
            "news": spliced,
            "vocabulary_50000": lambda: [f"{word}{pick.randrange(14)}" for word in spliced()],
            "length_200": lambda: [word for _ in range(15) for word in spliced()][:200],
        }
        for name, make in shapes.items():
            count = 5_000 if name == "length_200" else 60_000
            report(f"steps_{name}", in_own_process(step_rates, corpus(name, count, make)))
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    cli.run(_measure, __doc__, [DataOption])
