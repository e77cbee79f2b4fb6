"""Scores any system's sentences, with no run."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from guider.data.files import read_lines
from guider.data.sentences import fingerprint
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.jobs.text.settings import TextFiles, TextScoringSettings
from guider.metrics.samples import copy_rate, score_samples


def score(
    samples: Iterable[str],
    references: Iterable[str],
    training_text: Iterable[str] | None,
    settings: TextScoringSettings,
) -> dict[str, Any]:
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


def score_files(files: TextFiles, settings: TextScoringSettings) -> dict[str, Any]:
    assert files.samples and files.references
    training_text = read_lines(files.train_file, files.encoding) if files.train_file else None
    samples, references = (
        read_lines(path, files.encoding) for path in (files.samples, files.references)
    )
    return score(samples, references, training_text, settings)
