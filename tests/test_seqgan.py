"""The sparse-reward baseline."""

import numpy as np
import pytest
import tensorflow as tf
from guider.tasks import rollouts

from guider.data.vocabulary import END, PAD
from guider.nn.noise import Noise
from guider.nn.sequences import pack
from tests import toy
from tests.graphs import host_only_operations
from tests.test_learning import OPTIONS, valid_share


@pytest.mark.parametrize("rows_at_once", [1, 4000, 10**6])
def test_rollouts_agree_with_completing_each_prefix_alone(toy_file, monkeypatch, rows_at_once):
    monkeypatch.setattr(rollouts, "_ROWS_AT_ONCE", rows_at_once)
    job = toy.text_job(toy_file, model="seqgan")
    model, sampler = toy.randomise(job.model, scale=0.4), job.validator.sampler
    model.generator.bias.assign_add(3 * tf.one_hot(END, model.words))  # short, so seldom cut off
    ids = np.array([[7, 9, 8, END] + [PAD] * 10, [12, END] + [PAD] * 12], np.int32)
    found = rollouts.rollout_values(model, tf.constant(ids), 600, Noise.whole(0, 0, 2)).numpy()

    def mean_verdict(rows):
        return np.mean(tf.sigmoid(model.discriminator(pack(tf.constant(rows)))))

    expected = np.zeros(ids.shape)
    for row, time in zip(*np.nonzero(ids), strict=True):
        prefix = ids[row, : time + 1].tolist()
        expected[row, time] = mean_verdict(list(sampler.sample(1000, prefix=prefix)))
    assert expected[ids != PAD].std() > 0.02
    np.testing.assert_allclose(found, expected, atol=0.015)
    np.testing.assert_allclose(found[ids == END], expected[ids == END], atol=1e-5)


def test_seqgan_raises_the_share_of_valid_sentences(toy_file):
    job = toy.text_job(toy_file, **OPTIONS, model="seqgan")
    assert job.model.predictor is None
    for step in range(200):
        job.stages[0].step(step, 0.5)
        if step % 5 == 0 and valid_share(job) > 0.15:
            break
    toy.train(job.stages[1], 200)
    before = valid_share(job)
    for step in range(150):
        job.stages[2].step(step, 0.5)
    assert valid_share(job) > before + 0.3
    assert not host_only_operations(job.stages[2].update)
