"""What a text-generation run keeps of its settings and its corpus."""

import logging
from pathlib import Path
from typing import Any

from guider.data.catalogue import DATASETS
from guider.data.corpus import Corpus, build_corpus
from guider.data.splits import NO_PARENT, ParentData
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.runs.setup import Request, Setup
from guider.runs.stored import StoredRun
from guider.runs.text_settings import TextDataSettings, TextSettings
from guider.runs.writer_settings import SHAPE_SETTINGS

log = logging.getLogger(__name__)


def load_corpus(settings: TextDataSettings, parent: ParentData = NO_PARENT) -> Corpus:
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
        parent=parent,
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


def set_up(request: Request[TextSettings]) -> Setup:
    corpus = load_corpus(request.settings, request.parent_data)

    def store_data() -> None:
        for split, sentences in (corpus.held_out | {"train": corpus.train_sample}).items():
            lines = list(map(" ".join, sentences))
            request.folder.write_json(f"data/{split}.json", lines, indent=0)

    return request.setup(corpus, store_data)


class StoredTextRun(StoredRun[TextSettings]):
    job, stages, settings_type = "text", ("pretrain", "adversarial"), TextSettings
    shape_settings = (*SHAPE_SETTINGS, "latent_size", "discriminator_size")

    def sentences(self, split: str) -> list[list[str]]:
        """Of "train", a shuffled sample."""
        return [line.split() for line in self.folder.read_json(f"data/{split}.json")]

    def check_child(self, settings: TextSettings, data: dict[str, Any]) -> None:
        if self.settings.guided != settings.guided:
            fitting = "gmgan or vae_g" if self.settings.guided else "seqgan or mle"
            raise UserError(f"Starting from {self.folder.path} needs --model={fitting}.")
        super().check_child(settings, data)
