import json
import shutil

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from guider import api, evaluate
from guider.data.sentences import Sentences
from guider.data.vocabulary import END, PAD
from guider.jobs.caption.rewards import MetricReward
from guider.metrics.captions import ReferenceSet, score_captions
from guider.metrics.meteor import meteor
from tests import toy

KNOWN = {
    "bleu_1": 0.579400,
    "bleu_2": 0.404391,
    "bleu_3": 0.278536,
    "bleu_4": 0.190829,
    "rouge_l": 0.396253,
    "cider": 0.599791,
}


@pytest.fixture(scope="module")
def known(data_dir):
    rows = json.loads((data_dir / "known_answers/fakecap_tokenized_with_refs.json").read_text())
    return [r["test"].split() for r in rows], [list(map(str.split, r["refs"])) for r in rows]


def test_the_known_answers(known):
    scores = score_captions(known[0], ReferenceSet(known[1]), intervals=True)
    assert {key: scores[key] for key in KNOWN} == pytest.approx(KNOWN, abs=1e-5)
    assert all(scores[f"{key}_low"] < scores[key] < scores[f"{key}_high"] for key in KNOWN)
    # The normal approximation to the mean of 1,000 images' scores.
    margin = 1.96 * ReferenceSet(known[1]).cider(known[0]).std() / 1000**0.5
    assert scores["cider_high"] - scores["cider_low"] == pytest.approx(2 * margin, rel=0.1)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_the_known_meteor(known):
    assert meteor(*known) == pytest.approx(0.195, abs=5e-4)


@pytest.mark.parametrize("seed", range(6))
def test_scores_equal_cocos_on_random_captions(seed):
    random = np.random.default_rng(seed)

    def sentence(least, words):
        return " ".join(random.choice(list(words), random.integers(least, 12)))

    given = {i: [sentence(i > 0, "abcdez")] for i in range(30)} | {0: [""], 1: ["a"]}
    references = {i: [sentence(1, "abcde") for _ in range(random.integers(1, 6))] for i in given}
    indexed = ReferenceSet([list(map(str.split, group)) for group in references.values()])
    captions = [caption.split() for (caption,) in given.values()]
    scores = score_captions(captions, indexed)
    np.testing.assert_allclose(indexed.cider(captions), Cider().compute_score(references, given)[1])
    assert scores["rouge_l"] == pytest.approx(Rouge().compute_score(references, given)[0])
    bleu = Bleu().compute_score(references, given, verbose=0)[0]
    assert [scores[f"bleu_{n}"] for n in (1, 2, 3, 4)] == pytest.approx(bleu, abs=2e-5)


@pytest.mark.parametrize("metric", ["cider", "bleu4"])
def test_a_reward_ignores_its_batch_and_counts_the_end_token(metric):
    references = Sentences.from_ids([[5, 6, 7, 8], [5, 6, 9, 9, 9, 9, 9], [9, 10, 11], [12, 5]])
    reward = MetricReward(metric, references, np.array([0, 0, 1, 2]))
    ids = np.array(
        [[5, 6, 7, 8, END], [5, 6, 7, 8, PAD], [9, 10, END, PAD, PAD], [5, 6, 7, 8, END]]
    )
    images = np.array([0, 0, 1, 1])
    whole, cut, other, misplaced = together = reward(ids, images)
    assert whole > cut > misplaced
    assert other > 0
    np.testing.assert_array_equal([reward(ids[[i]], images[[i]])[0] for i in range(4)], together)


def test_captions_are_read_as_coco_reads_them_and_loose_ends_are_counted():
    references = [["a man 's dog runs"], ["two cats sit"], ["a bird"], ["a fox"]]
    scores = api.score_captions(['"A man\'s dog, runs."', "two cats on a", "", "a fox"], references)
    assert (scores["unfinished_share"], scores["mean_length"]) == (0.5, 11 / 4)


def test_files_are_scored_by_image_id(tmp_path, capsys):
    notes = [{"image_id": 7, "caption": "A red ball rolls."}, {"image_id": 9, "caption": "a box"}]
    coco = {"images": [{"id": 9}, {"id": 7}], "annotations": notes}
    (tmp_path / "references.json").write_text(json.dumps(coco))
    flags = [f"--samples={tmp_path}/results.json", f"--references={tmp_path}/references.json"]
    (tmp_path / "results.json").write_text(json.dumps(notes[::-1]))
    evaluate.main([*flags, "--json"])
    assert json.loads(capsys.readouterr().out)["bleu_4"] == 1
    for rows, message in (
        ([{"image_id": 8, "caption": "a"}], "no caption of image 8"),
        (notes * 2, "one caption for each"),
        (coco, "not a list of objects"),
    ):
        (tmp_path / "results.json").write_text(json.dumps(rows))
        assert message in toy.refusal(evaluate.main, flags, capsys)


@pytest.mark.parametrize("script", ["exit 1", '[ "$1" = -version ]'])
def test_a_java_that_fails_is_named_and_does_not_hang(script, tmp_path, monkeypatch):
    (tmp_path / "java").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(api.UserError, match="Java that works"):
        api.score_captions(["a dog"], [["a dog"]], meteor=True)
