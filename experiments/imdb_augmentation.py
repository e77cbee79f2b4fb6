"""Do fills make a classifier better? Against controls, at equal training steps."""

import functools
import itertools
from typing import Any

import numpy as np
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from experiments.imdb_study import MaskGanStudy
from guider.data.labelled import Documents, Windows
from guider.data.vocabulary import PAD
from guider.judges.classifier import train_classifier
from maskgan import evaluation
from maskgan.settings import GuidedSampling

LABELS, DRAWS = 500, 12
_TUNING_STEPS, _CLASSIFIER_STEPS = 100, 200
_ADDED_WINDOWS, _TEST_WINDOWS = 5000, 10_000
_EDIT_RATE = 0.1


def swapped_and_deleted(windows: Windows, seed: int) -> Windows:
    """Swaps a tenth of each window's words with others, and deletes a tenth."""
    random, edited = np.random.default_rng(seed), np.full_like(windows.ids, PAD)
    for target, row in zip(edited, windows.ids, strict=True):
        words = row[row != PAD]
        for a, b in random.integers(len(words), size=(int(_EDIT_RATE * len(words)), 2)):
            words[[a, b]] = words[[b, a]]
        words = np.delete(words, random.permutation(len(words))[: int(_EDIT_RATE * len(words))])
        target[: len(words)] = words
    return Windows(edited, windows.labels)


def _words_and_pairs(ids: np.ndarray) -> list[tuple[int, ...]]:
    words = ids[ids != PAD].tolist()
    return [*zip(words, strict=True), *itertools.pairwise(words)]


def tfidf_accuracy(real: Documents, test: Windows, added: Windows | None = None) -> float:
    """Of a logistic regression. Added windows share the real texts' weight with them equally."""
    texts = [real.texts[row] for row in range(len(real))]
    labels, weights = real.labels, np.ones(len(real))
    if added is not None:
        texts, labels = [*texts, *added.ids], np.append(labels, added.labels)
        weights = np.append(weights, np.full(len(added.ids), len(real) / len(added.ids))) / 2
    features = TfidfVectorizer(analyzer=_words_and_pairs, sublinear_tf=True)
    model = LogisticRegression(alpha=0.1, max_iter=1000)
    model.fit(features.fit_transform(texts), labels, weights)
    return float(model.score(features.transform(test.ids), test.labels))


def _one_draw(study: MaskGanStudy, draw: int) -> dict[str, Any]:
    """The generator starts from the unconditional model, which has seen no label."""
    name, length = f"few_labels_{draw}", study.settings.length
    study.train(
        name, "unconditional:generator", "generator", seed=draw, labelled_examples=LABELS,
        generator_pretrain_steps=_TUNING_STEPS,
    )  # fmt: skip
    run = study.load(name)
    data = run.classifier_data()
    settings = study.classifier.replace(classifier_steps=_CLASSIFIER_STEPS)
    sources = evaluation.source_windows(
        data.train, length, study.settings.span, _ADDED_WINDOWS, draw
    )
    how = GuidedSampling(seed=draw)
    fills = run.scorer.fill(sources.windows, sources.mask, how)
    plain = train_classifier(data, settings, draw)
    added = {
        "duplicates": sources.windows,
        "swaps_and_deletions": swapped_and_deleted(sources.windows, draw),
        "unconditional_fills": study.load("unconditional").scorer.fill(
            sources.windows, sources.mask, how
        ),
        "fills": fills,
        "filtered_fills": fills.take(plain.agrees(fills)),
    }
    test = study.corpus.splits["test"].fixed_windows(length, _TEST_WINDOWS)
    recurrent = {
        arm: train_classifier(data, settings, draw, extra).accuracy(test)
        for arm, extra in added.items()
    }
    arms = {"real": None, **added}
    return {
        "gru": {"real": plain.accuracy(test), **recurrent},
        "tfidf": {arm: tfidf_accuracy(data.train, test, extra) for arm, extra in arms.items()},
    }


def _gains(draws: list[dict[str, float]]) -> dict[str, Any]:
    """Over real text alone, with paired 95% intervals."""
    real, gains = np.array([draw["real"] for draw in draws]), {}
    for arm in [arm for arm in draws[0] if arm != "real"]:
        own = np.array([draw[arm] for draw in draws])
        low, high = stats.ttest_rel(own, real).confidence_interval()
        gains[arm] = {"mean": np.mean(own - real), "low": low, "high": high}
    return {"accuracies": draws, "gains": gains}


def few_labels(study: MaskGanStudy) -> dict[str, Any]:
    draws = [
        study.scores(f"few_labels_{d}", functools.partial(_one_draw, study, d))
        for d in range(DRAWS)
    ]
    gru, tfidf = (_gains([draw[kind] for draw in draws]) for kind in ("gru", "tfidf"))
    return {"labels": LABELS, **gru, "tfidf": tfidf}


def all_labels(study: MaskGanStudy) -> dict[str, Any]:
    run = study.load("mixer")
    classifier = run.augmented_classifier(study.classifier, study.settings.span, GuidedSampling())
    return {
        "fills": classifier.accuracy(
            study.corpus.splits["test"].fixed_windows(study.settings.length)
        )
    }
