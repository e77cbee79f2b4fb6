"""What a MaskGAN run reads, and what it keeps of its settings and its corpus."""

import dataclasses
from pathlib import Path
from typing import Any

from guider.data.labelled import Documents, LabelledCorpus, build_labelled_corpus
from guider.data.sentences import Sentences
from guider.data.splits import NO_LABEL
from guider.data.tables import folded, read_examples
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import Vocabulary
from guider.errors import UserError
from guider.runs.folder import Arrays, RunFolder
from maskgan.imdb import read_imdb
from maskgan.settings import STAGES, MaskGanSettings

JOB = "maskgan"
_SHAPE_SETTINGS = (
    "embedding_size",
    "hidden_size",
    "layers",
    "relative_attention",
    "label_in_decoder",
)


def load_corpus(settings: MaskGanSettings) -> LabelledCorpus:
    if settings.dataset:
        sources = read_imdb(Path(settings.data_dir) / settings.dataset)
    elif settings.train_file:
        columns = settings.text_column, settings.label_column, settings.encoding
        sources = {
            split: (path, read_examples(path, *columns))
            for split, path in settings.own_files().items()
        }
    else:
        raise UserError("Give --dataset=imdb, or a --train_file.")
    tokenizer = settings.chosen_tokenizer(Tokenizer())
    return build_labelled_corpus(sources, tokenizer, settings.vocab_size, settings.min_count)


def describe(settings: MaskGanSettings, corpus: LabelledCorpus) -> dict[str, Any]:
    return {
        "settings": settings.lasting(),
        "tokenizer": dataclasses.asdict(corpus.tokenizer),
        "labels": corpus.label_names,
        "data": corpus.record,
    }


def store_corpus(folder: RunFolder, corpus: LabelledCorpus) -> None:
    """Of the training text, scoring needs only the labelled part, for its classifiers."""
    folder.write_json("vocabulary.json", corpus.vocabulary.words, indent=0)
    for name, documents in corpus.splits.items():
        kept = documents.labelled() if name == "train" else documents
        folder.write_arrays(f"data/{name}.npz", vars(kept.texts) | {"labels": kept.labels})


class StoredRun:
    """The parts of a run that need no TensorFlow."""

    def __init__(self, folder: RunFolder) -> None:
        description = folder.describe(JOB)
        self.folder = folder
        self.settings = MaskGanSettings.create(description["settings"])
        self.tokenizer = Tokenizer(**description["tokenizer"])
        self.label_names: list[str] = description["labels"]
        self.data: dict[str, Any] = description["data"]
        self.vocabulary = Vocabulary(folder.read_json("vocabulary.json"))

    def documents(self, split: str) -> Documents:
        arrays = self.folder.read_arrays(f"data/{split}.npz")
        return Documents(Sentences(arrays["ids"], arrays["offsets"]), arrays["labels"])

    def label_id(self, name: str | None) -> int:
        if not name:
            return NO_LABEL
        if folded(name) not in self.label_names:
            known = ", ".join(self.label_names) or "none"
            raise UserError(f"Unknown label {name!r}. This run's labels: {known}.")
        return self.label_names.index(folded(name)) + 1

    def requested_label(self, name: str | None) -> int:
        """Refuses a label that the model would ignore."""
        if name and self.settings.model == "unconditional":
            raise UserError("This run is unconditional, so it takes no --label.")
        return self.label_id(name)


def starting_weights(settings: MaskGanSettings, corpus: LabelledCorpus) -> Arrays:
    """Reads the checkpoint that --init_from names."""
    path, _, stage = (settings.init_from or "").rpartition(":")
    if not path or stage not in STAGES:
        raise UserError(f"--init_from is written RUN_DIR:STAGE, with one of: {', '.join(STAGES)}.")
    other = StoredRun(RunFolder(path))
    if (other.vocabulary.words, other.label_names) != (corpus.vocabulary.words, corpus.label_names):
        raise UserError(f"{path} has another vocabulary or other labels than this data.")
    for name in _SHAPE_SETTINGS:
        theirs, ours = getattr(other.settings, name), getattr(settings, name)
        if theirs != ours:
            raise UserError(f"{path} has --{name}={theirs}, not {ours}.")
    if (other.settings.model, settings.model) == ("conditional", "unconditional"):
        raise UserError(f"{path} is conditional, so an unconditional run cannot start from it.")
    return other.folder.read_checkpoint(other.folder.choose_checkpoint(stage, STAGES))[0]
