"""No setting is accepted and then ignored."""

import pytest

from guider.runs.options import Options
from guider.runs.settings import TrainingSettings
from guider.runs.setup import Request
from tests.jobs import JOBS

pytestmark = pytest.mark.usefixtures("uncompiled")

OTHERS = "seqgan", "mle", "leakgan", "rankgan", "maligan", "gsgan", "textgan", "cot", "vae"
FURTHER = [
    *(("text", {"model": model}) for model in OTHERS),
    ("text", {"reward": "feature"}),
    ("caption", {"model": "ae", "features": "resnet"}),
    ("style", {"policy_steps": 0}),
    ("style", {"feature_reward": True, "soft_steps": 1}),
    *(("style", {"model": model}) for model in ("no_guider", "vae", "cross_align", "cvae")),
]
VARIANTS = [(job, {}) for job in JOBS]
VARIANTS += [pytest.param(*variant, marks=pytest.mark.thorough) for variant in FURTHER]
# These say where things are, and are read only if the data is there.
PLACES = {"task", "data_dir", "extractor", "images"}
NAMES_OF_CODE = {"user_reward"}  # for the record only


@pytest.mark.parametrize(("name", "changes"), VARIANTS, ids=str)
def test_training_reads_every_setting_that_it_accepts(name, changes, tmp_path, monkeypatch):
    read, kinds, bookkeeping = set(), [], [0]

    def watched(self, key):
        if issubclass(type(self), TrainingSettings) and not bookkeeping[0]:
            read.add(key)
            kinds.append(self)
        return object.__getattribute__(self, key)

    def unwatched(method):
        def quietly(*arguments, **keywords):
            bookkeeping[0] += 1
            try:
                return method(*arguments, **keywords)
            finally:
                bookkeeping[0] -= 1

        return quietly

    for method in ("__init__", "lasting", "lengths"):
        monkeypatch.setattr(Options, method, unwatched(getattr(Options, method)))
    monkeypatch.setattr("guider.runs.setup.Request.__init__", unwatched(Request.__init__))
    job = JOBS[name]
    options = job.options(tmp_path) | changes | {"hidden_size": 8, "batch_size": 8, "max_steps": 1}
    options |= {"features": changes.get("features", "tags")} if name == "caption" else {}
    monkeypatch.setattr(Options, "__getattribute__", watched, raising=False)
    job.api.train(**options, run_dir=tmp_path / "run")
    bookkeeping[0] += 1
    accepted = kinds[-1].lasting().keys() - kinds[-1].unused().keys()
    assert sorted(accepted - read - PLACES - NAMES_OF_CODE) == []
