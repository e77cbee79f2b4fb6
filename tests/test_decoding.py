import itertools

import numpy as np
import pytest
import tensorflow as tf

from guider.data.vocabulary import END, MASK, PAD, START, UNKNOWN
from guider.jobs.text.model import CHUNK, TextPolicy
from guider.jobs.text.sampling import Sampler
from guider.nn import devices
from guider.nn.beam import beam_search
from guider.nn.decoding import (
    NEVER_WRITTEN,
    Choice,
    Decoder,
    decode,
    draw,
    write_freely,
)
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from tests import oracle
from tests.test_equations import random_model

WORDS = 70


def spell(sentences, template, **options):
    """Decodes with logits that are rigged so that each row spells its sentence."""

    def step(_, state):
        return 50 * tf.one_hot(state[:, 0], WORDS), None, tf.roll(state, -1, 1)

    decoder = Decoder(step, tf.constant(sentences), tf.eye(WORDS), tf.zeros(WORDS))
    uniform = Noise.whole(0, 0, len(sentences)).uniform("u", 2 * len(template[0]))
    return decode(decoder, tf.constant(template), uniform, Choice(**options)).numpy().tolist()


@pytest.mark.parametrize("options", [{}, {"temperature": None}, {"top_p": 0.5}])
def test_only_padding_follows_an_end_token(options):
    sentences = [[9, END, 7, 7], [69, 8, 7, 6], [5, 6, END, 9]]
    expected = [[9, END, PAD, PAD], [69, 8, 7, 6], [5, 6, END, PAD]]
    assert spell(sentences, [[MASK] * 4] * 3, **options) == expected


def test_given_words_are_kept():
    template = [[20, MASK, UNKNOWN, MASK], [MASK, 21, PAD, PAD]]
    assert spell([[5, 6, 7, 8]] * 2, template) == [[20, 6, UNKNOWN, 8], [5, 21, PAD, PAD]]


def test_no_control_token_and_no_empty_sentence_is_written():
    rows = np.array(spell([[END, UNKNOWN, PAD, START, MASK]] * 200, [[MASK] * 5] * 200))
    assert not np.isin(rows, [UNKNOWN, START, MASK]).any()
    assert not np.isin(rows[:, 0], [END, PAD]).any()
    assert ((rows[:, 1:] == PAD) == np.isin(rows[:, :-1], [END, PAD])).all()


@pytest.mark.parametrize("edge", [0.0, 1 - 2**-24])
def test_an_impossible_word_is_not_drawn_at_the_ends_of_the_unit_interval(edge):
    logits = np.full((1, 96), -1e9, np.float32)
    logits[0, 40:44] = 0
    assert 40 <= draw(tf.constant(logits), tf.fill([1, 2], edge))[0] < 44


def assert_drawn_from(words, probabilities):
    """Pearson's test, at five standard deviations."""
    counts, expected = np.bincount(words, minlength=len(probabilities)), len(words) * probabilities
    possible = expected > 0
    assert not counts[~possible].any()
    freedom = possible.sum() - 1
    statistic = np.sum((counts - expected)[possible] ** 2 / expected[possible])
    assert statistic < freedom + 5 * np.sqrt(2 * freedom)


@pytest.mark.parametrize(
    ("temperature", "top_p", "precision"),
    [(1.0, 1.0, "float32"), (0.7, 1.0, "float32"), (1.0, 0.6, "float32"), (1.0, 1.0, "bfloat16")],
)
def test_the_sampler_follows_the_exact_softmax(temperature, top_p, precision):
    model = random_model(WORDS, model="mle")
    sampler = Sampler(model, longest=1, precision=precision)
    rows = np.array(list(sampler.sample(40_000, 1, temperature, top_p, prefix=[9])))
    logits = oracle.Oracle(model).log_distributions([9, END], None)[1] / temperature
    logits[list(NEVER_WRITTEN.ids)] = -np.inf
    exact = np.exp(oracle.log_softmax(logits))
    order = np.argsort(-exact)
    exact[order[np.cumsum(exact[order]) - exact[order] >= top_p]] = 0
    assert_drawn_from(rows[:, 1], exact / exact.sum())


@pytest.fixture(scope="module")
def guided():
    """Its sentences end at many places, and some never."""
    model = random_model(WORDS, scale=0.3)
    model.generator.bias.assign_add(3 * tf.one_hot(END, WORDS))
    return model


def slow_samples(model, codes, uniform, width):
    slow = oracle.Oracle(model)
    rows = [slow.complete([], *case, width) for case in zip(codes, uniform, strict=True)]
    assert len(set(map(len, rows))) > width // 2
    return [row + [PAD] * (width - len(row)) for row in rows]


@pytest.mark.parametrize("tiling", [devices.PROCESSOR, devices.GPU], ids=["processor", "gpu"])
def test_a_seed_fixes_the_samples_whatever_their_number_and_the_tiling(guided, monkeypatch, tiling):
    monkeypatch.setattr(devices, "tiling", lambda: tiling)
    sampler = Sampler(guided, 9, "float32")
    few, many, other = (list(sampler.sample(n, seed)) for n, seed in [(5, 3), (1100, 3), (5, 4)])
    assert few == many[:5] != other
    assert many[:5] != many[CHUNK : CHUNK + 5]
    uniform, spread = (
        Noise.whole(3, 0, CHUNK).named("sampler").uniform("words", 20),
        np.s_[:CHUNK:20],
    )
    assert many[spread] == slow_samples(guided, sampler.prior(3)[spread], uniform[spread], 10)


@pytest.mark.parametrize("tiling", [devices.PROCESSOR, devices.GPU], ids=["processor", "gpu"])
def test_a_sample_depends_on_neither_the_width_nor_its_share_of_the_batch(
    guided, monkeypatch, tiling
):
    monkeypatch.setattr(devices, "tiling", lambda: tiling)
    whole = Noise.whole(0, 0, 70)
    expected = np.array(
        slow_samples(guided, guided.prior(whole).numpy(), whole.uniform("words", 18), 9)
    )
    for first, size, longest in [(0, 70, 8), (0, 70, 13), (3, 37, 5), (69, 1, 8)]:
        (policy := TextPolicy(guided, longest)).bars = NEVER_WRITTEN
        ids = policy.sample({}, Noise(whole.key, 70, first, size))["samples"]
        np.testing.assert_array_equal(ids[:, :9], expected[first : first + size, : longest + 1])


def bigram_decoder(seed, words):
    """Each of three rows has a table of its own, from the last word to the next one's logits."""
    tables = np.random.default_rng(seed).normal(0, 2, (3, words, words)).astype(np.float32)

    def step(last, rows):
        return tf.gather_nd(tables, tf.stack([rows, last], 1)), None, rows

    return Decoder(step, tf.range(3), tf.eye(words), tf.zeros(words)), tables


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    decoder, _ = bigram_decoder(seed, 12)
    np.testing.assert_array_equal(beam_search(decoder, 6, 1), write_freely(decoder, 6))


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_finds_the_likeliest_sentence(seed):
    decoder, tables = bigram_decoder(seed, 8)
    ended = [(*s, END) for n in (1, 2, 3) for s in itertools.product((5, 6, 7), repeat=n)]
    for table, found in zip(tables, beam_search(decoder, 3, 200).numpy(), strict=True):
        table[:, NEVER_WRITTEN.ids] = table[START, END] = -1e9
        scores = oracle.log_softmax(table)
        sentences = [*ended, *itertools.product((5, 6, 7), repeat=4)]
        best = max(sentences, key=lambda s, scores=scores: scores[(START, *s[:-1]), s].sum())
        assert tuple(found[found != PAD]) == best


@pytest.mark.parametrize("gate", ["output", "logits"])
def test_the_policys_probabilities_are_the_samplers(gate):
    model = random_model(9, gate=gate)
    model.generator.bias.assign_add(3 * tf.one_hot(END, 9))  # so that barring it matters
    code = tf.ones([20_000, 3])
    noise = Noise.whole(0, 0, len(code))
    bars = TextPolicy(model, 1).bars
    ids = compiled(lambda x: write_freely(model.decoder(x, 2), 1, noise, bars), "float32")(code)
    kinds, which = np.unique(ids, axis=0, return_inverse=True)
    code = code[: len(kinds)]
    prediction = model.writer.predictor.plan(kinds, code).prediction
    batch = {"samples": tf.constant(kinds), "code": code, "prediction": prediction}
    probabilities = np.exp(np.sum(TextPolicy(model, 1).log_probabilities(batch), 1))
    assert probabilities.sum() == pytest.approx(1, abs=0.01)
    assert_drawn_from(which.ravel(), probabilities)
