"""Builds a corpus from files of one sentence a line."""

import dataclasses
from typing import Any

import numpy as np

from guider.data.hub import HubModel
from guider.data.sentences import Sentences
from guider.data.splits import NO_PARENT, EncodedTexts, ParentData, Splitter
from guider.data.subwords import subwords_of
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.jobs.text.oracle import Oracle

_MOST_SAMPLED = 50_000


@dataclasses.dataclass(frozen=True)
class Corpus:
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    tokens: Vocabulary  # what the model's ids stand for: those words, or a pretrained model's
    train: Sentences
    train_fingerprints: np.ndarray  # sorted, for spotting copied samples
    train_sample: list[list[str]]  # shuffled, for the judges
    held_out: dict[str, list[list[str]]]  # "valid" and "test", rare words and all
    record: dict[str, Any]  # sizes and hashes
    oracle: Oracle | None  # if that wrote it


def build_corpus(
    files: dict[str, Any],
    texts: EncodedTexts,
    *,
    vocab_size: int,
    min_count: int,
    max_length: int,
    parent: ParentData = NO_PARENT,
    oracle: Oracle | None = None,
    base: HubModel | None = None,
) -> Corpus:
    """`files` describes each split's file. Any other split is held out of the training text."""
    if oracle:  # so that no word of its fresh samples is unknown
        parent = dataclasses.replace(parent, words=[*parent.words, *oracle.words])
    splitter = Splitter(texts, parent)
    splits, record = splitter.splits, splitter.record
    record["files"] = files
    record["sentences_in_train_file"] = len(splits["train"])
    for name in files:
        splitter.drop_long(name, max_length)
    splitter.separate()
    vocabulary, new_ids = splitter.choose_vocabulary(vocab_size, min_count)
    tokens, train = vocabulary, splits["train"].sentences.renumbered(new_ids)
    if base:
        tokens = subwords_of(base, texts.tokenizer)
        rows = (splitter.words("train", [row])[0] for row in range(len(train)))
        train = Sentences.from_ids(map(tokens.encode, rows))
    record["longest_sentence"] = longest = int(train.lengths.max())
    if base and longest >= (most := base.json("config.json").get("n_positions", np.inf)):
        raise UserError(
            f"A sentence has {longest} tokens, and {base.name} reads {most}. Lower --max_length."
        )
    sampled = np.random.default_rng(0).permutation(len(train))
    return Corpus(
        texts.tokenizer,
        vocabulary,
        tokens,
        dataclasses.replace(train, ends=not oracle),
        splitter.train_fingerprints(),
        splitter.words("train", sampled[:_MOST_SAMPLED]),
        splitter.held_out_words(),
        record,
        oracle,
    )
