import contextlib
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from guider import api
from guider.runs.folder import RunFolder
from guider.runs.workers import is_chief
from tests import replica_worker, toy
from tests.caption import toy as caption_toy


def run_workers(*argument_lists):
    """One process for each list, as a cluster on loopback."""
    with contextlib.ExitStack() as stack:
        holders = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in argument_lists
        ]
        cluster = {"worker": [f"127.0.0.1:{holder.getsockname()[1]}" for holder in holders]}
    workers = []
    try:
        for index, arguments in enumerate(argument_lists):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            extra = {"TF_CONFIG": config, "no_proxy": "127.0.0.1"} if len(holders) > 1 else {}
            environment = os.environ | extra | {"CUDA_VISIBLE_DEVICES": ""}
            line = [sys.executable, "-m", *map(str, arguments)]
            workers.append(subprocess.Popen(line, env=environment, cwd=toy.ROOT))
        assert [worker.wait(600) for worker in workers] == [0] * len(workers)
    finally:
        for worker in workers:
            worker.kill()


@pytest.mark.thorough
def test_two_workers_make_the_one_device_update(toy_file, reviews_file, tmp_path):
    outputs, files = [tmp_path / f"{index}.npz" for index in range(2)], (toy_file, reviews_file)
    run_workers(*(["tests.replica_worker", "multi_worker", o, *files, "gmgan"] for o in outputs))
    job = replica_worker.training("gmgan", replica_worker.cluster_of("one_device"), *files)
    alone = replica_worker.first_steps(job)
    for output in outputs:
        replica_worker.assert_same(np.load(output), "gmgan", alone)


def test_two_workers_run_every_stage_and_only_the_chief_writes(toy_options, toy_run, tmp_path):
    flags = toy.as_flags(toy_options | {"strategy": "multi_worker", "max_minutes": 600})
    run_workers(*(["guider.train", *flags, f"--run_dir={tmp_path / name}"] for name in "ab"))
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    results = RunFolder(tmp_path / "a").read_json("results.json")
    assert (results["finished"], results["replicas"]) == (True, 2)
    spread, alone = (
        RunFolder(run).read_checkpoint("pretrain")[0] for run in (tmp_path / "a", toy_run)
    )
    for name, weights in alone.items():
        np.testing.assert_allclose(spread[name], weights, atol=1e-4, err_msg=name)


@pytest.mark.thorough
def test_workers_may_read_their_data_through_tensorflow_and_share_one_folder(tmp_path):
    captions = caption_toy.write_data(tmp_path, 24)["train_file"]
    for index in range(24):
        caption_toy.picture(index).save(tmp_path / f"p{index}.jpg")
    options = {"train_file": captions, "images": tmp_path, "run_dir": tmp_path / "run"}
    options |= {"model": "ae", "hidden_size": 8, "min_count": 1, "strategy": "multi_worker"}
    line = ["tests.caption.worker", *toy.as_flags(options)]
    for steps in (1, 2):
        run_workers(*[[*line, f"--max_steps={steps}"]] * 2)
        assert RunFolder(tmp_path / "run").read_progress().stages["pretrain"].steps == steps


@pytest.mark.parametrize(
    ("cluster", "task", "expected"),
    [("worker", "worker 0", True), ("worker", "worker 1", False), ("chief", "chief 0", True),
     ("chief", "worker 0", False), ("worker", "evaluator 0", None)],
)  # fmt: skip
def test_there_is_one_chief(cluster, task, expected, monkeypatch):
    kind, index = task.split()
    config = {"cluster": {cluster: []}, "task": {"type": kind, "index": int(index)}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    if expected is None:
        with pytest.raises(api.UserError, match="takes no part"):
            api.train(dataset="emnlp", strategy="multi_worker")
    else:
        assert is_chief("multi_worker") == expected
