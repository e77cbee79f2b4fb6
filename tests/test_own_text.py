"""Text as people write and save it, in any script."""

import itertools
import unicodedata

import numpy as np
import pytest
import tensorflow as tf

from guider import api
from guider.data.examples import Example, read_examples
from guider.data.files import read_lines
from guider.data.flag_files import expanded
from guider.data.table_writer import write_table
from guider.data.tables import folded
from guider.data.tokenizers import TOKENIZERS, Tokenizer
from guider.data.vocabulary import MASK, Vocabulary
from guider.errors import UserError
from guider.jobs.caption.files import read_captions
from guider.jobs.style.rewriting import Lexicon
from maskgan import api as maskgan_api
from maskgan.typed import GappedText, cut_gaps, parse_gaps
from tests import toy

CHARACTERS = Tokenizer("characters")
CHINESE = [
    "".join(parts) for parts in itertools.product("我你他", ["喜欢", "看见"], "猫狗鸟鱼", "。！")
]


@pytest.mark.parametrize(
    ("tokenizer", "lines"),
    [
        ("characters", [line + " Zoë" for line in CHINESE]),
        ("raw", [f"{a} don't {b} café." for a in ("Мы", "Εμείς", "نحن") for b in "éñøßçåü"]),
        ("spaces", [f"{a} <unk> {b} <pad>" for a in ("<end>", "<start>", "x") for b in "abcdefg"]),
    ],
)
def test_a_corpus_smaller_than_a_batch_comes_back_out_as_written(tmp_path, tokenizer, lines):
    (tmp_path / "a.txt").write_text(unicodedata.normalize("NFD", "\r\n".join(lines)), "utf-16")
    options = toy.tiny(tokenizer=tokenizer, model="mle", batch_size=64, dropout=0)
    options |= {"learning_rate": 0.03, "max_steps": 100, "validate_every": 100, "min_count": 1}
    run = api.load(api.train(**options, train_file=tmp_path / "a.txt", run_dir=tmp_path / "run"))
    assert np.mean([line in lines for line in run.generate(50, temperature=0.5)]) > 0.9
    if tokenizer == "raw":
        exported = tf.saved_model.load(run.export(tmp_path / "exported"))
        assert exported.sample(1, 0, 0.0, 1.0).numpy()[0].decode() in lines


def test_a_script_without_spaces_is_not_taken_for_words(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*CHINESE, *CHINESE[:9]]), "utf-8")
    with pytest.raises(UserError, match="--tokenizer=characters"):
        api.prepare(train_file=tmp_path / "a.txt", tokenizer="text")
    found = api.prepare(train_file=tmp_path / "a.txt")
    assert found == api.prepare(train_file=tmp_path / "a.txt", tokenizer="characters")


@pytest.mark.parametrize("kind", TOKENIZERS)
def test_invisible_marks_change_no_word(kind):
    split = Tokenizer(kind).split
    assert split("\ufeffcafe\u0301\u00a0 un\u00adder\u200b\x1b[1mit\x00 \x1a") == split(
        "café under it"
    )


@pytest.mark.parametrize(
    "line",
    [
        "Write to a@b.com, or see (https://x.org/a?b=1).",
        "AT&T paid $5.50 (about 3%) and didn't mind!",
        "He said, \"no, it's the dogs' food.\"",
        "We call it 'fine' here. The end.",
        "L'homme n'est pas là… ¿Qué?",
    ],
)
def test_ordinary_text_is_written_as_it_was_read(line):
    assert Tokenizer().join(Tokenizer().split(line)) == line


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("Мы любим кошек.", "cp1251"), ("我喜欢猫。", "gbk"), ("私は猫が好きです。", "cp932"),
     ("나는 고양이", "cp949")],
)  # fmt: skip
def test_another_encoding_is_never_read_as_a_western_one(tmp_path, line, encoding):
    (path := tmp_path / "a.txt").write_text(f"{line}\n" * 10, encoding)
    assert set(read_lines(path, encoding)) == {f"{line}\n"}
    assert set(read_lines(path)) == {f"{line}\n"}


def test_a_file_of_two_encodings_is_refused(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("café\n".encode() * 10 + b"caf\xe9\n")
    with pytest.raises(UserError, match=r"Line 11 .*--encoding"):
        list(read_lines(path))


def test_gaps_and_transfers_keep_a_script_without_spaces():
    vocabulary = Vocabulary(CHARACTERS.split("我喜欢猫。 a"))
    gapped = parse_gaps("我___ ___猫 ___", CHARACTERS)
    assert [i == MASK for i in gapped.ids(CHARACTERS, vocabulary)] == [0, 1, 1, 0, 0, 1]
    assert gapped.filled(["喜", "欢", "a"], CHARACTERS) == "我喜欢猫 a"
    windows = list(cut_gaps("".join(CHINESE[:4]), CHARACTERS, 8, 3, np.random.default_rng(0)))
    made = "".join(window.filled("〇" * sum(window.sizes), CHARACTERS) for window in windows)
    assert (len(windows), len(made), " " in made) == (3, 20, False)
    first, second = Lexicon(vocabulary, CHARACTERS).sentences("我喜欢龙。A b", 10)
    assert first.rewritten([0, "恨", 3, 4]) + second.rewritten([0, 1, 2]) == "我恨龙。A b"


def test_a_typed_gap_takes_a_whole_word_unless_tokens_are_wanted(stored_runs):
    run, text = (
        maskgan_api.load(stored_runs / "maskgan"),
        "the plot was dull and the cast was poor ___",
    )
    assert run.fill(text, temperature=0, tokens=True)[0].endswith(" poor .")
    assert all(fill.split()[-1].isalpha() for fill in run.fill(text, num_samples=20))


@pytest.mark.parametrize(("word", "text"), [("n't", "It wasn't good"), (",", "It was, good")])
def test_an_augmented_text_has_no_loose_marks(word, text):
    gapped = GappedText(["It was", " good"], [1], unspaced=True)
    assert gapped.filled([word], Tokenizer()) == text
    assert gapped.filled(["so"], Tokenizer()) == "It was so good"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_flag_file_as_people_type_it(tmp_path, encoding):
    text = (
        "--a=Zoë et René à la fête\u00a0\r\n\r\n  # note\r\n--b = 2  # why\r\n--c 3 \\\r\n"
        f'--d="x y"\r\n--e\r\n--f=\r\n--g=C:\\a#1\r\n--flagfile={tmp_path}/more.cfg'
    )
    (tmp_path / "f.cfg").write_bytes(text.encode(encoding))
    (tmp_path / "more.cfg").write_text("--h=1\n")
    assert list(expanded(["--flagfile", f"{tmp_path}/f.cfg", "x"])) == [
        "--a=Zoë et René à la fête", "--b=2", "--c=3", "--d=x y", "--e", "--f=", "--g=C:\\a#1",
        "--h=1", "x",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("--run_dir=runs/mine --seed=3", ["--run_dir=runs/mine", "--seed=3"]),
        ("--run_dir=runs/mine #second try --seed=3", ["--run_dir=runs/mine"]),
        ('--prefix="a #b --c" --tokens # why', ["--prefix=a #b --c", "--tokens"]),
        ("--prefix=it's -- so --seed 3 # don't", ["--prefix=it's -- so", "--seed=3"]),
    ],
)
def test_flags_and_comments_may_share_a_line(tmp_path, line, flags):
    (tmp_path / "f.cfg").write_text(line)
    assert list(expanded([f"--flagfile={tmp_path}/f.cfg"])) == flags


@pytest.mark.parametrize(("text", "message"), [("–a=1", "Line 1"), ("--flagfile={}", "itself")])
def test_a_wrong_flag_file_is_named(tmp_path, text, message):
    (path := tmp_path / "f.cfg").write_text(text.format(path), "utf-8")
    with pytest.raises(UserError, match=message):
        list(expanded([f"--flagfile={path}"]))


def test_joined_tables_and_labels_saved_as_decimals(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\na,1\n\ufeffText,Label\nb,1.0\n", "utf-8")
    found = [(text, folded(label)) for text, label in read_examples(path, "text", None, None)]
    assert found == [("a", "1"), ("b", "1")]
    path.write_text("text,label,Text\na,1,b\n")
    with pytest.raises(UserError, match="'text' twice"):
        list(read_examples(path, "text", None, None))


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('text\tlabel\n"a\nb\t""c"""\t1\nd\t0\n', ['a\nb\t"c"', "d"]),
        ('text\tlabel\n"a\t1\nb"\t0\n', ['"a', 'b"']),
        ("sep=;\ntext;label\na, b;1\n", ["a, b"]),
    ],
)
def test_a_tsv_file_from_a_spreadsheet_or_with_bare_quotes(tmp_path, content, texts):
    (tmp_path / "a.tsv").write_text(content)
    assert [e.text for e in read_examples(tmp_path / "a.tsv", "text", None, None)] == texts


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_a_written_table_holds_no_formula_and_reads_back(tmp_path, suffix):
    examples = [Example("=1+1", "-1"), Example("@a, b", "+x")]
    write_table(path := tmp_path / f"a.{suffix}", examples, ("text", "label"))
    assert path.read_text().splitlines()[1].replace("\t", ",") == " =1+1,-1"
    assert [(t.strip(), label) for t, label in read_examples(path, "text", None, None)] == examples


def test_image_ids_match_however_they_are_written(tmp_path):
    (tmp_path / "a.json").write_text(
        '{"images": [{"id": 7.0, "file_name": "a.jpg"}], '
        '"annotations": [{"image_id": "7", "caption": "x"}]}'
    )
    assert repr(read_captions(tmp_path / "a.json")["a.jpg"].id) == "7"
