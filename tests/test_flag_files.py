"""Every flag file parses, and the papers' own models train, at a small size."""

import os
import shutil
import subprocess
import sys

import pytest

from guider import cli, train
from guider.jobs.caption.settings import CaptionSettings
from guider.jobs.style.settings import StyleSettings
from guider.jobs.text.methods.gmgan import GmganSettings
from guider.runs.folder import RunFolder
from maskgan import train as maskgan_train
from maskgan.settings import MaskGanSettings, ScoringSettings
from tests import toy

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.mark.parametrize("path", sorted(toy.ROOT.glob("flags/*/*.cfg")), ids=lambda path: path.stem)
def test_a_flag_file_holds_valid_settings(path):
    kinds = {
        "classifier": ScoringSettings,
        "imdb": MaskGanSettings,
        "style": StyleSettings,
        "captions": CaptionSettings,
        "flickr": CaptionSettings,
        "": GmganSettings,
    }
    kind, parsed = next(kind for name, kind in kinds.items() if name in path.name), []
    cli.run(lambda values: parsed.append(kind.create(values)), "", [kind], [f"--flagfile={path}"])
    assert parsed[0] != kind()


def test_the_papers_maskgan_trains_from_the_language_model_alone(reviews_file, tmp_path):
    lines = toy.flags_in("paper/imdb", "dataset") + toy.flags_in(
        "paper/imdb_section_4_3", "dataset"
    )
    small = {"hidden_size": 8, "embedding_size": 8, "max_steps": 2, "attention": "intra_temporal"}
    maskgan_train.main(
        lines + toy.as_flags(small | {"train_file": reviews_file, "run_dir": tmp_path})
    )
    stages = RunFolder(tmp_path).read_progress().stages
    assert {name: stage.best_step for name, stage in stages.items()} == {
        "lm": 2,
        "adversarial": 2,
    }


def test_the_experiments_are_listed_and_a_wrong_name_is_refused():
    script = toy.ROOT / "run_experiments.sh"
    listed = subprocess.run([script], capture_output=True, text=True, check=True).stdout
    names = [line.split()[0] for line in listed.splitlines()[2:]]
    assert "quickstart" in names
    assert all(f"run_{name}()" in script.read_text() for name in names)
    refused = subprocess.run([script, "quickstart", "nope"], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)


def test_a_python_that_tensorflow_is_not_built_for_is_refused_in_one_line(tmp_path):
    script = shutil.copy(toy.ROOT / "run_experiments.sh", tmp_path)
    (tmp_path / ".python-version").write_text("3.1\n")
    (tmp_path / "python3").symlink_to(sys.executable)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.defpath}"}
    refused = subprocess.run([script, "test"], env=path, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert refused.stderr.endswith("Install python3.1.\n")
    assert not (tmp_path / ".venv").exists()


def test_a_flag_file_serves_another_model_but_a_typed_flag_must_have_effect(
    toy_file, tmp_path, capsys
):
    (tmp_path / "f.cfg").write_text(f"--train_file={toy_file}\n--free_nats=10\n--max_steps=1\n")
    line = [f"--flagfile={tmp_path}/f.cfg", "--model=mle", f"--run_dir={tmp_path}/run"]
    assert "no effect" in toy.refusal(train.main, [*line, "--free_nats=10"], capsys)
    train.main(line)
    assert "leaves out the flag file's --free_nats" in capsys.readouterr().err
