"""The notebook's cells run in order, with toy data in place of its settings."""

import json
import re

from guider.jobs.text.settings import TextSettings
from tests import toy

NOTEBOOK = toy.ROOT / "examples/quickstart.ipynb"
INSTALL, *CELLS = (c for c in json.loads(NOTEBOOK.read_text())["cells"] if c["cell_type"] == "code")
TOY = {
    "train_file": toy.SENTENCES,
    "hidden_size": 16,
    "embedding_size": 12,
    "batch_size": 32,
    "max_steps": 60,
}


def test_it_installs_this_project_with_an_extra_that_exists():
    found = re.fullmatch(r'%pip install --quiet "(.*)\[(\w+)\]"', "".join(INSTALL["source"]))
    assert f'"{found[2]}":' in (NOTEBOOK.parent / found[1] / "setup.py").read_text()


def test_its_cells_go_from_text_to_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in CELLS:
        exec("".join(cell["source"]), names)
        if "parameters" in cell["metadata"].get("tags", []):
            TextSettings.create(names["settings"])  # refuses any that is unknown
            names["settings"] = TOY
    assert len(names["samples"]) == len(names["steered"]) == 10
    assert sum(names["brevity"](names["steered"])) > sum(names["brevity"](names["samples"]))
