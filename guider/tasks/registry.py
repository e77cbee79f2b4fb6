"""What trains each of the guider paper's jobs, and what opens its runs."""

from collections.abc import Callable
from typing import Any

from guider.engine.training import Job
from guider.tasks.gmgan import TextJob
from guider.tasks.gmst import CaptionJob
from guider.tasks.style import StyleJob
from guider.tasks.trained_captioner import TrainedCaptioner
from guider.tasks.trained_style import TrainedStyle
from guider.tasks.trained_text import TrainedText

JOBS: dict[str, Callable[..., Job]] = {"text": TextJob, "caption": CaptionJob, "style": StyleJob}
TRAINED: dict[str, Callable[..., Any]] = {
    "text": TrainedText,
    "caption": TrainedCaptioner,
    "style": TrainedStyle,
}
