"""The experiment that compares the methods of text generation."""

import json
from pathlib import Path

import pytest

from benchmarks.results_file import keep_row, read_rows
from experiments import text as experiment
from experiments.text_design import Design
from experiments.text_runs import Recipes
from experiments.text_scores import Scorer, read_off
from experiments.text_tables import RIVALS, Methods, Rates, Variants
from guider import api
from guider.metrics.temperature import DiversityOutOfReach
from tests import toy


def table_of(kind, dataset="coco", rates=None, **options):
    design, root = Design(), Path("runs")
    recipes = Recipes(root, {"dataset": dataset, **options}, design, rates or {})
    return kind(recipes, Scorer(design, dataset, root), {})


def test_a_row_joins_those_that_are_kept(tmp_path):
    path = tmp_path / "new/results.json"
    for name, value in (("a", 1), ("b", 2), ("a", 3)):
        keep_row(path, name, {"x": value}, lambda rows: {"sum": sum(r["x"] for r in rows.values())})
    assert {name: row["x"] for name, row in read_rows(path).items()} == {"a": 3, "b": 2}
    assert json.loads(path.read_bytes())["sum"] == 5


def test_a_score_is_read_off_the_curve_and_never_beyond_it():
    curve = [{"x": 4, "y": 5}, {"x": 2, "y": 7}, {"x": 9}]
    assert [read_off(curve, "y", "x", x) for x in (1.9, 2, 3.5, 4.1)] == [None, 7, 5.5, None]
    assert read_off(curve, "z", "x", 3) is None


def test_each_method_gets_its_steps_its_rate_and_its_own_seeds_pretraining():
    recipes = table_of(Methods, rates={"seqgan": 0.5, "mle": 0.25}, seed=10).recipes
    runs = {model: recipes.reinforced(model, 2) for model in RIVALS}
    assert {model: run.options["patience"] for model, run in runs.items()} == {
        **dict.fromkeys(("gmgan", "maligan", "gsgan", "textgan"), 1000),
        **dict.fromkeys(("seqgan", "rankgan", "leakgan"), 300),
        "cot": 3000,
    }
    seqgan = runs["seqgan"]
    assert seqgan.options["policy_learning_rate"] == 0.5
    assert seqgan.parent.parent == recipes.pretrained("mle", 2)
    assert seqgan.parent.parent.options["learning_rate"] == 0.25
    assert {run.options["seed"] for run in (seqgan, seqgan.parent, seqgan.parent.parent)} == {12}
    assert runs["cot"].parent is None and runs["gmgan"].parent.parent is None


@pytest.mark.parametrize(("dataset", "seeded"), [("coco", 4), ("oracle", 11)])
def test_the_oracle_has_three_seeds_of_all_and_text_of_mle_and_gmgan(dataset, seeded):
    rows = list(table_of(Methods, dataset).measures())
    assert len(rows) == 11 + 2 * seeded
    assert all(name.startswith("mle") for name in rows[-6:])


def test_the_papers_variant_has_none_of_our_settings():
    measures = table_of(Variants, rates={"gmgan": 0.5}, dropout=0.1).measures()
    ours, papers = (measures[name].args[-1].options for name in ("default", "paper"))
    assert (papers["gate"], papers["dataset"], papers["patience"]) == ("logits", "coco", 3000)
    assert set(ours) - set(papers) == {"dropout", "policy_learning_rate"}


def test_the_search_chooses_only_once_every_rate_is_tried():
    scores = {"gmgan": [0.1, 0.3, None], "gsgan": [None] * 3, "mle": [-3, -4, -2], "cot": [1, 2]}
    rows = {
        f"{model}_{rate}": {"method": model, "rate": rate, "score": score}
        for model, own in scores.items()
        for rate, score in zip((3, 1, 9), own, strict=False)
    }
    assert table_of(Rates).summary(rows) == {"chosen": {"gmgan": 1, "gsgan": 1, "mle": 9}}


@pytest.fixture
def run_table(toy_file, tmp_path, monkeypatch, small_judges, uncompiled):
    monkeypatch.setattr(experiment, "in_own_process", lambda work, *given: work(*given))
    small = toy.TINY | {"train_file": toy_file, "run_dir": tmp_path, "max_steps": 2, "seeds": 1}
    small |= {"at_self_bleu": 0.2, "num_samples": 50, "judge_steps": 2, "temperatures": "1"}

    def run(table, **options):
        output = tmp_path / f"{table}.json"
        experiment.main(toy.as_flags(small | {"table": table, "output": output} | options))
        return read_rows(output)

    return run


def test_what_cannot_finish_is_refused_before_any_training(run_table, tmp_path, monkeypatch):
    monkeypatch.setattr(api, "train", None)
    (rates := tmp_path / "rates.json").write_text('{"chosen": {"gmgan": 1}}')
    for options, message in (
        ({"rows": "mle_7"}, "Unknown row 'mle_7'"),
        ({"rows": "mle_0"}, "First run gmgan_0,seqgan_0"),
        ({"rates": rates}, "has no rate for seqgan"),
    ):
        with pytest.raises(SystemExit, match=message):
            run_table("methods", **options)


@pytest.mark.thorough
def test_every_table_runs_at_a_small_size(run_table, monkeypatch, capsys):
    def temperature(scorer):
        if scorer._settings.at_self_bleu and scorer._run.settings.model == "gsgan":
            raise DiversityOutOfReach
        return 1.0

    monkeypatch.setattr("guider.jobs.text.evaluation.SampleScorer.temperature", temperature)
    rows = run_table("methods")
    assert "gsgan*" in capsys.readouterr().out
    stages = [rows[f"{name}_0"]["stage"] for name in ("mle", "vae_g", "leakgan", "cot")]
    assert stages == ["pretrain", "pretrain", "adversarial", "cooperative"]
    assert rows["vae_g_0"]["minutes"] < rows["gmgan_0"]["minutes"]
    assert rows["mle_0"]["top_p"] == 1 > rows["mle_top_p_0"]["top_p"]
    assert run_table("ablation")["feature_0"]["settings"]["reward"] == "feature"
    variants = run_table("variants", rows="no_code_before_rl,no_guider")
    assert {row["split"] for row in variants.values()} == {"valid"}
    searched = run_table("rates", rows="maligan_third,mle_triple")
    assert [row["rate"] for row in searched.values()] == [6.67e-5, 0.021]
    monkeypatch.setattr(api, "load", None)  # repeated, it measures nothing again
    assert run_table("methods") == rows
