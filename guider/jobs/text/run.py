"""What a text-generation run keeps of its settings and its corpus."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from guider.data.examples import Example
from guider.data.files import describe_file
from guider.data.hub import HubModel
from guider.data.sentences import Sentences, Words
from guider.data.splits import NO_PARENT, ParentData, note_share
from guider.data.subwords import subwords_of
from guider.data.text_cache import NO_CACHE, TextCache
from guider.data.tokenizers import RAW
from guider.data.vocabulary import Vocabulary
from guider.data.word_ids import encode_texts
from guider.errors import UserError
from guider.jobs.text.corpus import Corpus, build_corpus
from guider.jobs.text.datasets import DATASETS
from guider.jobs.text.methods import METHODS, method_type
from guider.jobs.text.oracle import Oracle
from guider.jobs.text.settings import TextDataSettings, TextSettings
from guider.runs.plugins import Plugins
from guider.runs.setup import Request, Setup
from guider.runs.stored import StoredRun
from guider.runs.writer_settings import SHAPE_SETTINGS

_ORACLE = "data/oracle.npz"


def load_corpus(
    settings: TextDataSettings,
    parent: ParentData = NO_PARENT,
    cache: TextCache = NO_CACHE,
    base: HubModel | None = None,
) -> Corpus:
    """In the tokens of a pretrained `base`, if there is one."""
    published = oracle = None
    if settings.dataset:
        dataset = DATASETS[settings.dataset]
        files = dataset.locate(folder := Path(settings.data_dir) / settings.dataset)
        oracle = Oracle.standard(folder) if settings.dataset == "oracle" else None
        usual, published = dataset.tokenizer, dataset.published_sentences
    elif settings.train_file:
        files, usual = settings.own_files(), RAW
    else:
        raise UserError(f"Give --train_file, or a --dataset from: {', '.join(DATASETS)}.")
    read_file = settings.replace(layout="plain").texts if settings.dataset else settings.texts
    sources = {
        split: (path, (Example(text, "") for text in read_file(path)))
        for split, path in files.items()
    }
    choose = functools.partial(settings.chosen_tokenizer, usual, parent.tokenizer)
    read = functools.partial(encode_texts, sources, choose)
    corpus = build_corpus(
        {split: describe_file(path) for split, path in files.items()},
        cache.get(files, settings.reading(), read),
        vocab_size=settings.vocab_size,
        min_count=settings.min_count,
        max_length=settings.max_length,
        parent=parent,
        oracle=oracle,
        base=base,
    )
    if settings.dataset and published:
        found = corpus.record["sentences_in_train_file"]
        note_share(corpus.record, settings.dataset, found, published)
    return corpus


def base_model(settings: TextSettings, plugins: Plugins) -> HubModel | None:
    name, sha256 = settings.generator, settings.generator_sha256
    return plugins.base_model(name, sha256) if name and sha256 else None


def set_up(request: Request[TextSettings]) -> Setup:
    base = base_model(request.settings, request.plugins)
    corpus = load_corpus(request.settings, request.parent_data, request.text_cache, base)

    def store_data() -> None:
        for split, sentences in (corpus.held_out | {"train": corpus.train_sample}).items():
            lines = list(map(" ".join, sentences))
            request.folder.write_json(f"data/{split}.json", lines, indent=0)
        if corpus.oracle:
            request.folder.write_arrays(_ORACLE, corpus.oracle.arrays)

    words = len(corpus.train.ids)
    return request.setup(corpus, words, store_data, probes=(corpus.held_out["valid"], None))


class StoredTextRun(StoredRun[TextSettings]):
    job, settings_type, auxiliary_stages = "text", TextSettings, ("discriminator",)
    shape_settings = (
        *SHAPE_SETTINGS, "generator", "latent_size", "discriminator_size", "goal_size",
        "worker_output_size", "feature_span", "generator_sha256", "adapter_rank",
    )  # fmt: skip

    @classmethod
    def settings_types(cls) -> list[type[TextSettings]]:
        return [method.Settings for method in METHODS.values()]

    @classmethod
    def settings_type_for(cls, model: str | None, plugins: Plugins) -> type[TextSettings]:
        return method_type(model or TextSettings.default("model"), plugins).Settings

    def sentences(self, split: str) -> list[list[str]]:
        """Of "train", a shuffled sample."""
        return [line.split() for line in self.folder.read_json(f"data/{split}.json")]

    @functools.cached_property
    def oracle(self) -> Oracle | None:
        is_synthetic = self.settings.dataset == "oracle"
        return Oracle(self.folder.read_arrays(_ORACLE)) if is_synthetic else None

    @functools.cached_property
    def tokens(self) -> Vocabulary:
        base = base_model(self.settings, self.plugins)
        return subwords_of(base, self.tokenizer) if base else self.vocabulary

    def encoded(self, sentences: Iterable[Words]) -> Sentences:
        rows = map(self.tokens.encode, sentences)
        return Sentences.from_ids(rows, self.settings.sentences_end)

    def check_child(self, settings: TextSettings, data: dict[str, Any]) -> None:
        kind = self.settings.generator_kind
        if kind != settings.generator_kind:
            fitting = [name for name, x in METHODS.items() if x.Settings.generator_kind == kind]
            needed = " or ".join(fitting or [self.settings.model])
            raise UserError(f"Starting from {self.folder.path} needs --model={needed}.")
        super().check_child(settings, data)

    def bequeaths(self, settings: TextSettings, stages: list[str]) -> list[str]:
        same = self.settings.discriminator_kind == settings.discriminator_kind
        return [stage for stage in stages if same or stage != "discriminator"]
