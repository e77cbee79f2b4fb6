"""Kills, full disks, limits, and run folders from strangers."""

import io
import json
import os
import resource
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from guider import api, evaluate, generate, prepare, report
from guider.data.files import MAX_FILE_BYTES
from guider.data.saving import write_text
from guider.errors import UserError
from guider.jobs.caption.datasets import CAPTION_SETS
from guider.runs.folder import RunFolder
from maskgan.imdb import ARCHIVE, read_imdb
from tests import kill_drill, test_loop, toy

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.mark.parametrize("job", toy.thorough(["text", "maskgan"], but=["text"]))
def test_a_killed_trainer_resumes_to_the_same_weights(job, tmp_path):
    sizes = toy.tiny(model="mle") if job == "text" else None
    assert kill_drill.drill(job, 2, tmp_path, sizes) == 2


class Crash(BaseException):
    pass


@pytest.mark.parametrize("further", [False, True])
@pytest.mark.parametrize("after", [False, True])
def test_a_crash_at_any_write_changes_nothing(tmp_path, monkeypatch, after, further):
    scripts, replace = ([1, 3, 2, 2], [4, None, 5]), os.replace
    (tmp_path / "short").mkdir()
    if further:
        test_loop.run(tmp_path / "short", *scripts, max_steps=2)
    shutil.copytree(tmp_path / "short", tmp_path / "whole")
    expected = test_loop.run(tmp_path / "whole", *scripts, patience=2)
    for doomed in range(100):
        writes = iter(range(100))
        shutil.copytree(tmp_path / "short", tmp_path / str(doomed))

        def crashing(source, target, writes=writes, doomed=doomed):
            if (now := next(writes) == doomed) <= after:
                replace(source, target)
            if now:
                raise Crash

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", crashing)
            try:
                test_loop.run(tmp_path / str(doomed), *scripts, patience=2)
                break
            except Crash:
                pass
        if further:  # what the run had, or the better weights that end it
            assert test_loop.opened(tmp_path / str(doomed)) == "s1"
            assert test_loop.weight(tmp_path / str(doomed), "s1") in (4, 10)
        found = test_loop.run(tmp_path / str(doomed), *scripts, patience=2)
        for name in ("s0", "s1", "latest"):
            weights = (test_loop.weight(tmp_path / run, name) for run in ("whole", str(doomed)))
            assert len(set(weights)) == 1
        assert [s.validation for s in found.values()] == [s.validation for s in expected.values()]
    assert 15 < doomed < 99


@pytest.mark.parametrize("room", [0, 100, 600])
@pytest.mark.usefixtures("capsys")  # in memory, where the progress bar has room
def test_a_full_disk_is_named_and_spares_the_checkpoints(tmp_path, room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_up(step):
        if step == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(UserError, match="Cannot write"):
            test_loop.run(tmp_path, [1, 2], on_step=fill_up)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (test_loop.weight(tmp_path, "latest"), test_loop.weight(tmp_path, "s0")) == (2, 2)
    assert not list(tmp_path.rglob("*.partial"))
    assert test_loop.run(tmp_path, [1, 2])["s0"].best_step == 4


def test_weights_that_are_not_finite_are_never_saved(tmp_path, monkeypatch):
    step = test_loop.Counting.step

    def spoiling(stage, index, fraction):
        stage.model.kernel.assign([[np.inf if index == 3 else 0.0]])
        return step(stage, index, fraction)

    monkeypatch.setattr(test_loop.Counting, "step", spoiling)
    with pytest.raises(UserError, match="finite by step 4"):
        test_loop.run(tmp_path, [1, 2])
    assert test_loop.weight(tmp_path, "latest") == 2


def test_a_score_that_is_not_finite_is_never_best(tmp_path):
    assert test_loop.run(tmp_path, [np.nan, 1, np.inf])["s0"].best_step == 4


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.mark.parametrize(
    ("size", "message"), [(2 * 10**9, "over 1,000,000 characters"), (MAX_FILE_BYTES + 1, "4 GB")]
)
def test_a_huge_line_or_file_is_refused_in_little_memory(tmp_path, size, message):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(size)  # sparse
    flags = f"--samples={tmp_path}/huge.txt", f"--references={tmp_path}/huge.txt"
    done = toy.command("guider.evaluate", *flags, preexec_fn=capped)
    assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (1, 1, True)


def test_a_pipe_is_no_training_file(tmp_path, capsys):
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in toy.refusal(prepare.main, [f"--train_file={tmp_path}/pipe"], capsys)


def test_a_full_output_is_named(toy_file):
    def to_full_disk():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    done = toy.command("guider.prepare", f"--train_file={toy_file}", preexec_fn=to_full_disk)
    assert (done.returncode, done.stderr.count("\n"), "No space" in done.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("run.json", lambda data: data | {"tokenizer": {"exec": 1}}),
        ("run.json", lambda data: data | {"settings": 7}),
        ("run.json", lambda data: {"format_version": 1}),
        ("vocabulary.json", lambda data: 7),
        ("vocabulary.json", lambda data: data[1:]),
    ],
)
def test_a_spoiled_run_gets_one_line(stored_runs, name, spoil, capsys):
    path = stored_runs / "text" / name
    path.write_text(json.dumps(spoil(json.loads(path.read_text()))))
    for main in (generate.main, evaluate.main):
        assert toy.refusal(main, [f"--run_dir={path.parent}"], capsys)


def test_a_spoiled_record_gets_one_line_from_the_report(stored_runs, tmp_path, capsys):
    (stored_runs / "text/results.json").write_text('{"stages": {"a": 1}}')
    line = [stored_runs / "text", f"--output={tmp_path}/r.html"]
    assert "damaged" in toy.refusal(report.main, line, capsys)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["checkpoints/adversarial.npz", "data/train.npz"])
def test_a_strangers_run_runs_no_code(stored_runs, tmp_path, name):
    planted = np.array([Planted(tmp_path / "ran")], object)
    np.savez(stored_runs / "text" / name, fingerprints=planted)
    with pytest.raises(UserError, match="damaged"):
        api.load(stored_runs / "text").evaluate(num_samples=2)
    assert not (tmp_path / "ran").exists()


def test_a_link_in_a_strangers_run_is_not_written_through(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("kept")
    (tmp_path / "a.json").symlink_to(mine)
    write_text(tmp_path / "a.json", "[]")
    assert (mine.read_text(), RunFolder(tmp_path).read_json("a.json")) == ("kept", [])


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    (folder := tmp_path / "a/data").mkdir(parents=True)
    with tarfile.open(folder / ARCHIVE, "w:gz") as archive:
        member = tarfile.TarInfo("../../aclImdb/train/pos/1.txt")
        member.size = 4
        archive.addfile(member, io.BytesIO(b"good"))
    with zipfile.ZipFile(folder / "Flickr8k_Dataset.zip", "w") as archive:
        archive.writestr(f"{tmp_path}/out.jpg", b"x")
    before = set(tmp_path.rglob("*"))
    assert read_imdb(folder)["train"][1] == [("good", "positive")]
    assert [p.name for p in CAPTION_SETS["flickr8k"].pictures(folder)] == ["out.jpg"]
    assert set(tmp_path.rglob("*")) == before
