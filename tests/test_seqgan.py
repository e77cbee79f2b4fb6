"""The sparse-reward baseline."""

import numpy as np
import pytest
import tensorflow as tf

from guider.data.vocabulary import END, PAD
from guider.jobs.text.methods import seqgan
from guider.jobs.text.sampling import Sampler
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from tests import oracle, toy
from tests.test_equations import random_model

WORDS = 30


@pytest.fixture(scope="module")
def model():
    model = random_model(WORDS, scale=0.4, model="seqgan")
    model.generator.bias.assign_add(3 * tf.one_hot(END, WORDS))  # short, so seldom cut off
    return model


@pytest.mark.parametrize("positions", [1, 3, 7])
def test_rollouts_from_a_prefixs_state_are_those_from_reading_it_anew(
    model, monkeypatch, positions
):
    """With the same random numbers, however many positions are completed side by side."""
    ids = np.int32([[7, 9, 8, 20, END, PAD, PAD], [12, END, *[PAD] * 5], [5, 6, 7, 8, 9, 10, 11]])
    noise, rollouts, slow = Noise.whole(0, 0, 3), 4, oracle.Oracle(model)
    monkeypatch.setattr(seqgan, "_ROWS_AT_ONCE", positions * 3 * rollouts)
    found = seqgan.rollout_values(model, tf.constant(ids), rollouts, noise)
    expected = np.zeros(ids.shape)
    for row, time in zip(*np.nonzero(ids), strict=True):
        place = time % positions
        group = noise.numbered(time - place).repeated(positions * rollouts)
        uniform = group.uniform("rollouts", 14).numpy().reshape(3, positions, rollouts, 14)
        texts = [slow.complete(ids[row, : time + 1], None, u, 7) for u in uniform[row, place]]
        expected[row, time] = np.mean([oracle.sigmoid(slow.discriminate(x)) for x in texts])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_compiled_rollouts_agree_with_sampling_after_each_prefix(model):
    ids = np.array([[7, 9, 8, END] + [PAD] * 10, [12, END] + [PAD] * 12], np.int32)
    values = compiled(
        lambda ids: seqgan.rollout_values(model, ids, 600, Noise.whole(0, 0, 2)), "float32"
    )
    found, expected, sampler = (
        values(ids).numpy(),
        np.zeros(ids.shape),
        Sampler(model, 8, "float32"),
    )
    for row, time in zip(*np.nonzero(ids), strict=True):
        texts = list(sampler.sample(1000, prefix=ids[row, : time + 1].tolist()))
        expected[row, time] = np.mean(model.realness(tf.constant(texts)))
    assert expected[ids != PAD].std() > 0.02
    np.testing.assert_allclose(found, expected, atol=0.015)
    np.testing.assert_allclose(found[ids == END], expected[ids == END], atol=1e-5)


def valid_share(training):
    sentences = map(training.corpus.vocabulary.decode, training.validator.sampler.sample(1000))
    return np.mean([" ".join(words) in toy.VALID for words in sentences])


def test_seqgan_raises_the_share_of_valid_sentences(toy_file):
    training = toy.text_job(toy_file, **toy.LEARNING, model="seqgan")
    assert training.model.writer.predictor is None
    pretraining, discriminator, adversarial = training.stages
    for step in range(200):
        pretraining.step(step, 0.5)
        if step % 5 == 0 and valid_share(training) > 0.15:
            break
    toy.train(discriminator, 200)
    before = valid_share(training)
    for step in range(150):
        adversarial.step(step, 0.5)
    assert valid_share(training) > before + 0.3
    assert toy.compiles_whole(adversarial)
