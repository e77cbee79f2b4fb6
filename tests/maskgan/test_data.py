import gzip
import io
import itertools
import json
import tarfile

import numpy as np
import pytest

from guider.data.examples import Example, read_examples
from guider.data.glove import read_glove
from guider.data.labelled import Documents
from guider.data.sentences import Sentences
from guider.data.table_writer import write_table
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import FIRST_WORD, MASK, PAD, Vocabulary
from guider.errors import UserError
from maskgan.run import load_corpus
from maskgan.settings import MaskGanSettings
from maskgan.typed import cut_gaps, gap_windows, words_after
from tests.maskgan import toy

EXAMPLES = [Example('"Wow", she said; café', "a"), Example("plain", "")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,label\n"""Wow"", she said; café",a\nplain,\n'),
        ("a.CSV", '\ufeff\r\nID; Label ;TEXT\r\n1;a ;"""Wow"", she said; café"\r\n;;\r\n2;;plain'),
        ("a.csv", 'My reviews\n\ntext,label\n"""Wow"", she said; café",a\nplain,NA\n'),
        ("a.tsv", 'text\tlabel\n"Wow", she said; café\ta\nplain\n'),
        ("a.tsv", 'text\tlabel\n"""Wow"", she said; café"\ta\n\nplain\t\n'),
        ("a.jsonl", json.dumps({"Text": EXAMPLES[0].text, "label": "a"}) + '\n\n{"text": "plain"}'),
    ],
)
def test_every_format_reads_the_same(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert list(read_examples(tmp_path / name, "text", None, None)) == EXAMPLES


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl"])
def test_written_examples_read_back(tmp_path, name):
    assert write_table(tmp_path / name, EXAMPLES, ("body", "mood")) == 2
    assert list(read_examples(tmp_path / name, "body", "mood", None)) == EXAMPLES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "text", "no column 'label'"),
        ("a.csv", "a,b,label\nso good,so bad,y", "no column 'text', only: a, b, label"),
        ("a.csv", "text,label\nx,y\nwell, then,y", "Line 3 .* more fields"),
        ("a.csv", 'text,label\nx,y\n"open,y\nz,y', "at line 3"),
        ("a.csv", "text,mood\nx,y", "no column 'label', only: text, mood"),
        ("a.jsonl", '{"text": "x"}\n[1]', "Line 2 .* not a JSON object"),
        ("a.jsonl", '{"text": ["x"], "label": 1}', "Line 1 .* string of text"),
    ],
)
def test_a_bad_table_is_named_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        list(read_examples(tmp_path / name, "text", "label", None))


def test_any_set_of_labels_or_none(tmp_path):
    names = ["Spam", "spam ", "0", "", "ham"]
    rows = [(text, names[i % 5]) for i, (text, _) in enumerate(toy.REVIEWS)]
    corpus = load_corpus(MaskGanSettings(train_file=toy.write_reviews(tmp_path / "a.csv", rows)))
    assert corpus.label_names == ["0", "ham", "spam"]
    labels = np.concatenate([split.labels for split in corpus.splits.values()])
    assert np.bincount(labels).tolist() == [160, 160, 160, 320]


def test_windows_stay_inside_their_text_and_tiles_cover_it():
    documents = Documents(Sentences.from_ids([range(10, 17), [20, 21]]), np.array([1, 2]))
    windows = documents.windows(*documents.tiles(3), 3)
    assert windows.ids.tolist() == [[10, 11, 12], [13, 14, 15], [14, 15, 16], [20, 21, PAD]]
    assert windows.labels.tolist() == [1, 1, 1, 2]


@pytest.mark.parametrize("seed", range(10))
def test_cut_gaps_keep_the_rest_of_a_long_text_and_fit_the_window(seed):
    random, tokenizer = np.random.default_rng(seed), Tokenizer()
    text = " ".join(random.choice(["Don't", "go,", "Zoë", "(now)", "___"], random.integers(1, 60)))
    windows = list(cut_gaps(text, tokenizer, 10, 5, random))
    ids = [window.ids(tokenizer, Vocabulary([])) for window in windows]
    assert max(map(len, ids)) <= 10
    assert sum(map(len, ids)) == len(tokenizer.split(text))
    assert text.startswith(windows[0].kept[0])
    assert text.endswith(windows[-1].kept[-1])


@pytest.mark.parametrize("length", [2, 3, 8, 40, 200])
def test_each_gap_of_a_long_text_is_filled_once_with_words_around_it(length):
    ids, times = np.random.default_rng(0).choice([MASK, 7, 8], 100), np.zeros(100)
    for seen, kept in gap_windows(ids, length):
        times[kept] += 1
        assert len(ids[seen]) == min(length, 100)
        assert seen.start == 0 or kept.start - seen.start >= length // 2
        assert seen.stop >= 100 or seen.stop - kept.stop >= length // 4
    assert (times[ids == MASK] == 1).all()


@pytest.mark.parametrize("seed", range(3))
def test_weighed_gaps_are_filled_a_run_at_a_time_and_look_as_far_as_the_next(seed):
    ids = np.random.default_rng(seed).choice([MASK, 7, 8, 9], 60)
    for _, kept in gap_windows(ids.copy(), 200, singly=True):
        assert (ids[kept] == MASK).all() and MASK not in ids[kept.stop :][:1]
        keep = np.isin(np.arange(62), np.arange(60)[kept])
        after = words_after(np.append(ids, [PAD, PAD])[None], keep[None])[0]
        expected = list(itertools.takewhile(lambda i: ids[i] != MASK, range(kept.stop, 60)))
        assert np.flatnonzero(after).tolist() == expected[:4]
        ids[kept] = 7
    assert MASK not in ids


def test_glove_vectors_are_matched_in_any_case(tmp_path):
    (tmp_path / "g.txt.gz").write_bytes(gzip.compress(b"the 3 4\nat home 1 1\ncat 0 5\nat 5 0\n"))
    table = read_glove(tmp_path / "g.txt.gz", Vocabulary(["The", "dog", "at"]))
    np.testing.assert_allclose(table[FIRST_WORD:], [[0.6, 0.8], [0, 0], [1, 0]])


def imdb_archive(path):
    """The official layout, with one training and one unlabelled review also in test."""
    texts = [text for text, _ in toy.REVIEWS]
    parts = {
        "train/pos": texts[:30], "train/neg": texts[400:430], "train/unsup": texts[100:140],
        "test/pos": texts[29:35], "test/neg": [texts[100], *texts[500:505]],
    }  # fmt: skip
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz") as archive:
        for folder, reviews in parts.items():
            for index, text in enumerate(reviews):
                member = tarfile.TarInfo(f"aclImdb/{folder}/{index}_1.txt")
                member.size = len(data := f"{text}<br /><br />".encode())
                archive.addfile(member, io.BytesIO(data))
    return path


def test_imdb_is_the_same_from_its_archive_and_from_tensorflow_datasets(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    archive = imdb_archive(tmp_path / "a/imdb/aclImdb_v1.tar.gz")
    monkeypatch.setattr(tfds.download.DownloadManager, "download", lambda *_: archive)
    ours, theirs = (
        load_corpus(MaskGanSettings(dataset="imdb", data_dir=tmp_path / d)) for d in "ab"
    )
    assert ours.record == theirs.record
    np.testing.assert_array_equal(ours.splits["train"].texts.ids, theirs.splits["train"].texts.ids)
    assert ours.label_names == ["negative", "positive"]
    assert (ours.record["train_also_held_out"], ours.record["test_texts"]) == (2, 12)
    assert ours.record["train_texts"] + ours.record["valid_texts"] == 98
    assert "br" not in ours.vocabulary.words


def test_a_failed_imdb_download_says_which_file_to_put_where(tmp_path, monkeypatch):
    import tensorflow_datasets as tfds

    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr(tfds.download.DownloadManager, "download", refuse)
    with pytest.raises(UserError, match=f"save it as {tmp_path}/imdb/aclImdb_v1.tar.gz"):
        load_corpus(MaskGanSettings(dataset="imdb", data_dir=tmp_path))
