"""Checks a GPU: a step of every stage of every job against the processor's, then the speed cases.

It ends with an error if a step differs. The speed cases download the news and IMDB.

  python -m benchmarks.gpu_check --data_dir=data
"""

import concurrent.futures
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.speed import COMPILED_CASES
from benchmarks.timing import DataOption
from guider import cli
from guider.errors import UserError
from guider.runs.folder import Arrays

TOLERANCE = 1e-3
_LEAST_SIZE = 0.01  # a policy's loss may be near 0, where a relative gap says nothing
# Few words and few rows, so that rounding is unlikely to make one device draw another word.
_WORDS, _TEXTS = 60, 400
_SHARED = {"tokenizer": "spaces", "batch_size": 32, "softmax_samples": 20, "precision": "float32"}

Options = dict[str, Any]


class Steps(NamedTuple):
    start: Arrays  # the weights that each stage began from
    figures: dict[str, list[float]]  # each stage's loss, gradient norm and change of weights


def made_up_data(folder: Path) -> dict[str, Options]:
    """Each job's files, of random words."""
    random, rows = np.random.default_rng(0), range(_TEXTS)
    lines = [
        " ".join(f"w{word}" for word in random.integers(_WORDS, size=random.integers(5, 15)))
        for _ in rows
    ]
    contents = {
        "text.txt": lines,
        "captions.txt": [f"{row // 2}.jpg#{row % 2}\t{lines[row]}" for row in rows],
        "labelled.csv": ["text,label", *(f"{lines[row]},{'ab'[row % 2]}" for row in rows)],
    }
    for name, content in contents.items():
        (folder / name).write_text("\n".join(content) + "\n")
    names = [f"{image}.jpg" for image in range(_TEXTS // 2)]
    features = random.random((len(names), 64)).astype(np.float16)
    np.savez(features_file := folder / "features.npz", names=names, features=features)
    return {
        "text": {"train_file": folder / "text.txt"},
        "caption": {"train_file": folder / "captions.txt", "features_file": features_file},
        "style": {"train_file": folder / "labelled.csv"},
        "maskgan": {"train_file": folder / "labelled.csv", "length": 12, "span": 10},
    }


def take_steps(job: str, data: Options, start: Arrays | None = None) -> Steps:
    """One of each stage, from `start` or from fresh weights."""
    import tensorflow as tf

    from benchmarks.steps import fresh_training, own_step
    from guider.engine.checkpoints import restore

    tf.config.experimental.enable_tensor_float_32_execution(False)  # it has only three digits
    training, figures = fresh_training(job, _SHARED | data), {}
    weights = training.model.named_weights()
    start = start or {name: weight.numpy() for name, weight in weights.items()}
    for stage in training.stages:
        restore(weights, start)
        logs = own_step(stage, 0)
        change = tf.linalg.global_norm([weight - start[name] for name, weight in weights.items()])
        figures[stage.name] = [logs["loss"], logs["gradient_norm"], float(change)]
    return Steps(start, figures)


def gap(expected: Sequence[float], found: Sequence[float]) -> float:
    """The largest relative difference."""
    sizes = np.maximum(np.abs(expected), _LEAST_SIZE)
    return float(np.max(np.abs(np.subtract(found, expected)) / sizes))


def _device() -> str:
    from guider.nn import devices

    return devices.describe()


def _hide_gpus() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"


def _process(set_up: Callable[[], None] | None = None) -> concurrent.futures.Executor:
    """TensorFlow chooses its devices once, and keeps a GPU's memory until its process ends."""
    return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), set_up)


def compare_steps(gpu: concurrent.futures.Executor) -> list[str]:
    """Prints a row for each stage, and returns those that differ."""
    differing = []
    print(f"{'step':26}{'CPU loss':>12}{'GPU loss':>12}{'gap':>10}")
    with tempfile.TemporaryDirectory() as scratch, _process(_hide_gpus) as processor:
        for job, data in made_up_data(Path(scratch)).items():
            start, reference = processor.submit(take_steps, job, data).result()
            for stage, found in gpu.submit(take_steps, job, data, start).result().figures.items():
                name, expected = f"{job} {stage}", reference[stage]
                agrees = (size := gap(expected, found)) <= TOLERANCE
                row = f"{name:26}{expected[0]:12.5f}{found[0]:12.5f}{size:10.1e}"
                print(row, " ok" if agrees else " DIFFERS", flush=True)
                differing += [] if agrees else [name]
    return differing


def print_speeds(data_dir: str, cases: Sequence[str] = COMPILED_CASES) -> None:
    line = [sys.executable, "-m", "benchmarks.speed", "--json", f"--data_dir={data_dir}", *cases]
    speed = subprocess.run(line, stdout=subprocess.PIPE, text=True)
    if speed.returncode:
        raise UserError("The speed cases failed, as shown above.")
    print(f"\n{'case, a second':26}{'ours':>12}{'stock Keras':>12}{'ratio':>10}")
    for name, row in json.loads(speed.stdout).items():
        print(f"{name:26}{row['ours']:12,.0f}{row['baseline']:12,.0f}{row['ratio']:10.2f}")


def _check(values: cli.Values) -> None:
    data_dir = DataOption.create(values).data_dir
    with _process() as gpu:
        if (device := gpu.submit(_device).result()) == "CPU":
            raise UserError("TensorFlow sees no GPU here, so nothing was checked.")
        print(f"{device}. A gap is in the loss, the gradient's norm or the change of weights.\n")
        differing = compare_steps(gpu)
    print_speeds(data_dir)
    if differing:
        raise UserError(f"These steps differ from the processor's: {', '.join(differing)}.")


if __name__ == "__main__":
    cli.run(_check, __doc__, [DataOption])
