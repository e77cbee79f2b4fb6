"""What a text-generation run keeps of its settings and its corpus."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.catalogue import DATASETS
from guider.data.corpus import Corpus, build_corpus
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.runs.stored import Setup, StoredRun
from guider.runs.text_settings import TextDataSettings, TextSettings

log = logging.getLogger(__name__)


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
    if settings.dataset and published:
        found = corpus.record["sentences_in_train_file"]
        note_share(corpus.record, settings.dataset, found, published)
    return corpus


def note_share(record: dict[str, Any], dataset: str, found: int, published: int) -> None:
    """So that a subset is never mistaken for the full set."""
    record["share_of_published"] = round(found / published, 2)
    if record["share_of_published"] != 1:
        log.info("This %s has %d sentences; the published set has %d.", dataset, found, published)


def set_up(settings: TextSettings) -> Setup:
    folder = settings.folder(settings.data_name, settings.model)
    corpus = load_corpus(settings)

    def store_data() -> None:
        for split, sentences in corpus.held_out.items():
            folder.write_json(f"data/{split}.json", list(map(" ".join, sentences)), indent=0)
        folder.write_arrays("data/train.npz", {"fingerprints": corpus.train_fingerprints})

    return Setup(StoredTextRun.job, settings, folder, corpus, store_data)


class StoredTextRun(StoredRun[TextSettings]):
    job, stages, settings_type = "text", ("pretrain", "adversarial"), TextSettings

    def held_out(self, split: str) -> list[list[str]]:
        return [line.split() for line in self.folder.read_json(f"data/{split}.json")]

    def train_fingerprints(self) -> np.ndarray:
        return self.folder.read_arrays("data/train.npz")["fingerprints"]
