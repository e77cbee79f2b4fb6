"""The synthetic oracle, and runs on its text."""

import shutil

import numpy as np
import pytest

from guider import api
from guider.errors import UserError
from guider.jobs.text import datasets
from guider.jobs.text.oracle import LENGTH, PARAMETERS, Oracle
from tests import toy


def test_the_standard_oracle_scores_its_own_samples_as_published(data_dir):
    oracle = Oracle.standard(data_dir / "oracle")
    samples = oracle.sample(600, seed=0)
    assert oracle.nll(samples) == pytest.approx(5.75, abs=0.06)
    assert oracle.nll([words[::-1] for words in samples[:100]]) > 10


def test_another_pickle_is_never_opened(tmp_path):
    (tmp_path / PARAMETERS.name).write_bytes(b"not a pickle")
    with pytest.raises(UserError, match="is not the standard oracle"):
        Oracle.standard(tmp_path)


@pytest.mark.usefixtures("uncompiled")
def test_a_run_is_scored_by_the_oracle_at_each_temperature(tmp_path, monkeypatch):
    random, size = np.random.default_rng(0), 4
    shapes = {
        "embedding": (300, size), "input": (size, 4 * size), "recurrent": (size, 4 * size),
        "gate_bias": 4 * size, "kernel": (size, 300), "bias": 300,
    }  # fmt: skip
    oracle = Oracle({name: 2 * random.normal(size=shape) for name, shape in shapes.items()})
    monkeypatch.setattr(Oracle, "standard", lambda folder: oracle)
    monkeypatch.setattr(datasets, "ORACLE_SIZES", {"train": 300, "valid": 40, "test": 40})
    options = toy.tiny(model="seqgan", dataset="oracle", data_dir=tmp_path / "data")
    options |= {"epochs": 1, "discriminator_pretrain_steps": 2, "adversarial_steps": 2}
    folder = api.train(**options, max_steps=60, run_dir=tmp_path / "run")
    shutil.rmtree(tmp_path / "data")
    run = api.load(folder, "text", checkpoint="adversarial")
    assert len(run.stored.vocabulary.words) == 300
    samples = [text.split() for text in run.generate(100)]
    assert set(map(len, samples)) == {LENGTH}
    scores = run.evaluate(num_samples=100, sweep=True, temperatures="0.5")
    cool, plain = scores["sweep"]
    assert plain["nll_oracle"] == oracle.nll(samples) > scores["real_text"]["nll_oracle"]
    assert cool["nll_oracle"] < plain["nll_oracle"] and cool["nll_test"] > plain["nll_test"]
    held_out = run.score(map(" ".join, run.stored.sentences("test")))
    expected = -np.mean([x.log_likelihood for x in held_out]) / LENGTH
    assert plain["nll_test"] == scores["nll"] == pytest.approx(expected)
    assert scores["unknown_share"] == 0
    assert "nll_test" not in run.evaluate(num_samples=10, top_p=0.9)
