"""The optimiser, the policy gradient, the sampled softmax and batching."""

import numpy as np
import pytest
import tensorflow as tf

from guider.engine import advantages
from guider.engine.batching import Batches, few_widths, scoring_batches
from guider.engine.optimizer import Adam
from guider.nn import devices
from guider.nn.layers import Embedding
from guider.nn.noise import Noise
from guider.nn.precision import compiled, product
from guider.nn.softmax import (
    Logits,
    inclusion_probabilities,
    sampled_likelihood,
    weighted_likelihood,
)
from tests import oracle


def descend(layer, loss, rate=0.1, clip_norm=1e9):
    adam = Adam("adam", layer.named_weights(), rate, clip_norm)

    def update(index, fraction):
        with tf.GradientTape() as tape:
            value = loss(index)
        return adam.apply(adam.gradients(tape, value), fraction)

    step = compiled(update, "float32")
    return adam, lambda index=0, fraction=0.0: step(tf.constant(index), tf.constant(fraction))


def test_adam_equals_its_formula():
    layer = Embedding("e", 3, 2)
    weights, mean, square = layer.table.numpy().astype(float), 0, 0
    _, step = descend(layer, lambda _: tf.reduce_sum(layer.table**2))
    for t in range(1, 31):
        step(fraction=0.5)
        mean = 0.9 * mean + 0.1 * 2 * weights
        square = 0.99 * square + 0.01 * (2 * weights) ** 2
        rate = 0.1 * min(1, t / 20) * 0.51
        weights = weights - rate * mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.99**t))
    np.testing.assert_allclose(layer.table.numpy(), weights, atol=1e-4)


def test_the_gradient_of_a_repeated_word_is_really_clipped():
    layer = Embedding("e", 3, 1)
    adam, step = descend(layer, lambda _: tf.reduce_sum(layer(tf.fill([100], 1))), clip_norm=2)
    assert float(step()) == pytest.approx(100)
    np.testing.assert_allclose(adam.state["adam:e.table:1"], [[0], [0.1 * 2], [0]], rtol=1e-5)


@pytest.mark.parametrize("form", ["blockwise", "gated", "dense"])
def test_equation_14_is_the_reward_times_the_score_function(form):
    """The advantages here depend on the logits, and must still count as constants."""
    scores = tf.Variable(np.random.default_rng(0).normal(size=(2, 3, 6)), dtype=tf.float32)
    words, counted = np.array([[1, 5, 0], [2, 4, 3]]), np.array([[1, 1, 1], [1, 1, 0]], bool)
    rest = {
        "blockwise": (tf.eye(6), tf.zeros(6)),
        "gated": (tf.eye(6), tf.zeros(6), tf.ones_like(scores)),
        "dense": (),
    }
    with tf.GradientTape() as tape:
        q = [[2.0, 0.0, -1.0], [0.5, -3.0, 7.0]] * tf.exp(scores[:, :, 0])
        logits = Logits(scores * 1, *rest[form])
        total = weighted_likelihood(logits, tf.constant(words), tf.constant(counted), q).total
    ascent, weights = tape.gradient(total, scores).numpy(), (q.numpy() * counted)[:, :, None]
    chosen, log_p = np.eye(6)[words], oracle.log_softmax(scores.numpy())
    assert float(total) == pytest.approx(np.sum(weights * chosen * log_p), rel=1e-5)
    np.testing.assert_allclose(ascent, weights * (chosen - np.exp(log_p)), atol=1e-5)
    assert np.sign(ascent[chosen == 1]).tolist() == [1, 0, -1, 1, -1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_the_baseline_leaves_each_sentence_out_in_any_batch_order(seed):
    random = np.random.default_rng(seed)
    values, present = (
        random.random((4, 6), np.float32),
        np.arange(6) < random.integers(1, 7, (4, 1)),
    )
    order = random.permutation(4)
    found = advantages.leave_one_out_advantages(values[order], present[order])
    np.testing.assert_allclose(found, oracle.leave_one_out(values, present)[order], atol=1e-6)


@pytest.mark.parametrize("siblings", [2, 3, 6])
def test_a_words_advantage_is_its_return_less_its_siblings(siblings):
    random = np.random.default_rng(siblings)
    rewards, present = random.random((6, 7), np.float32), random.random((6, 7)) < 0.5
    present[:, 1] = True
    found = advantages.return_advantages(rewards, present, siblings)
    np.testing.assert_allclose(
        found, oracle.return_advantages(rewards, present, siblings), atol=1e-5
    )


def test_a_reward_for_a_whole_sentence_gives_its_words_one_advantage():
    rewards = np.float32([[3, 0, 0], [0, 0, 1], [0, 2, 0]])
    present = np.arange(3) <= rewards.argmax(1)[:, None]
    found = advantages.return_advantages(rewards, present, 3)
    np.testing.assert_allclose(found, [[1.5, 0, 0], [-1.5, -1.5, -1.5], [0, 0, 0]])


def test_the_schedule_goes_from_likelihood_to_its_final_mix():
    assert [float(advantages.rl_share(f, 0.5)) for f in (0.0, 0.25, 0.5, 1.0)] == [
        0,
        0.25,
        0.5,
        0.5,
    ]


def test_the_sampled_softmax_equals_its_formula():
    random = np.random.default_rng(0)
    shapes = (1, 50, 4), (50, 4), 50
    logits = Logits(*(tf.constant(random.normal(size=shape), tf.float32) for shape in shapes))
    noise, chances = Noise.whole(0, 0, 50), inclusion_probabilities(50, 15)
    drawn = noise.shared_uniform("softmax", 50).numpy() < chances
    scores = (
        logits.vectors.numpy()[0] @ logits.kernel.numpy().T + logits.bias.numpy() - np.log(chances)
    )
    expected = [
        s[w] - np.logaddexp.reduce(s[drawn | (np.arange(50) == w)]) for w, s in enumerate(scores)
    ]
    found = sampled_likelihood(logits, tf.range(50)[None], tf.fill([1, 50], True), 15, noise).words[
        0
    ]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert chances.sum() == pytest.approx(15, abs=3)


def test_the_sampled_softmax_learns_the_true_distribution():
    counts = np.random.default_rng(0).integers(1, 12, 60)  # nothing like the assumed Zipf's law
    words, layer = tf.repeat(tf.range(60), counts)[None], Embedding("e", 60, 1)

    def loss(step):
        logits = Logits(tf.ones([*words.shape, 1]), layer.table * 1, tf.zeros(60))
        found = sampled_likelihood(logits, words, words >= 0, 12, Noise.whole(0, step, 1))
        return -found.total / counts.sum()

    _, step = descend(layer, loss, rate=0.03)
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


def test_a_width_is_compiled_only_if_it_saves_enough_padding():
    needed = np.repeat([10, 11, 40], [500, 500, 10])
    assert few_widths(needed, rows=16, widest=50) == [11, 50]
    assert few_widths(needed[::100], rows=16, widest=50) == [50]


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


def test_a_bfloat16_product_rounds_its_operands_but_not_its_sums():
    random = np.random.default_rng(0)
    shapes = (3, 177, 7), (7, 19), (3, 177, 19)
    x, kernel, upstream = (tf.constant(random.normal(size=shape), tf.float32) for shape in shapes)

    def multiply(x, kernel, upstream):
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            result = product(x, kernel)
        return result, *tape.gradient(result, [x, kernel], upstream)

    found = compiled(multiply, "bfloat16")(x, kernel, upstream)
    x, kernel, upstream = (
        tf.cast(part, tf.bfloat16).numpy().astype(float) for part in (x, kernel, upstream)
    )
    expected = x @ kernel, upstream @ kernel.T, np.einsum("btm,btn->mn", x, upstream)
    for own, slow in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, slow, atol=1e-4)


def test_gpu_memory_grows_on_demand(monkeypatch):
    asked = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: ["first", "second"])
    monkeypatch.setattr(
        tf.config.experimental, "set_memory_growth", lambda *call: asked.append(call)
    )
    devices.set_up.__wrapped__()
    assert asked == [("first", True), ("second", True)]
