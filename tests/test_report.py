"""The HTML page, and the rating sheets."""

import csv
import html.parser
import json

import numpy as np
import pytest

from experiments import results_page
from guider import api, evaluate, report
from guider.engine.monitor import headline
from guider.errors import UserError
from guider.nn.feature_matching import feature_rewards
from guider.reporting.tables import Table
from guider.runs.folder import RunFolder
from maskgan import api as maskgan_api
from tests import toy
from tests.caption import toy as caption_toy
from tests.maskgan import toy as maskgan_toy
from tests.style import toy as style_toy

pytestmark = pytest.mark.usefixtures("uncompiled")

JOBS = ("text", "caption", "style", "maskgan")
NASTY = '<script>alert("x")</script>**x**$\\nope$'


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, wanted):
        return sum(tag == wanted for tag, _ in self.tags)


def test_runs_of_every_job_are_shown_without_tensorflow(stored_runs, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    output = tmp_path / "r.html"
    done = toy.command("guider.report", *(stored_runs / job for job in JOBS), f"--output={output}")
    assert (done.stdout, "tensorflow" in done.stderr) == (f"{output}\n", False)
    page = Page(output)
    assert (page.count("h2"), page.count("img")) == (4, 4)
    assert page.count("mark") and page.count("figcaption")
    assert sum(attributes.get("class") == "word" for _, attributes in page.tags) > 20
    assert all(a["src"].startswith("data:") for _, a in page.tags if "src" in a)
    assert "0.927" in page.text  # the paper's
    assert str(tmp_path) not in page.text
    assert "toy.txt, " in page.text


def test_a_report_names_the_training_files(style_files, tmp_path):
    options = style_toy.TINY | style_files | {"max_steps": 1, "policy_steps": 0}
    page = Page(
        api.report(api.train(**options, run_dir=tmp_path / "a"), output=tmp_path / "r.html")
    )
    assert " and ".join(f"{style}.txt" for style in style_toy.MARKERS) in page.text


def test_fills_stand_among_real_words_and_no_unknown_ones(tmp_path):
    rows = [(f"film{i} {text}", label) for i, (text, label) in enumerate(maskgan_toy.REVIEWS[::4])]
    reviews = maskgan_toy.write_reviews(tmp_path / "reviews.csv", rows)
    options = maskgan_toy.TINY | {"length": 12, "stages": "generator", "max_steps": 1}
    run = maskgan_api.train(**options, train_file=reviews, run_dir=tmp_path / "run")
    for _ in ("as validated", "as scored"):
        text = Page(api.report(run, output=tmp_path / "r.html")).text
        assert "<unk>" not in text
        assert text.count("film") > 5  # of ten texts; a gap may hide it
        maskgan_api.load(run).evaluate(classifier_steps=0)


@pytest.mark.parametrize("columns", [0, 1, 8, 9, 17])
def test_a_wide_table_is_cut_into_parts_that_hide_no_column(columns):
    keys = ["run", *(f"score_{i}" for i in range(columns))]
    parts = Table([*keys, "absent"], [dict.fromkeys(keys, 1)]).in_parts(1)
    assert [key for part in parts for key in part.keys[1:]] == keys[1:]
    assert all(part.keys[0] == "run" and len(part.keys) <= 9 for part in parts)


def test_a_summary_stands_beside_real_text(stored_runs, capsys):
    evaluate.main([f"--run_dir={stored_runs / 'text'}", "--num_samples=50", "--summary"])
    heading, real, generated = (line.split() for line in capsys.readouterr().out.splitlines())
    assert heading[:2] == ["Text", "BLEU-4"] and (real[0], generated[0]) == ("Real", "Generated")
    assert float(real[1]) > float(generated[1]) + 0.1


def test_a_validation_logs_few_figures(toy_run):
    for stage in RunFolder(toy_run).read_progress().stages.values():
        assert 2 <= len(headline(stage.best_metrics).split(", ")) <= 4
    assert headline({"own": 1}) == "own 1"


@pytest.mark.usefixtures("small_judges")
def test_scores_curves_and_pictures_join_the_page(stored_runs, tmp_path):
    text = api.load(stored_runs / "text").evaluate(
        num_samples=20, sweep=True, temperatures="2", judge_steps=1, importance_samples=0
    )
    captioner = api.load(stored_runs / "caption")
    fills = maskgan_api.load(stored_runs / "maskgan").evaluate(classifier_steps=0)
    scores = [text["reverse_lm_score"], captioner.evaluate()["cider"], fills["infill_perplexity"]]
    (tmp_path / "photos").mkdir()
    name = captioner.stored.gallery("test").images[-1].name
    caption_toy.picture(0).save(tmp_path / "photos" / name)
    runs = [stored_runs / job for job in JOBS]
    for _ in range(2):  # a report replaces a report
        page = Page(api.report(*runs, output=tmp_path / "r.html", images=tmp_path / "photos"))
    assert all(f"{score:.3f}" in page.text for score in scores)
    assert "Quality against diversity" in page.text
    assert [a["alt"] for _, a in page.tags if "image/jpeg" in a.get("src", "")] == [name]


@pytest.mark.parametrize("job", JOBS)
def test_users_text_stays_text(stored_runs, tmp_path, job):
    folder = RunFolder((stored_runs / job).rename(stored_runs / "<script>"))
    sample = dict.fromkeys(("text", "source", "label", "image"), NASTY)
    sample |= {"words": [NASTY], "rewards": [0.5]}
    row = dict.fromkeys(("bleu_4", "self_bleu_4", "lm_score", "reverse_lm_score"), 1.0)
    scores = {"stage": NASTY, "step": 1, "split": "test", "real_text": row, "sweep": [row]}
    folder.keep_evaluation(scores, [sample])
    page = Page(api.report(folder.path, output=tmp_path / "r.html"))
    assert NASTY in page.text
    assert not page.count("script")


def test_the_rewards_shown_are_those_that_rl_would_give(stored_runs):
    run = api.load(stored_runs / "text", precision="float32")
    _, samples = run.examine({"num_samples": 2, "seed": 3, "importance_samples": 0}, None)
    assert [sample["text"] for sample in samples] == run.generate(len(samples), seed=3)
    ids = np.array([[*run.stored.vocabulary.encode(samples[4]["words"]), 2]], np.int32)
    plan = run.model.writer.predictor.plan(ids, run._sampler.prior(3)[4:5])
    expected = feature_rewards(plan, run.settings.lookahead)[0, :-1]
    np.testing.assert_allclose(samples[4]["rewards"], expected, atol=1e-3)


@pytest.fixture
def sheet(tmp_path):
    systems = {"good": ["=1+1", '@a, "b"', "Zoë", "1/2"], "poor": ["-x", "+y", "z", "w"]}
    for name, lines in systems.items():
        (tmp_path / name).write_text("\n\n".join(lines), "utf-8")
    written, key = api.rating_sheet(
        *(tmp_path / name for name in systems), rating_sheet=tmp_path / "s.csv", num_samples=4
    )
    with written.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file)), json.loads(key.read_text()), systems


def rate(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def test_a_sheet_is_blind_shuffled_and_free_of_formulas(sheet, tmp_path):
    (_, *rows), key, systems = sheet
    assert sorted((key[id_], text) for id_, text, _ in rows) == sorted(
        (name, f"“{line}”") for name, lines in systems.items() for line in lines
    )
    order = [key[id_] for id_, *_ in rows]
    assert order != sorted(order)
    assert "good" not in str(rows)
    with pytest.raises(UserError, match="never overwritten"):
        api.rating_sheet(tmp_path / "good", rating_sheet=tmp_path / "s.csv")


def test_a_sheet_holds_a_runs_samples(stored_runs, tmp_path):
    how = {"num_samples": 5, "temperature": 0.5, "seed": 2}
    written, _ = api.rating_sheet(stored_runs / "text", rating_sheet=tmp_path / "s.csv", **how)
    for sentence in api.load(stored_runs / "text").generate(**how):
        assert f"“{sentence}”" in written.read_text("utf-8")


def test_completed_sheets_are_averaged_however_they_were_saved(sheet, tmp_path, capsys):
    (header, *rows), key, _ = sheet
    first = [[id_, text, "5" if key[id_] == "good" else "1"] for id_, text, _ in rows]
    second = [[f"{id_}.0", text, " 3,5" * (text == "“Zoë”")] for id_, text, _ in rows[::-1]]
    sheets = (
        rate(tmp_path / "a.csv", [header, *first]),
        rate(tmp_path / "b.csv", [[], list(map(str.upper, header)), *second], ";", "cp1252"),
    )
    report.main([*map(str, sheets), f"--rating_key={tmp_path}/s.key.json", "--json"])
    assert json.loads(capsys.readouterr().out) == {
        "good": {"mean": 4.8125, "standard_error": 0.1875, "sentences": 4, "ratings": 5},
        "poor": {"mean": 1.0, "standard_error": 0.0, "sentences": 4, "ratings": 4},
    }


@pytest.mark.parametrize(
    ("id_", "rating", "message"),
    [(None, "6", "not a rating"), (None, "nan", "not a rating"), ("7", "3", "not in the"),
     (None, "", "holds no ratings")],
)  # fmt: skip
def test_a_wrong_rating_is_named(sheet, tmp_path, id_, rating, message):
    (header, row, *_), _, _ = sheet
    rated = rate(tmp_path / "a.csv", [header, [id_ or row[0], row[1], rating]])
    with pytest.raises(UserError, match=message):
        api.average_ratings(rated, rating_key=tmp_path / "s.key.json")


def test_the_results_page_is_that_of_the_results():
    written = (toy.ROOT / "docs/results.md").read_text("utf-8")
    assert written == results_page.page(results_page.read_results())
