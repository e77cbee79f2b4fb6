import numpy as np
import pytest
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import END, MASK, PAD, START
from guider.nn.softmax import log_probabilities
from maskgan import losses, masking
from maskgan.gaps import as_batch, lay_out
from maskgan.models import MaskGan
from maskgan.scoring import Scorer, unique_ngrams
from maskgan.settings import GuidedSampling, MaskGanSettings
from maskgan.stages import stopping_rule
from tests.maskgan import toy
from tests.maskgan.oracle import Oracle
from tests.oracle import discounted, log_softmax
from tests.toy import random_ids, randomise

WORDS = 30
VARIANTS = [
    {},
    {"layers": 2, "relative_attention": False, "label_in_decoder": False},
    {"attention": "intra_temporal", "model": "unconditional"},
]


class Example:
    def __init__(self, options):
        random = np.random.default_rng(len(options))
        settings = MaskGanSettings(**toy.TINY | options)
        self.model = randomise(MaskGan(settings, WORDS, 2), scale=0.2)
        self.oracle, self.scorer = Oracle(self.model, settings), Scorer(self.model, "float32")
        ids = random_ids(random, WORDS, 8)
        ids[ids == END] = PAD
        self.windows = Windows(ids, random.integers(0, 3, 8, np.int32))
        self.mask = masking.mixed(ids, 4, 0.75, random)
        self.gaps = lay_out(as_batch(self.windows, self.mask))
        self.cases = [
            (row[row != PAD], np.where(mask, MASK, row)[row != PAD], label)
            for row, mask, label in zip(ids, self.mask, self.windows.labels, strict=True)
        ]

    def slowly(self, function):
        return np.concatenate([function(*case) for case in self.cases])

    def by_row(self, values):
        return self.gaps.spread(values).numpy()[self.mask]


@pytest.fixture(scope="module", params=VARIANTS, ids=str)
def example(request):
    return Example(request.param)


def test_the_language_model(example):
    expected = np.exp(
        -example.slowly(lambda words, *_: example.oracle.language_model(words)).mean()
    )
    assert example.scorer.lm_perplexity(example.windows.ids) == pytest.approx(expected, rel=1e-4)


def test_the_generator_in_one_pass_and_step_by_step_on_hidden_words_only(example):
    generator, gaps, ids = example.model.generator, example.gaps, example.windows.ids
    expected = example.slowly(example.oracle.generator)
    chosen = expected[np.arange(len(expected)), ids[example.mask]]
    perplexity = example.scorer.masked_perplexity(example.windows, example.mask)
    assert perplexity == pytest.approx(np.exp(-chosen.mean()), rel=1e-4)
    decoder = generator.decoder_for(generator.encode(gaps), gaps)
    state, steps = decoder.state, []
    for words in [np.full(len(ids), START, np.int32), *ids.T[:-1]]:
        vectors, _, state = decoder.step(words, state)
        steps.append(tf.nn.log_softmax(vectors @ tf.transpose(decoder.kernel) + decoder.bias))
    np.testing.assert_allclose(np.stack(steps, 1)[example.mask], expected, atol=1e-4)


def test_the_generators_gradient(example):
    generator, gaps, slow = example.model.generator, example.gaps, example.oracle
    with tf.GradientTape() as tape:
        logits = generator(gaps.real, generator.encode(gaps), gaps)
        chosen = log_probabilities(logits, gaps.hidden(gaps.real.words))
    gradients = tape.gradient(chosen, [weight.value for weight in generator.weights])
    random, words = np.random.default_rng(0), example.windows.ids[example.mask]
    nudges = [1e-6 * random.normal(size=weight.shape) for weight in generator.weights]
    totals = []
    for sign in (1, -1, 0):
        for weight, nudge in zip(generator.weights, nudges, strict=True):
            slow.w[weight.name] = weight.numpy() + sign * nudge
        totals.append(example.slowly(slow.generator)[np.arange(len(words)), words].sum())
    slope = sum(np.sum(tf.convert_to_tensor(g) * n) for g, n in zip(gradients, nudges, strict=True))
    assert slope == pytest.approx((totals[0] - totals[1]) / 2, rel=1e-3)


def test_rewards_returns_values_and_advantages(example):
    judge, gaps = example.model.discriminator, example.gaps
    verdicts = judge(judge.embedding(gaps.real.words), judge.encode(gaps), gaps)
    rewards, values = example.slowly(example.oracle.discriminator).T
    grid = np.zeros(example.mask.shape)
    grid[example.mask] = rewards
    returned = np.array([discounted(row, 0.9) for row in grid])[example.mask]
    found = losses.returns(losses.word_rewards(verdicts.logits), gaps, 0.9)
    np.testing.assert_allclose(example.by_row(found), returned, atol=1e-4)
    advantages = losses.advantages(found, example.model.values(verdicts), 1.5)
    np.testing.assert_allclose(
        example.by_row(advantages),
        np.clip(returned - values - np.mean(returned - values), -1.5, 1.5),
        atol=1e-4,
    )


def test_the_critic_sees_no_sampled_word_and_trains_only_itself(example):
    judge, gaps = example.model.discriminator, example.gaps
    first = example.mask & (example.mask.cumsum(axis=1) == 1)
    found = []
    for word in (7, 8):
        with tf.GradientTape() as tape:
            text = gaps.filled(np.where(example.mask, word, example.windows.ids))
            values = example.model.values(
                judge(judge.embedding(text.words), judge.encode(gaps), gaps)
            )
        assert all(g is None for g in tape.gradient(values, [w.value for w in judge.weights]))
        found.append(gaps.spread(values).numpy()[first])
    np.testing.assert_array_equal(*found)


def test_teacher_reinforce_projects_through_the_softmax(example):
    generator, judge, gaps = example.model.generator, example.model.discriminator, example.gaps
    soft = losses.soft_fills(generator(gaps.real, generator.encode(gaps), gaps), judge, gaps)
    logits = example.slowly(example.oracle.generator)
    logits[:, losses.NEVER_FILLED] = -np.inf
    expected = np.exp(log_softmax(logits)) @ example.oracle.embed(
        "discriminator.embedding", np.arange(WORDS)
    )
    np.testing.assert_allclose(example.by_row(gaps.hidden(soft)), expected, atol=1e-4)


def test_guidance_extrapolates_from_the_unlabelled_logits():
    example = Example({})
    mask = np.zeros_like(example.mask)
    mask[:, 0] = True
    fills = example.scorer.fill(example.windows, mask, GuidedSampling(temperature=0, guidance=4))
    for fill, (words, _, label) in zip(fills.ids, example.cases, strict=True):
        told, plain = (
            example.oracle.generator(words, [MASK, *words[1:]], x)[0] for x in (label, 0)
        )
        logits = plain + 4 * (told - plain)
        logits[list(losses.NEVER_FILLED)] = -np.inf
        assert fill[0] == logits.argmax()


def test_texts_that_differ_only_under_the_mask_get_the_same_fill(example):
    windows, mask = example.windows, example.mask
    other = windows._replace(ids=np.where(mask, 9, windows.ids))
    first, second = (example.scorer.fill(side, mask).ids for side in (windows, other))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first[~mask], windows.ids[~mask])
    assert not np.isin(first[mask], losses.NEVER_FILLED).any()


def test_the_handover_makes_the_generator_the_language_model():
    model = MaskGan(MaskGanSettings(**toy.TINY, layers=2), WORDS, 2)
    randomise(model.lm)
    model.start_from_language_model()
    for network in (model.generator, model.discriminator):
        for stack in (network.encoder, network.decoder):
            np.testing.assert_equal(stack.get_weights(), model.lm.stack.get_weights())
        np.testing.assert_equal(network.embedding.get_weights(), model.lm.embedding.get_weights())
    np.testing.assert_equal(
        model.generator.words_out.get_weights(), model.lm.words_out.get_weights()
    )


@pytest.mark.parametrize("seed", range(5))
def test_masks(seed):
    random = np.random.default_rng(seed)
    lengths = np.append(random.integers(1, 41, 300), [1, 2, 40])
    ids = np.where(np.arange(40) < lengths[:, None], 9, PAD)
    plain, varied = masking.contiguous(ids, 20, random), masking.mixed(ids, 20, 0.5, random)
    for mask in (plain, varied, masking.all_but_first(ids)):
        assert mask.any(axis=1).all()
        assert not mask[ids == PAD].any()
    assert (plain.sum(axis=1) == np.maximum(1, lengths // 2)).all()
    assert not plain[lengths > 1, 0].any()
    gaps = [(np.diff(mask, prepend=0) == 1).sum(axis=1).max() for mask in (plain, varied)]
    assert gaps == [1, 3]
    assert varied[lengths > 20, 0].any()
    assert [masking.curriculum_span(10, 20, f) for f in (0, 0.25, 0.5, 1)] == [10, 15, 20, 20]


def test_unique_ngrams_count_only_inside_gaps():
    ids, mask = np.array([[5, 6, 7, 8], [9, 6, 7, 9]]), np.array([[False, True, True, True]] * 2)
    assert [unique_ngrams(ids, mask, n) for n in (2, 3, 4, 5)] == [0.75, 1, 0, 0]


@pytest.mark.parametrize(
    ("rule", "key", "values", "expected"),
    [
        ("perplexity", "perplexity", [100, 107], (True, False)),
        ("perplexity", "perplexity", [200, 100, 110], (False, False)),
        ("discriminator", "discriminator_accuracy", [0.55, 0.49], (True, False)),
        ("discriminator", "discriminator_accuracy", [0.65, 0.52], (True, False)),
        ("discriminator", "discriminator_accuracy", [0.65, 0.55, 0.5], (True, True)),
    ],
)
def test_stopping_rules(rule, key, values, expected):
    *history, now = ({key: value} for value in values)
    assert stopping_rule(MaskGanSettings(stop_on=rule), history, now) == expected
