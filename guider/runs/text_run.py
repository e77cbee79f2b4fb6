"""What a text-generation run keeps of its settings and its corpus."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.catalogue import DATASETS
from guider.data.corpus import Corpus, build_corpus
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import RunFolder
from guider.runs.text_settings import TextDataSettings, TextSettings

log = logging.getLogger(__name__)

JOB = "text"
GENERATOR_STAGES = ("pretrain", "adversarial")


def load_corpus(settings: TextDataSettings) -> Corpus:
    published = None
    if settings.dataset:
        dataset = DATASETS[settings.dataset]
        files = dataset.locate(Path(settings.data_dir) / settings.dataset)
        usual, published = dataset.tokenizer, dataset.published_sentences
    elif settings.train_file:
        files, usual = settings.own_files(), Tokenizer()
    else:
        raise UserError(f"Give --train_file, or a --dataset from: {', '.join(DATASETS)}.")
    corpus = build_corpus(
        files,
        settings.chosen_tokenizer(usual),
        encoding=settings.encoding,
        vocab_size=settings.vocab_size,
        min_count=settings.min_count,
        max_length=settings.max_length,
    )
    if published:
        found = corpus.record["sentences_in_train_file"]
        corpus.record["share_of_published"] = round(found / published, 2)
        if corpus.record["share_of_published"] != 1:
            log.info(
                "%s has %d sentences; the published set has %d.", files["train"], found, published
            )
    return corpus


def describe(settings: TextSettings, corpus: Corpus) -> dict[str, Any]:
    return {
        "settings": settings.lasting(),
        "tokenizer": dataclasses.asdict(corpus.tokenizer),
        "data": corpus.record,
    }


def store_corpus(folder: RunFolder, corpus: Corpus) -> None:
    folder.write_json("vocabulary.json", corpus.vocabulary.words, indent=0)
    for split, sentences in corpus.held_out.items():
        folder.write_json(f"data/{split}.json", list(map(" ".join, sentences)), indent=0)
    folder.write_arrays("data/train.npz", {"fingerprints": corpus.train_fingerprints})


class StoredTextRun:
    """The parts of a run that need no TensorFlow."""

    def __init__(self, folder: RunFolder) -> None:
        description = folder.describe(JOB)
        self.folder = folder
        self.settings = TextSettings.create(description["settings"])
        self.tokenizer = Tokenizer(**description["tokenizer"])
        self.data: dict[str, Any] = description["data"]
        self.vocabulary = Vocabulary(folder.read_json("vocabulary.json"))

    def held_out(self, split: str) -> list[list[str]]:
        return [line.split() for line in self.folder.read_json(f"data/{split}.json")]

    def train_fingerprints(self) -> np.ndarray:
        return self.folder.read_arrays("data/train.npz")["fingerprints"]
