"""Imports point one way, and the lower layers stay free of TensorFlow."""

import ast

import pytest

from tests.toy import ROOT

LAYERS = ["data", "metrics", "runs", "reporting", "engine", "models", "judges", "tasks"]
BASE = ["errors", "quiet", "startup"]
PACKAGES = ["guider", "maskgan", "benchmarks", "experiments", "tests"]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    level, paths = LAYERS.index(layer), list(ROOT.glob(f"guider/{layer}/*.py"))
    assert paths
    for path in paths:
        for package, *inside in imported_by(path):
            assert package != "guider" or inside[0] in BASE + LAYERS[: level + 1], path
            assert level >= LAYERS.index("engine") or package not in ("tensorflow", "keras"), path


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("guider/*/*.py")} == set(LAYERS)


@pytest.mark.parametrize("own", PACKAGES[:-1])
def test_a_package_imports_none_above_it_and_only_the_cli_reads_flags(own):
    for path in ROOT.glob(f"{own}/**/*.py"):
        for package, *inside in imported_by(path):
            assert package not in PACKAGES[PACKAGES.index(own) + 1 :], path
            assert package != "absl" or path == ROOT / "guider/cli.py", path
            if (own, package) == ("maskgan", "guider"):
                assert inside[0] in (*BASE, *LAYERS[:-1], "cli", "distribution"), path
