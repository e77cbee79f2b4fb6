"""Style transfer, as the commands know it."""

from guider.jobs.job import Job
from guider.jobs.style import run, settings
from guider.reporting import published
from guider.reporting.summaries import Presentation

_SCORES = (
    "accuracy",
    "outside_accuracy",
    "source_bleu",
    "reference_bleu",
    "facts_kept",
    "perplexity",
    "length_ratio",
    "nll",
)
_PAPERS_SETTING = "Shen's Yelp split, with its own classifier"

JOB = Job(
    stored=run.StoredStyleRun,
    data_settings=settings.StyleDataSettings,
    scoring_settings=settings.StyleScoringSettings,
    load_corpus=run.load_corpus,
    set_up=run.set_up,
    training="guider.jobs.style.training:StyleTraining",
    trained="guider.jobs.style.trained:TrainedStyle",
    presentation=Presentation(
        "Style transfer", _SCORES, lambda _: (published.STYLE, _PAPERS_SETTING)
    ),
    columns=("text", "label"),
    telling_flags=("style_files",),
)
