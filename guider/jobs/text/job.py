"""Text generation, as the commands know it."""

from guider.jobs.job import Job
from guider.jobs.text import run, scoring, settings
from guider.reporting import published
from guider.reporting.summaries import Presentation
from guider.reporting.tables import BLEU_KEYS, ORACLE_KEYS, OUTSIDE_KEYS, SELF_BLEU_KEYS

_SCORES = (
    "temperature", "top_p", "num_samples", *BLEU_KEYS, *SELF_BLEU_KEYS, "self_bleu_samples",
    "copy_rate", "mean_length", "lm_score", "reverse_lm_score", "nll", "nll_per_character",
    *ORACLE_KEYS, *OUTSIDE_KEYS,
)  # fmt: skip
_PAPERS_SETTING = "its own split, temperature and sample counts"

JOB = Job(
    stored=run.StoredTextRun,
    data_settings=settings.TextDataSettings,
    scoring_settings=settings.RunScoringSettings,
    load_corpus=run.load_corpus,
    set_up=run.set_up,
    training="guider.jobs.text.training:TextTraining",
    trained="guider.jobs.text.trained:TrainedText",
    presentation=Presentation(
        "Text generation",
        _SCORES,
        lambda name: (published.TEXT.get(name or "", {}), _PAPERS_SETTING),
    ),
    file_settings=(settings.TextFiles, settings.TextScoringSettings),
    score_files=scoring.score_files,
)
