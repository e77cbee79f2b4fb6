"""The Python interface: train, load and augment. Keywords are the commands' flags."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guider.data.glove import read_glove
from guider.data.labelled import LabelledCorpus
from guider.data.saving import new_file
from guider.data.tables import read_examples, table_format, write_examples
from guider.distribution import join_cluster
from guider.errors import UserError
from guider.runs.settings import LoadingSettings
from guider.runs.setup import Request
from maskgan import run
from maskgan.settings import AugmentSettings

if TYPE_CHECKING:
    from maskgan.trained import TrainedMaskGan

__all__ = ["UserError", "augment", "load", "train"]


def train(corpus: LabelledCorpus | None = None, /, **options: Any) -> Path:
    """Trains through every stage, or resumes, and returns the run folder.

    A `corpus` from `maskgan.run.load_corpus` saves reading the same data for each of many runs.
    """
    request, vectors = Request(run.StoredMaskGanRun, options), None
    join_cluster(request.settings)
    corpus = corpus or run.load_corpus(request.settings, request.parent_data)
    if request.settings.glove_file:
        vectors = read_glove(Path(request.settings.glove_file), corpus.vocabulary)
        request.settings = dataclasses.replace(request.settings, embedding_size=vectors.shape[1])
    setup = run.set_up(request, corpus)
    if setup.needs_training():
        from guider.engine.training import train_job
        from maskgan.stages import MaskGanJob

        # The language model's weights must not replace a generator that the parent has trained.
        hands_over = set((setup.parent or {}).get("stages", [])) <= {"lm"}
        build = functools.partial(MaskGanJob, vectors=vectors, hands_over=hands_over)
        train_job(setup, build)
    return setup.folder.path


def load(run_dir: str | Path, **options: Any) -> "TrainedMaskGan":
    """Opens a run, for its `fill` and `evaluate`."""
    settings = LoadingSettings.create({"run_dir": run_dir, **options})
    stored = run.StoredMaskGanRun(settings.folder())
    checkpoint = stored.checkpoint(settings.checkpoint)
    from maskgan.trained import TrainedMaskGan

    return TrainedMaskGan(stored, checkpoint, settings.precision)


def augment(
    run_dir: str | Path, checkpoint: str | None = None, precision: str = "auto", **options: Any
) -> int:
    """Writes new examples like those of `input` to `output`, and returns their number."""
    settings = AugmentSettings.create(options)
    stored = run.StoredMaskGanRun(LoadingSettings.create({"run_dir": run_dir}).folder())
    if not (settings.input and settings.output):
        raise UserError("Give both --input and --output.")
    source, target = Path(settings.input), new_file(settings.output, "--output")
    table_format(target)
    real = list(
        read_examples(source, settings.text_column, settings.label_column, settings.encoding)
    )
    if not real:
        raise UserError(f"{source} holds no examples.")
    for label in {example.label for example in real}:
        stored.label_id(label)
    trained = load(run_dir, checkpoint=checkpoint, precision=precision)
    from maskgan import augmentation

    columns = settings.text_column, settings.label_column or "label"
    return write_examples(target, augmentation.augment(trained, real, settings), columns)
