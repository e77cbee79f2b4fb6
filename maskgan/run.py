"""What a MaskGAN run reads, and what it keeps of its settings and its corpus."""

from pathlib import Path

from guider.data.labelled import Documents, LabelledCorpus, build_labelled_corpus
from guider.data.splits import NO_LABEL
from guider.data.tables import folded, read_examples
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError
from guider.runs.folder import Arrays, RunFolder
from guider.runs.stored import Setup, StoredRun
from maskgan.imdb import read_imdb
from maskgan.settings import STAGES, MaskGanSettings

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


def set_up(settings: MaskGanSettings, corpus: LabelledCorpus | None = None) -> Setup:
    folder = settings.folder(settings.data_name, settings.model)
    data = corpus or load_corpus(settings)
    if settings.labelled_examples:
        data = data.with_few_labels(settings.labelled_examples, settings.seed)

    def store_data() -> None:
        # Of the training text, scoring needs only the labelled part, for its classifiers.
        for name, documents in data.splits.items():
            kept = documents.labelled() if name == "train" else documents
            folder.write_arrays(f"data/{name}.npz", kept.as_arrays())

    return Setup(
        StoredMaskGanRun.job, settings, folder, data, store_data, {"labels": data.label_names}
    )


class StoredMaskGanRun(StoredRun[MaskGanSettings]):
    job, stages, settings_type = "maskgan", STAGES, MaskGanSettings

    @property
    def label_names(self) -> list[str]:
        return self.description["labels"]

    def documents(self, split: str) -> Documents:
        return Documents.from_arrays(self.folder.read_arrays(f"data/{split}.npz"))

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
    other = StoredMaskGanRun(RunFolder(path))
    if (other.vocabulary.words, other.label_names) != (corpus.vocabulary.words, corpus.label_names):
        raise UserError(f"{path} has another vocabulary or other labels than this data.")
    other.check_shared(settings, _SHAPE_SETTINGS)
    if (other.settings.model, settings.model) == ("conditional", "unconditional"):
        raise UserError(f"{path} is conditional, so an unconditional run cannot start from it.")
    return other.folder.read_checkpoint(other.checkpoint(stage))[0]
