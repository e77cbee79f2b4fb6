import json

import numpy as np
import pytest
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from guider import api, evaluate
from guider.metrics.bleu import bleu, self_bleu
from guider.metrics.temperature import scores_at


def nltk_bleu(sample, references, n):
    return sentence_bleu(references, sample, (1 / n,) * n, SmoothingFunction().method1)


def random_corpus(random, count):
    letters = list("abcdefgh"[: random.integers(1, 9)])
    return [list(random.choice(letters, random.integers(0, 9))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(25))
def test_bleu_and_self_bleu_equal_nltk(seed):
    random = np.random.default_rng(seed)
    samples = random_corpus(random, random.integers(2, 12)) + [[], ["a"]][: seed % 3]
    references = random_corpus(random, random.integers(1, 12)) + [["b"], []][: seed % 4]
    for n in range(1, 6):
        against = [nltk_bleu(sample, references, n) for sample in samples]
        within = [nltk_bleu(s, samples[:i] + samples[i + 1 :], n) for i, s in enumerate(samples)]
        assert bleu(samples, references)[n] == pytest.approx(np.mean(against), abs=1e-12)
        assert self_bleu(samples)[n] == pytest.approx(np.mean(within), abs=1e-12)


def test_only_empty_sentences_score_zero():
    assert bleu([[], []], [[]])[4] == self_bleu([[], []])[4] == 0


def test_a_sentence_is_never_its_own_reference():
    assert api.score(["a b c d", "e f g h"], ["x"])["self_bleu_4"] == 0
    assert api.score(["a b c d", "a b c d"], ["x"])["self_bleu_4"] == 1


def test_one_sample_has_no_self_bleu():
    scores = api.score(["a b"], ["a b"])
    assert (scores["bleu_2"], scores["self_bleu_samples"]) == (1, 0)
    assert "self_bleu_2" not in scores


def test_all_references_are_used_and_counted():
    references = [f"w{i} x{i}" for i in range(10_000)]
    scores = api.score([references[-1]], references, tokenizer="spaces")
    assert (scores["bleu_2"], scores["num_references"]) == (1, 10_000)


def test_an_attached_full_stop_is_the_same_token():
    assert api.score(["The front wheel."], ["the front wheel ."])["bleu_4"] == 1


def test_self_bleu_is_the_mean_over_whole_sets():
    scores = api.score(["a b", "a b", "c d", "e f", "a b"], ["x"], self_bleu_samples=2)
    assert (scores["self_bleu_2"], scores["self_bleu_samples"], scores["self_bleu_sets"]) == (
        0.5,
        2,
        2,
    )


def test_distinct_share_and_copy_rate():
    scores = api.score(["a b", "a b", "a c", "a b c"], ["x"], training_text=["A b", "z"])
    assert (scores["distinct_share"], scores["copy_rate"]) == (0.75, 0.5)


@pytest.mark.parametrize(("target", "temperature"), [(0.4, 0.6), (-0.2, 1.2), (0.0, 1.0)])
def test_scores_are_read_at_the_target_diversity(target, temperature):
    found, reached = scores_at("alike", target, lambda t: {"alike": 1 - t, "quality": 2 * t})
    assert reached
    assert found == pytest.approx(
        {"alike": target, "temperature": temperature, "quality": 2 * temperature}
    )


def test_an_unreachable_diversity_is_reported():
    assert scores_at("alike", 0.3, lambda _: {"alike": 1.0}) == (
        {"alike": 1.0, "temperature": 1.5},
        False,
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mle", [0.7314, 0.4974, 0.3054, 0.1894, 0.9159, 0.7694, 0.5829, 0.4090]),
        ("seq", [0.7457, 0.4977, 0.2945, 0.1801, 0.9510, 0.8410, 0.6704, 0.4900]),
        ("leakgan", [0.7457, 0.5279, 0.3550, 0.2300, 0.9662, 0.9133, 0.8486, 0.7804]),
    ],
)
def test_texygens_samples_get_their_known_scores(data_dir, capsys, name, expected):
    samples = data_dir / f"known_answers/texygen_{name}.txt"
    references = data_dir / "coco_texygen/test_coco.txt"
    flags = "--tokenizer=nltk", "--json"
    evaluate.main([f"--samples={samples}", f"--references={references}", *flags])
    scores = json.loads(capsys.readouterr().out)
    found = [scores[f"{kind}_{n}"] for kind in ("bleu", "self_bleu") for n in range(2, 6)]
    assert found == pytest.approx(expected, abs=0.0005)
    assert scores["num_references"] == 10_000
