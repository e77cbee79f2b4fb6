"""What a style-transfer run reads, and what it keeps of its settings and its corpus."""

import collections
import functools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from guider.data.examples import Example, lines_of
from guider.data.files import DataFile
from guider.data.labelled import Documents, LabelledCorpus, build_labelled_corpus
from guider.data.sentences import Words
from guider.data.splits import NO_PARENT, ParentData, note_share
from guider.data.tables import folded
from guider.data.text_cache import NO_CACHE, TextCache
from guider.data.tokenizers import RAW, Tokenizer
from guider.data.word_ids import encode_texts
from guider.errors import UserError
from guider.jobs.style.baselines import MODELS, settings_of
from guider.jobs.style.datasets import PUBLISHED_SENTENCES, STYLE_SETS, StyleFiles
from guider.jobs.style.settings import StyleDataSettings, StyleSettings
from guider.runs.plugins import Plugins
from guider.runs.samples import SHOWN, Sample
from guider.runs.setup import Request, Setup
from guider.runs.stored import StoredRun
from guider.runs.writer_settings import SHAPE_SETTINGS

log = logging.getLogger(__name__)

_YELP_TOKENIZER = Tokenizer("spaces", lowercase=True)


class Sources(NamedTuple):
    """Held-out sentences. Each is transferred to the next style in alphabetical order."""

    sentences: list[list[str]]
    labels: np.ndarray
    styles: int

    @property
    def targets(self) -> np.ndarray:
        return self.labels % self.styles + 1

    def shown(
        self, outputs: Sequence[Words], names: Sequence[str], tokenizer: Tokenizer
    ) -> list[Sample]:
        """Spread over the sentences, which may be in order of style."""
        rows = np.unique(np.linspace(0, len(outputs) - 1, SHOWN, dtype=int))
        return [
            Sample(
                source=tokenizer.join(self.sentences[row]),
                label=names[self.targets[row] - 1],
                text=tokenizer.join(outputs[row]),
            )
            for row in rows
        ]


def _from_files(files: StyleFiles, settings: StyleDataSettings) -> tuple[str, Iterable[Example]]:
    read = settings.replace(layout="plain").texts if settings.dataset else settings.texts
    return " and ".join(map(str, files.values())), (
        Example(text, style) for style, path in files.items() for text in read(path)
    )


def _from_table(path: Path, settings: StyleDataSettings) -> Iterator[Example]:
    counts = collections.Counter[bool]()
    for example in settings.examples(path, sentences=True):
        counts[bool(example.label)] += 1
        if example.label:
            yield example
    if counts[False] and not counts[True]:
        raise UserError(f"{path} has no labels. Give the --label_column, or use --style_files.")
    if counts[False]:
        log.info("Skipped %d rows of %s that have no label.", counts[False], path)


def load_corpus(
    settings: StyleDataSettings, parent: ParentData = NO_PARENT, cache: TextCache = NO_CACHE
) -> LabelledCorpus:
    files, by_style = settings.own_files(), {}
    sources: dict[str, tuple[object, Iterable[Example]]] = {
        split: (path, _from_table(path, settings)) for split, path in files.items()
    }
    if settings.dataset:
        by_style = STYLE_SETS[settings.dataset].files(Path(settings.data_dir, settings.dataset))
    elif settings.style_files:
        by_style = {"train": settings.files_by_style()}
    elif not settings.train_file:
        raise UserError(
            f"Give --style_files, --train_file, or a --dataset from: {', '.join(STYLE_SETS)}."
        )
    for split, styles in by_style.items():
        sources[split] = _from_files(styles, settings)
        files |= {f"{split} {style}": path for style, path in styles.items()}
    usual = _YELP_TOKENIZER if settings.dataset else RAW
    choose = functools.partial(settings.chosen_tokenizer, usual, parent.tokenizer)
    read = functools.partial(encode_texts, sources, choose)
    texts = cache.get(files, settings.reading(), read)
    corpus = build_labelled_corpus(
        texts, settings.vocab_size, settings.min_count, settings.max_length, parent
    )
    names, train = corpus.label_names, corpus.splits["train"]
    if len(names) < 2:
        raise UserError(f"Style transfer needs two styles or more, and found only {names[0]!r}.")
    counts = np.bincount(train.labels, minlength=len(names) + 1)[1:]
    if not counts.all():
        raise UserError(f"The style {names[counts.argmin()]!r} has no training sentence.")
    corpus.record["longest_sentence"] = int(train.texts.lengths.max())
    if settings.dataset:
        found = len(train) + corpus.record["train_also_held_out"]
        note_share(corpus.record, settings.dataset, found, PUBLISHED_SENTENCES)
    return corpus


def read_aligned(path: Path, count: int, encoding: str | None) -> list[str]:
    """A line for each of so many sentences. A blank one counts only if their number needs it."""
    lines = list(lines_of(DataFile(path, encoding))())
    if len(filled := list(filter(str.strip, lines))) == count:
        return filled
    if len(lines) < count or any(map(str.strip, lines[count:])):
        raise UserError(f"{path} has {len(lines)} lines, for {count} sentences.")
    return lines[:count]


def read_by_style(files: Iterable[Path], labels: np.ndarray, encoding: str | None) -> list[str]:
    """One file for each source style, whose lines follow that style's held-out sentences."""
    found: dict[int, str] = {}
    for label, path in enumerate(files, 1):
        if rows := np.flatnonzero(labels == label).tolist():
            found.update(zip(rows, read_aligned(path, len(rows), encoding), strict=True))
    return [found[row] for row in range(len(labels))]


def set_up(request: Request[StyleSettings]) -> Setup:
    settings, folder = request.settings, request.folder
    corpus, references = load_corpus(settings, request.parent_data, request.text_cache), []
    # References follow the test files line by line, so they fit only the whole of those.
    if settings.dataset and "test_seen_by_parent" not in corpus.record:
        place, labels = Path(settings.data_dir, settings.dataset), corpus.splits["test"].labels
        references = [
            list(
                map(
                    corpus.tokenizer.split, read_by_style(files.values(), labels, settings.encoding)
                )
            )
            for files in STYLE_SETS[settings.dataset].references(place)
        ]

    def store_data() -> None:
        for split, sentences in corpus.held_out.items():
            stored = {
                "sentences": list(map(" ".join, sentences)),
                "labels": corpus.splits[split].labels.tolist(),
                "references": [list(map(" ".join, r)) for r in references if split == "test"],
            }
            folder.write_json(f"data/{split}.json", stored, indent=0)

    valid = corpus.held_out["valid"]
    probes = valid, list(map(corpus.tokenizer.join, valid)) if request.plugins.rewards else None
    # The judges learn from the training text.
    train = corpus.splits["train"]
    words = len(train.texts.ids)
    return request.setup(corpus, words, store_data, train.as_arrays, corpus.label_names, probes)


class StoredStyleRun(StoredRun[StyleSettings]):
    job, settings_type, auxiliary_stages = "style", StyleSettings, ("classifier", "language_model")
    shape_settings = (
        *SHAPE_SETTINGS, "model", "attention", "latent_size", "critic_size", "label_shortcut",
        "content_encoder", "code_at_every_word", "discriminator_size",
    )  # fmt: skip

    @classmethod
    def settings_types(cls) -> list[type[StyleSettings]]:
        return list(dict.fromkeys(MODELS.values()))

    @classmethod
    def settings_type_for(cls, model: str | None, plugins: Plugins) -> type[StyleSettings]:
        return settings_of(model or StyleSettings.default("model"))

    @property
    def styles(self) -> list[str]:
        return self.label_names

    def style_id(self, name: str | None) -> int:
        if folded(name or "") not in self.styles:
            problem = f"Unknown style {name!r}" if name else "Give the style to transfer --to"
            raise UserError(f"{problem}. This run's styles: {', '.join(self.styles)}.")
        return self.styles.index(folded(name or "")) + 1

    def training_text(self) -> Documents:
        return Documents.from_arrays(self.folder.read_arrays("data/train.npz"))

    def sources(self, split: str) -> Sources:
        stored = self.folder.read_json(f"data/{split}.json")
        sentences = list(map(str.split, stored["sentences"]))
        return Sources(sentences, np.array(stored["labels"], np.int32), len(self.styles))

    def references(self, split: str) -> list[list[list[str]]]:
        """Those of each source; empty if the data has none."""
        writers = self.folder.read_json(f"data/{split}.json")["references"]
        return [list(map(str.split, lines)) for lines in zip(*writers, strict=True)]
