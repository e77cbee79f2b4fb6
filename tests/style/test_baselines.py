"""The losses of Table 8's other models against slow versions, and that each learns."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import norm

from guider import api
from guider.data.vocabulary import PAD
from guider.engine.step import Batch
from guider.jobs.style.soft_stages import TRUSTED_LOSS
from guider.jobs.style.stages import Pretraining
from guider.nn.feature_matching import feature_rewards
from guider.nn.noise import Noise
from tests import oracle
from tests import toy as text_toy
from tests.style import toy

FAST = {"learning_rate": 0.02, "dropout": 0, "shuffle_distance": 0}


def drawn_batch(job):
    text_toy.randomise(job.model, scale=0.3)
    stage = job.stages[-1]
    columns = stage.batch(0, 0)
    noise = Noise.whole(0, 0, len(columns["ids"]))
    return stage, Batch.of(text_toy.drawn(stage, columns, noise)), noise


@pytest.mark.parametrize("free_nats", [0, 1000])
def test_the_vaes_loss_adds_the_kl_beyond_its_free_nats(style_files, free_nats):
    job = toy.job(style_files, model="vae", free_nats=free_nats)
    _, batch, noise = drawn_batch(job)
    total, _, logs = job.restoration(batch, noise)
    moments = job.rewriter.latent.moments(job.rewriter._features(batch["spoiled"])).numpy()
    mean, log_variance = np.split(0.1 * moments, 2, 1)
    kl = (mean**2 + np.exp(log_variance) - 1 - log_variance).sum(1) / 2
    assert float(total - logs["loss"][0]) == pytest.approx(np.maximum(kl, free_nats).sum(), 1e-2)


def test_cross_alignments_losses(style_files, monkeypatch):
    job = toy.job(style_files, model="cross_align", discriminator_size=6, alignment_weight=0.7)
    stage, batch, noise = drawn_batch(job)
    slow, content = oracle.Oracle(job.model), job.rewriter.content(batch["ids"])

    def verdicts(ids, labels):
        states = job.rewriter.states(ids, content, labels).numpy()
        for own, length, label in zip(states, np.count_nonzero(ids, 1), labels, strict=True):
            padded = np.vstack([np.zeros((4, own.shape[1])), own])
            windows = [padded[t : t + 5][::-1].ravel() for t in range(length)]
            features = np.maximum(slow.linear("aligner.convolution", np.array(windows)), 0).max(0)
            yield oracle.sigmoid(slow.linear("aligner.verdict", features)[label - 1])

    labels, targets = batch["labels"].numpy(), batch["targets"].numpy()
    real = np.array(list(verdicts(batch["ids"], labels)))
    fake = np.array(list(verdicts(batch["samples"], targets)))
    worst = max(
        -np.log(real[labels == s]).mean() - np.log(1 - fake[targets == s]).mean() for s in (1, 2, 3)
    )
    plain, _ = Pretraining.loss(stage, batch, noise, 0.0)
    fooling = 0.7 * 3 * -np.log(fake).sum() / np.count_nonzero(batch["ids"])
    assert worst > TRUSTED_LOSS
    for limit, added in ((worst - 0.01, 0), (worst + 0.01, fooling)):
        monkeypatch.setattr("guider.jobs.style.soft_stages.TRUSTED_LOSS", limit)
        (own, theirs), _ = stage.loss(batch, noise, 0.0)
        assert float(own - plain) == pytest.approx(added, abs=1e-3)
        assert float(theirs) == pytest.approx(-np.log([real, 1 - fake]).mean(), 1e-3)


def test_the_soft_loss_adds_the_classifiers_cross_entropy(style_files):
    job = toy.job(style_files, model="cvae", classifier_weight=0.3)
    stage, batch, noise = drawn_batch(job)
    (own,), _ = stage.loss(batch, noise, 0.0)
    right = job.model.critics.classifier.log_likelihoods(batch["samples"], batch["targets"])[:, 0]
    plain, _ = Pretraining.loss(stage, batch, noise, 0.0)
    assert float(own - plain) == pytest.approx(-0.3 * np.mean(right), 1e-3)


@pytest.mark.parametrize("standardise", [False, True])
def test_equation_13_shares_a_transfers_reward_out(style_files, standardise):
    job = toy.job(style_files, feature_reward=True, discount=0.5, standardise_rewards=standardise)
    stage, batch, _ = drawn_batch(job)
    present = batch["samples"].numpy() != PAD
    plan = job.rewriter.plan(batch["samples"], batch["targets"])
    feature, rewards = feature_rewards(plan, 4).numpy(), batch["reward"].numpy().reshape(-1, 4)
    if standardise:
        feature = norm.cdf(feature, feature[present].mean(), feature[present].std())
    surplus = (rewards - (rewards.sum(1, keepdims=True) - rewards) / 3).ravel()
    for found, own, words, gain in zip(
        stage.advantages(batch), feature, present, surplus, strict=True
    ):
        sums = oracle.discounted((own if gain > 0 else 1 - own)[words], 0.5)
        np.testing.assert_allclose(found[words], gain * np.array(sums), atol=1e-4)
        assert not tf.reduce_any(found[~words] != 0)


def transfers_at_some_point(job, steps):
    found = []
    for step in range(steps):
        job.stages[-1].step(step, 0.5)
        found += [job.validate().metrics] if step % 20 == 19 else []
    return any(row["accuracy"] > 0.6 and row["source_bleu"] > 25 for row in found)


def test_the_soft_loss_teaches_a_model_that_copies_to_transfer(style_files):
    job = toy.job(
        style_files, model="cvae", classifier_weight=1, tuning_learning_rate=0.002, **FAST
    )
    classifier, pretraining, last = job.stages
    text_toy.train(classifier, 200)
    text_toy.train(pretraining, 100)
    assert job.validate().metrics["accuracy"] < 0.1
    assert transfers_at_some_point(job, 240)
    assert text_toy.compiles_whole(last)


@pytest.mark.parametrize("weight", [1, *text_toy.thorough([0])])
def test_alignment_teaches_a_model_whose_code_holds_the_style_to_transfer(style_files, weight):
    design = {"content_encoder": "cnn", "code_at_every_word": True, "latent_size": 16}
    own = {"alignment_weight": weight, "discriminator_size": 32, "tuning_learning_rate": 0.005}
    job = toy.job(style_files, model="cross_align", **design, **own, **FAST)
    classifier, pretraining, last = job.stages
    text_toy.train(classifier, 200)
    label = job.rewriter._label
    job.rewriter._label = lambda labels: label(tf.zeros_like(labels))
    text_toy.train(pretraining, 400)  # with no label
    job.rewriter._label = label
    assert job.validate().metrics["accuracy"] < 0.1
    assert transfers_at_some_point(job, 160) == bool(weight)
    assert text_toy.compiles_whole(last)


@pytest.mark.usefixtures("uncompiled")
def test_a_baseline_has_its_own_flags_and_hands_its_model_on(style_files, tmp_path):
    sizes = {"embedding_size": 4, "hidden_size": 4, "critic_size": 4, "max_steps": 1}
    with pytest.raises(api.UserError, match="--free_nats would have no effect"):
        api.train(**style_files, model="cross_align", free_nats=1, run_dir=tmp_path / "no")
    first = api.train(**style_files, **sizes, model="cross_align", run_dir=tmp_path / "a")
    child = api.train(
        **style_files, max_steps=1, init_from=f"{first}:pretrain", run_dir=tmp_path / "b"
    )
    run = api.load(child, checkpoint="alignment")
    assert (run.settings.model, run.settings.attention) == ("cross_align", False)
    assert len(run.transfer(["the tea was fine ."], to="glad")) == 1
