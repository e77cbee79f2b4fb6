import gc
import logging
import os
import shutil
import signal
from pathlib import Path

import pytest

import guider  # noqa: F401 (it quietens TensorFlow)
from tests import compiling, toy
from tests.caption import toy as caption_toy
from tests.maskgan.toy import write_reviews
from tests.style import toy as style_toy

# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # the tests demand equal bits
# Toy models spend their time being compiled, not run.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0"
    " --xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters",
)
# Toy models gain nothing from more, and the tests run in parallel.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all of TensorFlow's modules
    gc.set_threshold(100_000)  # tracing makes many objects, and little garbage


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("GUIDER_DATA_DIR"):
        pytest.skip("needs GUIDER_DATA_DIR")
    return Path(os.environ["GUIDER_DATA_DIR"]).resolve()


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    return toy.write_corpus(tmp_path_factory.mktemp("corpus") / "toy.txt")


@pytest.fixture(scope="session")
def toy_options(toy_file):
    return {**toy.TINY, "train_file": toy_file, "max_steps": 12, "validate_every": 6}


@pytest.fixture(scope="session")
def toy_run(toy_options, tmp_path_factory):
    """A finished GMGAN run. Tests must not change it."""
    from guider import api

    with compiling.steps(compiled=True):
        return api.train(**toy_options, run_dir=tmp_path_factory.mktemp("runs") / "toy")


@pytest.fixture(scope="module")
def uncompiled():
    with compiling.steps(compiled=False):
        yield


@pytest.fixture(scope="session")
def caption_files(tmp_path_factory):
    return caption_toy.write_data(tmp_path_factory.mktemp("captions"))


@pytest.fixture(scope="session")
def style_files(tmp_path_factory):
    return style_toy.write_files(tmp_path_factory.mktemp("styles"))


@pytest.fixture(scope="session")
def reviews_file(tmp_path_factory):
    return write_reviews(tmp_path_factory.mktemp("reviews") / "reviews.csv")


@pytest.fixture
def stored_runs(tmp_path):
    """A copy, since scoring a run adds to its folder."""
    return shutil.copytree(toy.ROOT / "tests/stored_runs/format_1", tmp_path / "stored")


@pytest.fixture
def small_judges(monkeypatch):
    """For tests of how a text run's judged scores are reported."""
    for name, value in {"_SIZE": 64, "_REVERSE_SIZE": 8, "_LEAST_REVERSE_STEPS": 1}.items():
        monkeypatch.setattr(f"guider.jobs.text.judges.{name}", value)


@pytest.fixture(autouse=True)
def _loggers_as_they_were():
    """A command's `main` logs to the standard error of its moment, which pytest then closes."""
    loggers = list(map(logging.getLogger, ("guider", "maskgan")))
    before = [(list(logger.handlers), logger.propagate, logger.level) for logger in loggers]
    yield
    for logger, state in zip(loggers, before, strict=True):
        logger.handlers, logger.propagate, level = state
        logger.setLevel(level)
