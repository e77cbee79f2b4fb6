"""Times two pieces of work turn about, so that a machine's moods hit both alike."""

import concurrent.futures
import dataclasses
import multiprocessing
import os
import platform
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from guider.runs.options import Options, path_option

# Does some work, and returns how much: sentences or words.
Work = Callable[[], float]
Figures = dict[str, float]
# The LSTM baseline's, with a guider as wide as the generator. The default model is smaller.
TEXT_SIZES: dict[str, Any] = {
    "batch_size": 64, "embedding_size": 300, "hidden_size": 300, "guider_size": 300,
    "feature_size": 600, "latent_size": 32,
}  # fmt: skip


class DataOption(Options):
    data_dir: str = path_option(
        os.environ.get("GUIDER_DATA_DIR", "data"),
        "Where the data sets are (GUIDER_DATA_DIR).",
        per_call=True,
    )


@dataclasses.dataclass(frozen=True)
class Case:
    ours: Work
    baseline: Work
    unit: str = "sentences/s"
    # Floating-point operations in matrix products, for one unit of our work.
    operations: float | None = None


def rate(work: Work) -> float:
    began = time.perf_counter()
    return work() / (time.perf_counter() - began)


def compare(case: Case, rounds: int) -> dict[str, float]:
    """Median rates, after one unmeasured round that pays for tracing."""
    pairs = [(rate(case.ours), rate(case.baseline)) for _ in range(rounds + 1)][1:]
    ours, baseline = map(statistics.median, zip(*pairs, strict=True))
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline}


def command(
    module: str,
    *arguments: object,
    until: Path | None = None,
    status: int = 0,
    stdin: IO[bytes] | None = None,
) -> Figures:
    """The seconds to its end, or until it has written a file, and its peak memory."""

    def written() -> int | None:
        return until.stat().st_mtime_ns if until and until.exists() else None

    began, before = time.perf_counter(), written()
    line, quiet = [sys.executable, "-m", module, *map(str, arguments)], subprocess.DEVNULL
    process = subprocess.Popen(line, stdin=stdin, stdout=quiet, stderr=quiet)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if written() != before:
            os.kill(process.pid, 9)
        time.sleep(0.005)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if not (written() != before if until else process.returncode == status):
        raise RuntimeError(f"{' '.join(line)} failed.")
    return {"seconds": time.perf_counter() - began, "peak_megabytes": megabytes(ended[2].ru_maxrss)}


def in_own_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """For work that compiles: a process keeps every program until it ends."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own:
        return own.submit(function, *arguments).result()


def megabytes(max_rss: int) -> float:
    return max_rss / (2**20 if sys.platform == "darwin" else 2**10)


def peak_megabytes() -> float:
    return megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def hardware() -> str:
    name = platform.processor()
    if platform.system() == "Linux":
        facts = dict(re.findall(r"^(.+?)\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.M))
        name = facts.get("model name", name)
        # A virtual machine gives every generation of a processor the same name.
        name += f" (family {facts['cpu family']})" if "cpu family" in facts else ""
    return f"{name}, {os.cpu_count()} cores"
