"""Trains judges on a run's training text once, and keeps them in a run folder of their own."""

import dataclasses
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from guider.data.labelled import Documents
from guider.data.sentences import fingerprint
from guider.data.splits import held_out_rows
from guider.engine.checkpoints import named_weights, restore
from guider.engine.cluster import Cluster
from guider.engine.layers import Network
from guider.engine.training import train_job
from guider.judges.sentence_judges import Judge, JudgeTraining
from guider.runs.folder import RunFolder
from guider.runs.judge_settings import JudgeSettings
from guider.runs.options import changed
from guider.runs.settings import TrainingSettings
from guider.runs.setup import Setup
from guider.runs.stored import StoredRun

SEED = 1_000_003  # not one that the judged model is likely to have


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schooling(TrainingSettings):
    seed: int = changed(TrainingSettings, "seed", SEED)
    batch_size: int = changed(TrainingSettings, "batch_size", 128)
    judge_steps: int = changed(JudgeSettings, "judge_steps", JudgeSettings.judge_steps)


def train_or_open(
    model: Network,
    judges: Sequence[Judge],
    run: StoredRun[Any],
    training_text: Callable[[], Documents],
    settings: JudgeSettings,
) -> None:
    """`model` holds the `judges`. They validate on a part of the training text, so their scores
    on held-out text are unbiased."""

    def build(_: object, __: object, cluster: Cluster) -> SimpleNamespace:
        text = training_text()
        marks = [fingerprint([text.texts[row].tobytes().hex()]) for row in range(len(text))]
        held = held_out_rows(np.array(marks, np.uint64), "valid")
        parts = text.where(~held), text.where(held)
        stages = [JudgeTraining(j, *parts, settings.judge_steps, cluster) for j in judges]
        return SimpleNamespace(model=model, stages=stages)

    folder = RunFolder(settings.judge_dir or run.folder.path / "judges", "--judge_dir")
    corpus = SimpleNamespace(tokenizer=run.tokenizer, vocabulary=run.vocabulary, record=run.data)
    setup = Setup(
        "judges", Schooling(judge_steps=settings.judge_steps), folder, corpus, lambda: None
    )
    folder.check_usable()
    if setup.needs_training():
        train_job(setup, build)
    restore(named_weights(model), folder.read_checkpoint(judges[-1].name).arrays)
