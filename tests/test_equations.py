"""Each equation of the guider paper against the slow version in oracle.py."""

import numpy as np
import pytest
import tensorflow as tf

from guider.data.sentences import Sentences
from guider.data.vocabulary import END, MASK, PAD, START
from guider.engine.checkpoints import snapshot
from guider.engine.step import Batch
from guider.jobs.text.likelihood import Likelihood
from guider.jobs.text.methods import METHODS
from guider.nn import devices, feature_matching
from guider.nn.encoder import shuffled_order
from guider.nn.noise import Noise
from guider.nn.softmax import log_probabilities, weighted_likelihood
from guider.runs.plugins import NO_PLUGINS
from tests import oracle, toy

WORDS, BATCH = 30, 5
NOISE = Noise.whole(0, 0, BATCH)
VARIANTS = [
    {},
    {"model": "mle"},
    {"gate": "logits"},
    {"tie_embeddings": False, "window": 2},
    {"hidden_size": 12, "window": 5},
    {"feature_span": 3, "latent_size": 0},
    {"feature_span": 1},
]


def random_model(words, seed=0, scale=0.5, **options):
    method = METHODS[options.get("model", "gmgan")]
    sizes = {name: size for name, size in toy.TINY.items() if name in method.Settings.names()}
    model = method(method.Settings(**sizes | options), NO_PLUGINS).build(words)
    return toy.randomise(model, seed, scale)


class Example:
    def __init__(self, seed=0, **options):
        random = np.random.default_rng(seed)
        self.model = random_model(WORDS, seed, 0.3, **options)
        self.oracle = oracle.Oracle(self.model, options.get("feature_span", 0))
        self.ids = toy.random_ids(random, WORDS, BATCH)
        self.present = self.ids != PAD
        self.code = tf.constant(random.normal(size=(BATCH, 3)), tf.float32)
        self.logits, self.plan = self.model.writer(self.ids, self.code)
        self.sentences = [row[row != PAD] for row in self.ids]

    def check(self, found, slow):
        rows = zip(np.array(found), self.sentences, self.code.numpy(), strict=True)
        for row, words, code in rows:
            np.testing.assert_allclose(row[: len(words)], slow(words, code), atol=2e-4)


def assert_slopes_agree(gradients, slow, total):
    """With finite differences of `total()` in the oracle's weights, one direction a weight."""
    random = np.random.default_rng(0)
    for name, gradient in gradients.items():
        start = slow.w[name]
        nudge, totals = 1e-6 * random.normal(size=start.shape), []
        for sign in (1, -1):
            slow.w[name] = start + sign * nudge
            totals.append(total())
        slow.w[name] = start
        slope = np.sum(tf.convert_to_tensor(gradient).numpy() * nudge)
        assert slope == pytest.approx((totals[0] - totals[1]) / 2, rel=2e-3), name


@pytest.fixture(scope="module", params=range(2))
def example(request):
    return Example(request.param)


def test_prefix_features_equal_encoding_each_prefix_alone(example):
    encode, plan = example.oracle.encode, example.plan
    example.check(plan.before, lambda words, _: [encode(words[:t]) for t in range(len(words))])
    example.check(plan.after, lambda words, _: [encode(words[: t + 1]) for t in range(len(words))])
    whole = list(map(encode, example.sentences))
    np.testing.assert_allclose(example.model.encoder(example.ids).sentences, whole, atol=1e-4)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_equations_5_to_8_in_one_pass_and_step_by_step(options):
    example = Example(**options)

    def slow(words, code):
        return example.oracle.log_distributions(words, code, options.get("gate", "output"))

    example.check(
        log_probabilities(example.logits, example.ids, example.present),
        lambda words, code: slow(words, code)[np.arange(len(words)), words],
    )
    for tables in ((), example.model.word_tables()):
        decoder = example.model.decoder(example.code, example.ids.shape[1], tables)
        example.check(oracle.stepped(decoder, example.ids), slow)


@pytest.mark.parametrize("c", [1, 4, 12])
def test_equations_9_and_10(example, c):
    plan, slow = example.plan, example.oracle
    example.check(
        feature_matching.guider_objective(plan, c), lambda *x: slow.guider_objective(*x, c)
    )
    example.check(feature_matching.feature_rewards(plan, c), lambda *x: slow.feature_rewards(*x, c))


def test_a_feature_of_the_last_words_stays_as_it_is_after_the_end():
    example = Example(feature_span=3)
    found = feature_matching.guider_objective(example.plan, 4)
    example.check(found, lambda *x: example.oracle.guider_objective(*x, 4))


@pytest.mark.parametrize("joint", [False, True])
def test_likelihood_trains_the_guider_only_if_they_are_joint(joint):
    example = Example(joint_guider=joint)
    with tf.GradientTape() as tape:
        logits, _ = example.model.writer(example.ids, example.code)
        total = weighted_likelihood(logits, example.ids, example.present).total
    weights = example.model.named_weights()
    guider, encoder = tape.gradient(
        total, [weights["guider.lstm.kernel"], weights["encoder.cnn.bias"]]
    )
    assert (guider is not None, encoder) == (joint, None)


@pytest.mark.parametrize("gamma", [0.0, 0.25, 1.0])
def test_equation_11_and_its_ablations_give_nothing_after_the_end(example, gamma):
    random = np.random.default_rng(0)
    feature = random.normal(size=example.ids.shape).astype(np.float32)
    final = random.random(BATCH, np.float32)
    present = np.float32(example.ids != PAD)
    sums = np.zeros_like(feature)
    for row, words in enumerate(example.sentences):
        sums[row, : len(words)] = oracle.discounted(feature[row, : len(words)], gamma)
    for factors, expected in [
        ((feature, final), sums * final[:, None]),
        ((feature, None), sums),
        ((None, final), present * final[:, None]),
    ]:
        np.testing.assert_allclose(
            feature_matching.q_values(*factors, present, gamma), expected, atol=1e-5
        )
    steady = feature_matching.q_values(0.6 * present, final, present, gamma, averaged=True)
    np.testing.assert_allclose(steady, 0.6 * present * final[:, None], atol=1e-5)
    means = feature_matching.q_values(feature, None, present, gamma, averaged=True)
    for row, words in enumerate(example.sentences):
        weights = oracle.discounted(np.ones(len(words)), gamma)
        np.testing.assert_allclose(
            means[row, : len(words)] * weights, sums[row, : len(words)], atol=1e-5
        )


def test_the_discriminator(example):
    expected = list(map(example.oracle.discriminate, example.sentences))
    np.testing.assert_allclose(example.model.discriminator(example.ids), expected, atol=1e-4)


def test_the_word_order_loss(example):
    order = shuffled_order(example.ids, NOISE)
    rows = np.take_along_axis(example.ids, order.numpy(), 1)
    assert (np.sort(rows) == np.sort(example.ids)).all()
    assert ((rows == END) == (example.ids == END)).all()
    assert (rows != example.ids).any()

    def verdicts(ids):
        windows = [
            a for row in ids for a in example.oracle.activations("encoder.cnn", row[row != PAD])
        ]
        return oracle.sigmoid(example.oracle.linear("encoder.order", np.array(windows)))

    expected = -np.log(verdicts(example.ids)).sum() - np.log(1 - verdicts(rows)).sum()
    found = example.model.encoder(example.ids, order).order_loss.numpy()
    assert found[example.present].sum() == pytest.approx(expected, rel=1e-4)


def test_a_cosine_with_a_zero_vector_is_zero_with_a_finite_gradient():
    a, b = tf.zeros([1, 3]), tf.ones([1, 3])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        values = [feature_matching.cosine(a, b), feature_matching.cosine(a, a)]
    assert not np.any(values)
    assert np.isfinite(tape.gradient(values, [a, b])).all()


def test_hand_written_gradients_equal_finite_differences_of_the_oracle():
    """Covers the recurrence, the softmax, the convolution and the cosine."""
    example = Example()
    model, ids, slow = example.model, example.ids, example.oracle

    def likelihood(words, code):
        return slow.log_distributions(words, code)[np.arange(len(words)), words]

    with tf.GradientTape(persistent=True) as tape:
        logits, plan = model.writer(ids, example.code)
        cases = [
            (weighted_likelihood(logits, ids, example.present).total, model.generator, likelihood),
            (feature_matching.guider_objective(plan, 4)[example.present],
             model.writer.predictor.guider, lambda *x: slow.guider_objective(*x, 4)),
            (model.discriminator(ids), model.discriminator,
             lambda words, _: slow.discriminate(words)),
        ]  # fmt: skip
    pairs = list(zip(example.sentences, example.code.numpy(), strict=True))
    for values, network, function in cases:
        assert_slopes_agree(
            tape.gradient(values, network.named_weights()),
            slow,
            lambda function=function: sum(np.sum(function(*pair)) for pair in pairs),
        )


def test_the_guider_moves_no_encoder_weight_and_the_generator_no_guider_weight(example):
    model, ids = example.model, example.ids
    with tf.GradientTape(persistent=True) as tape:
        encoding = model.encoder(ids)
        logits, plan = model.writer(ids, model.infer(encoding, NOISE).value, encoding=encoding)
        matching = feature_matching.guider_objective(plan, 4)
        likelihood = weighted_likelihood(logits, ids, example.present).total

    def reached(value):
        gradients = tape.gradient(value, model.named_weights())
        return {name.split(".")[0] for name, found in gradients.items() if found is not None}

    assert reached(matching) == {"guider"}
    assert reached(likelihood) == {"generator", "posterior", "encoder"}


@pytest.mark.parametrize("samples", [0, 10], ids=["full softmax", "sampled softmax"])
def test_a_sentences_loss_depends_on_neither_padding_nor_batch_nor_tiling(
    toy_file, monkeypatch, samples
):
    """The whole of pretraining's, with dropout, and its gradient."""
    training = toy.text_job(toy_file, model="vae_g", dropout=0.3, softmax_samples=samples)
    model, stage = toy.randomise(training.model, scale=0.3), training.stages[0]
    ids = toy.random_ids(np.random.default_rng(0), training.words, batch=80)
    assert np.count_nonzero(ids) > devices.PROCESSOR.softmax_rows(training.words, 80)

    def measured(ids, first=0):
        with tf.GradientTape() as tape:
            batch, noise = Batch.of({"ids": ids}), Noise(NOISE.key, 80, first, len(ids))
            loss, _ = stage.loss(batch, noise, 0.0)
        parts = [loss, *stage.optimizers[0].gradients(tape, loss)]
        return np.concatenate(list(map(np.ravel, parts)))

    assert len(model.weights) == len(stage.optimizers[0].weights)
    monkeypatch.setattr(devices, "tiling", lambda: devices.PROCESSOR)
    expected, wider = measured(ids), measured(np.pad(ids, [(0, 0), (0, 7)]))
    apart = measured(ids[:1, : np.count_nonzero(ids[0])]) + measured(ids[1:], first=1)
    monkeypatch.setattr(devices, "tiling", lambda: devices.GPU)
    for found in (wider, apart, measured(ids)):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"discount": 0.0},
        {"discount": 0.9, "average_rewards": False},
        {"discount": 0.6, "kl_weight": 0.5},
    ],
    ids=str,
)
def test_equation_14_from_the_flags_to_the_gradient(toy_file, options):
    """Equations 10 and 11, the baseline and the KL penalty weigh each word, as constants."""
    training = toy.text_job(toy_file, **options, batch_size=BATCH, lookahead=2)
    model, stage = training.model, training.stages[-1]
    start = oracle.Oracle(toy.randomise(model, 1, 0.3))
    stage.begin(lambda: snapshot(model.named_weights()))
    toy.randomise(model.generator, 2, 0.3).bias.assign_add(2 * tf.one_hot(END, model.words))
    now, columns = oracle.Oracle(model), stage.batch(0, 1.0)
    with tf.GradientTape(persistent=True) as tape:
        columns = toy.drawn(stage, columns, NOISE)
        earned = [x for name, x in columns.items() if name.endswith(("reward", "ratios"))]
        tape.watch(earned)
        loss, _ = stage.reward_loss(Batch.of(columns), NOISE)
    assert all(gradient is None for gradient in tape.gradient(loss, earned))

    ids, codes = columns["samples"].numpy(), columns["code"].numpy()
    present, cases = ids != PAD, [(x[x != PAD], z) for x, z in zip(ids, codes, strict=True)]
    assert len(set(present.sum(1))) > 2

    def by_word(function):
        found = np.zeros(ids.shape)
        found[present] = np.concatenate([function(*case) for case in cases])
        return found

    def q(words, code):
        values = np.array(oracle.discounted(now.feature_rewards(words, code, 2), discount))
        if options.get("average_rewards", True):
            values /= oracle.discounted(np.ones(len(words)), discount)
        return values * oracle.sigmoid(now.discriminate(words))

    def chosen(slow):
        slow.barred = PAD, START, MASK  # and not the unknown word, which real text has
        return by_word(lambda x, z: slow.sampling_distributions(x, z)[np.arange(len(x)), x])

    discount, log_ratios = options["discount"], chosen(now) - chosen(start)
    advantages = oracle.at_unit_size(oracle.leave_one_out(by_word(q), present)[present])
    penalty = options.get("kl_weight", 0) * oracle.return_advantages(log_ratios, present)[present]
    advantages = oracle.at_unit_size(advantages - penalty)

    def expected():
        return -advantages @ chosen(now)[present] / training.words_in_batch

    assert float(loss) == pytest.approx(expected(), abs=1e-4)
    assert_slopes_agree(tape.gradient(loss, model.generator.named_weights()), now, expected)
    if "kl_weight" in options:
        total, count = stage.reward_logs(Batch.of(columns))["policy_kl"].numpy()
        assert total / count == pytest.approx(log_ratios.sum(1).mean(), rel=1e-4)


def test_the_kl_term_is_the_mean_log_ratio(example):
    features = tf.repeat(example.model.encoder(example.ids).sentences[:1] * 3, 50_000, 0)
    code = example.model.posterior(features, Noise.whole(0, 0, 50_000).normal("z", 3))
    assert code.kl[0] > 0.1
    assert -np.mean(code.log_ratio) == pytest.approx(code.kl[0].numpy(), rel=0.03)


def test_the_likelihood_bound_rises_to_the_integral_over_the_code():
    model = random_model(WORDS, 1, latent_size=1)
    slow, words = oracle.Oracle(model), np.array([7, 9, 8, END])
    grid = np.linspace(-6, 6, 241)
    joint = [slow.log_distributions(words, z[None])[range(4), words].sum() - z**2 / 2 for z in grid]
    exact = -(np.logaddexp.reduce(joint) + np.log(0.05 / np.sqrt(2 * np.pi))) / 4
    likelihood, text = Likelihood(model), Sentences.from_ids([words[:-1]] * 200)
    loose, tight = (likelihood(text, draws)["nll"] for draws in (1, 100))
    assert tight == pytest.approx(exact, abs=0.005)
    assert loose > tight + 0.01


def test_the_plain_models_likelihood_is_exact_and_counts_no_padding():
    example = Example(model="mle")
    slow = [example.oracle.log_distributions(w, None)[range(len(w)), w] for w in example.sentences]
    text = Sentences.from_ids(words[:-1] for words in example.sentences)
    assert Likelihood(example.model)(text)["nll"] == pytest.approx(
        -np.concatenate(slow).mean(), 1e-5
    )
