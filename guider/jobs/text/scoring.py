"""Scores any system's sentences, with no run."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from guider.data.examples import arranged, lines_of
from guider.data.files import DataFile
from guider.data.layout import SAMPLED_LINES, layout_of
from guider.data.sentences import fingerprint
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.jobs.text.outside import OutsideJudges
from guider.jobs.text.settings import TextFiles, TextScoringSettings
from guider.metrics.samples import copy_rate, note_characters, score_samples

log = logging.getLogger(__name__)


def score(
    samples: Iterable[str],
    references: Iterable[str],
    training_text: Iterable[str] | None,
    settings: TextScoringSettings,
) -> dict[str, Any]:
    if any(isinstance(lines, str) for lines in (samples, references, training_text)):
        raise UserError("score takes lists of sentences, not one string or a file name.")
    samples, references = list(samples), list(references)
    split = Tokenizer(settings.tokenizer, settings.lowercase).split
    words, real = list(map(split, samples)), list(map(split, references))
    blanks = sum(not sample for sample in words)
    if not settings.keep_blanks:
        words, real = list(filter(None, words)), list(filter(None, real))
        if blanks:
            log.info("Left out %d blank samples. --keep_blanks scores them as 0.", blanks)
    scores: dict[str, Any] = {
        "tokenizer": settings.tokenizer,
        "lowercase": settings.lowercase,
        **note_characters(real, settings.tokenizer),
        **score_samples(words, real, settings.self_bleu_samples),
        "empty_samples": blanks,
    }
    if training_text is not None:
        seen = np.fromiter(map(fingerprint, map(split, training_text)), np.uint64)
        scores["copy_rate"] = copy_rate(words, seen)
    if settings.outside:
        judges = OutsideJudges(settings, references)
        scores |= judges.scores(samples)
        scores["real_text"] = judges.real_text(scores["judged_samples"])
    return scores


def score_files(files: TextFiles, settings: TextScoringSettings) -> dict[str, Any]:
    assert files.samples and files.references
    training_text = files.texts(files.train_file) if files.train_file else None
    if files.layout != "auto":
        samples, references = map(files.texts, (files.samples, files.references))
        return score(samples, references, training_text, settings)
    paths = files.samples, files.references
    lines = [list(lines_of(DataFile(path, files.encoding), files.text_column)()) for path in paths]
    layouts = [layout_of(own[:SAMPLED_LINES]) for own in lines]
    # Paragraphs are compared with paragraphs as they are, and with sentences as sentences.
    whole = layouts == ["paragraphs"] * 2
    samples, references = (
        iter(own) if whole or layout == "lines" else arranged(path, own.__iter__, layout)
        for path, own, layout in zip(paths, lines, layouts, strict=True)
    )
    return score(samples, references, training_text, settings)
