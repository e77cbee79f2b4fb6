"""A fresh MaskGAN, with the batches and the validation windows that its stages share."""

import zlib
from collections.abc import Callable

import keras
import numpy as np

from guider.data.labelled import LabelledCorpus, Windows
from guider.data.splits import NO_LABEL
from guider.engine.batching import WindowBatches
from guider.engine.cluster import Cluster
from guider.engine.step import Columns
from guider.runs.plugins import NO_PLUGINS, Plugins
from guider.runs.samples import SHOWN, Sample
from maskgan import masking
from maskgan.gaps import as_batch
from maskgan.models import MaskGan
from maskgan.scoring import Scorer, shown_fills
from maskgan.settings import MaskGanSettings
from maskgan.stages import build_stages

_VALIDATION_WINDOWS = 640


class MaskGanTraining:
    def __init__(
        self,
        settings: MaskGanSettings,
        corpus: LabelledCorpus,
        cluster: Cluster,
        plugins: Plugins = NO_PLUGINS,
        vectors: np.ndarray | None = None,
        hands_over: bool = True,
    ) -> None:
        """`vectors` are GloVe's. If it `hands_over`, the language model starts the other two."""
        self.settings, self.corpus, self.cluster = settings, corpus, cluster
        self.train, self.hands_over = corpus.splits["train"], hands_over
        self.sizes = len(corpus.vocabulary), len(corpus.label_names)
        self.valid = corpus.splits["valid"].fixed_windows(settings.length, _VALIDATION_WINDOWS)
        self.valid_mask = masking.contiguous(
            self.valid.ids, settings.span, np.random.default_rng(0)
        )
        self.epoch_steps = -(-len(self.train.tiles(settings.length)[0]) // settings.batch_size)
        known = self.train.labels != NO_LABEL
        self._kinds = [self.train.where(keep) for keep in (known, ~known) if keep.any()]
        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            self.model = self.build_model(*self.sizes)
            self.scorer = Scorer(self.model, cluster.precision)
            self.stages = build_stages(self)
        self.model.lm.words_out.bias.assign(self.train.texts.log_frequencies(self.sizes[0]))
        if vectors is not None:
            table = self.model.lm.embedding.table
            table.assign(np.where(vectors.any(axis=1, keepdims=True), vectors, table.numpy()))
        self.model.start_from_language_model()

    def build_model(self, words: int, labels: int) -> MaskGan:
        return MaskGan(self.settings, words, labels)

    def masked_batches(
        self, name: str, label_dropout: float = 0.0
    ) -> Callable[[int, int], Columns]:
        """Gives the batch for (step, span). Where some texts have no label, they are half of it."""
        settings, count = self.settings, len(self._kinds)
        sources = [
            WindowBatches(
                texts, settings.length, (settings.batch_size + i) // count, settings.seed, name
            )
            for i, texts in enumerate(self._kinds)
        ]

        def batch(step: int, span: int) -> Columns:
            random = np.random.default_rng([settings.seed, zlib.crc32(name.encode()), step, 1])
            ids, labels = map(
                np.concatenate, zip(*(source(step) for source in sources), strict=True)
            )
            labels[random.random(len(labels)) < label_dropout] = NO_LABEL
            mask = masking.mixed(ids, span, settings.varied_masks, random)
            return dict(as_batch(Windows(ids, labels), mask))

        return batch

    def perplexities(self) -> dict[str, float]:
        """Of the hidden validation words, under the generator and under the language model."""
        return {
            "perplexity": self.scorer.masked_perplexity(self.valid, self.valid_mask),
            "lm_perplexity": self.scorer.lm_perplexity(self.valid.ids, self.valid_mask),
        }

    def validation_fills(self, count: int | None = None) -> Windows:
        return self.scorer.fill(self.valid.take(slice(count)), self.valid_mask[:count])

    def shown(self, fills: Windows) -> list[Sample]:
        corpus = self.corpus
        real = corpus.window_words("valid", self.settings.length, SHOWN)
        return shown_fills(corpus.vocabulary, corpus.label_names, fills, self.valid_mask, real)
