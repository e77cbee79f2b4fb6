"""A toy grammar, and settings small enough to learn it in seconds."""

import importlib.metadata
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]

_SLOTS = [
    ["the", "a", "my"],
    ["red", "old", "tiny", "calm"],
    ["cat", "dog", "bird", "fox", "hen"],
    ["sees", "likes", "finds", "follows"],
    ["us", "them", "her"],
    [".", "today .", "at night ."],
]
SENTENCES = [" ".join(words) for words in itertools.product(*_SLOTS)]
VALID = set(SENTENCES)

TINY = {
    "tokenizer": "spaces",
    "embedding_size": 12,
    "hidden_size": 16,
    "guider_size": 16,
    "feature_size": 20,
    "latent_size": 3,
    "discriminator_size": 16,
    "batch_size": 16,
    "softmax_samples": 20,
    "precision": "float32",
}

# Rates at which each objective learns the grammar in a few hundred steps.
LEARNING = {
    "batch_size": 32,
    "learning_rate": 0.02,
    "discriminator_learning_rate": 0.01,
    "policy_learning_rate": 0.002,
    "discriminator_size": 64,
    "generator_steps": 1,
    "rl_weight": 1.0,
    "dropout": 0.0,
}


def tiny(**options):
    """With only those of the small sizes that the model has."""
    from guider.jobs.text.run import StoredTextRun

    return StoredTextRun.in_effect(TINY | options)


def thorough(values, but=()):
    """As parameters, of which only those in `but` are tested every time."""
    return [x if x in but else pytest.param(x, marks=pytest.mark.thorough) for x in values]


def share_of_vowels(texts):
    return [sum(map(text.count, "aeiou")) / len(text) for text in texts]


def write_corpus(path, count=600):
    chosen = np.random.default_rng(0).choice(SENTENCES, count, replace=False)
    path.write_text("\n".join(chosen) + "\n")
    return path


def as_flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def flags_in(name, *left_out):
    """The lines of flags/<name>.cfg, without some of its flags."""
    lines = (ROOT / f"flags/{name}.cfg").read_text().splitlines()
    return [x for x in lines if x.startswith("--") and x[2:].partition("=")[0] not in left_out]


def refusal(main, arguments, capsys):
    """The one line with which a command ends."""
    with pytest.raises(SystemExit) as caught:
        main(list(map(str, arguments)))
    assert "\n" not in caught.value.code
    assert capsys.readouterr().out == ""
    return caught.value.code


def command(module, *arguments, **options):
    """Runs a command in a fresh process."""
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=ROOT, timeout=600, **options)


def noise_in(stderr):
    """Its lines, but for the notice of compiling that TensorFlow 2.20 prints at any log level."""
    old = importlib.metadata.version("tensorflow").startswith("2.20.")
    notice = ("absl::InitializeLog()", "Compiled cluster using XLA!") if old else ()
    return [line for line in stderr.splitlines() if not any(part in line for part in notice)]


def text_job(train_file, cluster=None, **options):
    from guider.engine.cluster import Cluster
    from guider.jobs.text.run import StoredTextRun, base_model, load_corpus
    from guider.jobs.text.training import TextTraining
    from guider.runs.plugins import take_plugins

    options, plugins = take_plugins({**TINY, "train_file": train_file, **options})
    kind = StoredTextRun.settings_type_for(options.get("model"), plugins)
    # Sizes of networks that the model lacks are left out; a mistyped option is not.
    settings = kind(**{k: v for k, v in options.items() if k in kind.names() or k not in TINY})
    corpus = load_corpus(settings, base=base_model(settings, plugins))
    return TextTraining(settings, corpus, cluster or Cluster(settings), plugins)


def randomise(model, seed=0, scale=0.5):
    """Moves every weight off its start, where zeros would hide mistakes."""
    random = np.random.default_rng(seed)
    for weight in model.weights:
        weight.assign(random.normal(0, scale, weight.shape))
    return model


def random_ids(random, words, batch=5, longest=9):
    """Sentences of mixed length, one of them a single word, with end tokens and padding."""
    from guider.data.sentences import Sentences
    from guider.data.vocabulary import FIRST_WORD

    lengths = [1, *random.integers(1, longest + 1, batch - 2), longest]
    rows = [random.integers(FIRST_WORD, words, length) for length in random.permutation(lengths)]
    return Sentences.from_ids(rows).padded(np.arange(batch))


def train(stage, steps):
    return [stage.step(step, step / steps) for step in range(steps)]


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def train_with_breaks(train_run, breaks, monkeypatch):
    """Sends SIGTERM at one step of each kind of stage, and resumes until the run is done."""

    def breaking(kind, original):
        def step(stage, index, fraction):
            if breaks.get(kind) == index:
                del breaks[kind]
                terminate()
            return original(stage, index, fraction)

        return step

    for kind in breaks:
        monkeypatch.setattr(kind, "step", breaking(kind, kind.step))
    for _ in range(len(breaks)):
        with pytest.raises(KeyboardInterrupt):
            train_run()
    train_run()


def drawn(stage, columns, noise):
    """With the stage's samples and its assessment of them, uncompiled."""
    from guider.engine.step import Batch

    columns = columns | stage.draw(Batch.of(columns), noise)
    return columns | stage.assess(Batch.of(columns), noise)


def compiles_whole(stage):
    """Whether the steps that it has taken were XLA programs, each traced once."""
    functions = [piece.function for piece in stage.pieces]
    return all(
        function.get_concrete_function().function_def.attr["_XlaMustCompile"].b
        and function.experimental_get_tracing_count() == 1
        for function in functions
    )
