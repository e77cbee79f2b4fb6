"""A user's own reward, on the text job."""

import json
import math
import re

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from examples.reward import mentions_dog
from guider import api, evaluate, train
from guider.data.tokenizers import Tokenizer
from guider.runs.folder import RunFolder
from guider.runs.plugins import take_plugins
from tests import toy

pytestmark = pytest.mark.usefixtures("uncompiled")

REWARD_FILE = toy.ROOT / "examples/reward.py"
DOG = f"{REWARD_FILE}:mentions_dog"
BATCH = 32
MEASURES = ("reward", "policy_kl", "policy_loss", "nll")


def tiny_dog(texts):
    return 1e-7 * np.array(mentions_dog(texts))


def huge_dog(texts):
    return [1e6 * value - 1e9 for value in mentions_dog(texts)]


def red_words(texts):
    return [[float(word == "red") for word in text.split()] for text in texts]


def letters(texts):
    return [[len(word) for word in text.split()] for text in texts]


def share(word, run_dir, **options):
    return np.mean([word in text.split() for text in api.load(run_dir, **options).generate(500)])


def record(run_dir, stage="reinforce"):
    return RunFolder(run_dir).read_progress().stages[stage]


@pytest.fixture(scope="module")
def plain(toy_file):
    sizes = {"embedding_size": 16, "hidden_size": 32, "batch_size": BATCH}
    return sizes | {"train_file": toy_file, "tokenizer": "spaces", "precision": "float32"}


@pytest.fixture(scope="module")
def pretrained(plain, tmp_path_factory):
    return api.train(**plain, model="mle", run_dir=tmp_path_factory.mktemp("runs") / "mle")


@pytest.fixture(scope="module")
def scorer(pretrained):
    return api.load(pretrained)


@pytest.fixture(scope="module")
def steering(plain, pretrained):
    steps = {"policy_steps": 300, "validate_every": 150}
    return plain | steps | {"model": "reinforce", "init_from": pretrained}


@pytest.fixture(scope="module")
def steered(steering, tmp_path_factory):
    """The run of the example's command, and its log."""
    run_dir = tmp_path_factory.mktemp("runs") / "dog"
    flags = toy.as_flags(steering | {"reward": DOG, "run_dir": run_dir})
    done = toy.command("guider.train", *flags)
    assert done.returncode == 0, done.stderr
    return run_dir, done.stderr


def test_the_example_is_short_and_finds_whole_words():
    assert len(REWARD_FILE.read_text().splitlines()) < 15
    assert mentions_dog(["A Dog.", "a dogma", ""]) == [1, 0, 0]


def test_the_example_steers_and_keeps_the_grammar(steered, scorer):
    before, after = (run.generate(500) for run in (scorer, api.load(steered[0])))
    assert np.mean(mentions_dog(before)) < 0.3 and np.mean(mentions_dog(after)) > 0.85
    assert np.mean([text in toy.VALID for text in after]) > 0.8 and len(set(after)) > 200


@pytest.mark.parametrize("reward", toy.thorough([tiny_dog, huge_dog], but=[tiny_dog]))
def test_the_scale_of_a_reward_changes_nothing(reward, steered, steering, tmp_path):
    api.train(**steering, reward=reward, run_dir=tmp_path)
    assert share("dog", tmp_path) > 0.85
    for key in ("objective", "policy_kl"):
        ours, theirs = (record(path).best_metrics[key] for path in (tmp_path, steered[0]))
        assert ours == pytest.approx(theirs, abs=0.05)


def test_the_best_checkpoint_is_by_reward_less_the_penalty(steered):
    found = record(steered[0])
    assert found.best_step == max(found.validation, key=lambda row: row["objective"])["step"]
    start, best = found.validation[0]["reward"], found.best_metrics
    gain = (best["reward"] - start) / math.sqrt(start * (1 - start))
    penalty = api.load(steered[0]).settings.kl_weight * best["policy_kl"]
    assert penalty > 0.1 and best["objective"] == pytest.approx(gain - penalty, abs=0.02)


def test_a_larger_kl_weight_holds_the_policy_and_last_keeps_the_last(steered, steering, tmp_path):
    api.train(**steering, reward=mentions_dog, kl_weight=5, select_by="last", run_dir=tmp_path)
    held, free = record(tmp_path), record(steered[0])
    assert held.best_metrics["policy_kl"] < free.best_metrics["policy_kl"] / 4
    assert held.best_step == held.steps == 300


def test_weighted_and_per_word_rewards_steer_and_nll_selects_otherwise(steering, tmp_path):
    rewards = {red_words: 1, mentions_dog: -1}
    api.train(**steering, reward=rewards, select_by="nll", run_dir=tmp_path)
    found = record(tmp_path)
    assert found.best_step == min(found.validation[1:], key=lambda row: row["nll"])["step"]
    assert api.load(tmp_path).stage == "pretrain"
    last = api.load(tmp_path, checkpoint="latest").generate(500)
    assert np.mean([" red " in text for text in last]) > 0.7
    assert np.mean(mentions_dog(last)) < 0.07


def test_the_log_and_tensorboard_show_each_measure(steered):
    run_dir, log = steered
    for measure in MEASURES:
        assert re.search(rf"reinforce.*\b{measure}[ =]-?\d", log), measure
    events = EventAccumulator(str(run_dir / "tensorboard")).Reload()
    trained = {f"reinforce/{name}" for name in ("reward", "policy_kl", "policy_loss")}
    validated = {f"reinforce_validation/{name}" for name in ("reward", "policy_kl", "nll")}
    assert trained | validated <= set(events.Tags()["tensors"])


def test_evaluate_and_the_report_show_each_measure(steered, tmp_path, capsys):
    run_dir, _ = steered
    evaluate.main([f"--run_dir={run_dir}", f"--reward={DOG}", "--num_samples=50", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert scores["reward"] > 0.85 and scores["reward_name"] == "mentions_dog"
    assert scores["policy_kl"] == pytest.approx(record(run_dir).best_metrics["policy_kl"], abs=0.1)
    page = api.report(run_dir, output=tmp_path / "page.html").read_text()
    for measure in MEASURES:
        assert f">{scores[measure]:.3f}<" in page, measure


def test_evaluate_gives_the_recorded_reward_without_the_code(steered):
    scores = api.load(steered[0]).evaluate(num_samples=20, importance_samples=0)
    assert "reward" not in scores
    assert scores["validation_reward"] == record(steered[0]).best_metrics["reward"]


def test_another_reward_cannot_resume_a_run(steered, steering):
    def mentions_dog(texts):
        return [float("cat" in text) for text in texts]

    with pytest.raises(api.UserError, match="another reward of the same name"):
        api.train(**steering, reward=mentions_dog, run_dir=steered[0])
    with pytest.raises(api.UserError, match="other settings"):
        api.train(**steering, reward=red_words, run_dir=steered[0])


@pytest.mark.parametrize(
    "rule",
    [
        "len(text) in range(1, {})",
        "len(text) > {}000",
        "text in ('a', '{}')",
        "text in {{'a', '{}'}}",
        "any(word == '{}' for word in text.split())",
    ],
)
def test_an_edit_that_real_text_does_not_show_still_makes_another_reward(rule):
    def code(value):
        return code_of(rule.format(value))

    assert code(10) == code(10) != code(12)


def test_swapped_constants_make_another_reward():
    assert code_of("2.0 if 'cat' in text else 0.5") != code_of("0.5 if 'cat' in text else 2.0")


def code_of(rule):
    reward = eval(f"lambda texts: [float({rule}) for text in texts]")
    rewards = take_plugins({"reward": reward})[1].rewards
    return rewards.fingerprint([["dog"]], Tokenizer("spaces", False), None)["code"]


def test_gmgan_takes_it_in_place_of_the_discriminator(toy_options, tmp_path):
    options = {k: v for k, v in toy_options.items() if k != "discriminator_size"}
    options |= {"max_steps": 200, "validate_every": 200}
    api.train(**options, reward=mentions_dog, run_dir=tmp_path)
    assert list(RunFolder(tmp_path).read_progress().stages) == ["pretrain", "adversarial"]
    found = record(tmp_path, "adversarial")
    assert {"reward", "feature_reward"} <= found.training[-1].keys()
    assert found.validation[-1]["reward"] > found.validation[0]["reward"] + 0.3


def test_a_failing_reward_stops_after_a_save_and_the_run_goes_on(steering, tmp_path):
    faults = [
        (lambda values: 1 / 0, "raised ZeroDivisionError"),
        (lambda values: [*values[1:], math.nan], "returned nan"),
        (lambda values: values[1:], f"returned {BATCH - 1} values for {BATCH} texts"),
    ]
    batches = []

    def flaky(texts):
        if len(texts) == BATCH:
            batches.append(texts)
            if len(batches) == 3:
                return fault(mentions_dog(texts))
        return mentions_dog(texts)

    for number, (fault, problem) in enumerate(faults, 1):  # noqa: B007
        batches.clear()
        with pytest.raises(api.UserError, match=f"The reward flaky {problem}") as caught:
            api.train(**steering, reward=flaky, run_dir=tmp_path)
        assert any(repr(text) in str(caught.value) for text in batches[-1])
        saved = RunFolder(tmp_path).read_checkpoint("latest")
        assert (saved.stage, saved.step) == ("reinforce", 2 * number)


def test_a_reward_that_never_varies_is_refused(steering, tmp_path):
    with pytest.raises(api.UserError, match=r"gave 1 to all .* nothing to learn"):
        api.train(**steering, reward=lambda texts: [1] * len(texts), run_dir=tmp_path)


@pytest.mark.parametrize(
    "reward",
    [
        [(mentions_dog, 2), (red_words, -0.5)],
        {mentions_dog: 2, red_words: -0.5},
        f"2*{DOG}, -0.5*tests.test_rewards:red_words",
        [f"2*{DOG}", (red_words, -0.5)],
    ],
)
def test_each_way_to_write_weights(reward, scorer):
    (found,) = scorer.score(["a red dog sees us ."], reward=reward)
    assert found.token_rewards == [0, -0.5, 0, 0, 0, 0, 2]
    assert found.reward == 1.5


def test_a_reward_reads_text_as_it_is_printed_and_pays_a_words_last_token():
    tokens = ["my", "cat", "does", "n't", ",", "today", "."]  # my cat doesn't, today.
    (earned,) = take_plugins({"reward": letters})[1].rewards([tokens], Tokenizer("text"))
    assert earned.tokens.tolist() == [2, 3, 0, 0, 8, 0, 6]


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        (lambda texts: [1 / ("hen" not in t) for t in texts], "ZeroDivisionError.*'a hen'"),
        (lambda texts: [1, math.inf], "returned inf.*'a hen'"),
        (lambda texts: [1, None], "returned None.*'a hen'"),
        (lambda texts: [1, "good"], "returned 'good'.*'a hen'"),
        (lambda texts: [[1, 1], [1, 1, 1]], "returned 3 values for 2 words.*'a hen'"),
        (lambda texts: 1.0, "The reward <lambda>"),
    ],
)
def test_a_wrong_value_is_named_with_its_sample(reward, message, scorer):
    with pytest.raises(api.UserError, match=message):
        scorer.score(["a cat", "a hen"], reward=reward)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model=reinforce"], "needs your own --reward"),
        (["--model=mle", f"--reward={DOG}"], "--reward would have no effect"),
        (["--model=seqgan", f"--reward={DOG}"], "--reward would have no effect"),
        (["--select_by=reward"], "--select_by=reward needs a --reward"),
        (["--reward=mentions_dog"], "Yours is written file.py:name"),
        ([f"--reward={REWARD_FILE}:absent"], "Cannot load --reward"),
        ([f"--reward=much*{DOG}"], "weight of a reward must be a number"),
    ],
)
def test_a_wrong_flag_is_refused_before_training(flags, message, toy_file, tmp_path, capsys):
    given = [f"--train_file={toy_file}", f"--run_dir={tmp_path}/run", *flags]
    assert message in toy.refusal(train.main, given, capsys)
    assert not (tmp_path / "run").exists()
