import numpy as np
import pytest
import tensorflow as tf

from guider.data.labelled import Windows
from guider.data.vocabulary import END, MASK, PAD, START, UNKNOWN
from guider.engine.checkpoints import snapshot
from guider.engine.step import Batch
from guider.nn import devices
from guider.nn.noise import Noise
from guider.nn.softmax import weighted_likelihood
from maskgan import losses, masking
from maskgan.gaps import Gaps, as_batch
from maskgan.models import MaskGan
from maskgan.scoring import Scorer, unique_ngrams
from maskgan.settings import GuidedSampling, MaskGanSettings
from maskgan.stages import stopping_rule
from tests import toy as text_toy
from tests.maskgan import toy
from tests.maskgan.oracle import Oracle
from tests.oracle import at_unit_size, discounted, log_softmax, return_advantages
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
        self.gaps = Gaps.of(as_batch(self.windows, self.mask))
        self.cases = [
            (row[row != PAD], np.where(mask, MASK, row)[row != PAD], label)
            for row, mask, label in zip(ids, self.mask, self.windows.labels, strict=True)
        ]

    def slowly(self, function):
        return np.concatenate([function(*case) for case in self.cases])

    def by_row(self, values):
        return values.numpy()[self.mask]


def as_sampled(log_distributions):
    barred = np.isin(np.arange(log_distributions.shape[-1]), losses.NEVER_FILLED.ids)
    return log_softmax(np.where(barred, -np.inf, log_distributions))


def slow_returns(rewards, mask, discount):
    grid = np.zeros(mask.shape)
    grid[mask] = rewards
    return np.array([discounted(row, discount) for row in grid])[mask]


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
        logits = generator(gaps.ids, generator.encode(gaps), gaps)
        chosen = weighted_likelihood(logits, gaps.ids, gaps.mask).total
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
    discriminator, gaps = example.model.discriminator, example.gaps
    verdicts = discriminator(discriminator.embedding(gaps.ids), discriminator.encode(gaps), gaps)
    rewards, values = example.slowly(example.oracle.discriminator).T
    returned = slow_returns(rewards, example.mask, 0.9)
    found = losses.returns(losses.word_rewards(verdicts.logits), gaps.mask, 0.9)
    np.testing.assert_allclose(example.by_row(found), returned, atol=1e-4)
    advantages = losses.advantages(found - example.model.values(verdicts.before), gaps.mask, 1.5)
    np.testing.assert_allclose(
        example.by_row(advantages),
        np.clip(returned - values - np.mean(returned - values), -1.5, 1.5),
        atol=1e-4,
    )
    assert not advantages.numpy()[~example.mask].any()


def test_the_critic_sees_no_sampled_word_and_trains_only_itself(example):
    discriminator, gaps = example.model.discriminator, example.gaps
    first = example.mask & (example.mask.cumsum(axis=1) == 1)
    found = []
    for word in (7, 8):
        with tf.GradientTape() as tape:
            embedded = discriminator.embedding(np.where(example.mask, word, example.windows.ids))
            verdicts = discriminator(embedded, discriminator.encode(gaps), gaps)
            values = example.model.values(verdicts.before)
        gradients = tape.gradient(values, discriminator.named_weights())
        assert all(gradient is None for gradient in gradients.values())
        found.append(values.numpy()[first])
    np.testing.assert_array_equal(*found)


def test_teacher_reinforce_projects_through_the_softmax(example):
    model, gaps = example.model, example.gaps
    logits = model.generator(gaps.ids, model.generator.encode(gaps), gaps)
    soft = losses.soft_fills(logits, model.discriminator, gaps).numpy()
    table = example.oracle.embed("discriminator.embedding", np.arange(WORDS))
    expected = table[example.windows.ids]
    expected[example.mask] = np.exp(as_sampled(example.slowly(example.oracle.generator))) @ table
    np.testing.assert_allclose(soft, expected, atol=1e-4)


@pytest.mark.parametrize("tiling", [devices.PROCESSOR, devices.GPU], ids=["processor", "gpu"])
def test_a_windows_fill_and_scores_depend_on_neither_padding_nor_batch(
    example, tiling, monkeypatch
):
    policy, discriminator = losses.FillPolicy(example.model.generator), example.model.discriminator

    def results(columns, first):
        batch, noise = Batch.of(columns), Noise.whole(0, 0, 40)
        drawn = {**batch, **policy.sample(batch, Noise(noise.key, 40, first, batch.total))}
        gaps, embedded = Gaps.of(batch), discriminator.embedding(drawn["samples"])
        logits = discriminator(embedded, discriminator.encode(gaps), gaps).logits
        verdicts = np.where(gaps.mask, logits, 0)
        return np.float32([drawn["samples"], policy.log_probabilities(drawn), verdicts])

    ids, labels = example.windows
    expected = results(as_batch(example.windows, example.mask), first=32)
    monkeypatch.setattr(devices, "tiling", lambda: tiling)
    # As the last 8 of 40 rows, which a processor writes in blocks.
    ids, mask = (np.pad(np.tile(x, (5, 1)), [(0, 0), (0, 3)]) for x in (ids, example.mask))
    found = results(as_batch(Windows(ids, np.tile(labels, 5)), mask), first=0)
    np.testing.assert_allclose(found[:, 32:, :-3], expected, atol=1e-4)
    assert not found[:, :, -3:].any()


@pytest.mark.parametrize(("discount", "kl_weight"), [(0.0, 0.0), (0.4, 0.0), (0.9, 0.5)])
def test_the_actors_and_the_critics_losses(reviews_file, discount, kl_weight):
    options = {"discount": discount, "kl_weight": kl_weight, "advantage_clip": 0.8}
    training = toy.job(
        reviews_file, **options, stages="adversarial", objective="reinforce", batch_size=6
    )
    model, (stage,), noise = training.model, training.stages, Noise.whole(0, 0, 6)
    start = Oracle(randomise(model, 1, 0.2), training.settings)
    stage.begin(lambda: snapshot(model.named_weights()))
    now, columns = Oracle(randomise(model, 2, 0.2), training.settings), stage.batch(0, 1.0)
    columns = text_toy.drawn(stage, columns, noise)
    (actor, critic), _ = stage.loss(Batch.of(columns), noise, tf.constant(0.5))

    mask = columns["mask"]
    fills = np.where(mask, columns["samples"], columns["ids"])
    cases = list(zip(fills, np.where(mask, MASK, fills), columns["labels"], strict=True))

    def chosen(oracle):
        rows = as_sampled(np.concatenate([oracle.generator(*case) for case in cases]))
        return rows[np.arange(len(rows)), fills[mask]]

    rewards, values = np.concatenate([now.discriminator(*case) for case in cases]).T
    surplus, log_ratios = slow_returns(rewards, mask, discount) - values, np.zeros(mask.shape)
    log_ratios[mask] = chosen(now) - chosen(start)
    advantages = at_unit_size(np.clip(surplus - surplus.mean(), -0.8, 0.8))
    advantages = at_unit_size(advantages - kl_weight * return_advantages(log_ratios, mask)[mask])
    assert float(critic) == pytest.approx(np.mean(surplus**2), rel=1e-4)
    assert float(actor) == pytest.approx(-np.mean(advantages * chosen(now)), abs=1e-4)


def test_the_discriminators_loss_counts_unknown_words_too(reviews_file):
    training = toy.job(reviews_file, stages="discriminator", dropout=0, batch_size=6)
    (stage,), noise = training.stages, Noise.whole(0, 0, 6)
    slow, columns = Oracle(randomise(training.model, 1, 0.2), training.settings), stage.batch(0, 0)
    ids, mask = columns["ids"], columns["mask"]
    ids[:, 3::2] = UNKNOWN
    columns = text_toy.drawn(stage, columns, noise)
    (loss, _), _ = stage.loss(Batch.of(columns), noise, tf.constant(0.0))

    def realness(rows):
        cases = zip(rows, np.where(mask, MASK, ids), columns["labels"], strict=True)
        verdicts = np.concatenate([slow.discriminator(*case) for case in cases])[:, 0]
        return np.exp(verdicts)

    right = [*realness(ids), *1 - realness(np.where(mask, columns["samples"], ids))]
    assert UNKNOWN in ids[mask]
    assert float(loss) == pytest.approx(-np.log(right).mean(), rel=1e-4)


def test_guidance_extrapolates_from_the_unlabelled_logits():
    example = Example({})
    mask = np.zeros_like(example.mask)
    mask[:, 0] = True
    fills = example.scorer.fill(example.windows, mask, GuidedSampling(temperature=0, guidance=4))
    for fill, (words, _, label) in zip(fills.ids, example.cases, strict=True):
        told, plain = (
            example.oracle.generator(words, [MASK, *words[1:]], x)[0] for x in (label, 0)
        )
        guided = as_sampled(plain + 4 * (told - plain))
        guided[UNKNOWN] = -np.inf
        assert fill[0] == guided.argmax()


def test_texts_that_differ_only_under_the_mask_get_the_same_fill(example):
    windows, mask = example.windows, example.mask
    other = windows._replace(ids=np.where(mask, 9, windows.ids))
    first, second = (example.scorer.fill(side, mask).ids for side in (windows, other))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first[~mask], windows.ids[~mask])
    assert not np.isin(first[mask], [*losses.NEVER_FILLED.ids, UNKNOWN]).any()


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
        ("perplexity", "perplexity", [118, 121], (False, False)),
        ("discriminator", "discriminator_accuracy", [0.55, 0.49], (True, False)),
        ("discriminator", "discriminator_accuracy", [0.65, 0.52], (True, False)),
        ("discriminator", "discriminator_accuracy", [0.65, 0.55, 0.5], (True, True)),
    ],
)
def test_stopping_rules(rule, key, values, expected):
    *history, now = ({key: value, "lm_perplexity": 120} for value in values)
    assert stopping_rule(MaskGanSettings(stop_on=rule), history, now) == expected
