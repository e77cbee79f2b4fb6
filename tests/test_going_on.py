"""Every job trains further, starts from another run, and is fine-tuned on other data."""

import json
import logging
import shutil

import numpy as np
import pytest

from guider import api, train
from guider.data.vocabulary import FIRST_WORD, UNKNOWN
from guider.engine.stage import Stage, Validation
from guider.errors import UserError
from guider.jobs.text.stages import PolicyTraining
from guider.runs.folder import RunFolder
from maskgan import api as maskgan_api
from tests import toy
from tests.jobs import JOBS

pytestmark = pytest.mark.usefixtures("uncompiled")


class Trained:
    def __init__(self, name, folder):
        self.name, self.job = name, JOBS[name]
        self.options = self.job.sizes | self.job.options(folder) | {"max_steps": 3}
        self.path = self.job.api.train(**self.options, run_dir=folder / "parent")


@pytest.fixture(scope="module", params=toy.thorough(JOBS, but=["text"]))
def parent(request, tmp_path_factory):
    return Trained(request.param, tmp_path_factory.mktemp(request.param))


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("guider"), "propagate", True)
    caplog.set_level(logging.INFO, "guider")
    return caplog


@pytest.fixture
def only_the_start(monkeypatch):
    """Ends training as soon as the folder has been started."""
    monkeypatch.setattr("guider.engine.loop.Trainer.run", lambda *_, **__: None)


def steps_of(path):
    return {name: record.steps for name, record in RunFolder(path).read_progress().stages.items()}


def weights(path, checkpoint):
    return RunFolder(path).read_checkpoint(checkpoint).arrays


def test_a_larger_cap_trains_every_stage_further(parent, tmp_path):
    run = shutil.copytree(parent.path, tmp_path / "run")
    parent.job.api.train(**parent.options | {"max_steps": 6}, run_dir=run)
    assert steps_of(run) == dict.fromkeys(parent.job.stages, 6)
    assert parent.job.api.load(run, checkpoint="latest").step == 6
    for path in parent.path.glob("checkpoints/*"):
        assert (run / "earlier/1/checkpoints" / path.name).read_bytes() == path.read_bytes()
    assert parent.job.api.load(run / "earlier/1").step == 3


def test_the_same_data_takes_over_the_stages_before_rl(parent, tmp_path, monkeypatch):
    job, run = parent.job, tmp_path / "run"
    options = parent.options | {"init_from": parent.path, "run_dir": run}
    job.api.train(**options)
    *_, before, rl = job.stages
    assert steps_of(run) == {rl: 3}
    np.testing.assert_equal(weights(run, rl), weights(parent.path, rl))
    record = json.loads((run / "run.json").read_text())["parent"]
    assert (record["name"], record["stage"], record["step"]) == ("parent", before, 3)
    assert str(parent.path) not in (run / "run.json").read_text()
    for init_from in (tmp_path / "gone/parent", shutil.copytree(parent.path, tmp_path / "moved")):
        job.api.train(**options | {"init_from": init_from})
    (tmp_path / f"moved/checkpoints/{before}.npz").write_bytes(b"other")
    for init_from in (None, tmp_path / "moved", tmp_path / "typo", f"{parent.path}:latest"):
        with pytest.raises(UserError, match="was started"):
            job.api.train(**options | {"init_from": init_from})
    with pytest.raises(UserError, match="started without --init_from"):
        job.api.train(**options | {"run_dir": parent.path, "init_from": run})


def test_other_data_fine_tunes_and_the_run_needs_its_parent_no_more(parent, tmp_path):
    job, run = parent.job, tmp_path / "run"
    copy = shutil.copytree(parent.path, tmp_path / "copy")
    # No size is given: they are the parent's.
    options = job.options(tmp_path, other=True) | {"init_from": copy, "run_dir": run}
    options |= {"batch_size": 16, "min_count": 1, "max_steps": 1}
    job.api.train(**options)
    assert steps_of(run) == dict.fromkeys(job.stages, 1)
    old, new = job.api.load(copy), job.api.load(run, checkpoint="start")
    known, words = old.stored.vocabulary.words, new.stored.vocabulary.words
    assert {"zebra", *known} <= set(words)
    assert words[: len(known)] != known
    assert (new.stage, new.step) == (old.stage, old.step)
    rows = [*range(FIRST_WORD), *new.stored.vocabulary.encode(known)]
    before, after = weights(copy, old.stage), weights(run, "start")
    indexed = [name for name in before if before[name].shape[:1] == (len(rows),)]
    indexed = [name for name in indexed if name in after and len(after[name]) != len(rows)]
    for name in [name for name in indexed if name.endswith(("table", "generator.bias"))]:
        np.testing.assert_array_equal(after[name][rows], before[name])
    (zebra,) = new.stored.vocabulary.encode(["zebra"])
    table = "generator.embedding.table"
    np.testing.assert_array_equal(after[table][zebra], before[table][UNKNOWN])
    shutil.rmtree(copy)
    job.api.train(**options)


def test_a_child_with_a_new_style_transfers_to_the_old_ones_as_its_parent_does(
    stored_runs, tmp_path, only_the_start
):
    options = JOBS["style"].options(tmp_path, other=True)
    (tmp_path / "a.txt").write_text("the new tea is new new .\n" * 900)
    options["style_files"] += f",aloof={tmp_path}/a.txt"
    child = api.load(
        api.train(**options, init_from=stored_runs / "style", run_dir=tmp_path / "run")
    )
    parent, lines = (
        api.load(stored_runs / "style"),
        ["The rice is vile today.", "our fish is super ."],
    )
    assert child.styles == ["aloof", "angry", "calm", "glad"] != parent.styles
    found = [[run.transfer(lines, to=to) for to in parent.styles] for run in (child, parent)]
    assert found[0] == found[1]
    assert len(set(map(tuple, found[1]))) > 1


def test_a_child_with_its_tags_in_another_order_captions_as_its_parent_does(
    stored_runs, tmp_path, only_the_start
):
    options = JOBS["caption"].options(tmp_path)
    with options["train_file"].open("a") as file:
        file.writelines(f"p{i}.jpg\tsun sun sun boat boat\n" for i in range(48))
    features = np.load(options["features_file"])["features"]
    path = api.train(**options, init_from=stored_runs / "caption", run_dir=tmp_path / "run")
    child, parent = api.load(path), api.load(stored_runs / "caption")
    assert child.stored.vocabulary.words != parent.stored.vocabulary.words
    assert child.captioner(features) == parent.captioner(features)


def test_a_child_is_not_tested_on_what_its_parent_trained_on(
    toy_run, toy_file, tmp_path, only_the_start
):
    test = tmp_path / "test.txt"
    test.write_text("\n".join(toy.SENTENCES[::20]))
    train_file = toy.write_corpus(tmp_path / "all.txt", 2000)
    child = api.load(
        api.train(train_file=train_file, test_file=test, init_from=toy_run, run_dir=tmp_path / "a")
    )
    parent = {" ".join(words) for words in api.load(toy_run).stored.sentences("train")}
    assert child.stored.data["test_seen_by_parent"] > 0
    for split in ("valid", "test"):
        assert not parent & set(map(" ".join, child.stored.sentences(split)))


@pytest.mark.parametrize("other", [False, True])
def test_maskgans_language_model_does_not_replace_a_parents_generator(stored_runs, tmp_path, other):
    parent = maskgan_api.load(stored_runs / "maskgan", checkpoint="generator")
    options = JOBS["maskgan"].options(tmp_path, other) | {"length": 10, "span": 4, "max_steps": 1}
    run = maskgan_api.train(
        **options, stages="lm", init_from=f"{parent.run_dir}:generator", run_dir=tmp_path / "run"
    )
    name = "generator.decoder.gru0.kernel"
    np.testing.assert_array_equal(
        weights(run, "latest")[name], weights(parent.run_dir, "generator")[name]
    )


def test_a_child_whose_rl_is_rejected_opens_its_start_and_fresh_weights_are_named(
    toy_options, tmp_path, monkeypatch, said
):
    options = toy_options | {"max_steps": 1}
    parent = api.train(**toy.tiny(**options, model="vae_g"), run_dir=tmp_path / "parent")
    monkeypatch.setattr(PolicyTraining, "validate", lambda *_: Validation(None, {}))
    child = api.load(api.train(**options, init_from=parent, run_dir=tmp_path / "child"))
    assert "start fresh: discriminator." in said.text
    assert (child.stage, child.step) == ("pretrain", 1)
    assert child.generate() == api.load(parent).generate()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "seqgan"}, "needs --model=gmgan"),
        ({"hidden_size": 8}, "has --hidden_size=16, not 8"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(toy_run, toy_options, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        api.train(**toy.tiny(**toy_options | change), init_from=toy_run, run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_more_epochs_train_a_finished_run_further_and_fewer_are_refused(toy_file, tmp_path):
    options = toy.tiny(model="mle", train_file=toy_file, run_dir=tmp_path, batch_size=4)
    options |= {"validate_every": 1000}
    for epochs in (3, 4):
        api.load(api.train(**options, epochs=epochs)).evaluate(num_samples=2)
        assert steps_of(tmp_path) == {"pretrain": epochs * 136}
        assert len(RunFolder(tmp_path).read_evaluations()) == 1
    with pytest.raises(UserError, match="epochs is 4 there and 3 here"):
        api.train(**options, epochs=3)


def test_after_running_out_of_memory_smaller_sizes_may_use_the_folder(
    toy_file, tmp_path, monkeypatch, capsys
):
    line = [f"--train_file={toy_file}", f"--run_dir={tmp_path}", "--model=mle", "--max_steps=1"]

    def too_large(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr(Stage, "step", too_large)
        assert "Out of memory" in toy.refusal(train.main, line, capsys)
    train.main([*line, "--hidden_size=4"])
    assert api.load(tmp_path).settings.hidden_size == 4
