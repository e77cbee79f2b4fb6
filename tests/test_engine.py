"""The optimiser, the policy gradient, the sampled softmax and batching."""

import numpy as np
import pytest
import tensorflow as tf

from guider.engine.batching import Batches, scoring_batches
from guider.engine.policy import leave_one_out_advantages, policy_loss, rl_share
from guider.nn import devices, optimizer
from guider.nn.layers import Embedding
from guider.nn.noise import Noise
from guider.nn.precision import product, products_in
from guider.nn.softmax import (
    Logits,
    inclusion_probabilities,
    log_probabilities,
    training_log_probabilities,
)
from tests import oracle


def descend(weights, loss, rate=0.1, clip_norm=1e9):
    adam = optimizer.Adam("adam", weights, rate, clip_norm)

    @tf.function(autograph=False)
    def step(index, fraction):
        with adam.tape() as tape:
            value = loss(index)
        return adam.minimize(tape, value, fraction)

    return adam, lambda index=0, fraction=0.0: step(tf.constant(index), tf.constant(fraction))


def test_adam_equals_its_formula():
    layer = Embedding("e", 3, 2)
    weights, mean, square = layer.table.numpy().astype(float), 0, 0
    _, step = descend(layer.weights, lambda _: tf.reduce_sum(layer.table**2))
    for t in range(1, 31):
        step(fraction=0.5)
        mean = 0.9 * mean + 0.1 * 2 * weights
        square = 0.99 * square + 0.01 * (2 * weights) ** 2
        rate = 0.1 * min(1, t / 20) * 0.51
        weights = weights - rate * mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.99**t))
    np.testing.assert_allclose(layer.table.numpy(), weights, atol=1e-4)


def test_the_gradient_of_a_repeated_word_is_really_clipped():
    layer = Embedding("e", 3, 1)
    adam, step = descend(
        layer.weights, lambda _: tf.reduce_sum(layer(tf.fill([100], 1))), clip_norm=2
    )
    assert float(step()) == pytest.approx(100)
    np.testing.assert_allclose(adam.state["adam:e.table:1"], [[0], [0.1 * 2], [0]], rtol=1e-5)


def test_equation_14_is_the_reward_times_the_score_function():
    random = np.random.default_rng(0)
    logits = tf.Variable(random.normal(size=(4, 6)), dtype=tf.float32)
    words, q = np.array([1, 5, 0, 2]), tf.constant([2.0, 0.0, -1.0, 0.5])
    with tf.GradientTape() as tape:
        chosen = log_probabilities(Logits(logits * 1, tf.eye(6), tf.zeros(6)), words)
        loss = policy_loss(chosen, q)
    ascent = -tape.gradient(loss, logits).numpy()
    expected = q.numpy()[:, None] * (np.eye(6)[words] - np.exp(oracle.log_softmax(logits.numpy())))
    np.testing.assert_allclose(ascent, expected, atol=1e-6)
    assert np.sign(ascent[range(4), words]).tolist() == [1, 0, -1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_the_baseline_leaves_each_sentence_out_in_any_batch_order(seed):
    random = np.random.default_rng(seed)
    values = random.random((4, 6), np.float32)
    present = np.float32(np.arange(6) < random.integers(1, 7, (4, 1)))
    expected = np.zeros_like(values)
    for row, time in zip(*np.nonzero(present), strict=True):
        if others := [values[r, time] for r in range(4) if r != row and present[r, time]]:
            expected[row, time] = values[row, time] - np.mean(others)
    order = random.permutation(4)
    found = leave_one_out_advantages(values[order], present[order])
    np.testing.assert_allclose(found, expected[order], atol=1e-6)


def test_the_schedule_goes_from_likelihood_to_its_final_mix():
    assert [float(rl_share(f, 0.5)) for f in (0.0, 0.25, 0.5, 1.0)] == [0, 0.25, 0.5, 0.5]


def test_the_sampled_softmax_equals_its_formula():
    random = np.random.default_rng(0)
    logits = Logits(
        *(tf.constant(random.normal(size=s), tf.float32) for s in [(50, 4), (50, 4), 50])
    )
    noise, chances = Noise.whole(0, 0, 50), inclusion_probabilities(50, 15)
    drawn = noise.shared_uniform("softmax", 50).numpy() < chances
    scores = (
        logits.vectors.numpy() @ logits.kernel.numpy().T + logits.bias.numpy() - np.log(chances)
    )
    expected = [
        s[w] - np.logaddexp.reduce(s[drawn | (np.arange(50) == w)]) for w, s in enumerate(scores)
    ]
    found = training_log_probabilities(logits, tf.range(50), 15, noise)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert chances.sum() == pytest.approx(15, abs=3)


def test_the_sampled_softmax_learns_the_true_distribution():
    counts = np.random.default_rng(0).integers(1, 12, 60)  # nothing like the assumed Zipf's law
    words, layer = np.repeat(np.arange(60), counts), Embedding("e", 60, 1)

    def loss(step):
        logits = Logits(tf.ones([len(words), 1]), layer.table * 1, tf.zeros(60))
        return -tf.reduce_mean(
            training_log_probabilities(logits, words, 12, Noise.whole(0, step, 1))
        )

    _, step = descend(layer.weights, loss, rate=0.03)
    for index in range(2000):
        step(index, index / 2000)
    truth = counts / counts.sum()
    assert truth @ (np.log(truth) - oracle.log_softmax(layer.table.numpy()[:, 0])) < 0.01


def test_an_epoch_has_every_row_in_batches_of_like_length():
    lengths = np.random.default_rng(0).integers(1, 50, 1000)
    batches = Batches(1000, 16, 0, "a", lengths)
    epoch = np.array([batches.rows(step) for step in range(batches.per_epoch)])
    assert set(epoch.ravel()) == set(range(1000))
    assert lengths[epoch].max(axis=1).mean() < 1.1 * lengths.mean()
    assert (batches.rows(batches.per_epoch) != epoch[0]).any()
    assert (Batches(1000, 16, 0, "a", lengths).rows(7) == epoch[7]).all()
    assert sorted(np.concatenate(list(scoring_batches(lengths)))) == list(range(1000))


def test_a_corpus_smaller_than_a_batch_fills_one():
    assert sorted(Batches(3, 6, 0, "a").rows(0)) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("cards", "flags", "expected"),
    [
        ([(6, 0)], ["amx_bf16"], "float32"),
        ([(8, 0), (6, 0)], [], "float32"),
        ([(8, 0)], [], "bfloat16"),
        ([], ["avx2"], "float32"),
        ([], ["avx512_bf16"], "bfloat16"),
    ],
)
def test_bfloat16_is_used_only_where_the_hardware_has_it(monkeypatch, cards, flags, expected):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: cards)
    monkeypatch.setattr(
        tf.config.experimental, "get_device_details", lambda c: {"compute_capability": c}
    )
    monkeypatch.setattr(devices, "_processor_flags", lambda: flags)
    assert devices.resolve_precision("auto") == expected


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("known", [None, 7])
def test_padding_a_bfloat16_product_changes_no_value(transpose_a, transpose_b, known):
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, shape).astype(np.float32) for shape in [(531, 7), (7, 19)])
    given = [x.T if flipped else x for x, flipped in ((a, transpose_a), (b, transpose_b))]
    shapes = [[None, None][:: 1 - 2 * transpose_a], [known, None][:: 1 - 2 * transpose_b]]

    @tf.function(input_signature=list(map(tf.TensorSpec, shapes)), autograph=False)
    def multiply(a, b):
        with products_in("bfloat16"):
            return product(a, b, transpose_a, transpose_b)

    np.testing.assert_array_equal(multiply(*given), a @ b)


def test_gpu_memory_grows_on_demand(monkeypatch):
    asked = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: ["first", "second"])
    monkeypatch.setattr(
        tf.config.experimental, "set_memory_growth", lambda *call: asked.append(call)
    )
    devices.set_up.__wrapped__()
    assert asked == [("first", True), ("second", True)]
