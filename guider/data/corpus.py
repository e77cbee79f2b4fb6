"""Builds a corpus from files of one sentence a line."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.catalogue import SplitFiles
from guider.data.files import describe_file, read_lines
from guider.data.sentences import Sentences, Words
from guider.data.splits import NO_LABEL, Splitter
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError

MAX_LINE_CHARACTERS = 100_000


@dataclasses.dataclass(frozen=True)
class Corpus:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    train: Sentences
    train_fingerprints: np.ndarray  # sorted, for spotting copied samples
    held_out: dict[str, list[list[str]]]  # "valid" and "test", rare words and all
    record: dict[str, Any]  # sizes and hashes


def _examples(
    path: Path, tokenizer: Tokenizer, encoding: str | None
) -> Iterator[tuple[Words, int]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"Line {number} of {path} has over {MAX_LINE_CHARACTERS:,} characters. "
                "Put one sentence on each line."
            )
        yield tokenizer.split(line), NO_LABEL


def build_corpus(
    files: SplitFiles,
    tokenizer: Tokenizer,
    *,
    encoding: str | None,
    vocab_size: int,
    min_count: int,
    max_length: int,
) -> Corpus:
    """Any split that `files` lacks is held out of the training text."""
    splitter = Splitter()
    splits, record = splitter.splits, splitter.record
    for name, path in files.items():
        splitter.add(name, path, _examples(path, tokenizer, encoding))
    record["files"] = {name: describe_file(path) for name, path in files.items()}
    record["sentences_in_train_file"] = len(splits["train"])
    for name in files:
        short = splits[name].sentences.lengths <= max_length
        splitter.keep_only(
            name, short, "too_long", f"are longer than --max_length={max_length} words"
        )
    splitter.separate()
    vocabulary, new_ids = splitter.choose_vocabulary(vocab_size, min_count)
    train, words = splits["train"], list(splitter.index)
    record["longest_sentence"] = int(train.sentences.lengths.max())

    def as_words(sentences: Sentences) -> list[list[str]]:
        return [[words[i] for i in sentences[row].tolist()] for row in range(len(sentences))]

    return Corpus(
        tokenizer,
        vocabulary,
        train.sentences.renumbered(new_ids),
        np.unique(train.fingerprints),
        {name: as_words(splits[name].sentences) for name in ("valid", "test")},
        record,
    )
