"""The stage loop, on stages whose scores are scripted."""

import os
import signal
import time
from unittest.mock import ANY

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from guider.engine.cluster import Cluster
from guider.engine.logs import StepLogs
from guider.engine.loop import Trainer
from guider.engine.monitor import Monitor
from guider.engine.stage import Stage, Validation
from guider.errors import UserError
from guider.nn.layers import Linear
from guider.runs.folder import RunFolder
from guider.runs.settings import TrainingSettings

SAMPLES = [{"text": "**x** <b>\n# y"}]


class Counting(Stage):
    """Adds 1 to a weight in each step. It has a score for every second step."""

    time_share, validate_every, optimizers, rival = 1.0, 2, [], None

    def __init__(self, name, model, scores, on_step=lambda step: None, loss=1.0, start=None):
        self.name, self.model, self.scores = name, model, scores
        self.steps, self.on_step, self.value = 2 * len(scores), on_step, loss
        self.start, self.fractions = start, []
        self.validates_start = self.needs_reward_model = start is not None

    def step(self, step, fraction):
        self.model.bias.assign_add([1.0])
        self.fractions.append(fraction)
        self.on_step(step)
        return StepLogs(["loss"], [tf.constant([self.value])])

    batch = loss = None

    def validate(self, history):
        score = [self.start, *self.scores][len(history) + (not self.validates_start)]
        score = score() if callable(score) else score
        if isinstance(score, Validation):
            return score
        return Validation(score, {"done": len(history)}, SAMPLES)


def run(path, *scripts, on_step=lambda step: None, loss=1.0, start=None, seen=None, **options):
    """With a `start` score, the last stage is RL. The stages are added to `seen`."""
    model, settings, folder = Linear("m", 1, 1), TrainingSettings(**options), RunFolder(path)
    stages = [
        Counting(f"s{i}", model, scores, on_step, loss, start if i == len(scripts) - 1 else None)
        for i, scores in enumerate(scripts)
    ]
    if seen is not None:
        seen += stages
    Trainer(model, stages, folder, Cluster(settings), settings).run()
    return folder.read_progress().stages


def opened(path):
    return RunFolder(path).choose_checkpoint(None, ("s0", "s1"))


@pytest.fixture
def tick(monkeypatch):
    """As `on_step`, makes each step take a second, and all else no time."""
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    return lambda _: clock.__setitem__(0, clock[0] + 1)


def interrupt_at(doomed, also=lambda step: None):
    def on_step(step):
        also(step)
        if step == doomed:
            os.kill(os.getpid(), signal.SIGTERM)

    return on_step


def weight(path, checkpoint):
    return RunFolder(path).read_checkpoint(checkpoint)[0]["m.bias"][0]


def test_each_stage_starts_from_the_best_weights_of_the_last(tmp_path):
    stages = run(tmp_path, [1, 3, 2], [5, 4])
    assert [stage.best_step for stage in stages.values()] == [4, 2]
    assert (weight(tmp_path, "s0"), weight(tmp_path, "s1")) == (4, 6)


def test_a_stage_stops_once_its_patience_is_spent(tmp_path):
    assert run(tmp_path, [1, 2, 2, 1, 9], patience=2)["s0"].steps == 8


@pytest.mark.parametrize(("epoch_steps", "steps"), [(1, 6), (2, 6), (3, 8), (100, 10)])
def test_a_judge_stops_after_two_epochs_without_a_gain(tmp_path, epoch_steps, steps):
    model, settings, folder = Linear("m", 1, 1), TrainingSettings(), RunFolder(tmp_path)
    stage = Counting("s0", model, [9, 1, 1, 1, 1, 1, 1])
    stage.stop_when_overfitted(epoch_steps)
    Trainer(model, [stage], folder, Cluster(settings), settings).run()
    assert folder.read_progress().stages["s0"].steps == steps


def test_a_rejected_checkpoint_is_never_best(tmp_path):
    stages = run(tmp_path, [-1, None], [None, None])
    assert [stage.best_step for stage in stages.values()] == [2, None]
    assert RunFolder(tmp_path).choose_checkpoint(None, ("s0", "s1")) == "s0"
    assert RunFolder(tmp_path).read_checkpoint("latest")[:3] == (
        {"m.kernel": ANY, "m.bias": 6},
        "s1",
        4,
    )


def test_rejected_weights_are_opened_only_by_name(tmp_path):
    run(tmp_path, [None])
    assert RunFolder(tmp_path).choose_checkpoint("latest", ("s0",)) == "latest"
    with pytest.raises(UserError, match="passed validation"):
        RunFolder(tmp_path).choose_checkpoint(None, ("s0",))


def test_max_steps_caps_each_stage_and_the_last_step_is_validated(tmp_path):
    stages = run(tmp_path, [1, 2, 3], [1, 2, 3], max_steps=3)
    assert [(stage.steps, stage.best_step) for stage in stages.values()] == [(3, 3)] * 2


def test_max_minutes_is_shared_out(tmp_path, tick):
    stages = run(tmp_path, range(500), range(500), on_step=tick, max_minutes=1)
    assert [stage.steps for stage in stages.values()] == [30, 30]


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
    assert set(events.Tags()["tensors"]) == {
        "s0/loss", "s0_validation/done", "s0_samples", "final/done", "_hparams_/session_start_info",
    }  # fmt: skip
    (text,) = events.Tensors("s0_samples")[0].tensor_proto.string_val
    assert markdown_to_safe_html(text) == "<pre><code>**x** &lt;b&gt;\n# y\n</code></pre>"


def test_latest_holds_the_last_weights_under_their_own_step(tmp_path):
    run(tmp_path, [3, 2, 1])
    assert [RunFolder(tmp_path).read_checkpoint(n).step for n in ("s0", "latest")] == [2, 6]
    assert [weight(tmp_path, name) for name in ("s0", "latest")] == [2, 6]


@pytest.mark.parametrize(("start", "expected"), [(4, "s1"), (5, "s1"), (6, "s0")])
def test_rl_is_opened_unless_it_is_worse_than_its_start(tmp_path, start, expected):
    run(tmp_path, [1], [5, 4], start=start)
    assert (opened(tmp_path), weight(tmp_path, "s1")) == (expected, 4)


def test_a_budget_past_all_reason_is_no_limit(tmp_path):
    assert run(tmp_path, [1, 2, 3], max_minutes=1e308)["s0"].steps == 6


def test_a_timed_resume_keeps_to_the_schedule(tmp_path, tick):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, range(500), on_step=interrupt_at(40, tick), max_minutes=1)
    run(tmp_path, range(500), on_step=tick, max_minutes=1, seen=(stages := []))
    assert stages[0].fractions == pytest.approx([step / 60 for step in range(41, 60)])


def discriminator(reliable_from):
    return [Validation(i, {}, reliable=2 * (i + 1) >= reliable_from) for i in range(500)]


@pytest.mark.parametrize(
    ("reliable_from", "steps"), [(20, [30, 30]), (40, [45, 15]), (99, [45, 0])]
)
def test_a_discriminator_at_chance_takes_more_time_and_failing_that_rl_is_skipped(
    tmp_path, tick, reliable_from, steps
):
    scripts = discriminator(reliable_from), range(1, 500)
    stages = run(tmp_path, *scripts, start=0, on_step=tick, max_minutes=1)
    assert [stage.steps for stage in stages.values()] == steps
    assert ("no better than chance" in (stages["s1"].skipped or "")) == (steps[1] == 0)
    later = run(tmp_path, *scripts, start=0, on_step=tick, max_minutes=4)["s1"]
    assert (later.skipped, opened(tmp_path)) == (None, "s1")


def spoil(path, how):
    if how == "deleted":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:200])


@pytest.mark.parametrize("how", ["cut", "deleted"])
@pytest.mark.parametrize("results_too", [False, True])
def test_without_latest_a_run_goes_on_from_its_newest_whole_checkpoint(tmp_path, how, results_too):
    def on_step(step):
        taken.append(step)
        if len(taken) == 9:
            os.kill(os.getpid(), signal.SIGTERM)

    taken, scripts = [], ([2, 1], [9, 1, 1])
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, *scripts, on_step=on_step)
    for name in ["checkpoints/latest.npz", "results.json"][: 1 + results_too]:
        spoil(tmp_path / name, how)
    stages = run(tmp_path, *scripts, on_step=on_step)
    assert taken[9:] == [2, 3, 4, 5]
    assert (weight(tmp_path, "s0"), weight(tmp_path, "s1"), stages["s1"].best_score) == (2, 4, 9)


def test_a_damaged_best_checkpoint_is_made_again_from_latest(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, [9, 2, 1], on_step=interrupt_at(2))
    spoil(tmp_path / "checkpoints/s0.npz", "cut")
    assert run(tmp_path, [9, 2, 1])["s0"].best_step == weight(tmp_path, "s0") == 4


def test_a_larger_cap_goes_on_from_the_best_step_and_later_stages_start_again(tmp_path):
    run(tmp_path, [1, 2, 3], [5, 6, 7], start=0, max_steps=2)
    stages = run(tmp_path, [1, 2, 3], [5, 6, 7], start=0, max_steps=4, on_step=(taken := []).append)
    assert taken == [2, 3, 0, 1, 2, 3]
    assert [weight(tmp_path, name) for name in stages] == [4, 8]
    assert [weight(tmp_path / "earlier/1", name) for name in stages] == [2, 4]
    run(tmp_path, [1, 2, 3], [5, 6, 7], start=0, max_steps=4, on_step=taken.append)
    assert len(taken) == 6


def test_a_longer_last_stage_leaves_the_earlier_ones_alone(tmp_path):
    run(tmp_path, [1], [5], start=0)
    run(tmp_path, [1], [5, 6], start=0, max_steps=9, on_step=(taken := []).append)
    assert (taken, weight(tmp_path, "s1")) == ([2, 3], 6)


def test_a_larger_budget_is_spent_and_the_same_one_is_not(tmp_path, tick):
    for minutes in (1, 1, 2):
        stages = run(tmp_path, range(500), range(500), on_step=tick, max_minutes=minutes)
        assert sum(stage.seconds for stage in stages.values()) == 60 * minutes
    assert [path.name for path in tmp_path.glob("earlier/*")] == ["1"]


def test_further_training_that_is_worse_replaces_nothing(tmp_path):
    run(tmp_path, [1, 2], [9, 9], start=0, max_steps=2)
    stages = run(tmp_path, [1, 2], [3, 4], start=0, max_steps=4)
    assert (opened(tmp_path), weight(tmp_path, "s1"), stages["s1"].best_score) == ("s1", 4, 9)
    assert stages["s1"].best_is_earlier


def test_a_second_attempt_has_patience_while_it_catches_up(tmp_path):
    run(tmp_path, [1, 2], [4], max_steps=2)
    assert run(tmp_path, [1, 2], [1, 2, 3, 5], patience=1)["s1"].best_score == 5


def test_old_rl_gives_way_to_pretraining_that_has_overtaken_it(tmp_path):
    run(tmp_path, [1, 2], [3], start=2, max_steps=2)
    run(tmp_path, [1, 2], [4], start=5)
    assert (opened(tmp_path), weight(tmp_path, "s0")) == ("s0", 4)


def test_a_quiet_stage_writes_nothing_to_the_callers_tensorboard(tmp_path):
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        monitor = Monitor("judge", 0, 1, None)
        monitor.trained(1, {"loss": 1.0})
        monitor.validated(1, Validation(0.0, {"loss": 1.0}))
    assert b"judge" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())
