"""In-filling, as the commands know it."""

from guider.jobs.job import Job
from guider.reporting import published
from guider.reporting.summaries import Presentation
from maskgan import run, settings

_SCORES = (
    "span", "lm_perplexity", "infill_perplexity", "perplexity", "sample_perplexity",
    "unique_4grams", "classifier_accuracy", "label_agreement", "label_control",
)  # fmt: skip
_PAPERS_SETTING = "IMDB, with its own masks and classifier"

JOB = Job(
    stored=run.StoredMaskGanRun,
    data_settings=settings.MaskGanSettings,
    scoring_settings=settings.ScoringSettings,
    load_corpus=run.load_corpus,
    set_up=run.set_up,
    training="maskgan.training:MaskGanTraining",
    trained="maskgan.trained:TrainedMaskGan",
    presentation=Presentation(
        "In-filling", _SCORES, lambda _: (published.MASKGAN, _PAPERS_SETTING)
    ),
    columns=("text", "label"),
)
