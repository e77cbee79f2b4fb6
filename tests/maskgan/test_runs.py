"""Whole runs, through the Python interface and the commands."""

import importlib
import io
import json
import re
import sys

import numpy as np
import pytest

from guider.data.examples import read_examples
from guider.data.labelled import Windows
from guider.runs.folder import RunFolder
from maskgan import api
from maskgan.settings import STAGES
from tests.maskgan import toy
from tests.toy import as_flags, command

HOT = 4.0  # a temperature at which the toy model makes many mistakes


@pytest.fixture(scope="module")
def trained(review_run):
    return api.load(review_run)


def main(name):
    return importlib.import_module(f"maskgan.{name}").main


def test_each_stage_hands_its_weights_on(review_run):
    lm, generator, discriminator, adversarial = (
        RunFolder(review_run).read_checkpoint(s)[0] for s in STAGES
    )

    def changed(before, after):
        weights = [name for name in before if ":" not in name]  # and not an optimiser's state
        return {name.split(".")[0] for name in weights if (before[name] != after[name]).any()}

    np.testing.assert_array_equal(lm["generator.decoder.gru0.kernel"], lm["lm.gru0.kernel"])
    assert changed(lm, generator) == {"generator"}
    assert changed(generator, discriminator) == {"discriminator", "critic"}
    assert changed(discriminator, adversarial) == {"generator", "discriminator", "critic"}


@pytest.mark.parametrize("label", ["good", "BAD"])
def test_the_label_steers_a_fill(trained, label):
    fills = trained.fill("the plot was ___ and the cast was ___ .", label=label, num_samples=50)
    assert np.mean([fill.split()[3] in toy.ADJECTIVES[label.lower()] for fill in fills]) > 0.9


def test_words_outside_the_gaps_come_back_as_typed_in_a_fresh_process(review_run, trained):
    text = "___  Zoë’s PLOT, was ___ (___)"
    done = command("maskgan.fill", f"--run_dir={review_run}", "--label=good", "--seed=3", text)
    assert re.fullmatch(r"\S+  Zoë’s PLOT, was \S+ \(\S+\)\n", done.stdout)
    assert not re.search("___|<", done.stdout)
    assert done.stdout.splitlines() == trained.fill(text, label="good", seed=3)


def test_fill_reads_long_lines_from_standard_input(review_run, monkeypatch, capsys):
    lines = [" ".join(["the plot was ___ and the cast was ___ ."] * 6), "", "no gap"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
    main("fill")([f"--run_dir={review_run}", "--label=good", "--json"])
    found = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["input"] for row in found] == lines
    assert [(row["output"], row["score"]) for row in found[1:]] == [("", 0), ("no gap", 0)]
    assert re.fullmatch(re.escape(lines[0]).replace("___", "[a-z]+"), found[0]["output"])
    assert found[0]["score"] < -6


def test_a_fills_score_is_its_log_likelihood(trained):
    fills = trained.fill_scored("the plot was ___ and the cast", label="good", num_samples=60)
    by_word = {fill.output.split()[3]: np.exp(fill.score) for fill in fills}
    assert sum(by_word.values()) == pytest.approx(0.95, abs=0.05)


def test_candidates_are_drawn_by_the_likelihood_of_the_words_after_their_gap(trained):
    text, words = "the plot ___ the cast", trained.stored.vocabulary.words
    ids = np.int32(
        [trained.stored.vocabulary.encode(text.replace("___", w).split()) for w in words]
    )
    gap, after = np.tile(np.arange(5) == 2, (len(ids), 1)), np.tile(np.arange(5) > 2, (len(ids), 1))
    follows = [trained.scorer.lm_perplexity(x[None], after[:1]) ** (-2 / HOT) for x in ids]
    own = trained.scorer.fill_likelihoods(Windows(ids, np.zeros(len(ids), np.int32)), gap)[:, 2]

    def distance(candidates, odds):
        how = {"candidates": candidates, "temperature": HOT, "tokens": True}
        drawn = [fill.split()[2] for fill in trained.fill(text, num_samples=500, **how)]
        return np.abs([drawn.count(word) / 500 for word in words] - odds / odds.sum()).sum() / 2

    plain = np.exp(own / HOT)
    assert distance(1, plain) < 0.1 < distance(1, plain * follows)
    assert distance(64, plain * follows) < 0.1


def test_augment_has_the_runs_columns_and_keeps_the_others(stored_runs, tmp_path):
    folder = RunFolder(stored_runs / "maskgan")
    stored = folder.read_json("run.json")
    stored["settings"] |= {"text_column": "body", "label_column": "mood"}
    folder.write_json("run.json", stored)
    text = "the plot was dull and the cast was poor ."
    (path := tmp_path / "a.csv").write_text(f"ID,Mood,Body\n7,bad,\n=8,Bad,{text}\n")
    api.augment(folder.path, input=path, output=tmp_path / "b.csv", copies=16, span=1)
    header, *rows = (line.split(",") for line in (tmp_path / "b.csv").read_text().splitlines())
    assert header == ["ID", "Mood", "Body", "source_row"]
    assert {(id_, mood, source) for id_, mood, _, source in rows} == {(" =8", "Bad", "2")}
    assert {sum(map(str.__ne__, row[2].split(), text.split())) for row in rows} == {1}
    path.write_text(f"body,other\n{text},bad\n")
    with pytest.raises(api.UserError, match="no column 'mood'"):
        api.augment(folder.path, input=path, output=tmp_path / "c.csv")


def test_evaluate_gives_every_measure(review_run, capsys):
    main("evaluate")([f"--run_dir={review_run}", "--json", *as_flags(toy.TINY_CLASSIFIER)])
    scores = json.loads(capsys.readouterr().out)
    for key in ("classifier_accuracy", "classifier_accuracy_whole_texts", "label_agreement",
                "label_control", "augmented_classifier_accuracy"):  # fmt: skip
        assert scores[key] > 0.85, key
    assert 1 < scores["infill_perplexity"] < 2.2
    assert scores["sample_perplexity"] == pytest.approx(scores["real_sample_perplexity"], rel=0.5)
    assert 0 < scores["unique_2grams"] <= scores["unique_4grams"] <= 1
    assert 0.3 < scores["discriminator_accuracy"] < 0.8


def test_the_discriminator_keeps_its_optimiser_into_rl(review_run):
    folder = RunFolder(review_run)
    stages, latest = folder.read_progress().stages, folder.read_checkpoint("latest").arrays
    turns = stages["adversarial"].steps // api.load(review_run).settings.generator_steps
    assert turns and latest["discriminator:steps"] == stages["discriminator"].best_step + turns


def test_an_unconditional_run_from_glove_can_start_a_conditional_one(review_options, tmp_path):
    (tmp_path / "glove.txt").write_text("the 0 0 3 4 0\n")
    options = review_options | {"max_steps": 1, "lm_learning_rate": 0, "learning_rate": 0}
    first = api.train(
        **options,
        model="unconditional",
        stages="lm",
        glove_file=tmp_path / "glove.txt",
        run_dir=tmp_path / "a",
    )
    second = api.train(
        **options | {"embedding_size": 5},
        stages="generator",
        init_from=f"{first}:lm",
        run_dir=tmp_path / "b",
    )
    run = api.load(second)
    (the,) = run.stored.vocabulary.encode(["the"])
    np.testing.assert_allclose(run.model.generator.embedding.table[the], [0, 0, 0.6, 0.8, 0])
    with pytest.raises(api.UserError, match="unconditional"):
        api.load(first).fill("the ___", label="good")


def test_text_without_labels_trains_and_fills(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"text": text}) for text, _ in toy.REVIEWS)
    )
    options = {
        **toy.TINY,
        "train_file": tmp_path / "a.jsonl",
        "max_steps": 2,
        "stages": "generator",
    }
    run = api.load(api.train(**options, run_dir=tmp_path / "run"))
    assert run.fill("the ___")[0].startswith("the ")
    assert "label_agreement" not in run.evaluate()


@pytest.mark.parametrize("filtered", [False, True])
def test_augment_writes_new_examples_of_the_same_label(review_run, tmp_path, filtered):
    real = [(f"{text} {text}", label.title()) for text, label in toy.REVIEWS[::8]]
    source, target = toy.write_reviews(tmp_path / "in.csv", real), tmp_path / "out.jsonl"
    how = {"filter": True, **toy.TINY_CLASSIFIER} if filtered else {}
    count = api.augment(review_run, input=source, output=target, copies=2, **how)
    made = list(read_examples(target, "text", "label", None))
    assert 150 < count == len(made) <= 200
    assert {label for _, label in made} == {"Good", "Bad"}
    opposite = {"Good": toy.ADJECTIVES["bad"], "Bad": toy.ADJECTIVES["good"]}
    assert np.mean([any(word in text for word in opposite[label]) for text, label in made]) < 0.05


def test_a_failed_augment_leaves_no_file(review_run, reviews_file, tmp_path, monkeypatch):
    from maskgan.trained import TrainedMaskGan

    original, calls = TrainedMaskGan.fill_gapped, iter([1, 0])
    monkeypatch.setattr(TrainedMaskGan, "fill_gapped", lambda *a: 1 / next(calls) and original(*a))
    with pytest.raises(ZeroDivisionError):
        api.augment(review_run, input=reviews_file, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        (
            "fill",
            ["{run}", "--label=happy", "a ___"],
            "Unknown label 'happy'. This run's labels: bad, good",
        ),
        ("fill", ["{run}", "no gap"], "has no gap"),
        ("augment", ["{run}", "--input={file}", "--output=x.csv", "--span=10"], "length of 10"),
        ("fill", ["{run}"], "Give a text"),
        ("evaluate", [], "Give the --run_dir"),
        ("augment", ["{run}", "--input={file}", "--output={file}"], "never overwritten"),
        ("augment", ["{run}", "--input={file}"], "both --input and --output"),
        ("train", [], "Give --dataset=imdb"),
        ("train", ["--stages=generator,lm"], "in that order"),
        ("train", ["--train_file={file}", "--init_from=x"], "x is not a run folder"),
        ("train", ["--train_file={file}", "--glove_file=absent"], "Cannot read absent"),
    ],
)
def test_a_mistake_gets_one_clear_line(
    name, arguments, message, review_run, reviews_file, monkeypatch
):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    with pytest.raises(SystemExit) as caught:
        main(name)([a.format(run=f"--run_dir={review_run}", file=reviews_file) for a in arguments])
    assert message in caught.value.code
