"""Quality and diversity, both from one set of samples."""

import itertools
import logging
from collections.abc import Iterable, Sequence

import numpy as np

from guider.data.sentences import Words, fingerprint
from guider.data.tokenizers import UNSPACED
from guider.errors import UserError
from guider.metrics.bleu import bleu, self_bleu

log = logging.getLogger(__name__)

REPORTED_ORDERS = (2, 3, 4, 5)
# The set size at which models are compared by diversity; it fits the paper's figures.
SELF_BLEU_SET = 500


def note_characters(references: Iterable[Words], tokenizer: str) -> dict[str, bool]:
    """Says so if a script without spaces is scored, since such scores run higher than words'."""
    words = [word for sentence in itertools.islice(references, 1000) for word in sentence]
    characters = sum(bool(UNSPACED.fullmatch(word)) for word in words)
    if tokenizer not in ("words", "coco") or 2 * characters <= len(words):
        return {}
    log.info("This script has no spaces, so it is scored by character.")
    return {"by_character": True}


def distinct_share(samples: Sequence[Words]) -> float:
    return len(set(map(tuple, samples))) / len(samples)


def copy_rate(samples: Sequence[Words], train_fingerprints: np.ndarray) -> float:
    """The share of samples that are, word for word, a training sentence."""
    hashes = np.fromiter(map(fingerprint, samples), np.uint64, len(samples))
    return float(np.isin(hashes, train_fingerprints).mean())


def self_bleu_scores(samples: Sequence[Words], set_size: int | None) -> dict[str, float]:
    """Self-BLEU rises with the sample count, so it is the mean over whole sets of one size."""
    if len(samples) < 2:
        return {"self_bleu_samples": 0, "self_bleu_sets": 0}
    size = min(set_size or len(samples), len(samples))
    starts = range(0, len(samples) - size + 1, size)
    sets = [self_bleu(samples[start : start + size]) for start in starts]
    scores = {f"self_bleu_{n}": float(np.mean([s[n] for s in sets])) for n in REPORTED_ORDERS}
    return scores | {"self_bleu_samples": size, "self_bleu_sets": len(sets)}


def score_samples(
    samples: Sequence[Words], references: Sequence[Words], self_bleu_samples: int | None = None
) -> dict[str, float]:
    """BLEU, self-BLEU, distinct share and length, with the counts that they used."""
    if not samples or not references:
        raise UserError("Scoring needs at least one sample and one reference.")
    quality = bleu(samples, references)
    return {
        **{f"bleu_{n}": quality[n] for n in REPORTED_ORDERS},
        "num_samples": len(samples),
        "num_references": len(references),
        **self_bleu_scores(samples, self_bleu_samples),
        "distinct_share": distinct_share(samples),
        "mean_length": sum(map(len, samples)) / len(samples),
        "empty_samples": sum(not sample for sample in samples),
    }
