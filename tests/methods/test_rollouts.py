"""What a prefix is worth."""

import numpy as np
import pytest
import tensorflow as tf

from guider.data.vocabulary import END, PAD, UNKNOWN
from guider.jobs.text import rollouts
from guider.jobs.text.model import TextPolicy
from guider.jobs.text.sampling import Sampler
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from tests import oracle
from tests.test_equations import random_model

WORDS = 30


@pytest.fixture(scope="module")
def model():
    model = random_model(WORDS, scale=0.4, model="seqgan")
    model.generator.bias.assign_add(3 * tf.one_hot(END, WORDS))  # short, so seldom cut off
    model.generator.bias.assign_sub(20 * tf.one_hot(UNKNOWN, WORDS))  # the sampler bars it
    return model


@pytest.mark.parametrize(("positions", "every"), [(1, 1), (3, 1), (7, 1), (2, 3)])
def test_rollouts_from_a_prefixs_state_are_those_from_reading_it_anew(
    model, monkeypatch, positions, every
):
    """With the same random numbers, however many positions are completed side by side."""
    ids = np.int32([[7, 9, 8, 20, END, PAD, PAD], [12, END, *[PAD] * 5], [5, 6, 7, 8, 9, 10, 11]])
    noise, count, slow = Noise.whole(0, 0, 3), 4, oracle.Oracle(model)
    slow.barred = (policy := TextPolicy(model, 6)).bars.ids
    monkeypatch.setattr(model, "sentences_at_once", positions * 3 * count // 2)
    found = rollouts.rollout_values(policy, tf.constant(ids), model.realness, count, noise, every)
    expected = np.zeros(ids.shape)
    for row, time in zip(*np.nonzero(ids), strict=True):
        slot, place = time // every, time // every % positions
        group = noise.numbered((slot - place) * every).repeated(positions * count)
        uniform = group.uniform("rollouts", 14).numpy().reshape(3, positions, count, 14)
        prefix = np.trim_zeros(ids[row, : (slot + 1) * every])
        texts = [slow.complete(prefix, None, u, 7) for u in uniform[row, place]]
        expected[row, time] = np.mean([oracle.sigmoid(slow.discriminate(x)) for x in texts])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_compiled_rollouts_agree_with_sampling_after_each_prefix(model):
    ids = np.array([[7, 9, 8, END] + [PAD] * 10, [12, END] + [PAD] * 12], np.int32)
    how = model.realness, 600, Noise.whole(0, 0, 2)
    values = compiled(lambda x: rollouts.rollout_values(TextPolicy(model, 13), x, *how), "float32")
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


def test_other_sentences_need_no_new_program(model):
    """An index that depends on the ids would make them constants of the program."""
    how = model.realness, 50, Noise.whole(0, 0, 2)
    values = compiled(lambda x: rollouts.rollout_values(TextPolicy(model, 5), x, *how), "float32")
    first, second = (
        values.experimental_get_compiler_ir(tf.fill([2, 6], word))(stage="stablehlo")
        for word in (7, 8)
    )
    assert first == second
