"""Whole runs, through the Python interface."""

import json
import shutil

import numpy as np
import pytest

from guider import api
from guider.data.vocabulary import END, PAD
from guider.engine.checkpoints import snapshot
from guider.errors import UserError
from guider.jobs.text import stages
from guider.runs.folder import RunFolder
from tests import toy


@pytest.fixture(scope="module")
def trained(toy_run):
    return api.load(toy_run)


def test_every_stage_runs_and_the_scores_before_rl_are_kept(toy_run, trained):
    progress = RunFolder(toy_run).read_progress()
    assert progress.finished
    assert {name: stage.steps for name, stage in progress.stages.items()} == {
        "pretrain": 12,
        "discriminator": 12,
        "adversarial": 12,
    }
    rl = progress.stages["adversarial"]
    assert [row["step"] for row in rl.validation] == [0, 6, 12]
    assert rl.start_score == rl.validation[0]["bleu_4"]
    assert trained.stage == ("adversarial" if rl.best_score >= rl.start_score else "pretrain")
    assert trained.step == progress.stages[trained.stage].best_step
    assert api.load(toy_run, checkpoint="pretrain").stage == "pretrain"


def test_a_run_broken_in_every_stage_ends_with_the_same_weights(
    toy_run, toy_options, tmp_path, monkeypatch
):
    breaks = {stages.Pretraining: 8, stages.DiscriminatorTraining: 5, stages.PolicyTraining: 9}
    toy.train_with_breaks(lambda: api.train(**toy_options, run_dir=tmp_path), breaks, monkeypatch)
    for name in ("pretrain", "discriminator", "adversarial"):
        np.testing.assert_equal(
            *(RunFolder(run).read_checkpoint(name) for run in (tmp_path, toy_run))
        )
    last = (RunFolder(run).read_progress().stages["adversarial"] for run in (tmp_path, toy_run))
    np.testing.assert_equal(*(stage.validation for stage in last))


def test_a_moved_run_gives_the_same_text_in_a_fresh_process(toy_run, trained, toy_file, tmp_path):
    moved = shutil.copytree(toy_run, tmp_path / "moved")
    (moved / "checkpoints/latest.npz").unlink()  # and with it the optimiser
    done = toy.command("guider.generate", f"--run_dir={moved}", "--num_samples=20", "--seed=5")
    assert done.stdout.splitlines() == trained.generate(20, seed=5)
    assert not toy.noise_in(done.stderr)
    assert str(toy_file.parent) not in (moved / "run.json").read_text()


def test_a_checkpoint_holds_every_weight(toy_run, trained):
    arrays = RunFolder(toy_run).read_checkpoint(trained.stage).arrays
    arrays = {name: x for name, x in arrays.items() if not name.startswith("discriminator:")}
    np.testing.assert_equal(snapshot(trained.model.named_weights()), arrays)
    networks = {"encoder", "posterior", "guider", "generator", "discriminator"}
    assert {name.split(".")[0] for name in arrays} == networks


@pytest.mark.parametrize("model", toy.thorough(["mle", "vae_g"], but=["mle"]))
def test_scoring_a_run_agrees_with_scoring_its_generated_text(tmp_path, model):
    lines = [f'"{line.capitalize()}" said Mr. X, who can\'t go.' for line in toy.SENTENCES[::9]]
    for name, part in (("train", lines[40:]), ("test", lines[:40])):
        (tmp_path / name).write_text("\n".join(part))
    options = toy.tiny(tokenizer="text", model=model, max_steps=5)
    files = {f"{name}_file": tmp_path / name for name in ("train", "test")}
    run = api.load(api.train(**options, **files, run_dir=tmp_path / "run"))
    of_run = run.evaluate(num_samples=100, seed=2)
    of_text = api.score(run.generate(100, seed=2), lines[:40], tokenizer="text", lowercase=False)
    assert of_text.items() <= of_run.items()
    assert (run.stage, of_run["num_references"]) == ("pretrain", 40)
    assert run.generate(1, prefix="Zoë can't", tokens=True)[0].startswith("Zoë ca n't ")


def test_evaluation_at_a_given_diversity(stored_runs):
    trained = api.load(stored_runs / "text")
    common = {"num_samples": 1000, "importance_samples": 0}
    target = trained.evaluate(**common, temperature=1.2, self_bleu_samples=500)["self_bleu_4"]
    found = trained.evaluate(**common, at_self_bleu=target)
    assert target - 0.01 < found["self_bleu_4"] <= target
    assert (found["temperature"], found["self_bleu_samples"]) == (pytest.approx(1.2, abs=0.05), 500)


def test_copied_samples_are_counted(trained, toy_file, monkeypatch):
    held_out = {" ".join(s) for split in ("valid", "test") for s in trained.stored.sentences(split)}
    seen = next(line for line in toy_file.read_text().splitlines() if line not in held_out)
    rows = [trained.stored.vocabulary.encode(s.split()) for s in (seen, *sorted(held_out)[:3])]
    rows = [[*row, END, *[PAD] * (9 - len(row))] for row in rows]
    monkeypatch.setattr(trained._sampler, "sample", lambda count, *_: (rows * 3)[:count])
    assert trained.evaluate(num_samples=4, importance_samples=0)["copy_rate"] == 0.25


def test_a_finished_run_is_left_alone(toy_run, toy_options):
    def contents():
        return {path: path.read_bytes() for path in toy_run.rglob("*") if path.is_file()}

    before = contents()
    api.train(**toy_options, run_dir=toy_run)
    assert contents() == before


def test_resuming_with_other_settings_or_data_names_the_difference(toy_run, toy_options, tmp_path):
    with pytest.raises(UserError, match="hidden_size is 16 there and 8 here"):
        api.train(**toy_options | {"hidden_size": 8}, run_dir=toy_run)
    other = toy.write_corpus(tmp_path / "toy.txt", 300)
    with pytest.raises(UserError, match="sha256 is"):
        api.train(**toy_options | {"train_file": other}, run_dir=toy_run)


def test_a_second_trainer_is_refused_and_a_cut_short_start_is_not(toy_options, tmp_path):
    with RunFolder(tmp_path).claimed(), pytest.raises(UserError, match="Another process"):
        api.train(**toy_options, run_dir=tmp_path)
    (tmp_path / "vocabulary.json").write_text("[")
    api.train(**toy.tiny(**toy_options | {"max_steps": 1, "model": "mle"}), run_dir=tmp_path)
    assert api.load(tmp_path).step == 1


def test_damaged_pickled_and_newer_runs_are_refused(toy_run, tmp_path):
    run = shutil.copytree(toy_run, tmp_path / "run")
    checkpoint = run / "checkpoints/adversarial.npz"
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    with pytest.raises(UserError, match=r"adversarial\.npz is missing or damaged"):
        api.load(run)
    np.savez(checkpoint, weights=np.array([{}], object))
    with pytest.raises(UserError, match="damaged"):
        api.load(run)
    (run / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format 99"):
        api.load(run)


def test_a_misspelt_keyword_is_named():
    with pytest.raises(UserError, match="Did you mean max_steps"):
        api.train(max_step=3)


@pytest.mark.usefixtures("uncompiled")
def test_every_validations_weights_can_be_kept(toy_file, tmp_path):
    options = toy.tiny(model="mle", train_file=toy_file, max_steps=4, validate_every=2)
    api.train(**options, keep_validated=True, run_dir=tmp_path)
    early, late = (api.load(tmp_path, checkpoint=f"pretrain_{step}") for step in (2, 4))
    assert (early.stage, early.step, late.step) == ("pretrain", 2, 4)
    assert early.score(toy.SENTENCES[:1]) != late.score(toy.SENTENCES[:1])
    with pytest.raises(api.UserError, match="no checkpoint 'pretrain_3'"):
        api.load(tmp_path, checkpoint="pretrain_3")
