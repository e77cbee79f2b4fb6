"""Tables of a chosen number of texts, drawn from the data sets, as a user might have them."""

import functools
import random
from collections.abc import Callable
from pathlib import Path

from guider.data.examples import Example, read_texts
from guider.data.tokenizers import split_sentences
from guider.jobs.style.datasets import STYLE_SETS
from guider.jobs.text.datasets import DATASETS, sotu_sentences
from maskgan.imdb import read_imdb

VALIDATION_TEXTS = 1000
_UNUSED_TESTS = 10  # so that none is held out of the training texts
_OPENING_WORDS, _LATER = 30, 1900
_SENTENCE_WORDS = range(4, 25)


def _lines(path: Path, label: str = "") -> list[Example]:
    return [Example(line, label) for line in read_texts(path, layout="plain")]


def _addresses(data_dir: Path) -> list[Example]:
    """Their styles are the eras."""
    eras = {"early": range(_LATER), "late": range(_LATER, 10_000)}
    return [Example(text, era) for era, years in eras.items() for text in sotu_sentences(years)]


def _review_openings(data_dir: Path) -> list[Example]:
    return [
        Example(" ".join(text.replace("<br />", " ").split()[:_OPENING_WORDS]), label)
        for text, label in read_imdb(data_dir / "imdb")["train"][1]
    ]


def _review_sentences(data_dir: Path) -> list[Example]:
    return [
        Example(sentence, "")
        for review, _ in read_imdb(data_dir / "imdb")["train"][1]
        for sentence in split_sentences(review)
        if len(sentence.split()) in _SENTENCE_WORDS
    ]


def _yelp(data_dir: Path) -> list[Example]:
    files = STYLE_SETS["yelp"].files(data_dir / "yelp")["train"]
    return [example for style, path in files.items() for example in _lines(path, style)]


def _news(data_dir: Path) -> list[Example]:
    return _lines(DATASETS["emnlp"].locate(data_dir / "emnlp")["train"])


CORPORA: dict[str, Callable[[Path], list[Example]]] = {
    "sotu": _addresses,
    "imdb_openings": _review_openings,
    "imdb_sentences": _review_sentences,
    "yelp": _yelp,
    "news": _news,
}


@functools.cache
def _shuffled(name: str, data_dir: Path) -> list[Example]:
    examples = sorted(dict(CORPORA[name](data_dir)).items())
    random.Random(0).shuffle(examples)
    return [Example(*example) for example in examples]


def sentences(name: str, texts: int, tests: int, data_dir: Path) -> dict[str, list[str]]:
    """As `splits`, with no labels, and with a test set to score on."""
    own = splits(name, texts, data_dir) | {"test_file": _shuffled(name, data_dir)[-tests:]}
    return {flag: [text for text, _ in examples] for flag, examples in own.items()}


def splits(name: str, texts: int, data_dir: Path) -> dict[str, list[Example]]:
    """The validation texts are the same at every size."""
    examples, held_out = _shuffled(name, data_dir), VALIDATION_TEXTS + _UNUSED_TESTS
    return {
        "valid_file": examples[:VALIDATION_TEXTS],
        "test_file": examples[VALIDATION_TEXTS:held_out],
        "train_file": examples[held_out : held_out + texts],
    }
