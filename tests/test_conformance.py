"""What every method must do. One that joins the table of methods is tested here at once."""

import functools
import shutil
from unittest import mock

import numpy as np
import pytest

from guider import api
from guider.engine.stage import Stage
from guider.runs.folder import RunFolder
from tests import compiling, replica_worker, toy
from tests.jobs import METHODS

pytestmark = pytest.mark.usefixtures("uncompiled")
_ALWAYS = {"gmgan", "textgan"}  # whose losses need the whole batch in different ways
_LIKE_OTHERS = {"mle", "vae", "vae_g", "no_code", "seqgan", "maligan", "gsgan", "gated_logits"}


@pytest.fixture(scope="module", params=toy.thorough(METHODS, but=METHODS.keys() - _LIKE_OTHERS))
def method(request, toy_file, tmp_path_factory):
    """Its options, and a finished run. Beside it is what a kill near its end would leave."""
    path, step = tmp_path_factory.mktemp(request.param) / "run", Stage.step

    def copying(stage, index, fraction):
        if index == 4:
            shutil.rmtree(killed := path.with_name("killed"), ignore_errors=True)
            shutil.copytree(path, killed)
        return step(stage, index, fraction)

    steps = {"train_file": toy_file, "max_steps": 6, "validate_every": 3, "generator_steps": 2}
    options = toy.tiny(**METHODS[request.param], **steps)
    with mock.patch.object(Stage, "step", copying):
        return options, api.train(**options, run_dir=path)


def test_it_trains_every_stage(method):
    options, path = method
    progress = RunFolder(path).read_progress()
    assert progress.finished
    assert list(progress.stages) == opened(*method).settings.stage_names
    assert {record.steps for record in progress.stages.values()} == {options["max_steps"]}


def test_it_resumes_to_the_same_weights(method):
    options, path = method
    killed = RunFolder(path.with_name("killed"))
    assert killed.read_checkpoint("latest").step == 3
    api.train(**options, run_dir=killed.path)
    resumed, unbroken = (run.read_checkpoint("latest") for run in (killed, RunFolder(path)))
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
def on_one_device(toy_file, reviews_file):
    """From a name to whether each stage compiled whole, and the state after its first steps."""

    @functools.cache
    def first_steps(name):
        cluster = replica_worker.cluster_of("one_device")
        with compiling.steps(compiled=True):
            job = replica_worker.training(name, cluster, toy_file, reviews_file)
            state = replica_worker.first_steps(job)
        return list(map(toy.compiles_whole, job.stages)), state

    return first_steps


# Their steps are another's, or a test of their learning sees them compile.
_COMPILED_ELSEWHERE = {
    "mle",
    "vae_g",
    "maligan",
    "style",
    "cvae",
    "cross_align",
    "gated_logits",
    "teacher_reinforce",
    "pretrained",
}


@pytest.mark.parametrize(
    "name", toy.thorough(replica_worker.NAMES, but=set(replica_worker.NAMES) - _COMPILED_ELSEWHERE)
)
def test_it_compiles_whole(name, on_one_device):
    assert all(on_one_device(name)[0])


@pytest.mark.parametrize(
    "name", toy.thorough(replica_worker.NAMES, but=["teacher_reinforce", "pretrained"])
)
def test_it_runs_in_bfloat16(name, toy_file, reviews_file):
    """XLA may rearrange a product into a form that a processor has no kernel for."""
    with compiling.steps(compiled=True):
        cluster = replica_worker.cluster_of("one_device", "bfloat16")
        job = replica_worker.training(name, cluster, toy_file, reviews_file)
        assert all(np.isfinite(x).all() for x in replica_worker.first_steps(job).values())
    assert all(map(toy.compiles_whole, job.stages))


@pytest.mark.parametrize(
    "names",
    [_ALWAYS, pytest.param(set(replica_worker.NAMES) - _ALWAYS, marks=pytest.mark.thorough)],
    ids=["some", "others"],
)
def test_two_replicas_make_the_same_update(names, on_one_device, toy_file, reviews_file, tmp_path):
    arguments = tmp_path / "found.npz", toy_file, reviews_file, *sorted(names)
    done = toy.command("tests.replica_worker", "mirrored", *arguments)
    assert done.returncode == 0, done.stderr
    for name in names:
        replica_worker.assert_same(np.load(arguments[0]), name, on_one_device(name)[1])
