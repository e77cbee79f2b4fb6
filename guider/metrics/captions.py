"""The caption scores of COCO's evaluation, with bootstrap intervals."""

import logging
from collections.abc import Sequence

import numpy as np

from guider.data.sentences import Sentences, Words, open_index
from guider.metrics.references import BleuCounts, References

log = logging.getLogger(__name__)

RESAMPLES = 1000
_ROUGE_BETA = 1.2
# A caption that ends on one of these stops in the middle of a phrase.
_DANGLING = (
    "a an the of with and or in on at to for from by into onto near is are his her their its "
    "while as that wearing holding"
)


def common_subsequence(a: Words, b: Words) -> int:
    """Its greatest length, with one bit for each word of `a` (Crochemore et al. 2001)."""
    places: dict[str, int] = {}
    for place, word in enumerate(a):
        places[word] = places.get(word, 0) | 1 << place
    full = row = (1 << len(a)) - 1
    for word in b:
        matched = row & places.get(word, 0)
        row = (row + matched | row - matched) & full
    return len(a) - row.bit_count()


def rouge_l(caption: Words, references: Sequence[Words]) -> float:
    shared = [common_subsequence(caption, reference) for reference in references]
    if not any(shared):
        return 0.0
    precision = max(shared) / len(caption)
    recall = max(count / max(len(r), 1) for count, r in zip(shared, references, strict=True))
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def resamplings(count: int) -> np.ndarray:
    """[RESAMPLES, count]: how often each item is drawn. The same for all systems, so they pair."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)


def interval(values: np.ndarray) -> list[float]:
    return np.percentile(values, [2.5, 97.5]).tolist()


class ReferenceSet:
    """The references of each item, as words."""

    def __init__(self, references: Sequence[Sequence[Words]]) -> None:
        self.references, self._index = references, open_index()
        self._items = np.arange(len(references))
        text = self._encoded([words for group in references for words in group])
        self._indexed = References(text, np.repeat(self._items, list(map(len, references))))

    def _encoded(self, sentences: Sequence[Words]) -> Sentences:
        return Sentences.from_ids(map(self._index.__getitem__, words) for words in sentences)

    def cider(self, sentences: Sequence[Words]) -> np.ndarray:
        return self._indexed.cider(self._encoded(sentences), self._items)

    def bleu_counts(self, sentences: Sequence[Words]) -> BleuCounts:
        return self._indexed.bleu_counts(self._encoded(sentences), self._items)


def score_captions(
    captions: Sequence[Words], references: ReferenceSet, intervals: bool = False
) -> dict[str, float]:
    """With `intervals`, each score has a `_low` and a `_high`: 95%, over resampled images.

    Such a report leaves out the CIDEr of a single image, which is always 0.
    """
    count, counts = len(captions), references.bleu_counts(captions)
    weights = np.vstack([np.ones(count), *([resamplings(count)] if intervals else [])])
    found = {f"bleu_{n}": bleu for n, bleu in enumerate(counts.summed(weights).scores().T, 1)}
    found["rouge_l"] = weights @ list(map(rouge_l, captions, references.references)) / count
    found["cider"] = weights @ references.cider(captions) / count
    if intervals and count == 1:
        log.info("There is no CIDEr: it weighs words by their rarity, which needs more images.")
        del found["cider"]
    scores = {}
    for key, values in found.items():
        scores[key] = float(values[0])
        if intervals:
            scores[f"{key}_low"], scores[f"{key}_high"] = interval(values[1:])
    dangling = _DANGLING.split()
    return scores | {
        "unfinished_share": sum(not c or c[-1] in dangling for c in captions) / count,
        "distinct_share": len(set(map(tuple, captions))) / count,
        "mean_length": sum(map(len, captions)) / count,
        "num_images": count,
    }
