"""Means over seeds, and differences from a baseline."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
import scipy.stats

from guider import api, compare
from guider.reporting.comparison import difference_interval
from guider.runs.folder import RunFolder
from tests import toy

BLEU = {"mle": [0.50, 0.52, 0.51], "gmgan": [0.60, 0.64, 0.59]}
SCORING = {"stage": "pretrain", "step": 1, "split": "test", "num_samples": 100, "at_self_bleu": 0.3}


def scored(folder, bleu, **scoring):
    RunFolder(folder).keep_evaluation(SCORING | {"temperature": bleu, "bleu_4": bleu} | scoring, [])
    return folder


@pytest.fixture
def runs(toy_run, tmp_path):
    def copy(model, seed):
        left_out = shutil.ignore_patterns("evaluations", "tensorboard*")
        folder = shutil.copytree(toy_run, tmp_path / f"{model}_{seed}", ignore=left_out)
        description = json.loads((folder / "run.json").read_text())
        description["settings"] |= {"model": model, "seed": seed}
        (folder / "run.json").write_text(json.dumps(description))
        return scored(folder, BLEU[model][seed])

    return [copy(model, seed) for model in BLEU for seed in range(3)]


def test_the_interval_is_welchs():
    random = np.random.default_rng(0)
    ours, theirs = random.normal(1, 3, 4), random.normal(0, 1, 3)
    expected = scipy.stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    np.testing.assert_allclose(difference_interval(ours, theirs), expected)
    assert difference_interval([2, 2], [1, 1]) == (1, 1)


def test_runs_that_differ_by_seed_are_one_method(runs):
    mle, gmgan = api.compare(*runs).estimates
    assert (mle["method"], mle["seeds"], mle["difference"]) == ("mle", 3, None)
    assert gmgan["mean"] == pytest.approx(0.61) and gmgan["difference"] == pytest.approx(0.1)
    assert gmgan["deviation"] == pytest.approx(np.std(BLEU["gmgan"], ddof=1))
    assert 0 < gmgan["low"] < 0.1 < gmgan["high"]
    for baseline in ("gmgan", "gmgan_2"):
        assert api.compare(*runs, baseline=baseline).estimates[0]["difference"] == pytest.approx(
            -0.1
        )
    alone = api.compare(*runs[2:]).estimates[1]
    assert alone["difference"] == pytest.approx(0.1) and alone["low"] is None


def test_another_top_p_or_checkpoint_is_another_row(runs):
    scored(runs[0], 0.7, top_p=0.9)
    scored(runs[3], 0.8, stage="adversarial")
    assert list(api.compare(*runs).methods) == [
        "mle top_p=1", "mle top_p=0.9", "gmgan stage=pretrain", "gmgan stage=adversarial",
    ]  # fmt: skip


def test_each_format_has_the_figures(runs, capsys, tmp_path):
    def printed(kind):
        compare.main([*map(str, runs), f"--format={kind}", "--scores=bleu_4"])
        return capsys.readouterr().out

    assert "0.610 ± 0.026" in printed("text") and "| gmgan" in printed("markdown")
    assert r"\toprule" in printed("latex") and "+0.100 (" in printed("latex")
    rows = list(csv.DictReader(io.StringIO(printed("csv"))))
    assert [float(row["mean"]) for row in rows] == pytest.approx([0.51, 0.61])
    assert "0.610 ± 0.026" in api.report(*runs, output=tmp_path / "page.html").read_text()


def test_scores_made_in_different_ways_are_never_mixed(runs, capsys, tmp_path):
    def refusal(*arguments):
        return toy.refusal(compare.main, arguments, capsys)

    scored(runs[0], 0.9, num_samples=5)
    assert api.compare(*runs).estimates[0]["mean"] == pytest.approx(0.51)
    assert "Unknown --baseline" in refusal(*runs, "--baseline=cot")
    assert "score called 'bleu'" in refusal(*runs, "--scores=bleu")
    assert "same settings and seed" in refusal(*runs, shutil.copytree(runs[1], tmp_path / "copy"))
    scored(runs[1], 0.5, lm_judge="a"), scored(runs[2], 0.5, lm_judge="b")
    assert "lm_judge=a, and mle_2 with lm_judge=b" in refusal(*runs)
    shutil.rmtree(runs[5] / "evaluations")
    assert "gmgan_2 has no scores yet" in refusal(*runs)
    assert "gmgan_2 with num_samples=7" in refusal(runs[3], scored(runs[5], 0.5, num_samples=7))
