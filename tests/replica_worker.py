"""Runs in a process of its own, since one process can hold only one strategy.

Arguments: a strategy, a file for the output, the two toy files, and the names of the trainings.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from guider.engine.checkpoints import snapshot
from guider.engine.cluster import Cluster
from guider.jobs.text.run import StoredTextRun
from guider.runs.settings import TrainingSettings
from maskgan.run import load_corpus
from maskgan.settings import MaskGanSettings
from maskgan.training import MaskGanTraining
from tests import tiny_gpt2, toy
from tests.caption import toy as caption_toy
from tests.jobs import METHODS
from tests.maskgan import toy as maskgan_toy
from tests.style import toy as style_toy

NAMES = (
    *METHODS,
    "maskgan",
    "caption",
    "style",
    "cvae",
    "cross_align",
    "pretrained",
    "teacher_reinforce",
)
# An odd batch splits unevenly, and the norm is small enough for clipping to act.
OPTIONS = {"batch_size": 15, "clip_norm": 0.01}


def cluster_of(strategy, precision="float32"):
    return Cluster(TrainingSettings(**OPTIONS, precision=precision, strategy=strategy))


def training(name, cluster, sentences, reviews):
    folder, rounds = Path(tempfile.mkdtemp(dir=Path(sentences).parent)), {"generator_steps": 1}
    if name in ("maskgan", "teacher_reinforce"):
        rounds |= {} if name == "maskgan" else {"objective": name, "stages": "adversarial"}
        settings = MaskGanSettings(**maskgan_toy.TINY | OPTIONS | rounds, train_file=reviews)
        return MaskGanTraining(settings, load_corpus(settings), cluster)
    if name == "caption":
        own = {"samples_per_image": 3, "features": "tags"}
        return caption_toy.job(caption_toy.write_data(folder), cluster, **OPTIONS, **own)
    if name == "style":
        own = {"samples_per_sentence": 3, "adversary_weight": 1.0}
        return style_toy.job(style_toy.write_files(folder), cluster, **OPTIONS, **own)
    if name in ("cvae", "cross_align"):
        return style_toy.job(style_toy.write_files(folder), cluster, **OPTIONS, model=name)
    if name == "pretrained":
        own = {"generator": tiny_gpt2.write(folder / "base"), "adapter_rank": 2}
        return toy.text_job(sentences, cluster, **OPTIONS, **rounds, **own)
    options = StoredTextRun.in_effect(METHODS[name] | OPTIONS | rounds)
    job = toy.text_job(sentences, cluster, **options)
    if name != "gmgan":  # the earlier stages are another method's last
        del job.stages[:-1]
    return job


def first_steps(job):
    """The state after two steps of each stage, with the logs."""
    toy.randomise(job.model, scale=0.3)
    found = {}
    for stage in job.stages:
        stage.begin(lambda: snapshot(job.model.named_weights()))
        for step in range(2):
            logs = stage.step(step, 0.4)
        found |= {f"log {stage.name} {key}": value for key, value in logs.items()}
        found |= snapshot(stage.optimizer_state)
    return found | snapshot(job.model.named_weights())


def assert_same(spread, name, alone):
    norms = [value for key, value in alone.items() if key.endswith("gradient_norm")]
    assert spread["replicas"] == 2
    assert min(norms) > OPTIONS["clip_norm"]
    for key, expected in alone.items():
        relative = 1e-4 if key.startswith("log ") else 0
        np.testing.assert_allclose(spread[f"{name} {key}"], expected, relative, 1e-6, err_msg=key)


if __name__ == "__main__":
    strategy, output, sentences, reviews, *names = sys.argv[1:]
    if strategy == "mirrored":
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], halves
        )
    cluster, found = cluster_of(strategy), {}
    for name in names:
        steps = first_steps(training(name, cluster, sentences, reviews))
        found |= {f"{name} {key}": value for key, value in steps.items()}
    np.savez(Path(output), replicas=cluster.replicas, **found)
