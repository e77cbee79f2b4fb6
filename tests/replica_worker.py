"""Runs in a process of its own, since one process can hold only one strategy.

Arguments: a strategy, a folder for the output, and the two toy files.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from guider.engine.checkpoints import snapshot
from guider.engine.cluster import IDS, over_replicas
from guider.jobs.text.sampling import sample_batch
from guider.jobs.text.stages import TextJob
from maskgan.run import load_corpus
from maskgan.settings import MaskGanSettings
from maskgan.stages import MaskGanJob
from tests import toy
from tests.caption import toy as caption_toy
from tests.maskgan import toy as maskgan_toy
from tests.style import toy as style_toy

# An odd batch splits unevenly, and the norm is small enough for clipping to act.
OPTIONS = {"batch_size": 15, "clip_norm": 0.01, "generator_steps": 1}


def jobs(sentences, reviews, strategy="one_device"):
    """The jobs to try on one strategy."""
    folder = Path(tempfile.mkdtemp(dir=Path(sentences).parent))
    text = toy.text_job(sentences, **OPTIONS, strategy=strategy)
    if strategy == "multi_worker":  # the others' steps are spread by the same code
        return (text,)
    settings = MaskGanSettings(**maskgan_toy.TINY | OPTIONS, train_file=reviews)
    sampled = {"batch_size": 15, "clip_norm": OPTIONS["clip_norm"], "cluster": text.cluster}
    captions = caption_toy.job(
        caption_toy.write_data(folder), **sampled, samples_per_image=3, features="tags"
    )
    styles = style_toy.job(
        style_toy.write_files(folder), **sampled, samples_per_sentence=3, adversary_weight=1.0
    )
    rolled = dataclasses.replace(text.settings, model="seqgan", discriminator_steps=0)
    seqgan = TextJob(rolled, text.corpus, text.cluster)
    del seqgan.stages[:-1]  # the others are GMGAN's
    return text, MaskGanJob(settings, load_corpus(settings), text.cluster), captions, styles, seqgan


def all_first_steps(every):
    return {
        f"{i} {key}": value
        for i, job in enumerate(every)
        for key, value in first_steps(job).items()
    }


def first_steps(job):
    """The state after two steps of each stage, with the logs."""
    toy.randomise(job.model, scale=0.3)
    found = {}
    for stage in job.stages:
        for step in range(2):
            logs = stage.step(step, 0.4)
        found |= {f"log {stage.name} {key}": value.numpy() for key, value in logs.items()}
        for optimizer in stage.optimizers:
            found |= snapshot(optimizer.state)
    return found | snapshot(job.model.named_weights())


def samples_by_replica(job):
    def update(_, noise, fraction):
        ids, _ = sample_batch(job.model, noise, job.template)
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        mark = tf.cast(tf.reduce_sum(ids[:7] * tf.range(1, len(job.template) + 1)), tf.float32)
        marks = over_replicas(tf.one_hot(replica, 2) * mark)
        return {f"sample {r}": tf.stack([marks[r], 1.0]) for r in range(2)}

    step = job.cluster.compile("marks", update, {"ids": IDS})
    return {k: v.numpy() for k, v in step({"ids": np.ones((15, 1), np.int32)}, 0, 0.0).items()}


if __name__ == "__main__":
    strategy, output, *files = sys.argv[1:]
    if strategy == "mirrored":
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], halves
        )
    every = jobs(*files, strategy)
    found = all_first_steps(every) | samples_by_replica(every[0])
    np.savez(Path(output), replicas=every[0].cluster.replicas, **found)
