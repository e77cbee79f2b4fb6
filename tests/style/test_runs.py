"""Whole style-transfer runs."""

import io
import json
import re
import shutil
import sys

import numpy as np
import pytest

from guider import api, evaluate, train, transfer
from guider.errors import UserError
from guider.jobs.style.stages import Pretraining, TransferTraining
from guider.runs.folder import RunFolder
from tests import toy as text_toy
from tests.style import toy

pytestmark = pytest.mark.usefixtures("uncompiled")

JUDGING = {"judge_steps": 150}


@pytest.fixture(scope="module")
def options(style_files):
    quick = {
        "critic_steps": 200,
        "least_pretrain_steps": 350,
        "learning_rate": 0.01,
        "policy_steps": 10,
    }
    return toy.TINY | style_files | quick | {"validate_every": 1000}


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    return api.load(api.train(**options, run_dir=tmp_path_factory.mktemp("runs") / "style"))


def test_each_style_is_reached_and_the_rest_is_kept(run):
    for target, markers in toy.MARKERS.items():
        lines = run.transfer(
            ["Our fish seems vile today.", "the tea is super ."], to=target.upper()
        )
        assert lines[0] in [f"Our fish seems {word} today." for word in markers]
        assert lines[1].split()[3].strip(".") in markers


def test_kept_words_stay_in_the_command_and_in_scoring(run, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Our tea at 2 seems vile.")))
    transfer.main([f"--run_dir={run.run_dir}", "--to=glad", "--keep=vile,awful"])
    assert {"Our", "tea", "at", "2", "seems", "vile"} <= set(
        re.findall(r"\w+", capsys.readouterr().out)
    )
    markers = [word for words in toy.MARKERS.values() for word in words]
    free, held = (run.evaluate(**JUDGING, keep=keep) for keep in ([], markers))
    assert free["facts_kept"] == free["neutral_kept"] == 1
    assert held["source_bleu"] > free["source_bleu"] + 20


def test_the_command_writes_a_line_for_each_line(run, monkeypatch, capsys):
    lines = [
        "",
        "The Zoë is awful.",
        "  ",
        "That tea was fine for 47 people. Our cake is vile.",
        "",
    ]
    data = "".join(line + "\r\n" for line in lines).encode("utf-16")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    transfer.main([f"--run_dir={run.run_dir}", "--to=glad"])
    assert capsys.readouterr().out.replace("super", "great").splitlines() == [
        "",
        "The Zoë is great.",
        "",
        "That tea was great for 47 people. Our cake is great.",
        "",
    ]


def test_mistakes_get_one_line(run, tmp_path, capsys):
    (tmp_path / "a").write_text("one line\n")
    for main, argument, message in [
        (transfer.main, "--to=sad", "Unknown style 'sad'. This run's styles: angry, calm, glad"),
        (transfer.main, "--checkpoint=pretrain", "Give the style"),
        (evaluate.main, f"--samples={tmp_path}/a", "one file for each source style"),
        (evaluate.main, "--samples=" + ",".join([f"{tmp_path}/a"] * 3), "a has 1 lines, for"),
    ]:
        assert message in text_toy.refusal(main, [f"--run_dir={run.run_dir}", argument], capsys)
    with pytest.raises(UserError, match="not one string"):
        run.transfer("the tea is fine .", to="glad")


def test_our_files_and_a_copier_stand_under_the_same_judge(run, tmp_path, capsys):
    ours = run.evaluate(**JUDGING, export=tmp_path / "ours")
    assert min(ours["accuracy"], ours["judge_accuracy"]) > 0.95
    assert ours["length_ratio"] == pytest.approx(1, abs=0.05)
    files = ",".join(f"{tmp_path}/ours.{name}" for name in toy.MARKERS)
    evaluate.main(
        [f"--run_dir={run.run_dir}", f"--samples={files}", "--json", *text_toy.as_flags(JUDGING)]
    )
    assert json.loads(capsys.readouterr().out).items() <= ours.items()
    sentences, labels, _ = run.stored.sources("test")
    for label, name in enumerate(toy.MARKERS, 1):
        lines = [" ".join(sentences[row]) + "\n" for row in np.flatnonzero(labels == label)]
        (tmp_path / f"ours.{name}").write_text("".join(lines))
    copier = run.evaluate(**JUDGING, samples=files)
    assert (copier["accuracy"], copier["source_bleu"]) == (0, pytest.approx(100))
    assert copier["perplexity"] == copier["source_perplexity"]
    judges, own = (
        RunFolder(path).read_checkpoint("latest")[0]
        for path in (run.run_dir / "judges", run.run_dir)
    )
    assert not judges.keys() & own.keys()


def test_json_lines_have_each_transfers_source_and_score(run, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"The tea is vile.\n\n")))
    transfer.main([f"--run_dir={run.run_dir}", "--to=calm", "--json"])
    first, blank = map(json.loads, capsys.readouterr().out.splitlines())
    assert [first["output"]] == run.transfer([first["input"]], to="calm") != [first["input"]]
    assert 0.5 < first["score"] <= 1
    assert blank == {"input": "", "output": "", "score": None}


def test_your_own_sources_and_references_are_scored(run, tmp_path):
    sources = ["The tea is vile today.", "Our soup was okay at home!"]
    written = run.transfer(sources, to="glad")
    own = JUDGING | {"sources": sources, "to": "glad"}
    scores = run.evaluate(**own, references=[sources, written], export=tmp_path / "out")
    assert (scores["accuracy"], scores["reference_bleu"]) == (1, pytest.approx(100))
    assert (tmp_path / "out").read_text().splitlines() == written
    copier = run.evaluate(**own, samples=[sources], references=[written])
    assert (copier["accuracy"], copier["source_bleu"]) == (0, pytest.approx(100))
    assert copier["reference_bleu"] < 70
    run.evaluate(**JUDGING, export=tmp_path / "held")
    files = [tmp_path / f"held.{style}" for style in run.styles]
    assert run.evaluate(**JUDGING, references=files)["reference_bleu"] == pytest.approx(100)


@pytest.mark.thorough
def test_a_broken_run_ends_with_the_same_weights(run, options, tmp_path, monkeypatch):
    breaks = {Pretraining: 30, TransferTraining: 4}
    text_toy.train_with_breaks(lambda: api.train(**options, run_dir=tmp_path), breaks, monkeypatch)
    np.testing.assert_equal(
        *(RunFolder(path).read_checkpoint("transfer") for path in (tmp_path, run.run_dir))
    )


@pytest.mark.thorough
def test_your_reward_gets_each_transfers_source_and_steers_it(run, options, tmp_path):
    seen = []

    def plain(transfers):
        """Each style has two markers, and this prefers the first."""
        return [any(first in text for first, _ in toy.MARKERS.values()) for text in transfers]

    def watching(transfers, sources):
        seen.extend(zip(transfers, sources, strict=True))
        return plain(transfers)

    steering = {"policy_steps": 40, "policy_learning_rate": 0.005}
    api.train(**options | steering, reward=watching, init_from=run.run_dir, run_dir=tmp_path)
    assert np.mean([text.split()[:2] == source.split()[:2] for text, source in seen]) > 0.9
    assert RunFolder(tmp_path).read_progress().stages["transfer"].validation[0]["reward"] < 0.7
    scores = api.load(tmp_path).evaluate(judge_steps=1, reward=plain)
    assert min(scores["reward"], scores["validation_reward"]) > 0.85
    assert scores["policy_kl"] > 0


@pytest.mark.parametrize("dataset", ["yelp", "yelp_shen"])
def test_the_papers_model_trains_on_yelps_layout(dataset, tmp_path):
    folder = tmp_path / dataset
    folder.mkdir()
    for number, name in enumerate(["angry", "glad"]):
        lines = toy.sentences(name)
        for split, part in (("train", lines[40:]), ("dev", lines[:20]), ("test", lines[20:40])):
            (folder / f"sentiment.{split}.{number}").write_text("\n".join(part))
        for writer in range(4):
            shutil.copy(folder / f"sentiment.test.{number}", folder / f"reference{writer}.{number}")
    small = toy.TINY | {"max_steps": 2, "data_dir": tmp_path, "run_dir": tmp_path / "run"}
    train.main(text_toy.flags_in("paper/style") + text_toy.as_flags(small | {"dataset": dataset}))
    run = api.load(tmp_path / "run", checkpoint="latest")
    assert (run.stage, run.styles) == ("transfer", ["negative", "positive"])
    expected = [[words] * 4 for words in run.stored.sources("test").sentences]
    assert run.stored.references("test") == (expected if dataset == "yelp" else [])
