"""Run folders that a release has written must open, whole, in every later one.

Never write these tiny runs again: add a folder for each new format.
"""

import json
import shutil

import numpy as np
import pytest

from guider import api
from guider.jobs import table
from guider.jobs.text.methods.gmgan import GmganSettings
from guider.judges.fitting import JudgeTrainingSettings
from guider.runs.folder import RunFolder
from guider.runs.frozen_defaults import FROZEN_DEFAULTS
from maskgan import api as maskgan_api
from tests import toy
from tests.jobs import JOBS


def test_a_text_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "text", precision="float32")
    assert run.generate(1, temperature=0) == ["my tiny bird follows us ."]
    scores = run.evaluate(num_samples=10)
    assert (scores["stage"], scores["num_references"]) == ("adversarial", 5)
    assert scores["nll"] == pytest.approx(1.09402, abs=1e-3)
    assert scores["reward_real"] == pytest.approx(0.59613, abs=1e-3)
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "text", checkpoint=checkpoint).step > 0


def test_a_maskgan_run_of_format_1(stored_runs):
    run = maskgan_api.load(stored_runs / "maskgan", precision="float32")
    fills = run.fill(
        "the plot was ___ and the ___ was ___ .", label="bad", temperature=0, guidance=2
    )
    assert fills == ["the plot was awful and the ending was awful ."]
    scores = run.evaluate(classifier_steps=0)
    assert scores["lm_perplexity"] == pytest.approx(2.29463, abs=1e-3)
    assert scores["infill_perplexity"] == pytest.approx(1.57731, abs=1e-3)
    assert len(run.stored.documents("train")) == 105
    for checkpoint in ("lm", "generator", "discriminator", "latest"):
        assert maskgan_api.load(stored_runs / "maskgan", checkpoint=checkpoint).step > 0


def test_a_caption_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "caption", precision="float32")
    captions = run.captioner(run.stored.gallery("test").features)
    assert list(map(" ".join, captions[:2])) == [
        "a red box on the grass",
        "a green ball on the grass",
    ]
    scores = run.evaluate(beam_size=2)
    assert (scores["stage"], scores["cider"]) == ("self_critical", pytest.approx(6.3579, abs=1e-3))
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "caption", checkpoint=checkpoint).step > 0


def test_a_style_run_of_format_1(stored_runs):
    run = api.load(stored_runs / "style", precision="float32")
    assert run.transfer(["The tea is vile today."], to="glad") == ["The tea is super today."]
    scores = run.evaluate(judge_steps=1)
    assert (scores["stage"], scores["source_bleu"]) == (
        "transfer",
        pytest.approx(30.9391, abs=1e-3),
    )
    for checkpoint in ("pretrain", "latest"):
        assert api.load(stored_runs / "style", checkpoint=checkpoint).step > 0


def test_format_1s_latest_is_named_after_the_weights_that_it_holds(stored_runs):
    """A finished stage's `latest` held its best weights, under its last step."""
    path = stored_runs / "text/checkpoints/latest.npz"
    arrays = dict(np.load(path))
    record = json.loads(arrays["record.json"].tobytes())
    record["stages"]["adversarial"] |= {"best_step": None, "best_score": None}
    record["stages"]["discriminator"]["best_step"] = 1
    np.savez(path, **arrays | {"record.json": np.frombuffer(json.dumps(record).encode(), np.uint8)})
    run = api.load(stored_runs / "text", checkpoint="latest")
    assert (run.stage, run.step) == ("discriminator", 1)


def test_format_1s_rl_is_not_opened_if_it_was_worse_than_its_start(stored_runs):
    for job, stage, key in [("text", "adversarial", "bleu_4"), ("style", "transfer", "accuracy"),
                            ("caption", "self_critical", "cider")]:  # fmt: skip
        folder = RunFolder(stored_runs / job)
        results = folder.read_json("results.json")
        results["stages"][stage]["validation"][0][key] += 0.1
        folder.write_json("results.json", results)
        assert api.load(folder.path).stage == "pretrain"


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """Runs that 0.1.0 stopped in mid-stage, with their commands' flags."""
    folder = shutil.copytree(toy.ROOT / "tests/stored_runs/format_1_stopped", tmp_path / "stopped")
    monkeypatch.chdir(folder / "inputs")
    options = json.loads((folder / "inputs/options.json").read_text())
    return {job: flags | {"run_dir": folder / job} for job, flags in options.items()}


# As 0.1.0 scored `latest`, and the last loss of that stage when 0.1.0 itself resumed it.
STOPPED = {
    "text": ("adversarial", 25, "nll", 1.63805, 1.76345),
    "caption": ("pretrain", 50, "cider", 2.52885, 1.57873),
    "style": ("transfer", 25, "source_bleu", 63.1453, 0.98199),
    "maskgan": ("generator", 30, "infill_perplexity", 1.65633, 0.67743),
}


@pytest.mark.parametrize("name", STOPPED)
def test_a_run_that_was_stopped_in_mid_stage_opens_scores_and_resumes(name, stopped):
    (stage, step, key, score, loss), job, options = STOPPED[name], JOBS[name], stopped[name]
    run = job.api.load(options["run_dir"], checkpoint="latest", precision="float32")
    assert (run.stage, run.step) == (stage, step)
    assert run.evaluate(**job.scoring)[key] == pytest.approx(score, abs=1e-3)
    folder = RunFolder(job.api.train(**options))
    progress = folder.read_progress()
    curve = progress.stages[stage].training
    assert step in [row["step"] for row in curve]
    assert curve[-1]["loss"] == pytest.approx(loss, rel=2e-3)
    assert progress.finished
    assert not (folder.path / "earlier").exists()
    assert job.api.load(folder.path).evaluate(**job.scoring)[key] > 0


def test_a_format_1_run_goes_on_with_a_longer_stage_even_without_latest(stopped):
    options = stopped["text"]
    (options["run_dir"] / "checkpoints/latest.npz").unlink()
    before = RunFolder(options["run_dir"]).checkpoint_hashes("pretrain")
    folder = RunFolder(api.train(**options | {"adversarial_steps": 32}))
    assert folder.read_progress().stages["adversarial"].steps == 32
    assert folder.checkpoint_hashes("pretrain") == before


def test_a_setting_that_a_run_lacks_or_left_at_its_default_keeps_format_1s(
    stopped, monkeypatch, request
):
    folder = RunFolder(stopped["text"]["run_dir"])
    description = folder.read_json("run.json")
    del description["settings"]["window"]
    folder.write_json("run.json", description)
    for name, value in (("window", 5), ("dropout", 0.5)):
        monkeypatch.setattr(GmganSettings.model_fields[name], "default", value)
    GmganSettings.model_rebuild(force=True)
    request.addfinalizer(lambda: (monkeypatch.undo(), GmganSettings.model_rebuild(force=True)))
    monkeypatch.setattr("guider.engine.loop.Trainer._run_stage", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):  # so it got as far as training
        api.train(**stopped["text"])
    settings = api.load(folder.path).settings
    assert (settings.window, settings.dropout, GmganSettings().dropout) == (3, 0.25, 0.5)


@pytest.mark.parametrize("job", FROZEN_DEFAULTS)
def test_every_setting_has_a_frozen_default(job):
    kinds = [JudgeTrainingSettings] if job == "judges" else table.JOBS[job].stored.settings_types()
    lasting = {name for kind in kinds for name in kind.names() if not kind.rules(name).per_call}
    assert set(lasting) == set(FROZEN_DEFAULTS[job])
