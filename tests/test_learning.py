"""Each objective of Algorithm 1 really learns, on a toy grammar."""

import numpy as np
import pytest
import tensorflow as tf

from guider.engine.checkpoints import restore, snapshot
from guider.engine.step import Batch
from guider.nn.noise import Noise
from tests import toy
from tests.toy import train


def valid_share(job):
    sentences = map(job.corpus.vocabulary.decode, job.validator.sampler.sample(1000))
    return np.mean([" ".join(words) in toy.VALID for words in sentences])


@pytest.fixture(scope="module")
def pretrained(toy_file):
    job = toy.text_job(toy_file, **toy.LEARNING)
    train(job.stages[0], 600)
    return job


def test_pretraining_nears_the_grammars_entropy(pretrained):
    entropy = np.log(len(toy.SENTENCES)) / 8
    assert entropy * 0.97 < pretrained.stages[0].validate([]).metrics["nll"] < entropy * 1.15
    assert valid_share(pretrained) > 0.9


def test_the_guider_beats_copying_and_prefers_real_sentences(pretrained):
    scores = pretrained.stages[0].validate([]).metrics
    assert scores["guider_cosine"] > scores["copy_cosine"] + 0.1
    assert scores["live_features"] > 0.5
    for part in ("reward", "late_reward"):
        for spoiled in ("shuffled", "random", "repeated"):
            assert scores[f"{part}_real"] > scores[f"{part}_{spoiled}"] + 0.05


def test_the_centre_moves_to_the_mean_feature(pretrained):
    ids = pretrained.corpus.train.padded(np.arange(200))
    encoder = pretrained.model.encoder
    leftover = np.mean(encoder(tf.constant(ids)).after[ids != 0], axis=0)
    assert np.linalg.norm(leftover) < 0.2 * np.linalg.norm(encoder.centre.numpy())


def test_the_fast_path_reaches_the_plain_likelihood_within_one_percent(tmp_path):
    corpus, found = toy.write_corpus(tmp_path / "all.txt", len(toy.SENTENCES)), []
    for path in ({"precision": "bfloat16"}, {"softmax_samples": 0}):
        job = toy.text_job(corpus, **toy.tiny(**toy.LEARNING | path, model="mle"))
        train(job.stages[0], 400)
        found.append(job.stages[0].validate([]).metrics["nll"])
    assert found[0] != found[1] == pytest.approx(found[0], rel=0.01)


def weak_start(toy_file, pretrained, reward):
    """A generator that is mostly wrong, under a guider that knows the grammar."""
    job = toy.text_job(toy_file, **toy.LEARNING, reward=reward)
    for step in range(200):
        job.stages[0].step(step, 0.5)
        if step % 5 == 0 and valid_share(job) > 0.15:
            break
    judges = {n: w for n, w in job.model.named_weights().items() if n.startswith(("enc", "gui"))}
    restore(judges, snapshot(pretrained.model.named_weights()))
    return job, judges


@pytest.mark.parametrize("reward", toy.thorough(["both", "final"], but=["both"]))
def test_the_policy_step_raises_the_share_of_valid_sentences(toy_file, pretrained, reward):
    job, judges = weak_start(toy_file, pretrained, reward)
    train(job.stages[1], 200)
    assert job.stages[1].validate([]).metrics["accuracy"] > 0.7
    before, frozen = valid_share(job), snapshot(judges)
    for step in range(200):
        logs = job.stages[-1].step(step, 0.5)
    assert logs["rl_share"] == 1  # so likelihood played no part
    assert valid_share(job) > max(0.65, before + 0.3)
    np.testing.assert_equal(snapshot(judges), frozen)


def test_the_feature_reward_alone_is_learned_too(toy_file, pretrained):
    job, _ = weak_start(toy_file, pretrained, "feature")
    assert [stage.name for stage in job.stages] == ["pretrain", "adversarial"]
    rewards = [job.stages[-1].step(step, 0.5)["feature_reward"] for step in range(150)]
    assert np.mean(rewards[-10:]) > np.mean(rewards[:10]) + 0.05


def test_only_the_rewarded_sentence_is_credited_in_any_order(toy_file, monkeypatch):
    job = toy.text_job(toy_file, reward="final")
    stage, noise = job.stages[-1], Noise.whole(0, 0, 6)
    for lucky in (0, 3, 5):
        verdicts = tf.where(tf.range(6) == lucky, 20.0, -20.0)
        monkeypatch.setattr(job.model.discriminator, "call", lambda _, v=verdicts: v)
        drawn = toy.drawn(stage, {"rows": np.arange(6)}, noise)
        credited = (stage.advantages(Batch.of(drawn)) > 1e-3) & (drawn["samples"] != 0)
        assert set(np.nonzero(credited)[0]) == {lucky}


def test_a_generator_that_repeats_one_sentence_can_never_be_best(pretrained, monkeypatch):
    row = pretrained.validator.text[0].tolist()
    assert pretrained.validator.by_bleu().score is not None
    monkeypatch.setattr(
        pretrained.validator.sampler, "sample", lambda count, *_, **__: [row] * count
    )
    validation = pretrained.validator.by_bleu()
    assert validation.score is None
    assert validation.metrics["bleu_4"] == 1
    assert validation.metrics["distinct_share"] < 0.01
