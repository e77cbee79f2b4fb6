"""Temperature sweeps and the language-model scores."""

import typing

import numpy as np
import pytest

from guider import api, evaluate, results
from guider.jobs.text.judges import TextJudges
from guider.jobs.text.run import StoredTextRun
from guider.metrics.temperature import just_below
from guider.runs.folder import RunFolder
from guider.runs.judge_settings import JudgeSettings
from tests import toy

pytestmark = pytest.mark.usefixtures("uncompiled")


def test_the_lm_score_exposes_bad_grammar_and_its_reverse_a_collapse(stored_runs):
    judges = TextJudges(
        StoredTextRun(RunFolder(stored_runs / "text")), JudgeSettings(judge_steps=60)
    )
    random = np.random.default_rng(0)
    good, real = ([s.split() for s in random.choice(toy.SENTENCES, 200)] for _ in range(2))
    shuffled = [list(random.permutation(words)) for words in good]
    assert judges.lm_score(good) + 1 < judges.lm_score(shuffled)
    varied = judges.reverse_lm_score(good, real)
    assert varied == pytest.approx(np.log(len(toy.SENTENCES)) / 8, rel=0.3)
    assert varied + 1 < judges.reverse_lm_score(good[:1] * 200, real)
    assert judges.reverse_lm_score(good, real) == varied


@pytest.mark.usefixtures("small_judges")
def test_a_sweep_has_a_row_for_real_text_and_for_each_temperature(stored_runs, capsys):
    run, how = api.load(stored_runs / "text"), {"num_samples": 200, "self_bleu_samples": 50}
    how["importance_samples"] = 0
    swept = run.evaluate(**how, sweep=True, temperatures="2, 0.3", judge_steps=40)
    cold, own, hot = swept["sweep"]
    assert [row["temperature"] for row in swept["sweep"]] == [0.3, 1, 2]
    assert own.items() <= swept.items()
    assert swept.keys() <= typing.get_type_hints(results.TextScores).keys()
    assert own.keys() <= typing.get_type_hints(results.SampleScores).keys()
    alone = run.evaluate(**how, temperature=2)
    assert (hot["bleu_4"], hot["self_bleu_4"]) == (alone["bleu_4"], alone["self_bleu_4"])
    assert cold["self_bleu_4"] > hot["self_bleu_4"]
    assert cold["lm_score"] < hot["lm_score"] > swept["real_text"]["lm_score"]
    assert hot["all_self_bleu_4"] > hot["self_bleu_4"]
    flags = "--sweep --temperatures=2 --judge_steps=40 --num_samples=20 --importance_samples=0"
    evaluate.main([f"--run_dir={run.run_dir}", *flags.split()])
    rows = [line.split()[0] for line in capsys.readouterr().out.splitlines()[-4:]]
    assert rows == ["Temperature", "Real", "1.000", "2.000"]


@pytest.mark.parametrize("seed", range(20))
def test_the_matched_temperature_never_exceeds_the_self_bleu(seed):
    random, seen = np.random.default_rng(seed), {}
    slope = random.uniform(0.4, 1.2)

    def self_bleu(temperature):
        return seen.setdefault(
            temperature, 0.3 + slope * (0.85 - temperature) + random.normal(0, 0.002)
        )

    assert 0.293 < seen[just_below(0.3, self_bleu, random.uniform(0.82, 0.88))] <= 0.3
