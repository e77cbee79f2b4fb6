"""Sentences in three styles, which differ in one word."""

import itertools

import numpy as np

MARKERS = {"angry": ("awful", "vile"), "calm": ("fine", "okay"), "glad": ("great", "super")}
_SLOTS = [
    ["the", "our", "that"],
    ["soup", "bread", "tea", "cake", "rice", "fish"],
    ["was", "is", "seems"],
    ["{}"],
    [".", "today .", "for 2 people .", "at home !"],
]
FRAMES = [" ".join(words) for words in itertools.product(*_SLOTS)]

TINY = {
    "embedding_size": 16,
    "hidden_size": 24,
    "guider_size": 12,
    "feature_size": 16,
    "latent_size": 8,
    "critic_size": 16,
    "batch_size": 32,
    "min_count": 2,
    "lowercase": True,
    "precision": "float32",
}


def sentences(style):
    lines = [frame.format(word) for frame in FRAMES for word in MARKERS[style]]
    # Names that occur once each, and so are unknown words.
    lines += [f"the {style}{i} is {MARKERS[style][i % 2]} ." for i in range(30)]
    return np.random.default_rng(0).permutation(lines).tolist()


def write_files(folder, styles=MARKERS):
    for style in styles:
        (folder / f"{style}.txt").write_text("\n".join(sentences(style)) + "\n")
    return {"style_files": ",".join(str(folder / f"{style}.txt") for style in styles)}


def job(files, cluster=None, **options):
    from guider.engine.cluster import Cluster
    from guider.jobs.style.baselines import settings_of
    from guider.jobs.style.run import load_corpus
    from guider.jobs.style.training import StyleTraining
    from guider.runs.plugins import take_plugins

    options, plugins = take_plugins(TINY | files | options)
    settings = settings_of(options.get("model", "guider"))(**options)
    return StyleTraining(settings, load_corpus(settings), cluster or Cluster(settings), plugins)
