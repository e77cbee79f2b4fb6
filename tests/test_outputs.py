"""Where commands read and write, and what they leave when they fail or meet another."""

import os
import re

import pytest

from guider import api, caption, evaluate, prepare, report
from guider.data.saving import whole_file, write_new_files, write_text
from guider.errors import UserError
from guider.runs.options import Options
from maskgan import api as maskgan_api
from tests import toy
from tests.caption import toy as caption_toy
from tests.maskgan.toy import write_reviews
from tests.style import toy as style_toy

pytestmark = pytest.mark.usefixtures("uncompiled")


def test_a_tilde_is_the_home_folder_in_every_command(stored_runs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(stored_runs))
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    toy.write_corpus(stored_runs / "a.txt")
    write_reviews(stored_runs / "r.csv", [("the plot was dull .", "bad")])
    style_toy.write_files(stored_runs)
    caption_toy.write_data(stored_runs, 12)
    api.train(train_file="~/a.txt", run_dir="~/x", model="mle", max_steps=1, hidden_size=4)
    prepare.main(["--style_files=a=~/calm.txt, ~/glad.txt"])
    evaluate.main(["--samples=~/a.txt", "--references=~/a.txt", "--train_file=~/a.txt"])
    caption.main(["--run_dir=~/caption", "--features_file=~/features.npz"])
    report.main(["~/x", "--output=~/r.html"])
    report.main(["~/a.txt", "--rating_sheet=~/s.csv"])
    maskgan_api.augment("~/maskgan", input="~/r.csv", output="~/more.csv")
    assert all((stored_runs / name).exists() for name in ("x", "r.html", "s.csv", "more.csv"))
    assert not list(here.iterdir())


def descendants(kind):
    return [kind, *(other for child in kind.__subclasses__() for other in descendants(child))]


def test_every_setting_that_names_a_file_is_declared_as_a_path():
    pattern = "_(file|dir)$|^(images|output|input|export)$"
    fields = [(kind, name) for kind in descendants(Options) for name in kind.names()]
    named = [kind.rules(name) for kind, name in fields if re.search(pattern, name)]
    assert len(named) > 20
    assert all(rules.kind in ("path", "data") for rules in named)


def test_of_two_commands_with_one_output_the_first_to_finish_keeps_it(tmp_path):
    path = tmp_path / "out.csv"
    with pytest.raises(UserError, match="Another command"), whole_file(path, False) as slow:
        slow.write(b"slow")
        write_new_files({path: "quick"})
    assert [(p, p.read_text()) for p in tmp_path.iterdir()] == [(path, "quick")]


def test_two_writers_that_may_overwrite_never_mix_their_files(tmp_path):
    with whole_file(path := tmp_path / "report.html") as slow:
        slow.write(b"slow")
        write_text(path, "quick")
        assert path.read_text() == "quick"
    assert path.read_text() == "slow"


def test_a_set_of_files_is_written_whole_or_not_at_all(tmp_path):
    (tmp_path / "b").write_text("theirs")
    with pytest.raises(UserError):
        write_new_files({tmp_path / "a": "ours", tmp_path / "b": "ours"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_file_that_windows_holds_open_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    replace, held = os.replace, iter([True, True])

    def reluctant(source, target):
        if next(held, False):
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr(os, "replace", reluctant)
    write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "new"


def test_a_failed_scoring_leaves_no_export_to_block_its_retry(stored_runs, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    with pytest.raises(UserError, match="--judge_dir"):
        api.load(stored_runs / "style").evaluate(export=out / "ours", judge_dir=stored_runs)
    monkeypatch.setattr("guider.jobs.caption.trained.score_captions", None)
    with pytest.raises(TypeError):
        api.load(stored_runs / "caption").evaluate(export=out / "ours.json")
    assert not list(out.iterdir())
