"""The paper's measures of a trained model, on fixed held-out windows and masks."""

import dataclasses

import numpy as np

from guider.data.labelled import Documents, Windows
from guider.judges.classifier import PooledGRU
from maskgan import masking
from maskgan.scoring import UNGUIDED, Scorer
from maskgan.settings import GuidedSampling


@dataclasses.dataclass(frozen=True)
class MaskedWindows:
    """The same for every model, so that their scores are paired."""

    windows: Windows
    mask: np.ndarray

    @classmethod
    def of(cls, documents: Documents, length: int, span: int, count: int) -> "MaskedWindows":
        windows = documents.fixed_windows(length, count)
        return cls(windows, masking.contiguous(windows.ids, span, np.random.default_rng(0)))


def language_scores(
    scorer: Scorer, masked: MaskedWindows, seed: int, discriminates: bool
) -> dict[str, float]:
    """Of the model as trained, with temperature 1 and no guidance; and of its discriminator."""
    windows, mask = masked.windows, masked.mask
    fills = scorer.fill(windows, mask, UNGUIDED.replace(seed=seed))
    return {
        "infill_perplexity": scorer.masked_perplexity(windows, mask),
        **scorer.fill_scores(fills, mask),
        **(scorer.discriminator_scores(windows, mask, seed) if discriminates else {}),
    }


def real_text_scores(scorer: Scorer, masked: MaskedWindows) -> dict[str, float]:
    real = scorer.fill_scores(masked.windows, masked.mask)
    return {"lm_perplexity": scorer.lm_perplexity(masked.windows.ids)} | {
        f"real_{k}": v for k, v in real.items()
    }


def classifier_scores(judge: PooledGRU, documents: Documents, length: int) -> dict[str, float]:
    return {
        "classifier_accuracy": judge.accuracy(documents.fixed_windows(length)),
        "classifier_accuracy_whole_texts": float(
            np.mean(judge.labels_of(documents, length) == documents.labels)
        ),
    }


def label_scores(
    scorer: Scorer, judge: PooledGRU, masked: MaskedWindows, labels: int, how: GuidedSampling
) -> dict[str, float]:
    """The paper's second test, and a harder one in which only the request carries the label."""
    ids = masked.windows.ids
    requested = np.random.default_rng(1).integers(1, labels + 1, len(ids), np.int32)
    written = scorer.fill(Windows(ids, requested), masking.all_but_first(ids), how)
    return {
        "label_agreement": judge.accuracy(scorer.fill(masked.windows, masked.mask, how)),
        "label_control": judge.accuracy(written),
    }


def source_windows(
    documents: Documents, length: int, span: int, count: int, seed: int
) -> MaskedWindows:
    """`count` training windows to make new examples from, as evenly as may be over the texts."""
    random = np.random.default_rng(seed)
    rows = np.resize(random.permutation(len(documents)), count)
    starts = random.integers(np.maximum(documents.texts.lengths[rows] - length, 0) + 1)
    windows = documents.windows(rows, starts, length)
    return MaskedWindows(windows, masking.contiguous(windows.ids, span, random))
