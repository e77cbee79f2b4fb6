"""Each equation of the guider paper against the slow version in oracle.py."""

import numpy as np
import pytest
import tensorflow as tf
from guider.models import rewards

from guider.data.sentences import Sentences
from guider.data.vocabulary import END, PAD
from guider.jobs.text.likelihood import Likelihood
from guider.jobs.text.model import TextModel
from guider.jobs.text.settings import TextSettings
from guider.nn.encoder import shuffle_words
from guider.nn.noise import Dropout, Noise
from guider.nn.sequences import pack
from guider.nn.softmax import log_probabilities
from tests import oracle, toy

WORDS, BATCH = 30, 5
NOISE = Noise.whole(0, 0, BATCH)
VARIANTS = [
    {},
    {"model": "mle"},
    {"gate": "logits"},
    {"tie_embeddings": False, "window": 2},
    {"hidden_size": 12, "window": 5},
]


class Example:
    def __init__(self, seed=0, **options):
        random = np.random.default_rng(seed)
        self.settings = TextSettings(**toy.TINY | options)
        self.model = toy.randomise(TextModel(self.settings, WORDS), seed, 0.3)
        self.oracle = oracle.Oracle(self.model)
        self.ids = toy.random_ids(random, WORDS, BATCH)
        self.text = pack(self.ids)
        self.code = random.normal(size=(BATCH, 3)).astype(np.float32)
        self.reading = self.model(self.text, noise=NOISE, code=self.code)
        self.sentences = [row[row != PAD] for row in self.ids]

    def check(self, packed, slow):
        padded = self.text.unpack(packed).numpy()
        for row, words, code in zip(padded, self.sentences, self.code, strict=True):
            np.testing.assert_allclose(row[: len(words)], slow(words, code), atol=2e-4)


@pytest.fixture(scope="module", params=range(2))
def example(request):
    return Example(request.param)


def test_prefix_features_equal_encoding_each_prefix_alone(example):
    encode, plan = example.oracle.encode, example.reading.plan
    example.check(plan.before, lambda words, _: [encode(words[:t]) for t in range(len(words))])
    example.check(plan.after, lambda words, _: [encode(words[: t + 1]) for t in range(len(words))])
    whole = list(map(encode, example.sentences))
    np.testing.assert_allclose(example.reading.encoding.sentences, whole, atol=1e-4)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_equations_5_to_8_in_one_pass_and_step_by_step(options):
    example = Example(**options)

    def slow(words, code):
        return example.oracle.log_distributions(words, code, example.settings.gate)

    example.check(
        log_probabilities(example.reading.logits, example.text.words),
        lambda words, code: slow(words, code)[np.arange(len(words)), words],
    )
    for tables in ((), example.model.word_tables()):
        decoder = example.model.decoder(tf.constant(example.code), tables)
        example.check(example.text.pack(oracle.stepped(decoder, example.ids)), slow)


@pytest.mark.parametrize("c", [1, 4, 12])
def test_equations_9_and_10(example, c):
    plan, text, slow = example.reading.plan, example.text, example.oracle
    example.check(rewards.guider_objective(plan, text, c), lambda *x: slow.guider_objective(*x, c))
    example.check(rewards.feature_rewards(plan, text, c), lambda *x: slow.feature_rewards(*x, c))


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
        np.testing.assert_allclose(rewards.q_values(*factors, present, gamma), expected, atol=1e-5)
    steady = rewards.q_values(0.6 * present, final, present, gamma, averaged=True)
    np.testing.assert_allclose(steady, 0.6 * present * final[:, None], atol=1e-5)
    means = rewards.q_values(feature, None, present, gamma, averaged=True)
    for row, words in enumerate(example.sentences):
        weights = oracle.discounted(np.ones(len(words)), gamma)
        np.testing.assert_allclose(
            means[row, : len(words)] * weights, sums[row, : len(words)], atol=1e-5
        )


def test_the_discriminator(example):
    expected = list(map(example.oracle.discriminate, example.sentences))
    np.testing.assert_allclose(example.model.discriminator(example.text), expected, atol=1e-4)


def test_the_word_order_loss(example):
    shuffled = shuffle_words(example.text, NOISE)
    rows = example.text.unpack(shuffled.words).numpy()
    assert (np.sort(rows) == np.sort(example.ids)).all()
    assert ((rows == END) == (example.ids == END)).all()
    assert (rows != example.ids).any()

    def verdicts(ids):
        windows = [
            a for row in ids for a in example.oracle.activations("encoder.cnn", row[row != PAD])
        ]
        return oracle.sigmoid(example.oracle.linear("encoder.order", np.array(windows)))

    expected = -np.log(verdicts(example.ids)).sum() - np.log(1 - verdicts(rows)).sum()
    found = example.model.predictor.encoder(example.text, shuffled).order_loss
    assert np.sum(found) == pytest.approx(expected, rel=1e-4)


def test_a_cosine_with_a_zero_vector_is_zero_with_a_finite_gradient():
    a, b = tf.zeros([1, 3]), tf.ones([1, 3])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        values = [rewards.cosine(a, b), rewards.cosine(a, a)]
    assert not np.any(values)
    assert np.isfinite(tape.gradient(values, [a, b])).all()


def test_hand_written_gradients_equal_finite_differences_of_the_oracle():
    """Covers the recurrence, the softmax, the convolution and the cosine."""
    example = Example()
    model, text = example.model, example.text
    slow = example.oracle

    def likelihood(words, code):
        return slow.log_distributions(words, code)[np.arange(len(words)), words]

    with tf.GradientTape(persistent=True) as tape:
        reading = model(text, noise=NOISE, code=example.code)
        cases = [
            (log_probabilities(reading.logits, text.words), model.generator, likelihood),
            (rewards.guider_objective(reading.plan, text, 4), model.predictor.guider,
             lambda *x: slow.guider_objective(*x, 4)),
            (model.discriminator(text), model.discriminator,
             lambda words, _: slow.discriminate(words)),
        ]  # fmt: skip
    random = np.random.default_rng(0)
    for values, network, function in cases:
        gradients = tape.gradient(values, [weight.value for weight in network.weights])
        for weight, gradient in zip(network.weights, gradients, strict=True):
            nudge, totals = 1e-6 * random.normal(size=weight.shape), []
            for sign in (1, -1):
                slow.w[weight.name] = weight.numpy() + sign * nudge
                pairs = zip(example.sentences, example.code, strict=True)
                totals.append(sum(np.sum(function(*pair)) for pair in pairs))
            slow.w[weight.name] = weight.numpy()
            slope = np.sum(tf.convert_to_tensor(gradient).numpy() * nudge)
            assert slope == pytest.approx((totals[0] - totals[1]) / 2, rel=2e-3), weight.name


def test_the_guider_moves_no_encoder_weight_and_the_generator_no_guider_weight(example):
    model, text = example.model, example.text
    with tf.GradientTape(persistent=True) as tape:
        reading = model(text, noise=NOISE)
        matching = rewards.guider_objective(reading.plan, text, 4)
        likelihood = log_probabilities(reading.logits, text.words)

    def reached(value):
        gradients = tape.gradient(value, [weight.value for weight in model.weights])
        pairs = zip(model.weights, gradients, strict=True)
        return {weight.name.split(".")[0] for weight, gradient in pairs if gradient is not None}

    assert reached(matching) == {"guider"}
    assert reached(likelihood) == {"generator", "posterior", "encoder"}


def test_extra_padding_changes_nothing(example):
    def losses(ids):
        text = pack(ids)
        reading = example.model(text, noise=NOISE, dropout=Dropout(NOISE, 0.3), trains_encoder=True)
        return [log_probabilities(reading.logits, text.words), reading.encoding.order_loss]

    np.testing.assert_array_equal(
        losses(example.ids), losses(np.pad(example.ids, [(0, 0), (0, 7)]))
    )


def test_the_kl_term_is_the_mean_log_ratio(example):
    features = tf.repeat(example.reading.encoding.sentences[:1] * 3, 50_000, 0)
    code = example.model.posterior(features, Noise.whole(0, 0, 50_000).normal("z", 3))
    assert code.kl[0] > 0.1
    assert -np.mean(code.log_ratio) == pytest.approx(code.kl[0].numpy(), rel=0.03)


def test_the_likelihood_bound_rises_to_the_integral_over_the_code():
    model = toy.randomise(TextModel(TextSettings(**toy.TINY | {"latent_size": 1}), WORDS), 2)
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
