"""Kills each job's trainer with SIGKILL at random moments, a third of them in the middle of a save.

Each time the same command must resume, and it must end with the weights of an unbroken run.

  python -m tests.kill_drill [--kills=20] [JOB...]
"""

import argparse
import io
import itertools
import multiprocessing
import os
import random
import signal
import tempfile
import threading
from pathlib import Path

import numpy as np

from guider import train
from guider.runs.folder import RunFolder
from maskgan import train as maskgan_train
from tests import toy
from tests.jobs import JOBS

STEPS = {"max_steps": 12, "validate_every": 4}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def live(job, flags, doom=None):
    """Runs the command. A doom is (stage, step, delay), where a delay of None waits for a save."""
    from guider.engine import loop, monitor

    loop.SAVE_EVERY_SECONDS = 0.02  # so that it also resumes from between validations
    stepped, save = monitor.Monitor.stepped, np.savez

    def save_half(file, **arrays):
        save(whole := io.BytesIO(), **arrays)
        file.write(whole.getvalue()[: whole.tell() // 2])
        file.flush()
        die()

    def watched(self, planned):
        stepped(self, planned)
        if doom and self._stage == doom[0] and self._bar.n >= doom[1]:
            if doom[2] is None:
                np.savez = save_half
            else:
                threading.Timer(doom[2], die).start()

    monitor.Monitor.stepped = watched
    with tempfile.TemporaryFile() as quiet:
        for stream in (1, 2):
            os.dup2(quiet.fileno(), stream)
        (maskgan_train if job == "maskgan" else train).main(flags)


def exit_code(*arguments):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow", "keras", "nltk"])
    (process := context.Process(target=live, args=arguments)).start()
    process.join()
    return process.exitcode


def drill(job, kills, folder, sizes=None):
    """Returns the number of deaths."""
    flags = toy.as_flags((sizes or JOBS[job].sizes) | JOBS[job].options(folder) | STEPS)
    chance = random.Random(0)
    whole, broken = RunFolder(folder / "whole"), RunFolder(folder / "broken")
    assert exit_code(job, [*flags, f"--run_dir={whole.path}"]) == 0
    stages, flags = whole.read_progress().stages, [*flags, f"--run_dir={broken.path}"]
    moments = [(name, step) for name, stage in stages.items() for step in range(1, stage.steps)]
    chosen = sorted(chance.sample(moments, kills), key=moments.index)
    deaths = 0
    for moment, in_a_save in zip(chosen, itertools.cycle([True, False, False])):
        code = exit_code(job, flags, (*moment, None if in_a_save else chance.uniform(0, 0.02)))
        assert code in (0, -signal.SIGKILL), (moment, code)
        deaths += code != 0
    assert exit_code(job, flags) == 0
    assert broken.read_progress().finished
    for path in whole.path.glob("checkpoints/*.npz"):
        np.testing.assert_equal(*(run.read_checkpoint(path.stem)[0] for run in (broken, whole)))
    return deaths


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    given = parser.parse_args()
    for name in given.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            deaths = drill(name, given.kills, Path(scratch))
        print(f"{name}: killed {deaths} times, and ended with the same weights", flush=True)
