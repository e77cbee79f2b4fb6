"""Imports point one way, and the lower layers stay free of TensorFlow."""

import ast

import pytest

from tests.toy import ROOT

LAYERS = ["errors", "data", "metrics", "runs", "engine", "models", "judges", "tasks"]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted(ROOT.glob("guider/*/*.py")), ids=lambda path: path.stem)
def test_a_layer_imports_only_those_below_it(path):
    level = LAYERS.index(path.parent.name)
    for package, *inside in imported_by(path):
        assert package not in ("maskgan", "absl")
        if package == "guider":
            assert inside[0] in LAYERS[: level + 1]
        if level < LAYERS.index("engine"):
            assert package not in ("tensorflow", "keras")
