"""Every format and layout of a user's file gives the same texts, in every job."""

import csv
import gzip
import io
import itertools
import json
import textwrap

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from guider import api, evaluate
from guider.data import files
from guider.data.examples import Example, read_examples, read_texts
from guider.data.spacing import JOINER
from guider.errors import UserError
from guider.jobs.caption.files import read_captions
from guider.jobs.table import JOBS
from guider.runs.folder import Checkpoint
from maskgan.run import load_corpus
from maskgan.settings import MaskGanSettings

EXAMPLES = [
    Example(f"The {thing} was {state}, {when}.", label)
    for thing in ("bus", "café", "train")
    for state, label in (("late", "bad"), ("early", "good"))
    for when in ("they said", "as usual", "I think")
]
TEXTS = [text for text, _ in EXAMPLES]
EXPORT = [["id", "email", "text", "label"]] + [
    [str(i), f"user{i}@example.com", *example] for i, example in enumerate(EXAMPLES)
]
PROSE = [f"{text[:-1]}, so Mr. Lee walked to the old market instead." for text in TEXTS]
PARAGRAPHS = [" ".join(PROSE[start : start + 6]) for start in (0, 6, 12)]
KINDS = ["csv", "tsv", "txt", "json", "jsonl", "xlsx", "parquet", "csv.gz", "json.gz", "xlsx.gz"]


def save(path, rows):
    kind, data = files.suffix_of(path), io.BytesIO()
    records = [dict(zip(map(str, rows[0]), row, strict=False)) for row in rows[1:]]
    if kind == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Notes, which are not the data"])
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(data)
    elif kind == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data)
    elif kind in (".json", ".jsonl"):
        data.write("\n".join(map(json.dumps, [records] if kind == ".json" else records)).encode())
    else:
        csv.writer(text := io.StringIO(), delimiter="," if kind == ".csv" else "\t").writerows(rows)
        data.write(text.getvalue().encode())
    path.write_bytes(gzip.compress(data.getvalue()) if path.suffix == ".gz" else data.getvalue())
    return path


def write(path, text):
    path.write_text(text, "utf-8")
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_its_text_column_alone(tmp_path, kind):
    path = save(tmp_path / f"a.{kind}", EXPORT)
    assert list(read_examples(path)) == EXAMPLES
    assert list(read_texts(path)) == TEXTS
    assert list(read_examples(path, "3", "4")) == EXAMPLES


@pytest.mark.parametrize("kind", ["csv", "tsv", "txt", "xlsx"])
def test_a_table_needs_no_header_and_may_have_a_title(tmp_path, kind):
    assert list(read_examples(save(tmp_path / f"a.{kind}", EXPORT[1:]))) == EXAMPLES
    titled = [["Survey of 2021"], [], ["No", "Mail", "Review", "Mood"], *EXPORT[1:]]
    assert list(read_examples(save(tmp_path / f"b.{kind}", titled), "text", "mood")) == EXAMPLES


@pytest.mark.parametrize(
    "shape",
    [
        {"version": 1, "data": [example._asdict() for example in EXAMPLES]},
        {"text": TEXTS, "label": [label for _, label in EXAMPLES]},
        {"columns": EXPORT[0], "data": EXPORT[1:]},
        {key: dict(enumerate(cells)) for key, *cells in zip(*EXPORT, strict=True)},
        {i: example._asdict() for i, example in enumerate(EXAMPLES)},
        EXAMPLES,
    ],
)
def test_json_in_its_usual_shapes(tmp_path, shape):
    assert list(read_examples(write(tmp_path / "a.json", json.dumps(shape)))) == EXAMPLES


def test_every_job_reads_a_table_as_it_reads_clean_files(tmp_path):
    def counts(**options):
        return {k: v for k, v in api.prepare(**options).items() if not k.endswith("sha256")}

    plain, table = write(tmp_path / "a.txt", "\n".join(TEXTS)), save(tmp_path / "a.csv", EXPORT)
    assert counts(train_file=table) == counts(train_file=plain)
    by_style = {
        style: save(tmp_path / f"{style}.xlsx", [row for row in EXPORT if row[3] != other])
        for style, other in (("bad", "good"), ("good", "bad"))
    }
    assert counts(style_files=by_style) == counts(task="style", train_file=table)
    assert load_corpus(MaskGanSettings(train_file=plain)).record["train_texts"] == 14


def test_sentences_with_commas_are_one_column(tmp_path):
    assert list(read_texts(write(tmp_path / "a.csv", "\n".join(TEXTS)))) == TEXTS
    assert list(read_texts(save(tmp_path / "b.csv", [["Review"], *zip(TEXTS)]))) == TEXTS


def test_fasttext_lines_missing_labels_and_half_an_emoji(tmp_path):
    lines = "".join(f"__label__{label} {text}\n" for text, label in EXAMPLES)
    assert list(read_examples(write(tmp_path / "a.txt", lines))) == EXAMPLES
    path = write(tmp_path / "a.csv", "text,label\na,NA\nb,none\nc,nan\n")
    assert [label for _, label in read_examples(path)] == ["", "none", ""]
    kept = MaskGanSettings(missing_labels="").examples(path)
    assert [label for _, label in kept] == ["NA", "none", "nan"]
    path = write(tmp_path / "a.jsonl", json.dumps({"text": "so\ud83d<br />😂", "label": 1}))
    assert list(read_examples(path)) == [("so 😂", "1")]


@pytest.mark.parametrize("columns", [slice(2, 4), slice(0, 3)])
def test_stray_quotes_are_named_and_real_line_breaks_are_read(tmp_path, columns):
    rows = [[cell.replace(",", "") for cell in row[columns]] for row in EXPORT]
    place = rows[0].index("text")
    rows[4][place], rows[9][place] = '"' + rows[4][place], rows[9][place] + '"'
    with pytest.raises(UserError, match=r"Line 5 .* stray quote, which joins 6 rows"):
        list(read_examples(write(tmp_path / "a.csv", "\n".join(map(",".join, rows)))))
    rows[4][place] = "Dear Sir, hello\nwell, yes,no\n1,000 thanks"
    assert list(read_examples(save(tmp_path / "b.csv", rows)))[3].text == rows[4][place]


@pytest.mark.parametrize("kind", ["txt.gz", "xlsx", "parquet"])
def test_a_file_that_unpacks_to_too_much_or_is_cut_off_is_refused(tmp_path, kind, monkeypatch):
    path = save(tmp_path / f"a.{kind}", [["text"], *[["a " * 10_000]] * 200])
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 100_000)
    with pytest.raises(UserError, match="unpacks to over"):
        list(read_texts(path))
    path.write_bytes(save(path, EXPORT).read_bytes()[:-30])
    with pytest.raises(UserError, match=r"damaged gzip|not a readable"):
        list(read_texts(path))


@pytest.mark.parametrize("width", [50, 72, 100, 10_000])
def test_prose_is_read_as_sentences(tmp_path, width, caplog):
    body = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in PARAGRAPHS)
    marks = [f"*** {end} OF THE PROJECT GUTENBERG EBOOK X ***" for end in ("START", "END")]
    path = write(tmp_path / "a.txt", f"Notice\n\n{marks[0]}\n\nONE\n{body}\n\n{marks[1]}\nLicence")
    with caplog.at_level("INFO", "guider"):
        assert list(read_texts(path)) == ["ONE", *PROSE]
    assert f"--layout={'paragraphs' if width > 100 else 'wrapped'}" in caplog.text
    assert list(read_texts(path, layout="lines")) == path.read_text("utf-8").splitlines(True)
    assert [text for text, _ in read_examples(write(path, body))] == PARAGRAPHS


def test_paragraphs_in_a_table_are_sentences_for_style(tmp_path):
    path = save(tmp_path / "a.csv", [["text", "label"], *zip(PARAGRAPHS, "aba", strict=True)])
    expected = list(zip(PROSE, "a" * 6 + "b" * 6 + "a" * 6, strict=True))
    assert list(read_examples(path, sentences=True)) == expected
    assert len(list(read_examples(path))) == 3


@pytest.mark.parametrize(
    "lines",
    [
        PROSE,
        [text.lower().rstrip(".") for text in TEXTS],  # captions
        [text.title().rstrip(".") for text in PROSE],  # titles
        [line[0].upper() + line[1:] for line in textwrap.wrap(" ".join(PROSE), 45)],  # blank verse
        [f"{a} {b} lol".lower()[i % 7 * 6 :] for i, (a, b) in enumerate(itertools.pairwise(TEXTS))],
    ],
)
def test_other_lines_stay_as_they_are(tmp_path, lines):
    found = read_texts(write(tmp_path / "a.txt", "\n".join(lines)))
    assert [text.rstrip("\n") for text in found] == lines


def test_wrapped_references_score_as_their_sentences(tmp_path, capsys):
    samples = write(tmp_path / "a.txt", "\n".join(PROSE))
    references = write(tmp_path / "b.txt", textwrap.fill(" ".join(PROSE), 60))
    evaluate.main([f"--samples={samples}", f"--references={references}", "--json"])
    assert json.loads(capsys.readouterr().out)["bleu_5"] == 1


class Endless(io.RawIOBase):
    def __init__(self, *blocks):
        self.blocks = itertools.chain(blocks, itertools.repeat(blocks[-1]))

    def readable(self):
        return True

    def readinto(self, buffer):
        block = next(self.blocks)[: len(buffer)]
        buffer[: len(block)] = block
        return len(block)


def test_endless_input_is_read_as_it_comes():
    source = io.BufferedReader(Endless(b"a\r\n\nb\n", b"caf\xc3", b"\xa9\n", b"y\n"))
    batches = itertools.islice(files.stream_lines(source, "input", None), 3)
    assert list(batches) == [["a", "", "b"], ["café"], ["y"]]
    with pytest.raises(UserError, match="Line 2 of input has over"):
        list(files.stream_lines(io.BufferedReader(Endless(b"a\n", b"x" * 8000)), "input", None))


CAPTIONS = {f"p{i}.jpg": TEXTS[i : i + 2] for i in range(16)}
SPLITS = dict(zip(CAPTIONS, ["train"] * 10 + ["restval", "val", "val"] + ["test"] * 3, strict=True))
LONG = [[name, text] for name in CAPTIONS for text in CAPTIONS[name]]
WIDE = [["file_name", "split", "caption_0", "caption_1"]] + [
    [name, SPLITS[name], *texts] for name, texts in CAPTIONS.items()
]


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        *[(kind, WIDE) for kind in ("csv", "xlsx", "parquet", "jsonl")],
        *[(kind, [[a, "0", b, "worker7"] for a, b in LONG]) for kind in ("csv", "txt", "xlsx")],
        ("jsonl", [["file_name", "text"], *LONG]),
        ("csv", [["File Name", "Split", "Caption 0", "Caption 1"], *WIDE[1:], ["Total"]]),
        ("csv", [["Photos"], ["photo", "description"], *LONG]),
        ("csv", [["image", "caption"], *CAPTIONS.items()]),
        ("csv", list(CAPTIONS.items())),
        ("csv", [["image", "captions"], *((k, np.array(v)) for k, v in CAPTIONS.items())]),
        ("parquet", [["image", "captions"], *(({"path": k}, v) for k, v in CAPTIONS.items())]),
    ],
)
def test_captions_in_any_table(tmp_path, kind, rows):
    found = read_captions(save(tmp_path / f"a.{kind}", rows))
    assert {name: image.captions for name, image in found.items()} == CAPTIONS


@pytest.mark.parametrize("kind", ["json", "csv", "parquet"])
def test_a_files_columns_say_whether_it_is_scored_as_captions(tmp_path, kind, capsys):
    results = [["image_id", "caption"], *((name, texts[0]) for name, texts in CAPTIONS.items())]
    for samples, references, key in ((results, WIDE, "cider"), (EXPORT, EXPORT, "self_bleu_2")):
        paths = save(tmp_path / f"a.{kind}", samples), save(tmp_path / f"b.{kind}", references)
        evaluate.main([f"--samples={paths[0]}", f"--references={paths[1]}", "--json"])
        scores = json.loads(capsys.readouterr().out)
        assert (scores["bleu_4"], key in scores) == (1, True)


def test_a_caption_files_own_splits_are_used(tmp_path):
    images = [
        {"imgid": i, "filename": name, "split": SPLITS[name], "sentences": [{"raw": x} for x in xs]}
        for i, (name, xs) in enumerate(CAPTIONS.items())
    ]
    np.savez(tmp_path / "f.npz", names=list(CAPTIONS), features=np.eye(16, dtype=np.float16))

    def sizes(path, **options):
        options |= {"task": "caption", "features_file": tmp_path / "f.npz", "min_count": 1}
        record = api.prepare(train_file=path, **options)
        return [record[f"{split}_images"] for split in ("train", "valid", "test")]

    for path in (
        write(tmp_path / "a.json", json.dumps({"images": images})),
        save(tmp_path / "a.csv", WIDE),
    ):
        assert (sizes(path), sizes(path, file_splits=False)) == ([11, 2, 3], [12, 2, 2])


def begin(**options):
    """Leaves a run as it is after its first save."""
    job = JOBS["text"]
    setup = job.set_up(job.request({"model": "mle", **options}))
    setup.store()
    setup.describe()
    setup.folder.write_checkpoint("pretrain", Checkpoint({}, "pretrain", 1))
    return setup


def test_an_earlier_run_goes_on_reading_its_file_as_it_began(tmp_path):
    options = {"train_file": save(tmp_path / "a.csv", EXPORT), "run_dir": tmp_path / "run"}
    old = begin(**options, tokenizer="text", layout="plain")
    stored = old.folder.read_json("run.json")
    del stored["settings"]["layout"], stored["settings"]["text_column"]
    stored["settings"]["tokenizer"], stored["chosen"] = None, ["model"]
    old.folder.write_json("run.json", stored)
    resumed = JOBS["text"].set_up(JOBS["text"].request({"model": "mle", **options}))
    assert resumed.needs_training()
    assert resumed.corpus.vocabulary.words == old.corpus.vocabulary.words


def test_a_child_keeps_its_parents_tokens_or_else_their_weights(tmp_path):
    (tmp_path / "sotu").mkdir()
    path = write(tmp_path / "sotu/sotu.txt", "\n".join(TEXTS))
    own = begin(train_file=path, tokenizer="text", run_dir=tmp_path / "own")
    named = begin(dataset="sotu", data_dir=tmp_path, run_dir=tmp_path / "named")
    other = write(tmp_path / "b.txt", "\n".join(PROSE))
    for parent, kind, stop in ((own, "text", "."), (named, "raw", JOINER + ".")):
        origin = f"{parent.folder.path}:pretrain"
        child = begin(train_file=other, init_from=origin, run_dir=tmp_path / kind)
        assert child.corpus.tokenizer.kind == kind
        assert child.start.words[parent.corpus.vocabulary.words.index(".")] == stop
