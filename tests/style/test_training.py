"""Equation 15, attention and the rewards against slow versions, and that each objective learns."""

import collections
import itertools

import numpy as np
import pytest
import tensorflow as tf

from guider.data.vocabulary import END, PAD, START
from guider.engine.advantages import sibling_advantages
from guider.engine.batching import widened
from guider.jobs.style.baselines import settings_of
from guider.jobs.style.model import CODE_LENGTH, Rewriter
from guider.jobs.style.noise import shuffled_locally
from guider.jobs.style.rewards import edit_surprise, overlap
from guider.nn.generator import GATE_SCALE
from guider.nn.noise import Noise
from guider.nn.softmax import log_probabilities
from tests import oracle
from tests import toy as text_toy
from tests.style import toy


class Slow(oracle.Oracle):
    def gru(self, name, words):
        state, states = np.zeros(len(self.w[f"{name}.kernel"])), []
        for word in words:
            x = np.split(self.linear(f"{name}.input", self.embed("generator.embedding", word)), 3)
            h = np.split(state @ self.w[f"{name}.kernel"], 3)
            keep, reset = (oracle.sigmoid(x[i] + h[i]) for i in (0, 1))
            state = keep * state + (1 - keep) * np.tanh(x[2] + reset * h[2])
            states.append(state)
        return np.array(states)

    def rewrite(self, source, words, label):
        table, label = self.w["generator.embedding.table"], CODE_LENGTH * np.eye(3)[label - 1]
        recurrent = "reader.gru0.kernel" in self.w
        features = self.gru("reader.gru0", source[::-1])[-1] if recurrent else self.encode(source)
        if "latent.kernel" in self.w:
            code = self.linear("latent", features)
            code *= CODE_LENGTH / np.linalg.norm(code)
        else:
            code = 0.1 * np.split(self.linear("posterior.moments", features), 2)[0]
        if len(self.w["generator.start.kernel"]) == len(code):
            plans = self.predictions(words, label)
        else:
            gated = "label_gate.kernel" in self.w
            code, plans = (
                np.append(code, label),
                [gated and self.linear("label_gate", label)] * len(words),
            )
        added = 0, 0
        if "generator.reminder.kernel" in self.w:
            added = np.split(self.linear("generator.reminder", code), [table.shape[1]])
        state, rows = np.split(self.linear("generator.start", code), 2), []
        for previous, plan in zip([START, *words], plans, strict=False):
            inputs = self.embed("generator.embedding", previous) + added[0]
            state = self.lstm("generator.lstm", inputs, state)
            hidden, attends = state[0] + added[1], "attention.mix.kernel" in self.w
            if attends:
                before = self.gru("attention.before.gru0", [START, *source[:-1]])
                keys = np.hstack([before, self.gru("attention.onward.gru0", source[::-1])[::-1]])
                weights = np.exp(oracle.log_softmax(keys @ self.linear("attention.query", hidden)))
                mixed = self.linear("attention.mix", np.append(hidden, weights @ keys))
                hidden = hidden + np.tanh(mixed)
            gate = 1 if plan is False else 1 + GATE_SCALE * self.linear("generator.phi", plan)
            output = self.linear("generator.narrow", hidden) * gate
            if attends:
                output += (5 + self.linear("attention.copying", output)) * (weights @ table[source])
            rows.append(oracle.log_softmax(table @ output + self.w["generator.bias"]))
        return np.array(rows)


DESIGNS = [
    {},
    {"attention": False, "label_shortcut": False, "code_at_every_word": True},
    *({"model": model} for model in ("no_guider", "vae", "cross_align", "cvae")),
]


@pytest.mark.parametrize("options", DESIGNS, ids=str)
def test_equation_15_in_one_pass_step_by_step_and_slowly(options):
    random, labels = np.random.default_rng(0), np.int32([1, 3, 2, 2, 1])
    settings = settings_of(options.get("model", "guider"))(**toy.TINY | options)
    model = text_toy.randomise(Rewriter(settings, 30, 3), 0, 0.2)
    sources, ids = text_toy.random_ids(random, 30, longest=6), text_toy.random_ids(random, 30)
    content = model.content(sources)
    at_once = log_probabilities(model.read(ids, content, labels).logits, ids, ids != PAD)
    steps = oracle.stepped(model.decoder(content, labels), ids)
    for row, (source, words) in enumerate(zip(sources, ids, strict=True)):
        source, words = source[source != PAD], words[words != PAD]
        expected = Slow(model).rewrite(source, words, labels[row])
        np.testing.assert_allclose(steps[row, : len(words)], expected, atol=1e-3)
        chosen = expected[range(len(words)), words]
        np.testing.assert_allclose(at_once[row, : len(words)], chosen, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_overlap_is_the_mean_f1_of_clipped_words_and_pairs(seed):
    random = np.random.default_rng(seed)
    a, b = text_toy.random_ids(random, 9), text_toy.random_ids(random, 9, longest=5)

    def f1(x, y, n):
        x, y = (
            collections.Counter(zip(*(s[s != PAD][i:] for i in range(n)), strict=False))
            for s in (x, y)
        )
        return 2 * (x & y).total() / (x.total() + y.total())

    expected = [(f1(x, y, 1) + f1(x, y, 2)) / 2 for x, y in zip(a, b, strict=True)]
    np.testing.assert_allclose(overlap(tf.constant(a), tf.constant(b)), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_only_words_that_follow_another_than_in_the_source_can_surprise(seed):
    random = np.random.default_rng(seed)
    new, old = text_toy.random_ids(random, 8), text_toy.random_ids(random, 8, longest=7)
    likelihoods = np.float32(-8 * random.random(new.shape) * (new != PAD))
    expected = [
        sum(
            max(-likelihood - 3, 0)
            for pair, likelihood in zip(itertools.pairwise([START, *x]), own, strict=True)
            if pair not in itertools.pairwise([START, *y])
        )
        for x, y, own in zip(new, old, likelihoods, strict=True)
    ]
    np.testing.assert_allclose(edit_surprise(new, old, likelihoods), expected, rtol=1e-5)
    assert not np.any(edit_surprise(new, new, likelihoods))


@pytest.mark.parametrize("distance", [1, 3])
def test_a_local_shuffle_moves_words_that_far_and_no_further(distance):
    ids = np.tile([*range(10, 20), END, PAD], (200, 1))
    found = shuffled_locally(ids, distance, np.random.default_rng(0))
    assert (found[:, 10:] == [END, PAD]).all() and (np.sort(found[:, :10]) == ids[:, :10]).all()
    assert np.abs(found - ids).max() == distance


def test_a_sample_is_compared_with_the_others_of_its_sentence():
    found = sibling_advantages(tf.constant([1.0, 2, 6, 5, 5, 5])[:, None], 3)
    np.testing.assert_allclose(found[:, 0], [-3, -1.5, 4.5, 0, 0, 0])


def test_a_sentences_loss_and_its_transfer_ignore_its_batch_and_padding(style_files):
    job = toy.job(style_files, policy_steps=0, dropout=0, order_weight=0)
    text_toy.randomise(job.model, scale=0.3)
    stage = job.stages[-1]
    batch = stage.batch(0, 0)

    def loss(rows, width):
        columns = {"labels": batch["labels"][rows]}
        for name in ("ids", "spoiled"):
            ids = batch[name][rows, : np.count_nonzero(batch[name][rows], axis=1).max()]
            columns[name] = widened(ids, width or ids.shape[1])
        return job.restoration(columns, Noise.whole(0, 0, len(rows)))[0].numpy()

    assert loss([0, 1, 2], 20) == pytest.approx(sum(loss([row], None) for row in range(3)), 1e-4)
    stage.batches.widths = [30]
    wide = stage.batch(0, 0)["spoiled"]
    np.testing.assert_array_equal(wide, widened(batch["spoiled"], wide.shape[1]))
    sentences, targets = job.valid.sentences[:40], job.valid.targets[:40]
    outputs = job.transferrer(sentences, targets)
    assert len(set(map(tuple, outputs))) > 3
    assert [job.transferrer([sentences[i]], targets[[i]])[0] for i in range(40)] == outputs


def test_the_adversary_strips_the_style_from_the_latent_code(style_files):
    def accuracy(weight):
        job = toy.job(
            style_files, attention=False, style_noise=False, policy_steps=0,
            adversary_weight=weight, order_weight=0, latent_size=16, learning_rate=0.01,
        )  # fmt: skip
        # With the label hidden, only the code can tell the generator the style.
        label = job.rewriter._label
        job.rewriter._label = lambda labels: label(tf.ones_like(labels))
        logs = text_toy.train(job.stages[-1], 400)
        return np.mean([row["adversary_accuracy"] for row in logs[-50:]])

    assert accuracy(1e-9) > 0.7
    assert accuracy(3.0) < 0.5


def test_rewards_teach_an_autoencoder_to_transfer(style_files):
    job = toy.job(
        style_files, style_noise=False, learning_rate=0.02, policy_learning_rate=0.01, batch_size=64
    )
    *earlier, policy = job.stages
    for stage in earlier:
        text_toy.train(stage, 120 if stage.name == "pretrain" else 300)
        assert text_toy.compiles_whole(stage)
    before = job.validate().metrics
    text_toy.train(policy, 300)
    after = job.validate().metrics
    assert before["accuracy"] < 0.4
    assert after["accuracy"] > 0.9
    assert after["source_bleu"] > 25
    assert text_toy.compiles_whole(policy)
