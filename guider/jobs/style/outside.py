"""Scores transfers by pretrained models, which have not read the text behind the rewards."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.jobs.style.run import StoredStyleRun
from guider.jobs.style.settings import StyleScoringSettings
from guider.judges.pretrained import language_judge, text_classifier

log = logging.getLogger(__name__)


class OutsideJudges:
    def __init__(self, run: StoredStyleRun, settings: StyleScoringSettings) -> None:
        # They were trained on text as people write it.
        self._join = (Tokenizer("text") if run.tokenizer.kind == "spaces" else run.tokenizer).join
        self._language, self._styles = language_judge(settings.lm_judge), run.styles
        self._classifier = classifier = text_classifier(settings.style_judge)
        self._knows_styles = set(run.styles) <= set(classifier.labels)
        if not self._knows_styles:
            problem = f"{classifier.model.public_name} knows only {', '.join(classifier.labels)}"
            if settings.style_judge != settings.default("style_judge"):
                raise UserError(f"--style_judge must have this run's styles as labels: {problem}.")
            log.info("There is no outside_accuracy: %s. Give a --style_judge.", problem)

    def _accuracy(self, texts: Sequence[str], labels: np.ndarray | int) -> float:
        columns = list(map(self._classifier.labels.index, self._styles))
        guesses = self._classifier(texts)[:, columns].argmax(axis=1) + 1
        return float(np.mean((guesses == labels) & list(map(bool, texts))))

    def scores(
        self,
        outputs: Sequence[Words],
        sources: Sequence[Words],
        targets: np.ndarray | int,
        labels: np.ndarray | None = None,
    ) -> dict[str, Any]:
        """`labels` are those of the sources, if they are known."""
        written, real = (list(map(self._join, side)) for side in (outputs, sources))
        scores = self._language.scores(written, real)
        if self._knows_styles:
            scores["style_judge"] = self._classifier.model.public_name
            scores["outside_accuracy"] = self._accuracy(written, targets)
            if labels is not None:
                scores["real_outside_accuracy"] = self._accuracy(real, labels)
        return scores
