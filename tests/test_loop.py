"""The stage loop, on stages whose scores are scripted."""

import os
import signal
import time

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from guider.engine.cluster import Cluster
from guider.engine.layers import Linear
from guider.engine.loop import Trainer
from guider.engine.stage import Stage, Validation
from guider.errors import UserError
from guider.runs.folder import RunFolder
from guider.runs.settings import TrainingSettings

SAMPLES = [{"text": "**x** <b>\n# y"}]


class Counting(Stage):
    """Adds 1 to a weight in each step."""

    time_share, validate_every, optimizers = 1.0, 2, ()

    def __init__(self, name, model, scores, on_step=lambda step: None, loss=1.0):
        self.name, self.model, self.scores = name, model, scores
        self.steps, self.on_step, self.loss = 2 * len(scores), on_step, loss

    def step(self, step, fraction):
        self.model.bias.assign_add([1.0])
        self.on_step(step)
        return {"loss": tf.constant(self.loss)}

    batch = learn = None

    def validate(self, history):
        score = self.scores[len(history)]
        return Validation(score() if callable(score) else score, {"done": len(history)}, SAMPLES)


def run(path, *scripts, on_step=lambda step: None, loss=1.0, **options):
    model, settings, folder = Linear("m", 1, 1), TrainingSettings(**options), RunFolder(path)
    stages = [Counting(f"s{i}", model, scores, on_step, loss) for i, scores in enumerate(scripts)]
    Trainer(model, stages, folder, Cluster(settings), settings).run()
    return folder.read_results()["stages"]


def weight(path, checkpoint):
    return RunFolder(path).read_checkpoint(checkpoint)[0]["m.bias"][0]


def test_each_stage_starts_from_the_best_weights_of_the_last(tmp_path):
    stages = run(tmp_path, [1, 3, 2], [5, 4])
    assert [stage["best_step"] for stage in stages.values()] == [4, 2]
    assert (weight(tmp_path, "s0"), weight(tmp_path, "s1")) == (4, 6)


def test_a_stage_stops_once_its_patience_is_spent(tmp_path):
    assert run(tmp_path, [1, 2, 2, 1, 9], patience=2)["s0"]["steps"] == 8


def test_a_rejected_checkpoint_is_never_best(tmp_path):
    stages = run(tmp_path, [-1, None], [None, None])
    assert [stage["best_step"] for stage in stages.values()] == [2, None]
    assert RunFolder(tmp_path).choose_checkpoint(None, ("s0", "s1")) == "s0"
    assert weight(tmp_path, "latest") == 2


def test_rejected_weights_are_opened_only_by_name(tmp_path):
    run(tmp_path, [None])
    assert RunFolder(tmp_path).choose_checkpoint("latest", ("s0",)) == "latest"
    with pytest.raises(UserError, match="passed validation"):
        RunFolder(tmp_path).choose_checkpoint(None, ("s0",))


def test_max_steps_caps_each_stage_and_the_last_step_is_validated(tmp_path):
    stages = run(tmp_path, [1, 2, 3], [1, 2, 3], max_steps=3)
    assert [(stage["steps"], stage["best_step"]) for stage in stages.values()] == [(3, 3)] * 2


def test_max_minutes_is_shared_out(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    tick = lambda _: clock.__setitem__(0, clock[0] + 1)  # noqa: E731
    stages = run(tmp_path, range(500), range(500), on_step=tick, max_minutes=1)
    assert [stage["steps"] for stage in stages.values()] == [30, 30]


def test_the_checkpoint_is_saved_before_a_scorer_can_crash(tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(tmp_path, [1, lambda: 1 / 0])
    assert (weight(tmp_path, "s0"), weight(tmp_path, "latest")) == (2, 4)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_the_run_resumes(tmp_path, number):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, [1, 2, 3], on_step=lambda step: step == 2 and os.kill(os.getpid(), number))
    assert weight(tmp_path, "latest") == 3
    taken = []
    run(tmp_path, [1, 2, 3], on_step=taken.append)
    assert (taken, weight(tmp_path, "s0")) == ([3, 4, 5], 6)


def test_a_loss_that_is_not_finite_is_never_saved(tmp_path):
    with pytest.raises(UserError, match="finite"):
        run(tmp_path, [1], loss=np.nan)
    assert not RunFolder(tmp_path).has_checkpoint("latest")


def test_tensorboard_gets_losses_metrics_and_samples_as_plain_text(tmp_path):
    run(tmp_path, [1])
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert set(events.Tags()["tensors"]) == {"s0/loss", "s0_validation/done", "s0_samples"}
    (text,) = events.Tensors("s0_samples")[0].tensor_proto.string_val
    assert markdown_to_safe_html(text) == "<pre><code>**x** &lt;b&gt;\n# y\n</code></pre>"
