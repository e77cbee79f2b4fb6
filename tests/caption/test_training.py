"""Equations 12 and 13 and the tags against slow versions, and that each objective learns."""

import numpy as np
import pytest
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import PAD
from guider.engine.batching import widened
from guider.engine.checkpoints import snapshot
from guider.engine.step import Batch
from guider.jobs.caption.extractor_stages import tags_of
from guider.jobs.caption.model import CaptionModel
from guider.jobs.caption.settings import CaptionSettings
from guider.jobs.caption.tags import FOLDS, UNSEEN, TagDetector
from guider.nn.feature_matching import self_critical_q_values
from guider.nn.noise import Noise
from guider.nn.softmax import log_probabilities
from tests import oracle
from tests import toy as text_toy
from tests.caption import toy


@pytest.mark.parametrize("seed", range(3))
def test_equation_13(seed):
    random = np.random.default_rng(seed)
    rewards = random.uniform(-1, 1, (4, 6)).astype(np.float32)
    surplus, lengths = np.float32([0.7, -0.4, 0, -2]), [6, 2, 3, 1]
    present = np.float32(np.arange(6) < np.c_[lengths])
    found = self_critical_q_values(rewards, surplus[:, None], present, 0.6).numpy()
    for row, r, r_s, length in zip(found, rewards, surplus, lengths, strict=True):
        terms = r[:length] if r_s > 0 else 1 - r[:length]
        expected = [r_s * total for total in oracle.discounted(terms, 0.6)] + [0] * (6 - length)
        np.testing.assert_allclose(row, expected, atol=1e-5)
    scst = self_critical_q_values(None, surplus[:, None], present, 0.6)
    np.testing.assert_allclose(scst, surplus[:, None] * present)


@pytest.mark.parametrize("options", [{}, {"model": "ae"}, {"image_at_every_word": False}], ids=str)
def test_a_caption_is_scored_alike_in_one_pass_step_by_step_and_slowly(options):
    random = np.random.default_rng(0)
    model = text_toy.randomise(CaptionModel(CaptionSettings(**toy.TINY | options), 30, 7), 0, 0.2)
    ids, slow = text_toy.random_ids(random, 30), oracle.Oracle(model)
    features = random.normal(size=(5, 7)).astype(np.float32)
    code = model.code(features, tf.fill([5], UNSEEN))
    roots = np.sign(features) * np.sqrt(np.abs(features) / np.abs(features).sum(1, keepdims=True))
    centred = roots - slow.w["features.centre"]
    np.testing.assert_allclose(code, 8 * centred / np.c_[np.linalg.norm(centred, axis=1)], 1e-4)
    at_once = log_probabilities(model(ids, code).logits, ids, ids != PAD)
    steps = oracle.stepped(model.decoder(code), ids)
    for row, words in enumerate(row[row != PAD] for row in ids):
        expected = slow.log_distributions(words, code[row].numpy())
        np.testing.assert_allclose(steps[row, : len(words)], expected, atol=1e-3)
        chosen = expected[range(len(words)), words]
        np.testing.assert_allclose(at_once[row, : len(words)], chosen, atol=1e-3)


def test_tags_are_the_commonest_words_of_any_caption():
    captions = Sentences.from_ids([[5, 3, 8], [6, 6], [7, 9]])
    assert tags_of(captions, np.array([0, 0, 1]), 3).tolist() == [[1, 1, 0], [0, 0, 1]]


def test_a_training_image_gets_its_own_folds_tags_and_a_new_one_the_mean():
    detector, features = text_toy.randomise(TagDetector(3, 4, 6)), tf.ones([2, 3])
    every = tf.sigmoid(detector(features)).numpy()
    found = detector.probabilities(features, tf.constant([3, UNSEEN]))
    np.testing.assert_allclose(found, [every[0, 3], every[1].mean(axis=0)], atol=1e-6)


def test_a_fold_never_learns_from_its_own_images(caption_files):
    job = toy.job(caption_files, model="ae", features="tags")
    stage, features = job.stages[0], tf.ones([1, 21])
    stage.batches.rows = lambda _: FOLDS * np.arange(16) + 2
    before = job.model.detector(features).numpy()[0]
    text_toy.train(stage, 3)
    moved = (job.model.detector(features).numpy()[0] != before).any(axis=1)
    assert moved.tolist() == [True, True, False, True, True]


def test_equation_12_subtracts_the_greedy_captions_reward(caption_files):
    job = toy.job(
        caption_files, baseline="greedy", model="scst", scst_base="ae", learning_rate=0.02,
        image_dropout=0,
    )  # fmt: skip
    stage, images = job.stages[-1], np.int32([4, 9])
    text_toy.train(job.stages[-2], 60)
    features = job.corpus.features[images].astype(np.float32)
    captions = Sentences.from_ids(map(job.corpus.vocabulary.encode, job.captioner(features)))
    greedy = stage.metric(captions.padded(np.arange(2)), images)
    columns = {"images": images, "features": features}
    columns |= stage.drawing(columns, 0)
    columns |= stage.assessing(columns, 0)
    columns |= stage.on_host(columns, 0)
    rewards = stage.metric(columns["samples"].numpy(), np.repeat(images, 2))
    assert min(greedy) > 0
    assert len(set(rewards)) > 1
    np.testing.assert_allclose(stage.surplus(columns)[:, 0], rewards - np.repeat(greedy, 2), 1e-5)


def test_a_captions_loss_and_its_decoding_ignore_its_batch_and_padding(caption_files):
    job = toy.job(caption_files, model="ae_g", dropout=0, image_dropout=0, softmax_samples=0)
    stage = job.stages[-1]
    text_toy.randomise(job.model)
    batch = {name: column[:3] for name, column in stage.batch(0, 0).items()}

    def loss(rows, width):
        columns = {name: column[rows] for name, column in batch.items()}
        ids = columns["ids"][:, : np.count_nonzero(columns["ids"], axis=1).max()]
        columns["ids"] = widened(ids, width or ids.shape[1])
        return stage.loss(Batch.of(columns), Noise.whole(0, 0, len(rows)), 0.0)[0].numpy()

    assert loss([0, 1, 2], 20) == pytest.approx(sum(loss([row], None) for row in range(3)), 1e-4)
    features = job.corpus.features[:100]  # enough to be written in blocks
    captions = job.captioner(features)
    assert len(set(map(tuple, captions))) > 3
    assert [job.captioner(row[None])[0] for row in features] == captions


def share_right(job):
    images, features = job.corpus.held_out["valid"]
    pairs = zip(images, job.captioner(features), strict=True)
    return np.mean([set(image.captions[0][1:]) <= set(words) for image, words in pairs])


def changed_by(job, stage, steps):
    before = snapshot(job.model.named_weights())
    logs = text_toy.train(stage, steps)
    after = snapshot(job.model.named_weights())
    return {name.split(".")[0] for name in after if (after[name] != before[name]).any()}, logs


@pytest.mark.parametrize("features", ["resnet", "tags"])
def test_pretraining_learns_to_say_what_is_there(features, caption_files):
    job = toy.job(
        caption_files, model="ae_g", features=features, learning_rate=0.02, image_dropout=0.1
    )
    owners = {
        "tags": {"tags"},
        "encoder": {"encoder", "reader"},
        "pretrain": {"generator", "guider"},
    }
    for stage in job.stages:
        changed, logs = changed_by(job, stage, 600 if stage.name == "tags" else 250)
        assert changed == owners[stage.name]
        assert logs[-1]["loss"] < 0.7 * logs[0]["loss"]
        assert text_toy.compiles_whole(stage)
    assert logs[-1]["guider_objective"] > logs[0]["guider_objective"] + 0.5
    assert share_right(job) > 0.9


@pytest.mark.parametrize(
    ("model", "metric", "baseline"),
    [
        ("gmst", "cider", "samples"),
        pytest.param("scst", "bleu4", "greedy", marks=pytest.mark.thorough),
    ],
)
def test_the_reward_alone_improves_a_weak_captioner(model, metric, baseline, caption_files):
    job = toy.job(
        caption_files, model=model, reward_metric=metric, baseline=baseline, batch_size=64,
        samples_per_image=4, learning_rate=0.02, policy_learning_rate=0.01, image_dropout=0,
    )  # fmt: skip
    *_, pretraining, policy = job.stages
    text_toy.train(pretraining, 60)
    policy.step = lambda step, _, original=policy.step: original(step, 0.5)  # no likelihood term
    changed, logs = changed_by(job, policy, 150)
    rewards = [float(row["final_reward"]) for row in logs]
    assert changed == {"generator"}
    assert np.mean(rewards[-20:]) > 1.2 * np.mean(rewards[:5])
    assert ("feature_reward" in logs[0]) == (model == "gmst")
    assert text_toy.compiles_whole(policy)
