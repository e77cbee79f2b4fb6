"""Each baseline's loss against a slow version in NumPy, and its gradient against differences."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from guider.data.vocabulary import END, PAD, START
from guider.engine.step import Batch
from guider.jobs.text.methods import leakgan, textgan
from guider.jobs.text.model import no_code
from guider.jobs.text.rollouts import rollout_values
from guider.nn.expectation import gumbel_scores
from guider.nn.noise import Noise
from tests import oracle, toy

BATCH = 6
NOISE = Noise.whole(0, 0, BATCH)
FRACTION = tf.constant(0.25)


class Example:
    """A random model, with real sentences and its own samples."""

    def __init__(self, toy_file, model, **options):
        sizes = {"batch_size": BATCH, "softmax_samples": 0, "dropout": 0.0}
        self.job = toy.text_job(toy_file, model=model, **sizes | options)
        self.model, self.stage = toy.randomise(self.job.model, scale=0.3), self.job.stages[-1]
        bias = self.model.generator.bias
        bias.assign_add(1.5 * tf.one_hot(END, len(bias.numpy())))
        self.oracle = oracle.Oracle(self.model)
        self.oracle.barred = self.stage.policy.bars.ids
        columns = {"ids": self.stage.rival.batch(0, 0)["ids"]} | self.stage.batch(0, 0)
        self.columns = toy.drawn(self.stage, columns, NOISE)
        self.batch = Batch.of(self.columns)
        self.samples, self.real = map(self.rows, ("samples", "ids"))
        self.codes = np.array(self.columns.get("code", np.zeros((BATCH, 0))))

    def rows(self, column):
        return [np.trim_zeros(row) for row in np.array(self.columns[column])]

    def rival_loss(self):
        return self.stage.rival._loss(self.batch, NOISE, 0.0)[0]

    def check(self, slow, *names):
        """The generator's loss, and its slope in a random direction of each of these weights."""
        weights, random = self.model.named_weights(), np.random.default_rng(0)
        with tf.GradientTape() as tape:
            loss, _ = self.stage.adversarial_loss(self.batch, NOISE, FRACTION)
        np.testing.assert_allclose(loss, slow(), 1e-3, 1e-6)
        gradients = tape.gradient(loss, [weights[name] for name in names])
        for name, gradient in zip(names, gradients, strict=True):
            start = self.oracle.w[name]
            direction, sides = random.normal(size=start.shape), []
            for step in (1e-5, -1e-5):
                self.oracle.w[name] = start + step * direction
                sides.append(slow())
            self.oracle.w[name], slope = start, (sides[0] - sides[1]) / 2e-5
            assert abs(slope) > 1e-5
            found = np.sum(tf.convert_to_tensor(gradient) * direction)
            np.testing.assert_allclose(found, slope, 5e-3, err_msg=name)

    def straight_through(self, temperature, noises):
        """Gives the samples as one-hot words that move as their softmax does."""

        def soft():
            return [
                np.exp(oracle.log_softmax((self.distributions(x, z) + g[: len(x)]) / temperature))
                for x, z, g in zip(self.samples, self.codes, noises, strict=True)
            ]

        eye = np.eye(self.model.words)
        offsets = [eye[words] - now for words, now in zip(self.samples, soft(), strict=True)]
        return lambda: [now + offset for now, offset in zip(soft(), offsets, strict=True)]

    def distributions(self, words, code=None):
        return np.maximum(self.oracle.sampling_distributions(words, code), -1e4)


GENERATOR = "generator.bias", "generator.lstm.kernel", "generator.embedding.table"


def test_maligan_weighs_each_sample_by_its_share_of_the_odds(toy_file):
    example = Example(toy_file, "maligan")
    real = oracle.sigmoid(np.array(list(map(example.oracle.discriminate, example.samples))))
    odds = real / (1 - real)
    lengths = list(map(len, example.samples))
    weights = oracle.at_unit_size(np.repeat(odds / odds.sum() - 1 / BATCH, lengths))

    def slow():
        chosen = [example.distributions(x)[np.arange(len(x)), x] for x in example.samples]
        return -weights @ np.concatenate(chosen) / example.job.words_in_batch

    example.check(slow, *GENERATOR)


def test_rankgans_ranker_and_reward(toy_file):
    example = Example(toy_file, "rankgan", ranker_references=2, rank_sharpness=3.0)

    def score(words, real):
        ours, *theirs = (
            example.oracle.linear("ranker.verdict", example.oracle.features(x, "ranker"))
            for x in (words, *real[:2])
        )
        return np.exp(3 * np.mean([oracle.cosine(ours, reference) for reference in theirs]))

    def ranks(sentences, others, real):
        total = sum(score(x, real) for x in others)
        return np.array([score(x, real) / (score(x, real) + total) for x in sentences])

    real, fake = example.real, example.samples
    loss = np.log(ranks(fake, real[2:], real)).mean() - np.log(ranks(real[2:], fake, real)).mean()
    np.testing.assert_allclose(example.rival_loss(), loss, 1e-4)
    shown = example.rows("real")
    np.testing.assert_allclose(example.columns["final_reward"], ranks(fake, shown[2:], shown), 1e-4)


def test_gumbel_noise_given_the_word_is_plain_gumbel_noise():
    chances, count = np.float32([0.6, 0.3, 0.1]), 40_000
    chosen = np.random.default_rng(0).choice(3, count, p=[0.6, 0.3, 0.1]).astype(np.int32)
    logs = np.tile(np.log(chances), (count, 1))
    scores = gumbel_scores(logs, chosen, Noise.whole(0, 0, count)).numpy()
    np.testing.assert_array_equal(scores.argmax(axis=1), chosen)
    np.testing.assert_allclose((scores - logs).mean(axis=0), np.euler_gamma, atol=0.02)
    np.testing.assert_allclose(np.cov((scores - logs).T), np.pi**2 / 6 * np.eye(3), atol=0.05)


def test_gsgans_gradient_is_that_of_the_gumbel_softmax(toy_file):
    example = Example(toy_file, "gsgan")
    ids, noises = np.array(example.columns["samples"]), []
    logs = np.zeros((*ids.shape, example.model.words), np.float32)
    for row, words in enumerate(example.samples):
        logs[row, : len(words)] = example.distributions(words)
    for time in range(ids.shape[1]):
        noises.append(
            gumbel_scores(logs[:, time], ids[:, time], NOISE.numbered(time)) - logs[:, time]
        )
    words = example.straight_through(3.0, np.stack(noises, 1))  # half way from 5 to 1

    def slow():
        return np.mean([-np.log(oracle.sigmoid(example.oracle.discriminate(x))) for x in words()])

    example.check(slow, *GENERATOR)


def discrepancy(real, fake):
    unit = np.mean([np.sum((a - b) ** 2) for a, b in itertools.permutations(real, 2)])

    def similarity(pairs):
        distances = np.array([np.sum((a - b) ** 2) for a, b in pairs])
        return sum(np.exp(-distances / (2 * w * unit)).mean() for w in textgan._BANDWIDTHS)

    within = (similarity(itertools.permutations(side, 2)) for side in (real, fake))
    return sum(within) - 2 * similarity(itertools.product(real, fake))


def test_textgan_writes_greedily_and_matches_features(toy_file):
    example = Example(toy_file, "textgan", discrepancy_weight=0.3, reconstruction_weight=0.2)
    slow = example.oracle
    for words, code in zip(example.samples, example.codes, strict=True):
        np.testing.assert_array_equal(example.distributions(words, code).argmax(axis=1), words)
    real, fake = (list(map(slow.features, x)) for x in (example.real, example.samples))
    margins = [
        *map(slow.discriminate, example.real),
        *(-slow.discriminate(x) for x in example.samples),
    ]
    missed = np.mean((slow.linear("discriminator.code", np.array(fake)) - example.codes) ** 2)
    loss = -np.log(oracle.sigmoid(np.array(margins))).mean() - 0.3 * discrepancy(real, fake)
    np.testing.assert_allclose(example.rival_loss(), loss + 0.2 * missed, 1e-4)
    shown = list(map(slow.features, example.rows("real")))
    words = example.straight_through(0.5, np.zeros((BATCH, 20, 1)))
    example.check(
        lambda: discrepancy(shown, list(map(slow.features, words()))),
        *GENERATOR,
        "generator.start.kernel",
    )


def test_cots_mediator_models_the_mixture_and_its_generator_follows(toy_file):
    example = Example(toy_file, "cot")
    mediator, size = oracle.Oracle(example.model.discriminator), example.job.words_in_batch
    mediator.w = {key.replace("mediator", "generator"): x for key, x in mediator.w.items()}
    mediator.barred = example.oracle.barred
    assert len(mediator.w["generator.lstm.kernel"]) == 2 * toy.TINY["hidden_size"]
    both = example.real + example.samples
    total = sum(mediator.log_distributions(x, None)[np.arange(len(x)), x].sum() for x in both)
    np.testing.assert_allclose(example.rival_loss(), -total / (2 * size), 1e-4)

    def slow():
        ours = np.concatenate(list(map(example.distributions, example.samples)))
        theirs = np.concatenate([mediator.sampling_distributions(x, None) for x in example.samples])
        return np.sum(np.exp(ours) * (ours - np.maximum(theirs, -1e4))) / size

    example.check(slow, *GENERATOR)


class SlowLeakGan:
    def __init__(self, slow, lookahead):
        self.slow, self.c = slow, lookahead

    def goals(self, words):
        slow, goals = self.slow, []
        state = np.zeros((2, len(slow.w["manager.lstm.kernel"])))
        for t in range(len(words)):
            state = slow.lstm("manager.lstm", slow.features(words[:t]), state)
            goal = slow.linear("manager.goal", state[0])
            goals.append(goal / np.linalg.norm(goal))
        return goals

    def logits(self, words, goals):
        """With the worker's matrix written out."""
        slow, w, rows = self.slow, self.slow.w, []
        state, k = np.zeros((2, len(w["worker.lstm.kernel"]))), w["worker.psi"].shape[1]
        for t, previous in enumerate([START, *words[:-1]]):
            state = slow.lstm("worker.lstm", slow.embed("worker.embedding", previous), state)
            output = slow.linear("worker.narrow", state[0])
            matrix = np.einsum(
                "r,vrk->vk", output, w["worker.output.table"].reshape(-1, len(output), k)
            )
            summed = sum(goals[max(t + 1 - self.c, 0) : t + 1]) @ w["worker.psi"]
            rows.append(matrix @ summed / np.linalg.norm(summed) + w["worker.bias"])
        return np.array(rows)

    def change(self, words, start, stop):
        return self.slow.features(words[:stop]) - self.slow.features(words[:start])

    def goal_cosines(self, words):
        goals = self.goals(words)
        return [oracle.cosine(self.change(words, t, t + self.c), g) for t, g in enumerate(goals)]

    def intrinsic_rewards(self, words):
        goals = self.goals(words)
        return [
            sum(
                oracle.cosine(self.change(words, then, t + 1), goals[then])
                for then in range(max(t + 1 - self.c, 0), t + 1)
            )
            / self.c
            for t in range(len(words))
        ]


@pytest.fixture(scope="module")
def leaky(toy_file):
    example = Example(toy_file, "leakgan", lookahead=3, goal_size=4, worker_output_size=5)
    return example, SlowLeakGan(example.oracle, 3)


def test_leakgan_reads_writes_and_pretrains_as_its_equations_say(leaky):
    example, slow = leaky
    ids, total = example.columns["ids"], 0
    stepped = oracle.stepped(example.model.decoder(no_code(ids), 0), ids)
    for row, words in enumerate(example.real):
        expected = oracle.log_softmax(slow.logits(words, slow.goals(words)))
        np.testing.assert_allclose(stepped[row, : len(words)], expected, atol=1e-4)
        total -= expected[np.arange(len(words)), words].sum() + sum(slow.goal_cosines(words))
    loss, _ = example.job.stages[0].loss(example.batch, NOISE, FRACTION)
    np.testing.assert_allclose(loss, total / example.job.words_in_batch, 1e-4)
    assert not [name for name in example.stage.optimizers[0].weights if "discriminator" in name]


def test_leakgans_ranks_put_the_best_highest():
    values, present = (
        np.float32([[0.2, 0.9], [0.7, 0], [0.4, 0.9]]),
        np.array([[1, 1], [1, 0], [1, 1]]),
    )
    shares = np.array([[0.5 / 3, 0.5], [2.5 / 3, 0], [0.5, 0.5]])
    expected = oracle.sigmoid(16 * (shares - 0.5)) * present
    np.testing.assert_allclose(leakgan.rescaled(values, present > 0), expected, atol=1e-6)


def test_leakgans_manager_follows_q_and_its_worker_the_intrinsic_reward(leaky):
    example, slow = leaky
    ids, policy = example.columns["samples"], example.stage.policy
    present, rewards = np.array(ids) != PAD, np.zeros(ids.shape)
    rewards[present] = np.concatenate(list(map(slow.intrinsic_rewards, example.samples)))
    advantages = oracle.at_unit_size(oracle.leave_one_out(rewards, present)[present])
    values = rollout_values(policy, ids, example.model.realness, 4, NOISE, every=3)
    q = leakgan.rescaled(values, present).numpy()[present]
    goals = list(map(slow.goals, example.samples))  # the worker's loss cannot move them

    def chosen(words, goals):
        logits = slow.logits(words, goals)
        logits[:, policy.bars.ids] = logits[0, END] = -np.inf
        return oracle.log_softmax(logits)[np.arange(len(words)), words]

    def loss():
        worker = advantages @ np.concatenate(list(map(chosen, example.samples, goals)))
        manager = q @ np.concatenate(list(map(slow.goal_cosines, example.samples)))
        return -(worker + manager) / example.job.words_in_batch

    example.check(loss, "worker.psi", "worker.output.table", "manager.lstm.kernel")
