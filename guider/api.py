"""The Python interface: train, load, generate and score. Keywords are the commands' flags.

TensorFlow is imported only once the input has been checked, and never to score text.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from guider.data.sentences import fingerprint
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.metrics.samples import copy_rate, score_samples
from guider.runs import text_run
from guider.runs.folder import RunFolder
from guider.runs.settings import LoadingSettings
from guider.runs.text_settings import (
    TextDataSettings,
    TextScoringSettings,
    TextSettings,
)

if TYPE_CHECKING:
    from guider.tasks.trained_text import TrainedText

__all__ = ["UserError", "load", "prepare", "score", "train"]


def train(**options: Any) -> Path:
    """Trains a model through every stage, or resumes one, and returns its run folder."""
    settings = TextSettings.create(options)
    folder = RunFolder(settings.run_dir or settings.default_run_dir(settings.model))
    folder.check_usable()
    corpus = text_run.load_corpus(settings)
    description = text_run.describe(settings, corpus)
    if folder.needs_training(text_run.JOB, description):
        from guider.engine.training import train_job
        from guider.tasks.gmgan import TextJob

        train_job(
            text_run.JOB,
            settings,
            folder,
            description,
            lambda: text_run.store_corpus(folder, corpus),
            lambda cluster: TextJob(settings, corpus, cluster),
        )
    return folder.path


def load(run_dir: str | Path, **options: Any) -> "TrainedText":
    """Opens a run, for its `generate`, `stream` and `evaluate`."""
    settings = LoadingSettings.create({"run_dir": run_dir, **options})
    stored = text_run.StoredTextRun(settings.folder())
    checkpoint = stored.folder.choose_checkpoint(settings.checkpoint, text_run.GENERATOR_STAGES)
    from guider.tasks.trained_text import TrainedText

    return TrainedText(stored, checkpoint, settings.precision)


def score(
    samples: Iterable[str],
    references: Iterable[str],
    training_text: Iterable[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Scores any system's sentences. With `training_text`, also the share copied from it."""
    settings = TextScoringSettings.create(options)
    if any(isinstance(lines, str) for lines in (samples, references, training_text)):
        raise UserError("score takes lists of sentences, not one string or a file name.")
    split = Tokenizer(settings.tokenizer, settings.lowercase).split
    words = list(map(split, samples))
    scores = {
        "tokenizer": settings.tokenizer,
        "lowercase": settings.lowercase,
        **score_samples(words, list(map(split, references)), settings.self_bleu_samples),
    }
    if training_text is not None:
        seen = np.fromiter(map(fingerprint, map(split, training_text)), np.uint64)
        scores["copy_rate"] = copy_rate(words, seen)
    return scores


def prepare(**options: Any) -> dict[str, Any]:
    """Fetches, tokenises and splits a corpus as training would, and describes it."""
    corpus = text_run.load_corpus(TextDataSettings.create(options))
    counts = dict(corpus.record)
    hashes = {f"{split}_sha256": file["sha256"] for split, file in counts.pop("files").items()}
    return counts | hashes | {"top_words": " ".join(corpus.vocabulary.words[:20])}
