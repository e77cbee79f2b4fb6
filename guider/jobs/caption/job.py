"""Image captioning, as the commands know it."""

from guider.jobs.caption import run, scoring, settings
from guider.jobs.job import Job
from guider.reporting import published
from guider.reporting.summaries import Presentation

_SCORES = ("beam_size", "bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider", "nll")

JOB = Job(
    stored=run.StoredCaptionRun,
    data_settings=settings.CaptionDataSettings,
    scoring_settings=settings.CaptionScoringSettings,
    load_corpus=run.load_corpus,
    set_up=run.set_up,
    training="guider.jobs.caption.stages:CaptionTraining",
    trained="guider.jobs.caption.trained:TrainedCaptioner",
    presentation=Presentation(
        "Image captioning", _SCORES, lambda _: (published.CAPTION, "MS COCO")
    ),
    columns=("image", "caption"),
    telling_flags=("images", "features_file"),
    file_settings=(settings.CaptionFiles, settings.CaptionTextSettings),
    score_files=scoring.score_files,
)
