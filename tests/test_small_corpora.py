"""Defaults that follow the corpus's size."""

import json

import pytest

from benchmarks.timing import hardware
from experiments import small_data
from guider import api
from guider.jobs.table import JOBS
from guider.runs.folder import RunFolder
from guider.runs.small_corpora import fitted
from maskgan import api as maskgan_api
from maskgan.settings import MaskGanSettings
from maskgan.stages import GeneratorPretraining
from tests import toy
from tests.maskgan import toy as maskgan_toy

pytestmark = pytest.mark.usefixtures("uncompiled")


def test_values_lie_between_the_rows_and_a_narrow_network_counts_as_more_text():
    table, usual = {100: {"rate": 0.4, "steps": 10}, 10_000: {}}, {"rate": 0.1, "steps": 1000}
    assert fitted(table, usual, 5) == table[100]
    assert (
        fitted(table, usual, 1000) == fitted(table, usual, 1000, 2) == {"rate": 0.2, "steps": 100}
    )
    assert fitted(table, usual, 125, width=0.25) == fitted(table, usual, 1000)
    assert fitted(table, usual, 10_000) == {}


@pytest.mark.parametrize("job", JOBS)
def test_dropout_falls_to_the_usual_as_a_corpus_grows(job):
    settings = JOBS[job].stored.settings_types()[0]()
    found = [settings.replace(**settings.for_corpus(10**power)).dropout for power in range(2, 8)]
    assert found == sorted(found, reverse=True) and found[0] > found[-1] == settings.dropout


def test_a_new_run_is_fitted_but_not_what_was_typed_nor_a_resumed_run(
    toy_file, tmp_path, monkeypatch
):
    options = {"train_file": toy_file, "model": "mle", "learning_rate": 0.007, "run_dir": tmp_path}
    api.train(**options, max_steps=1)
    monkeypatch.setattr("guider.runs.settings.fitted", lambda *_: {"dropout": 0.9})
    api.train(**options, max_steps=2)
    settings = RunFolder(tmp_path).describe("text")["settings"]
    assert (settings["dropout"], settings["learning_rate"]) == (0.7, 0.007)
    assert RunFolder(tmp_path).read_progress().stages["pretrain"].steps == 2


def test_an_in_filler_that_is_worse_than_its_language_model_is_not_kept(
    reviews_file, tmp_path, monkeypatch
):
    def spoiling(stage, *_):
        toy.randomise(stage.training.model.generator)
        return stage.own_step(0, 0.0)

    monkeypatch.setattr(GeneratorPretraining, "step", spoiling)
    options = {"train_file": reviews_file, "stages": "lm,generator", "max_steps": 2}
    folder = maskgan_api.train(**maskgan_toy.TINY | options, run_dir=tmp_path)
    record = RunFolder(folder).read_progress().stages["generator"]
    assert record.validation[-1]["perplexity"] > 1.5 * record.best_metrics["perplexity"]
    kept = record.best_metrics
    assert kept["perplexity"] == pytest.approx(kept["lm_perplexity"], 1e-4)
    opened = maskgan_api.load(folder).evaluate(classifier_steps=0, split="valid")
    assert opened["infill_perplexity"] == pytest.approx(kept["perplexity"], 0.05)


def test_maskgan_takes_more_steps_on_short_texts():
    settings = MaskGanSettings()
    full, short = (settings.for_corpus(34_000, texts) for texts in (1000, 4000))
    assert (short["lm_steps"], short["dropout"]) == (4 * full["lm_steps"], full["dropout"])
    assert settings.for_corpus(2_000_000, 400_000)["lm_steps"] == settings.lm_steps


def test_the_experiment_stores_each_row_as_it_finishes_and_keeps_the_others(tmp_path, monkeypatch):
    def row(_, name):
        return {"default_over_best": {"text_1000": 1.25}[name]}

    earlier = {"style_1000": {"default_over_best": 1.5}, "text_1000": {"default_over_best": 2}}
    (output := tmp_path / "results.json").write_text(json.dumps({"rows": earlier}))
    monkeypatch.setattr(small_data.SmallData, "row", row)
    flags = toy.as_flags({"run_dir": tmp_path, "output": output, "rows": "text_1000,text_5000"})
    with pytest.raises(KeyError, match="text_5000"):
        small_data.main(flags)
    assert json.loads(output.read_text()) == {
        "worst_default_over_best": 1.5,
        "rows": earlier | {"text_1000": {"default_over_best": 1.25, "hardware": hardware()}},
    }
