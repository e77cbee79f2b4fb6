"""What every method must do. One that joins the table of methods is tested here at once."""

import numpy as np
import pytest

from guider import api
from guider.engine.stage import Stage
from guider.runs.folder import RunFolder
from tests import compiling, replica_worker, toy
from tests.jobs import METHODS

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.fixture(scope="module", params=METHODS)
def method(request, toy_file, tmp_path_factory):
    """Its options, and a finished run."""
    steps = {"train_file": toy_file, "max_steps": 6, "validate_every": 3}
    options = toy.tiny(**METHODS[request.param], **steps)
    return options, api.train(**options, run_dir=tmp_path_factory.mktemp(request.param))


def test_it_trains_every_stage(method):
    options, path = method
    progress = RunFolder(path).read_progress()
    assert progress.finished
    assert list(progress.stages) == opened(*method).settings.stage_names
    assert {record.steps for record in progress.stages.values()} == {options["max_steps"]}


def test_it_resumes_to_the_same_weights(method, tmp_path, monkeypatch):
    options, path = method
    *_, last = RunFolder(path).read_progress().stages
    breaks, step = [4], Stage.step

    def breaking(stage, index, fraction):
        if stage.name == last and [index] == breaks:
            breaks.clear()
            toy.terminate()
        return step(stage, index, fraction)

    monkeypatch.setattr(Stage, "step", breaking)
    with pytest.raises(KeyboardInterrupt):
        api.train(**options, run_dir=tmp_path)
    api.train(**options, run_dir=tmp_path)
    resumed, unbroken = (RunFolder(run).read_checkpoint("latest") for run in (tmp_path, path))
    np.testing.assert_equal(resumed.arrays, unbroken.arrays)


def opened(options, path):
    own = {"model": options["model"]} if ":" in options["model"] else {}
    return api.load(path, checkpoint="latest", **own)


def test_it_loads_samples_and_scores(method):
    run = opened(*method)
    texts = run.generate(20, seed=1)
    assert texts == run.generate(20, seed=1) != run.generate(20, seed=2)
    assert set(" ".join(texts).split()) <= set(" ".join(toy.SENTENCES).split())
    assert 0 < run.evaluate(num_samples=20)["nll"] < np.log(len(run.stored.vocabulary)) + 0.5
    short, long = run.score(["a cat .", "a cat " * 8])
    assert long.log_likelihood < short.log_likelihood < 0


@pytest.fixture(scope="module")
def on_two_replicas(toy_file, reviews_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("replicas") / "found.npz"
    arguments = path, toy_file, reviews_file, *replica_worker.NAMES
    done = toy.command("tests.replica_worker", "mirrored", *arguments)
    assert done.returncode == 0, done.stderr
    return np.load(path)


@pytest.mark.parametrize("name", replica_worker.NAMES)
def test_it_compiles_whole_and_two_replicas_make_the_same_update(
    name, on_two_replicas, toy_file, reviews_file
):
    cluster = replica_worker.cluster_of("one_device")
    with compiling.steps(compiled=True):
        job = replica_worker.training(name, cluster, toy_file, reviews_file)
        replica_worker.assert_same(on_two_replicas, name, replica_worker.first_steps(job))
    assert all(map(toy.compiles_whole, job.stages))
