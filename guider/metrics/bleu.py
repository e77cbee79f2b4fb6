"""The mean of NLTK's sentence BLEU with smoothing method 1, for all sentences at once."""

from collections.abc import Sequence

import numpy as np

from guider.data.sentences import Words
from guider.metrics.ngrams import NgramCounts, sentence_lengths, shared_ngrams

MAX_ORDER = 5
_SMOOTHING = 0.1


def bleu(samples: Sequence[Words], references: Sequence[Words]) -> dict[int, float]:
    """BLEU-1..5, with every reference serving every sample."""
    matches = []
    for grams in shared_ngrams([*samples, *references], MAX_ORDER):
        best = _group_max(grams, grams.count * (grams.sentence >= len(samples)))
        matches.append(_clipped_matches(grams, best[grams.group], len(samples)))
    lengths = sentence_lengths(samples)
    return _mean_scores(matches, lengths, _closest(lengths, sentence_lengths(references), own=0))


def self_bleu(samples: Sequence[Words]) -> dict[int, float]:
    """BLEU-1..5 of each sample against all the others. Needs two samples or more."""
    matches = []
    for grams in shared_ngrams(samples, MAX_ORDER):
        # Only a sentence that alone holds an n-gram's top count is clipped, to the second.
        top = grams.count == _group_max(grams, grams.count)[grams.group]
        alone = top & (np.bincount(grams.group, top)[grams.group] == 1)
        best = _group_max(grams, grams.count * ~alone)
        matches.append(_clipped_matches(grams, best[grams.group], len(samples)))
    lengths = sentence_lengths(samples)
    return _mean_scores(matches, lengths, _closest(lengths, lengths, own=1))


def _group_max(grams: NgramCounts, values: np.ndarray) -> np.ndarray:
    best = np.zeros(len(grams.group_starts), values.dtype)
    np.maximum.at(best, grams.group, values)
    return best


def _clipped_matches(grams: NgramCounts, limit: np.ndarray, samples: int) -> np.ndarray:
    return np.bincount(grams.sentence, np.minimum(grams.count, limit), samples)[:samples]


def _closest(lengths: np.ndarray, reference_lengths: np.ndarray, own: int) -> np.ndarray:
    """The nearest reference length, the shorter on a tie, once `own` equal ones are set aside."""
    wanted, which = np.unique(lengths, return_inverse=True)
    offered, counts = np.unique(reference_lengths, return_counts=True)
    distance = np.abs(wanted[:, None] - offered).astype(float)
    distance[(distance == 0) & (counts <= own)] = np.inf
    return offered[distance.argmin(axis=1)][which]


def _mean_scores(
    matches: list[np.ndarray], lengths: np.ndarray, closest: np.ndarray
) -> dict[int, float]:
    orders = np.arange(1, len(matches) + 1)[:, None]
    precisions = np.maximum(matches, _SMOOTHING) / np.maximum(lengths - orders + 1, 1)
    brevity = np.minimum(0, 1 - closest / np.maximum(lengths, 1))
    scores = np.exp(brevity + np.log(precisions).cumsum(axis=0) / orders) * (matches[0] > 0)
    return dict(enumerate(scores.mean(axis=1).tolist(), 1))
