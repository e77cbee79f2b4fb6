"""Writes guider/keywords.py from the settings. A test checks that it is up to date.

python -m tests.write_keywords
"""

from guider.jobs.caption import settings as caption
from guider.jobs.style import settings as style
from guider.jobs.table import GUIDER_JOBS
from guider.jobs.text import settings as text
from guider.runs import report_settings
from guider.runs.documented import flags_of
from guider.runs.settings import LoadingSettings, OwnCodeSettings, SamplingSettings
from maskgan import settings as maskgan
from tests.toy import ROOT

PATH = ROOT / "guider/keywords.py"
HEAD = '''"""Keywords for editors, written by `python -m tests.write_keywords`."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, TypedDict

from guider.data.in_memory import Data

Code = str | Callable[..., Any] | Iterable[Any] | None
'''
KINDS = {
    "path": "str | PathLike[str] | None",
    "data": "Data | None",
    "list": "str | Iterable[Any] | Mapping[str, Any]",
    "plugin": "Code",
}
# Each with the settings that it takes, and those of them that are parameters of their own.
CALLS = {
    "Train": ([kind for job in GUIDER_JOBS.values() for kind in job.stored.settings_types()], ""),
    "Prepare": ([job.data_settings for job in GUIDER_JOBS.values()], ""),
    "Load": ([LoadingSettings, OwnCodeSettings], "run_dir"),
    "Score": ([text.TextScoringSettings], ""),
    "ScoreCaptions": ([caption.CaptionTextSettings], ""),
    "ExtractFeatures": ([caption.ExtractionSettings], ""),
    "Report": ([report_settings.PageSettings], ""),
    "Compare": ([report_settings.CompareSettings], ""),
    "RatingSheet": ([report_settings.SheetSettings], ""),
    "AverageRatings": ([report_settings.RatingSettings], ""),
    "Sample": ([SamplingSettings], ""),
    "Generate": ([text.GenerationSettings], "num_samples"),
    "ScoreSentences": ([text.SentenceScoringSettings], ""),
    "EvaluateText": ([text.RunScoringSettings], ""),
    "Caption": ([caption.BeamSettings], ""),
    "EvaluateCaptions": ([caption.CaptionScoringSettings], ""),
    "Transfer": ([style.TransferSettings], ""),
    "EvaluateStyle": ([style.StyleScoringSettings], ""),
    "TrainMaskGan": ([maskgan.MaskGanSettings], ""),
    "Fill": ([maskgan.FillSettings], ""),
    "EvaluateFills": ([maskgan.ScoringSettings], ""),
    "Augment": ([maskgan.AugmentSettings], ""),
}


def annotation(group, name):
    plain = group.type_of(name).__name__ + " | None" * (group.default(name) is None)
    return KINDS.get(group.rules(name).kind, plain)


def source():
    parts = [HEAD]
    for call, (groups, own) in CALLS.items():
        flags = flags_of(*groups).items()
        lines = [f"    {name}: {annotation(group, name)}\n" for name, group in flags if name != own]
        parts.append(f"class {call}(TypedDict, total=False):\n{''.join(lines)}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    PATH.write_text(source())
