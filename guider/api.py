"""The Python interface: train, load, score and report. Keywords are the commands' flags.

Where a flag takes a file of examples, a list of them will do, and where it takes commas, a list.
TensorFlow is imported only once the input has been checked, and never to score text.
"""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

from guider import keywords
from guider.data.examples import read_texts
from guider.data.files import user_path
from guider.data.in_memory import as_files
from guider.data.pictures import pictures_in
from guider.data.saving import new_file
from guider.data.spacing import bare
from guider.errors import UserError, missing_extra
from guider.jobs.caption import scoring as caption_scoring
from guider.jobs.caption.features import extract, write_features
from guider.jobs.caption.settings import CaptionTextSettings, ExtractionSettings
from guider.jobs.table import GUIDER_JOBS, JOBS, job_of, refuse_foreign
from guider.jobs.text import scoring as text_scoring
from guider.jobs.text.settings import TextScoringSettings
from guider.reporting import ratings, seeds
from guider.reporting.comparison import Comparison
from guider.reporting.summaries import read_groups, short_names
from guider.results import CaptionScores, Rating, SampleScores
from guider.runs.documented import with_keywords
from guider.runs.folder import RunFolder
from guider.runs.report_settings import CompareSettings, PageSettings, RatingSettings, SheetSettings
from guider.runs.settings import LoadingSettings, OwnCodeSettings

if TYPE_CHECKING:
    from guider.jobs.caption.trained import TrainedCaptioner
    from guider.jobs.style.trained import TrainedStyle
    from guider.jobs.text.trained import TrainedText

__all__ = [
    "UserError", "average_ratings", "compare", "extract_features", "load", "prepare",
    "rating_sheet", "report", "score", "score_captions", "train",
]  # fmt: skip

TRAINING_SETTINGS = [kind for job in GUIDER_JOBS.values() for kind in job.stored.settings_types()]
DATA_SETTINGS = [job.data_settings for job in GUIDER_JOBS.values()]


@with_keywords(*TRAINING_SETTINGS)
def train(**options: Unpack[keywords.Train]) -> Path:
    """Trains a model through every stage, or goes on with one, and returns its run folder.

    The defaults shown are text's. `python -m guider.train --task=caption --help` has another job's.
    """
    job = job_of(options)
    if not callable(options.get("model")) and ":" not in str(options.get("model")):
        refuse_foreign(options, job)
    with as_files(options, job.columns) as flags:
        setup = job.set_up(job.request(flags))
    return job.train(setup)


@overload
def load(
    run_dir: str | Path, task: Literal["text"], **options: Unpack[keywords.Load]
) -> "TrainedText": ...
@overload
def load(
    run_dir: str | Path, task: Literal["caption"], **options: Unpack[keywords.Load]
) -> "TrainedCaptioner": ...
@overload
def load(
    run_dir: str | Path, task: Literal["style"], **options: Unpack[keywords.Load]
) -> "TrainedStyle": ...
@overload
def load(
    run_dir: str | Path, task: None = None, **options: Unpack[keywords.Load]
) -> "TrainedText | TrainedCaptioner | TrainedStyle": ...
@with_keywords(LoadingSettings, OwnCodeSettings)
def load(
    run_dir: str | Path, task: str | None = None, **options: Unpack[keywords.Load]
) -> "TrainedText | TrainedCaptioner | TrainedStyle":
    """Opens a run, for its `evaluate`, and its job's `generate`, `caption` or `transfer`.

    A `task` refuses a run of another job, and tells an editor which kind it is.
    """
    description = (
        LoadingSettings(run_dir=str(run_dir)).folder().describe(*([task] if task else GUIDER_JOBS))
    )
    return JOBS[description["job"]].load({"run_dir": run_dir, **options})


@with_keywords(TextScoringSettings)
def score(
    samples: Iterable[str],
    references: Iterable[str],
    training_text: Iterable[str] | None = None,
    **options: Unpack[keywords.Score],
) -> SampleScores:
    """Scores any system's sentences. With `training_text`, also the share copied from it."""
    settings = TextScoringSettings.create(options)
    return cast(SampleScores, text_scoring.score(samples, references, training_text, settings))


@with_keywords(CaptionTextSettings)
def score_captions(
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    **options: Unpack[keywords.ScoreCaptions],
) -> CaptionScores:
    """Scores any system's captions. `references` has a list of sentences for each."""
    settings = CaptionTextSettings.create(options)
    return cast(CaptionScores, caption_scoring.score(captions, references, settings))


@with_keywords(ExtractionSettings)
def extract_features(**options: Unpack[keywords.ExtractFeatures]) -> int:
    """Writes the features of a folder of pictures, and returns their number. It resumes."""
    settings = ExtractionSettings.create(options)
    if not (settings.images and settings.output):
        raise UserError("Give both --images and --output.")
    output = new_file(settings.output, "--output", ".npz")
    return write_features(pictures_in(Path(settings.images)), settings.extractor, extract, output)


@with_keywords(*DATA_SETTINGS)
def prepare(**options: Unpack[keywords.Prepare]) -> dict[str, Any]:
    """Fetches, tokenises and splits a corpus as training would, and describes it."""
    job = job_of(options)
    refuse_foreign(options, job)
    with as_files(options, job.columns) as flags:
        corpus = job.load_corpus(job.data_settings.create(flags))
    counts = dict(corpus.record)
    hashes = {f"{split}_sha256": file["sha256"] for split, file in counts.pop("files", {}).items()}
    return counts | hashes | {"top_words": " ".join(map(bare, corpus.vocabulary.words[:20]))}


@with_keywords(PageSettings)
def report(*run_dirs: str | Path, **options: Unpack[keywords.Report]) -> Path:
    """Writes one HTML page for runs of any job, and returns its path."""
    settings = PageSettings.create(options)
    if not run_dirs:
        raise UserError("Give one run folder or more.")
    try:
        from guider.reporting.page import write_page
    except ImportError as error:
        raise missing_extra("The report", "report") from error
    images = Path(settings.images) if settings.images else None
    jobs = {name: job.presentation for name, job in JOBS.items()}
    write_page(list(map(user_path, run_dirs)), Path(settings.output), images, jobs)
    return Path(settings.output)


@with_keywords(CompareSettings)
def compare(*run_dirs: str | Path, **options: Unpack[keywords.Compare]) -> Comparison:
    """Groups scored runs that differ only by their seed. See its `estimates`, or its `as_text`."""
    settings = CompareSettings.create(options)
    if not run_dirs:
        raise UserError("Give one run folder or more.")
    jobs = {name: job.presentation for name, job in JOBS.items()}
    group, *others = read_groups(list(map(user_path, run_dirs)), jobs)
    if others:
        first, second = group.runs[0].name, others[0].runs[0].name
        raise UserError(f"{first} and {second} are of different jobs or data.")
    return seeds.compare(group, settings.baseline, settings.scores.replace(",", " ").split())


def _sentences_to_rate(source: Path, settings: SheetSettings) -> list[str]:
    count, seed, top_p = settings.num_samples, settings.seed, settings.top_p
    if source.is_dir():
        run, temperature = load(source, "text"), settings.temperature
        if settings.at_self_bleu is not None:
            temperature = run.temperature_at(settings.at_self_bleu, seed=seed, top_p=top_p)
        return run.generate(count, temperature=temperature, seed=seed, top_p=top_p)
    lines = [" ".join(line.split()) for line in read_texts(source, encoding=settings.encoding)]
    if len(lines := list(filter(None, lines))) < count:
        raise UserError(f"{source} has {len(lines)} sentences, fewer than --num_samples={count}.")
    return random.Random(seed).sample(lines, count)


@with_keywords(SheetSettings)
def rating_sheet(
    *sources: str | Path, **options: Unpack[keywords.RatingSheet]
) -> tuple[Path, Path]:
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


@with_keywords(RatingSettings)
def average_ratings(
    *sheets: str | Path, **options: Unpack[keywords.AverageRatings]
) -> dict[str, Rating]:
    """Each system's mean rating, from completed sheets."""
    settings = RatingSettings.create(options)
    if not (sheets and settings.rating_key):
        raise UserError("Give the --rating_key, and one completed sheet or more.")
    paths = list(map(user_path, sheets))
    return ratings.average_sheets(paths, Path(settings.rating_key), settings.encoding)
