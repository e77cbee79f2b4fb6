"""Toy reviews whose adjectives give their label away."""

import csv
import itertools

import numpy as np

ADJECTIVES = {
    "good": ["great", "fine", "lovely", "superb"],
    "bad": ["awful", "dull", "poor", "weak"],
}
NOUNS = ["plot", "cast", "music", "ending", "script"]
REVIEWS = [
    (f"the {first} was {a} and the {second} was {b} .", label)
    for label, words in ADJECTIVES.items()
    for first, second, a, b in itertools.product(NOUNS, NOUNS, words, words)
]

TINY = {
    "length": 10,
    "span": 4,
    "first_span": 2,
    "embedding_size": 12,
    "hidden_size": 24,
    "batch_size": 32,
    "precision": "float32",
}
TINY_CLASSIFIER = {"classifier_steps": 60, "classifier_size": 12, "classifier_batch_size": 32,
                   "classifier_learning_rate": 0.02}  # fmt: skip


def write_reviews(path, rows=REVIEWS):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def job(train_file, **options):
    from guider.engine.cluster import Cluster
    from maskgan.run import load_corpus
    from maskgan.settings import MaskGanSettings
    from maskgan.training import MaskGanTraining

    settings = MaskGanSettings(**{**TINY, "train_file": train_file, **options})
    return MaskGanTraining(settings, load_corpus(settings), Cluster(settings))


def grammatical_share(training):
    texts = {text for text, _ in REVIEWS}
    windows = training.train.fixed_windows(10, 500)
    mask = np.zeros_like(windows.ids, bool)
    mask[:, 2:6] = True
    rows = training.scorer.fill(windows, mask).ids.tolist()
    return np.mean([" ".join(training.corpus.vocabulary.decode(row)) in texts for row in rows])
