"""The Python interface: train, load, score and report. Keywords are the commands' flags.

TensorFlow is imported only once the input has been checked, and never to score text.
"""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.features import write_features
from guider.data.files import read_lines, user_path
from guider.data.pictures import pictures_in
from guider.data.saving import new_file
from guider.data.sentences import fingerprint
from guider.data.tokenizers import Tokenizer
from guider.distribution import join_cluster
from guider.errors import UserError, missing_extra
from guider.metrics import captions as caption_metrics
from guider.metrics.meteor import meteor
from guider.metrics.samples import copy_rate, score_samples
from guider.reporting import ratings
from guider.reporting.summaries import short_names
from guider.runs import caption_run, style_run, text_run
from guider.runs.caption_settings import ExtractionSettings, MeteorSettings
from guider.runs.folder import RunFolder
from guider.runs.report_settings import PageSettings, RatingSettings, SheetSettings
from guider.runs.settings import LoadingSettings
from guider.runs.setup import Request
from guider.runs.tasks import TASKS, open_run, refuse_foreign, task_of
from guider.runs.text_settings import TextScoringSettings

__all__ = [
    "UserError", "average_ratings", "extract_features", "load", "prepare", "rating_sheet", "report",
    "score", "score_captions", "train",
]  # fmt: skip


def _extract(extractor: str, pixels: np.ndarray) -> np.ndarray:
    from guider.models import resnet

    return resnet.extract(extractor, pixels)


_SET_UP: dict[str, Any] = {
    "text": text_run.set_up,
    "caption": lambda request: caption_run.set_up(request, _extract),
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
    request = Request(TASKS[task].stored, options)
    join_cluster(request.settings)
    setup = _SET_UP[task](request)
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
    return scores | ({"meteor": meteor(words, groups)} if with_meteor else {})


def extract_features(**options: Any) -> int:
    """Writes the features of a folder of pictures, and returns their number. It resumes."""
    settings = ExtractionSettings.create(options)
    if not (settings.images and settings.output):
        raise UserError("Give both --images and --output.")
    output = new_file(settings.output, "--output", ".npz")
    return write_features(pictures_in(Path(settings.images)), settings.extractor, _extract, output)


def prepare(**options: Any) -> dict[str, Any]:
    """Fetches, tokenises and splits a corpus as training would, and describes it."""
    task = task_of(options)
    refuse_foreign(options, task)
    corpus = _LOAD_CORPUS[task](TASKS[task].data.create(options))
    counts = dict(corpus.record)
    hashes = {f"{split}_sha256": file["sha256"] for split, file in counts.pop("files", {}).items()}
    return counts | hashes | {"top_words": " ".join(corpus.vocabulary.words[:20])}


def report(*run_dirs: str | Path, **options: Any) -> Path:
    """Writes one HTML page for runs of any job, and returns its path."""
    settings = PageSettings.create(options)
    if not run_dirs:
        raise UserError("Give one run folder or more.")
    try:
        from guider.reporting.page import write_page
    except ImportError as error:
        raise missing_extra("The report", "report") from error
    images = Path(settings.images) if settings.images else None
    write_page(list(map(user_path, run_dirs)), Path(settings.output), images)
    return Path(settings.output)


def _sentences_to_rate(source: Path, settings: SheetSettings) -> list[str]:
    count = settings.num_samples
    if source.is_dir():
        run, temperature = load(source), settings.temperature
        how = {"seed": settings.seed, "top_p": settings.top_p}
        if settings.at_self_bleu is not None:
            temperature = run.temperature_at(settings.at_self_bleu, **how)
        return run.generate(count, temperature=temperature, **how)
    lines = [" ".join(line.split()) for line in read_lines(source, settings.encoding)]
    if len(lines := list(filter(None, lines))) < count:
        raise UserError(f"{source} has {len(lines)} sentences, fewer than --num_samples={count}.")
    return random.Random(settings.seed).sample(lines, count)


def rating_sheet(*sources: str | Path, **options: Any) -> tuple[Path, Path]:
    """Writes a blind sheet of text runs' or files' sentences. Returns its path, and its key's."""
    settings, paths = SheetSettings.create(options), list(map(user_path, sources))
    if not (paths and settings.rating_sheet):
        raise UserError("Give a --rating_sheet, and the text runs or sentence files to rate.")
    written = ratings.new_sheet(settings.rating_sheet)
    for path in filter(Path.is_dir, paths):
        RunFolder(path).describe("text")
    named = dict(zip(short_names(paths), paths, strict=True))
    ratings.write_sheet({k: _sentences_to_rate(v, settings) for k, v in named.items()}, *written)
    return written


def average_ratings(*sheets: str | Path, **options: Any) -> dict[str, dict[str, Any]]:
    """Each system's mean rating, from completed sheets."""
    settings = RatingSettings.create(options)
    if not (sheets and settings.rating_key):
        raise UserError("Give the --rating_key, and one completed sheet or more.")
    paths = list(map(user_path, sheets))
    return ratings.average_sheets(paths, Path(settings.rating_key), settings.encoding)
