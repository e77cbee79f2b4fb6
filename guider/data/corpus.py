"""Builds a corpus from text files: three splits that share no sentence, and a vocabulary."""

import array
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.catalogue import SplitFiles
from guider.data.files import describe_file, read_lines
from guider.data.sentences import Sentences, fingerprint, open_index
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import UNKNOWN, Vocabulary
from guider.errors import UserError

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = {"test": 10_000, "valid": 5_000}
MIN_SENTENCES = 10
MAX_LINE_CHARACTERS = 100_000


@dataclasses.dataclass(frozen=True)
class Corpus:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    train: Sentences
    train_fingerprints: np.ndarray  # sorted, for spotting copied samples
    held_out: dict[str, list[list[str]]]  # "valid" and "test", rare words and all
    record: dict[str, Any]  # sizes and hashes


@dataclasses.dataclass(frozen=True)
class _Split:
    sentences: Sentences
    fingerprints: np.ndarray

    def where(self, keep: np.ndarray) -> "_Split":
        return _Split(self.sentences.where(keep), self.fingerprints[keep])


def _read(path: Path, tokenizer: Tokenizer, encoding: str | None, index: dict[str, int]) -> _Split:
    fingerprints = array.array("Q")

    def sentences() -> Iterator[Iterator[int]]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise UserError(
                    f"Line {number} of {path} has over {MAX_LINE_CHARACTERS:,} characters. "
                    "Put one sentence on each line."
                )
            if words := tokenizer.split(line):
                fingerprints.append(fingerprint(words))
                yield map(index.__getitem__, words)

    split = _Split(Sentences.from_ids(sentences()), np.frombuffer(fingerprints, np.uint64))
    if not len(split.sentences):
        raise UserError(f"{path} is empty.")
    return split


def _hold_out(train: _Split, most: int) -> tuple[_Split, _Split]:
    """Chooses by hash, so that the repeats of a sentence all fall on one side."""
    distinct = np.unique(train.fingerprints)
    count = min(most, max(2, int(len(distinct) * HELD_OUT_SHARE)))
    held = train.fingerprints < distinct[count]
    return train.where(~held), train.where(held)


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
    index = open_index()
    splits = {name: _read(path, tokenizer, encoding, index) for name, path in files.items()}
    record: dict[str, Any] = {
        "files": {name: describe_file(path) for name, path in files.items()},
        "sentences_in_train_file": len(splits["train"].sentences),
    }

    def keep_only(name: str, keep: np.ndarray, key: str, reason: str) -> None:
        dropped = int((~keep).sum())
        record[f"{name}_{key}"] = dropped
        if dropped:
            splits[name] = splits[name].where(keep)
            log.info("Skipped %d sentences of %s that %s.", dropped, files[name], reason)
        if not keep.any():
            raise UserError(f"All sentences of {files[name]} {reason}.")

    for name in files:
        short = splits[name].sentences.lengths <= max_length
        keep_only(name, short, "too_long", f"are longer than --max_length={max_length} words")
    for name, others in (("valid", ["test"]), ("train", ["valid", "test"])):
        given = [splits[other].fingerprints for other in others if other in files]
        if name in files and given:
            unseen = ~np.isin(splits[name].fingerprints, np.concatenate(given))
            keep_only(name, unseen, "also_held_out", "are also in the held-out text")
    if len(np.unique(splits["train"].fingerprints)) < MIN_SENTENCES:
        raise UserError(
            f"{files['train']} has fewer than {MIN_SENTENCES} different sentences to train on. "
            "Put one sentence on each line."
        )
    for name, most in MOST_HELD_OUT.items():
        if name not in splits:
            splits["train"], splits[name] = _hold_out(splits["train"], most)

    words = list(index)
    train = splits["train"]
    counts = train.sentences.counts(len(words))
    vocabulary = Vocabulary.commonest(words, counts, vocab_size, min_count)
    if not vocabulary.words:
        raise UserError(f"No word of {files['train']} occurs --min_count={min_count} times.")
    new_ids = np.array(vocabulary.encode(words), np.int32)
    for name in ("train", "valid", "test"):
        record[f"{name}_sentences"] = len(splits[name].sentences)
        record[f"{name}_words"] = len(splits[name].sentences.ids)
    record["longest_sentence"] = int(train.sentences.lengths.max())
    record["vocabulary_words"] = len(vocabulary.words)
    record["train_unknown_words"] = int(counts[new_ids == UNKNOWN].sum())

    def as_words(sentences: Sentences) -> list[list[str]]:
        return [[words[i] for i in sentences[row].tolist()] for row in range(len(sentences))]

    return Corpus(
        tokenizer,
        vocabulary,
        train.sentences.renumbered(new_ids),
        np.unique(train.fingerprints),
        {name: as_words(splits[name].sentences) for name in MOST_HELD_OUT},
        record,
    )
