"""Fills under pretrained judges. They read windows whose words are all in the vocabulary."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.results_file import Row
from experiments.imdb_study import MaskGanStudy
from guider.data.labelled import Windows
from guider.data.vocabulary import MASK, PAD, UNKNOWN
from guider.jobs.text.outside import OutsideJudges
from guider.judges.pretrained import language_judge
from guider.runs.judge_settings import OutsideSettings
from maskgan import masking
from maskgan.scoring import UNGUIDED
from maskgan.settings import WeighedSampling
from maskgan.typed import words_after

_WINDOWS, _SHORT_WINDOW, _TYPED_GAPS = 1000, 16, (1, 3)


def _known(study: MaskGanStudy, length: int) -> Windows:
    windows = study.corpus.splits["test"].fixed_windows(length)
    return windows.take(np.flatnonzero(~np.isin(windows.ids, (PAD, UNKNOWN)).any(axis=1)))


def _texts(study: MaskGanStudy, windows: Windows) -> list[str]:
    corpus = study.corpus
    return [corpus.tokenizer.join(corpus.vocabulary.decode(row)) for row in windows.ids.tolist()]


def typed_gaps(study: MaskGanStudy) -> Row:
    """The outside NLL of short windows with a gap in the middle, filled in both ways."""
    windows = _known(study, min(_SHORT_WINDOW, study.settings.length)).take(slice(_WINDOWS))
    judge, scorer = language_judge(OutsideSettings().lm_judge), study.load("mixer").scorer
    found = {"real": judge.nll(_texts(study, windows))}
    places = np.zeros_like(windows.ids) + np.arange(width := windows.ids.shape[1]) - width // 2
    for size in _TYPED_GAPS:
        gap = (places >= 0) & (places < size)
        gapped = Windows(np.where(gap, MASK, windows.ids), np.zeros_like(windows.labels))
        for name, how in (("plain", WeighedSampling(candidates=1)), ("weighed", WeighedSampling())):
            fills = scorer.weighed_fill(gapped, words_after(gapped.ids, gap), how, [UNKNOWN])
            found[f"{name}_{size}"] = judge.nll(_texts(study, fills))
    return found | {"windows": len(windows.ids), "lm_judge": judge.model.name}


def scores(study: MaskGanStudy, names: Sequence[str], cooled: float) -> dict[str, Any]:
    """Each model fills a third of the windows. Another third is the reference, and the last gets
    real text's scores."""
    known = _known(study, study.settings.length)
    count = min(len(known.ids) // 3, _WINDOWS)
    sources, real = known.take(slice(count)), known.take(slice(count, 3 * count))
    judges = functools.cache(lambda: OutsideJudges(OutsideSettings(), _texts(study, real)))
    mask = masking.contiguous(sources.ids, study.settings.span, np.random.default_rng(0))

    def judged(name: str, temperature: float = 1.0) -> Row:
        how = UNGUIDED.replace(temperature=temperature)
        return judges().scores(_texts(study, study.load(name).scorer.fill(sources, mask, how)))

    rows: dict[str, Callable[[], Row]] = {
        **{name: functools.partial(judged, name) for name in names},
        "cooled": functools.partial(judged, "conditional", cooled),
        "real": lambda: judges().real_text(count),
        "typed_gaps": functools.partial(typed_gaps, study),
    }
    return {name: study.scores(f"outside_{name}", measure) for name, measure in rows.items()}
