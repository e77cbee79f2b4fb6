"""Each baseline's own objective, with no likelihood mixed in, learns the toy grammar."""

import numpy as np
import pytest

from guider import api
from guider.data.vocabulary import UNKNOWN
from guider.jobs.text.run import StoredTextRun
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.runs.folder import RunFolder
from tests import toy

SAMPLES = 500


def valid_shares(training):
    """A function that measures the share of valid sentences, as they are drawn in training."""
    draw = compiled(lambda: training.policy.sample({}, Noise.whole(0, 0, SAMPLES)), "float32")

    def measure():
        sentences = map(training.corpus.vocabulary.decode, draw()["samples"].numpy().tolist())
        return np.mean([" ".join(words) in toy.VALID for words in sentences])

    return measure


def job(file, model, **options):
    return toy.text_job(file, **StoredTextRun.in_effect(toy.LEARNING | options | {"model": model}))


def pretrain(training, valid_share, until):
    for step in range(300):
        training.stages[0].step(step, 0.5)
        if valid_share() > until:
            return
    pytest.fail("Pretraining never got there.")


SHARP = {"last_gumbel_temperature": 0.3, "policy_learning_rate": 0.005}


@pytest.mark.parametrize("model", ["seqgan", "rankgan", "maligan", "gsgan", "textgan"])
def test_the_adversarial_stage_raises_the_share_of_valid_sentences(model, toy_file):
    """At some validation: the last two methods go on to collapse."""
    training = job(toy_file, model, **(SHARP if model == "gsgan" else {}))
    valid_share, adversarial = valid_shares(training), training.stages[-1]
    pretrain(training, valid_share, 0.1)
    toy.train(adversarial.rival, 150)
    goal, adversarial.handover = valid_share() + 0.3, 0.0
    for step in range(200):
        adversarial.step(step, 0.5)
        if step % 25 == 24 and valid_share() > goal:
            return
    pytest.fail(f"{valid_share()} is not above {goal}.")


def test_leakgan_learns_the_grammar_and_its_worker_learns_to_follow_goals(toy_file):
    training = job(toy_file, "leakgan")
    pretrain(training, valid_shares(training), 0.7)
    adversarial = training.stages[-1]
    adversarial.handover, adversarial.rival = 0.0, None  # so that the features stay as they are
    rewards = [adversarial.step(step, 0.5)["intrinsic_reward"] for step in range(100)]
    assert np.mean(rewards[-10:]) > np.mean(rewards[:10]) + 0.02


def test_cot_learns_the_grammar_from_nothing(toy_file):
    rates = {"policy_learning_rate": 0.02, "discriminator_learning_rate": 0.02}
    training = job(toy_file, "cot", **rates)
    toy.train(training.stages[0], 300)
    assert valid_shares(training)() > 0.7
    assert training.validator.by_likelihood().metrics["nll"] < 1.3


def test_a_discriminator_cannot_win_by_unknown_words(tmp_path):
    """Half of the sentences name someone whom no other does."""
    random = np.random.default_rng(0)
    rows = [x.split() for x in random.choice(toy.SENTENCES, 3000)]
    for number, words in enumerate(rows[::2]):
        words[4] = f"name{number}"
    (path := tmp_path / "names.txt").write_text("\n".join(map(" ".join, rows)))
    training = job(path, "maligan")
    assert np.sum(training.corpus.train.ids == UNKNOWN) > 0.4 * len(training.corpus.train)
    pretraining, discriminator, _ = training.stages
    toy.train(pretraining, 400)
    toy.train(discriminator, 100)
    logs = [discriminator.step(step, 1.0)["accuracy"] for step in range(100, 140)]
    assert 0.46 < np.mean(logs) < 0.55
    assert UNKNOWN not in np.array(list(training.validator.sampler.sample(200)))


@pytest.mark.usefixtures("uncompiled")
def test_a_discriminator_keeps_its_optimiser_into_rl_and_into_a_child(toy_file, tmp_path):
    def train(name, model, **more):
        options = toy.tiny(model=model, train_file=toy_file, max_steps=4, generator_steps=2)
        folder = RunFolder(api.train(**options, **more, run_dir=tmp_path / name))
        return folder.read_checkpoint("latest").arrays, list(folder.read_progress().stages)

    parent, _ = train("parent", "maligan")
    assert parent["discriminator:steps"] == 4 + 2
    child, stages = train("child", "maligan", init_from=tmp_path / "parent")
    assert stages == ["adversarial"]
    np.testing.assert_equal(child, parent)
    other, stages = train("ranked", "rankgan", init_from=tmp_path / "parent")
    assert stages == ["discriminator", "adversarial"] and other["discriminator:steps"] == 6
