import itertools

import numpy as np
import pytest

from guider.data.vocabulary import UNKNOWN
from guider.engine.checkpoints import restore, snapshot
from maskgan import masking
from tests import toy as text_toy
from tests.maskgan import toy
from tests.toy import train

RATES = {
    "learning_rate": 0.01,
    "discriminator_learning_rate": 0.01,
    "policy_learning_rate": 0.002,
    "generator_steps": 1,
}


@pytest.mark.thorough
def test_64_examples_can_be_overfitted(tmp_path):
    random = np.random.default_rng(0)
    rows = [(" ".join(f"w{i}" for i in random.integers(40, size=10)), "x") for _ in range(70)]
    job = toy.job(
        toy.write_reviews(tmp_path / "a.csv", rows),
        stages="generator",
        hidden_size=96,
        embedding_size=32,
        dropout=0,
        learning_rate=0.01,
        varied_masks=0,
    )
    windows = job.train.fixed_windows(10)
    assert len(windows.ids) == 64
    train(job.stages[0], 400)
    mask = masking.contiguous(windows.ids, 4, random)
    assert job.scorer.masked_perplexity(windows, mask) < 1.3  # chance is 40


@pytest.fixture(scope="module")
def weak_start(reviews_file):
    job = toy.job(reviews_file, **RATES, stages="generator,discriminator")
    for step in range(200):
        job.stages[0].step(step, 0.5)
        if step % 5 == 0 and toy.grammatical_share(job) > 0.2:
            break
    train(job.stages[1], 100)
    assert job.stages[1].validate([]).metrics["discriminator_accuracy"] > 0.7
    return snapshot(job.model.named_weights())


def test_the_critic_learns_the_returns(reviews_file, weak_start):
    job = toy.job(
        reviews_file,
        stages="discriminator",
        discriminator_learning_rate=0,
        critic_learning_rate=0.1,
    )
    restore(
        job.model.named_weights(),
        weak_start | {"critic.kernel": np.zeros((24, 1)), "critic.bias": np.zeros(1)},
    )
    first, *_, last = train(job.stages[0], 100)
    assert last["critic_loss"] < 0.4 * first["critic_loss"]


def test_a_discriminator_wins_by_bad_fills_and_not_by_unknown_words(tmp_path):
    """Half of the nouns are names that no other review has."""
    random, names = np.random.default_rng(0), itertools.count()

    def named(word):
        return f"name{next(names)}" if word in toy.NOUNS and random.random() < 0.5 else word

    rows = [(" ".join(map(named, text.split())), label) for text, label in 4 * toy.REVIEWS]
    path = toy.write_reviews(tmp_path / "names.csv", rows)
    job = toy.job(path, **RATES, stages="generator,discriminator", dropout=0, varied_masks=0)
    generator, discriminator = job.stages
    assert np.mean(job.valid.ids == UNKNOWN) > 0.07
    train(generator, 500)
    train(discriminator, 200)
    scores = discriminator.validate([]).metrics
    assert 0.46 < scores["discriminator_accuracy"] < 0.55
    assert scores["discriminator_accuracy_after_unknown"] < 0.65
    assert UNKNOWN not in job.validation_fills().ids[job.valid_mask]

    bias, (word,) = job.model.generator.words_out.bias, job.corpus.vocabulary.encode(["plot"])
    bias.assign_add(100 * np.eye(bias.shape[0], dtype=np.float32)[word])
    train(discriminator, 100)
    assert discriminator.validate([]).metrics["discriminator_accuracy"] > 0.95


@pytest.mark.parametrize(
    "objective", ["mixer", *text_toy.thorough(["teacher_reinforce", "reinforce"])]
)
def test_each_objective_raises_the_share_of_grammatical_fills(reviews_file, weak_start, objective):
    # With an rl_weight of 1, any gain is the reward's and not cross entropy's.
    job = toy.job(reviews_file, **RATES, stages="adversarial", objective=objective, rl_weight=1)
    restore(job.model.named_weights(), weak_start)
    before, (stage,) = toy.grammatical_share(job), job.stages
    for step in range(150):
        stage.step(step, 0.5)
    assert toy.grammatical_share(job) > before + 0.15
    # The curriculum's masks and the two sides' turns need no further program.
    assert text_toy.compiles_whole(stage) and text_toy.compiles_whole(stage.rival)


def test_hidden_labels_never_reach_training(reviews_file):
    corpus = toy.job(reviews_file, stages="lm").corpus
    few = corpus.with_few_labels(20, seed=1)
    assert {name: len(split.labelled()) for name, split in few.splits.items()} == {
        "train": 16,
        "valid": 4,
        "test": len(corpus.splits["test"]),
    }
    other = corpus.with_few_labels(20, seed=2)
    assert (few.splits["train"].labels != other.splits["train"].labels).any()
