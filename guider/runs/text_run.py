"""What a text-generation run keeps of its settings and its corpus."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from guider.data.catalogue import DATASETS
from guider.data.corpus import Corpus, build_corpus
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.runs.folder import LATEST, Arrays, RunFolder
from guider.runs.stored import Setup, StoredRun
from guider.runs.text_settings import TextDataSettings, TextSettings
from guider.runs.writer_settings import SHAPE_SETTINGS

log = logging.getLogger(__name__)

_SHAPE_SETTINGS = (*SHAPE_SETTINGS, "latent_size")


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


def _inheritance(settings: TextSettings, corpus: Corpus) -> tuple[list[str], Arrays]:
    """The stages that --init_from spares this run, and the weights after them."""
    other = StoredTextRun(RunFolder(settings.init_from or ""))
    other.check_same_data(corpus)
    if other.settings.guided != settings.guided:
        fitting = "gmgan" if other.settings.guided else "seqgan"
        raise UserError(f"Starting from {other.folder.path} needs --model={fitting}.")
    other.check_shared(settings, _SHAPE_SETTINGS)
    if other.has_finished("discriminator"):
        other.check_shared(settings, ["discriminator_size"])
        return ["pretrain", "discriminator"], other.finished_weights("discriminator")
    weights = other.finished_weights("pretrain").items()
    return ["pretrain"], {k: v for k, v in weights if not k.startswith("discriminator")}


def set_up(settings: TextSettings) -> Setup:
    folder = settings.folder(settings.data_name, settings.model)
    corpus, weights = load_corpus(settings), None
    inherited: list[str] = []
    if settings.init_from and folder.has_checkpoint(LATEST):
        inherited = folder.describe(StoredTextRun.job)["inherited"] or ["pretrain"]
    elif settings.init_from:
        inherited, weights = _inheritance(settings, corpus)

    def store_data() -> None:
        for split, sentences in (corpus.held_out | {"train": corpus.train_sample}).items():
            folder.write_json(f"data/{split}.json", list(map(" ".join, sentences)), indent=0)
        folder.write_arrays("data/train.npz", {"fingerprints": corpus.train_fingerprints})

    facts = {"inherited": inherited}
    return Setup(StoredTextRun.job, settings, folder, corpus, store_data, facts, weights, inherited)


class StoredTextRun(StoredRun[TextSettings]):
    job, stages, settings_type = "text", ("pretrain", "adversarial"), TextSettings

    def sentences(self, split: str) -> list[list[str]]:
        """Of "train", a shuffled sample."""
        return [line.split() for line in self.folder.read_json(f"data/{split}.json")]

    def train_fingerprints(self) -> np.ndarray:
        return self.folder.read_arrays("data/train.npz")["fingerprints"]
