"""The quick ways to a corpus give what the slow ones do."""

import numpy as np
import pytest
from nltk.tokenize import NLTKWordTokenizer

from guider.data import text_cache
from guider.data.tokenizers import Tokenizer
from guider.jobs.table import JOBS
from tests import toy
from tests.maskgan.toy import REVIEWS, write_reviews


def test_a_piece_is_split_as_nltk_splits_it():
    parts = "film I d s t n't 's 'll 'ye more 'n 'tis Cannot gonna wanna 7 % _ é ' \" . , : ( ) --"
    random, nltk = np.random.default_rng(0), NLTKWordTokenizer()
    for _ in range(2000):
        piece = "".join(random.choice(parts.split(), random.integers(1, 6))) + ")"
        assert Tokenizer("text").split(piece) == nltk.tokenize(piece)


@pytest.fixture(params=["text", "style", "maskgan"])
def cached(request, tmp_path, monkeypatch):
    """A job's data file, and a function that sets a run up and says whether it read that file."""
    monkeypatch.setattr(text_cache, "FEWEST_WORDS", 100)
    job, reads, split = JOBS[request.param], [], Tokenizer.pieces
    monkeypatch.setattr(Tokenizer, "pieces", lambda *a: reads.append(1) or split(*a))
    if request.param == "text":
        path = toy.write_corpus(tmp_path / "a.txt")
    else:
        path = write_reviews(tmp_path / "a.csv", REVIEWS)

    def set_up(**options):
        reads.clear()
        setup = job.set_up(job.request({"train_file": path, "run_dir": tmp_path / "run"} | options))
        with setup.folder.claimed():
            setup.store()
        corpus = setup.corpus
        text = corpus.train if request.param == "text" else corpus.splits["train"].texts
        return bool(reads), (corpus.record, corpus.vocabulary.words, text.ids.tolist())

    return path, set_up


def test_the_cache_gives_the_same_corpus_and_may_be_damaged(cached, tmp_path):
    _, set_up = cached
    read, corpus = set_up()
    assert read
    assert set_up() == (False, corpus)
    cache = tmp_path / "run/text.cache"
    assert str(tmp_path).encode() not in cache.read_bytes()
    cache.write_bytes(cache.read_bytes()[:-500])
    assert set_up() == (True, corpus)


def test_the_cache_is_not_used_for_other_data_or_settings(cached):
    path, set_up = cached
    set_up()
    path.write_bytes(path.read_bytes().replace(b"the ", b"THE "))
    assert "THE" in set_up()[1][1]
    assert "THE" not in set_up(lowercase=True)[1][1]
