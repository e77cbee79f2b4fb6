"""The Python interface: train, load, generate and score. Keywords are the commands' flags.

TensorFlow is imported only once the input has been checked, and never to score text.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.features import write_features
from guider.data.files import new_file
from guider.data.pictures import pictures_in
from guider.data.sentences import fingerprint
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.metrics import captions as caption_metrics
from guider.metrics.samples import copy_rate, score_samples
from guider.runs import caption_run, style_run, text_run
from guider.runs.caption_settings import ExtractionSettings, MeteorSettings
from guider.runs.settings import LoadingSettings
from guider.runs.tasks import TASKS, open_run, refuse_foreign, task_of
from guider.runs.text_settings import TextScoringSettings

__all__ = ["UserError", "extract_features", "load", "prepare", "score", "score_captions", "train"]


def _extract(extractor: str, pixels: np.ndarray) -> np.ndarray:
    from guider.models import resnet

    return resnet.extract(extractor, pixels)


_SET_UP: dict[str, Any] = {
    "text": text_run.set_up,
    "caption": lambda settings: caption_run.set_up(settings, _extract),
    "style": style_run.set_up,
}
_LOAD_CORPUS: dict[str, Any] = {
    "text": text_run.load_corpus,
    "caption": lambda settings: caption_run.load_corpus(settings, _extract),
    "style": style_run.load_corpus,
}


def train(**options: Any) -> Path:
    """Trains a model through every stage, or resumes one, and returns its run folder."""
    task = task_of(options)
    refuse_foreign(options, task)
    setup = _SET_UP[task](TASKS[task].stored.settings_type.create(options))
    if setup.needs_training():
        from guider.engine.training import train_job
        from guider.tasks.registry import JOBS

        train_job(setup, JOBS[task])
    return setup.folder.path


def load(run_dir: str | Path, **options: Any) -> Any:
    """Opens a run, for its `evaluate`, and its job's `generate`, `caption` or `transfer`."""
    settings = LoadingSettings.create({"run_dir": run_dir, **options})
    stored = open_run(settings.folder())
    checkpoint = stored.checkpoint(settings.checkpoint)
    from guider.tasks.registry import TRAINED

    return TRAINED[stored.job](stored, checkpoint, settings.precision)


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


def score_captions(
    captions: Sequence[str], references: Sequence[Sequence[str]], **options: Any
) -> dict[str, Any]:
    """Scores any system's captions. `references` has a list of sentences for each."""
    with_meteor, split = MeteorSettings.create(options).meteor, caption_run.COCO_TOKENIZER.split
    if isinstance(captions, str) or any(isinstance(group, str) for group in references):
        raise UserError("score_captions takes a list of captions, and a list of lists.")
    words = list(map(split, captions))
    groups = [list(filter(None, map(split, group))) for group in references]
    if not words or len(words) != len(groups) or not all(groups):
        raise UserError("Scoring needs a caption or more, and for each a reference or more.")
    scores = caption_metrics.score_captions(words, caption_metrics.ReferenceSet(groups), True)
    return scores | ({"meteor": caption_metrics.meteor(words, groups)} if with_meteor else {})


def extract_features(**options: Any) -> int:
    """Writes the features of a folder of pictures, and returns their number. It resumes."""
    settings = ExtractionSettings.create(options)
    if not (settings.images and settings.output):
        raise UserError("Give both --images and --output.")
    output = new_file(settings.output, "--output")
    return write_features(pictures_in(Path(settings.images)), settings.extractor, _extract, output)


def prepare(**options: Any) -> dict[str, Any]:
    """Fetches, tokenises and splits a corpus as training would, and describes it."""
    task = task_of(options)
    refuse_foreign(options, task)
    corpus = _LOAD_CORPUS[task](TASKS[task].data.create(options))
    counts = dict(corpus.record)
    hashes = {f"{split}_sha256": file["sha256"] for split, file in counts.pop("files", {}).items()}
    return counts | hashes | {"top_words": " ".join(corpus.vocabulary.words[:20])}
