"""Pretrained judges, and the distances between sets of embeddings."""

import random

import numpy as np
import pytest
import scipy.linalg

from examples.sentiment import positive
from guider import api
from guider.errors import UserError
from guider.jobs.style.settings import StyleScoringSettings
from guider.jobs.text.outside import OutsideJudges
from guider.metrics import distributions
from guider.runs.judge_settings import OutsideSettings
from tests import toy
from tests.style import toy as style_toy

SMALL = {
    "outside": True,
    "lm_judge": "distilbert/distilgpt2",
    "embedding_judge": "sentence-transformers/all-MiniLM-L6-v2",
}


@pytest.mark.parametrize("count", [4, 50])
def test_frechet_distance_is_its_formula(count):
    draws = np.random.default_rng(0)
    a, b = draws.normal(size=(count, 6)), draws.normal(1, 2, size=(count, 6))
    first, second = np.cov(a.T), np.cov(b.T)
    root = np.sqrt(np.maximum(scipy.linalg.eigvals(first @ second).real, 0)).sum()
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(first + second) - 2 * root
    assert distributions.frechet_distance(a, b) == pytest.approx(expected)
    assert distributions.frechet_distance(a, a) == pytest.approx(0, abs=1e-9)


@pytest.fixture(scope="module")
def captions(data_dir):
    return (data_dir / "coco/valid.txt").read_text().splitlines()[:2000:8]


def test_spoiled_text_scores_clearly_worse_than_real_text(captions, data_dir):
    judges, chance = OutsideJudges(OutsideSettings(**SMALL), captions), random.Random(0)
    news = (data_dir / "emnlp/test_emnlp.txt").read_text().splitlines()[:125]
    real, shuffled, repeated, other = (
        judges.real_text(125),
        judges.scores([" ".join(chance.sample(x := y.split(), len(x))) for y in judges._real]),
        judges.scores(captions[:1] * 125),
        judges.scores([" ".join(line.lower().split()[:10]) for line in news]),
    )
    assert real["two_sample_accuracy"] < 0.58 and real["mauve"] > 0.9
    assert shuffled["pretrained_nll"] > real["pretrained_nll"] + 2
    assert shuffled["two_sample_accuracy"] > 0.62
    for scores in (repeated, other):
        assert scores["two_sample_accuracy"] > 0.9 and scores["mauve"] < 0.3
        assert scores["frechet_distance"] > 1.5 * real["frechet_distance"]


def test_a_sentences_scores_do_not_depend_on_its_neighbours(data_dir):
    from guider.judges import pretrained

    texts = ["The cat sat on the mat.", "Yes", "A much longer sentence, which pads the others."]
    embed = pretrained.sentence_embedder(SMALL["embedding_judge"])
    np.testing.assert_allclose(embed(texts), np.vstack([embed([x]) for x in texts]), atol=1e-5)
    nll = pretrained.language_judge(SMALL["lm_judge"]).nll
    alone = np.average([nll([text]) for text in texts], weights=[7, 1, 10])  # their tokens
    assert nll(texts) == pytest.approx(alone, 1e-4)


def test_files_and_runs_get_scores_beside_real_texts(captions, toy_run):
    of_file = api.score(captions[:50], captions[50:], **SMALL)
    assert of_file["judged_samples"] == of_file["real_text"]["judged_samples"] == 50
    assert of_file["lm_judge"] == SMALL["lm_judge"]
    few = api.load(toy_run, "text")
    with pytest.raises(UserError, match="--outside needs 80 real sentences"):
        few.evaluate(**SMALL)


def test_a_folder_that_holds_no_model_gets_one_line(tmp_path):
    with pytest.raises(UserError, match=r"Could not load --lm_judge=.*config\.json"):
        api.score(toy.SENTENCES[:50], toy.SENTENCES, outside=True, lm_judge=str(tmp_path))


def test_the_example_reward_prefers_praise(data_dir):
    praise, blame = positive(["A wonderful, moving film.", "Dull and far too long."])
    assert praise > 0.9 > 0.1 > blame


@pytest.mark.usefixtures("uncompiled")
def test_transfers_are_judged_by_a_classifier_that_knows_their_styles(data_dir, tmp_path):
    files = {"negative": tmp_path / "negative.txt", "positive": tmp_path / "positive.txt"}
    for path, style in zip(files.values(), ("angry", "glad"), strict=True):
        path.write_text("\n".join(style_toy.sentences(style)))
    options = style_toy.TINY | {"style_files": files, "policy_steps": 0, "max_steps": 1}
    run = api.load(api.train(**options, run_dir=tmp_path / "run"))
    how = StyleScoringSettings(outside=True, lm_judge=SMALL["lm_judge"], judge_steps=1)
    sources = run.stored.sources("test").sentences
    opposites = {"awful": "great", "vile": "great", "great": "awful", "super": "awful"}
    copied, swapped, reversed_ = (
        run.judge([change(words) for words in sources], how)
        for change in (list, lambda x: [opposites.get(w, w) for w in x], lambda x: x[::-1])
    )
    assert copied["outside_accuracy"] < 0.1 and copied["real_outside_accuracy"] > 0.9
    assert swapped["outside_accuracy"] > 0.9
    assert (
        copied["pretrained_nll"] == copied["real_pretrained_nll"] < reversed_["pretrained_nll"] - 1
    )
