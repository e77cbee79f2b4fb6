"""Imports point one way, and the lower layers stay free of TensorFlow."""

import ast

import pytest

from tests.toy import ROOT

LAYERS = ["data", "metrics", "runs", "reporting", "nn", "engine", "judges", "jobs"]
BASE = ["errors", "startup", "results", "keywords"]
PACKAGES = ["guider", "maskgan", "benchmarks", "experiments", "tests"]
JOB_FOLDERS = {job: f"guider/jobs/{job}" for job in ("text", "caption", "style")}
JOB_FOLDERS["maskgan"] = "maskgan"


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    level, paths = LAYERS.index(layer), list(ROOT.glob(f"guider/{layer}/**/*.py"))
    allowed = BASE + LAYERS[: level + 1] + ["kit"] * (layer == "jobs")
    assert paths
    for path in paths:
        for package, *inside in imported_by(path):
            assert package != "guider" or inside[0] in allowed, path
            assert level >= LAYERS.index("nn") or package not in ("tensorflow", "keras"), path


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("guider/*/*.py")} == set(LAYERS)


@pytest.mark.parametrize("own", PACKAGES[:-1])
def test_a_package_imports_none_above_it_and_only_the_cli_reads_flags(own):
    for path in ROOT.glob(f"{own}/**/*.py"):
        for package, *_ in imported_by(path):
            assert package not in PACKAGES[PACKAGES.index(own) + 1 :], path
            assert package != "absl" or path == ROOT / "guider/cli.py", path


@pytest.mark.parametrize("job", JOB_FOLDERS)
def test_no_job_imports_another(job):
    others = {("guider", "jobs", other) for other in JOB_FOLDERS if other != job}
    paths = list(ROOT.glob(f"{JOB_FOLDERS[job]}/**/*.py"))
    assert paths
    for path in paths:
        assert not others & {tuple(name[:3]) for name in imported_by(path)}, path
