"""A fresh MaskGAN, with the batches and the validation windows that its stages share."""

import zlib
from collections.abc import Callable

import keras
import numpy as np

from guider.data.labelled import LabelledCorpus, Windows
from guider.data.splits import NO_LABEL
from guider.engine.batching import WindowBatches
from guider.engine.cluster import Cluster
from guider.runs.samples import Sample
from maskgan import masking
from maskgan.gaps import as_batch
from maskgan.models import MaskGan
from maskgan.scoring import Scorer, shown_fills
from maskgan.settings import MaskGanSettings

_VALIDATION_WINDOWS = 640


class Workbench:
    """Make it inside the strategy's scope."""

    def __init__(
        self, settings: MaskGanSettings, corpus: LabelledCorpus, cluster: Cluster, hands_over: bool
    ) -> None:
        """If it `hands_over`, the language model starts the generator and the discriminator."""
        self.hands_over = hands_over
        self.settings, self.corpus, self.cluster = settings, corpus, cluster
        keras.utils.set_random_seed(settings.seed)
        words, self.train = len(corpus.vocabulary), corpus.splits["train"]
        self.model = MaskGan(settings, words, len(corpus.label_names))
        self.model.lm.words_out.bias.assign(self.train.texts.log_frequencies(words))
        self.scorer = Scorer(self.model, cluster.precision)
        self.valid = corpus.splits["valid"].fixed_windows(settings.length, _VALIDATION_WINDOWS)
        self.valid_mask = masking.contiguous(
            self.valid.ids, settings.span, np.random.default_rng(0)
        )
        known = self.train.labels != NO_LABEL
        self._kinds = [self.train.where(keep) for keep in (known, ~known) if keep.any()]

    def start_from(self, vectors: np.ndarray | None) -> None:
        """Takes GloVe's `vectors`, if there are any."""
        if vectors is not None:
            table = self.model.lm.embedding.table
            table.assign(np.where(vectors.any(axis=1, keepdims=True), vectors, table.numpy()))
        self.model.start_from_language_model()

    def masked_batches(self, name: str, label_dropout: float = 0.0) -> Callable[[int, int], dict]:
        """Gives the batch for (step, span). Where some texts have no label, they are half of it."""
        settings, count = self.settings, len(self._kinds)
        sources = [
            WindowBatches(
                texts, settings.length, (settings.batch_size + i) // count, settings.seed, name
            )
            for i, texts in enumerate(self._kinds)
        ]

        def batch(step: int, span: int) -> dict:
            random = np.random.default_rng([settings.seed, zlib.crc32(name.encode()), step, 1])
            ids, labels = map(
                np.concatenate, zip(*(source(step) for source in sources), strict=True)
            )
            labels[random.random(len(labels)) < label_dropout] = NO_LABEL
            mask = masking.mixed(ids, span, settings.varied_masks, random)
            return as_batch(Windows(ids, labels), mask)

        return batch

    def validation_fills(self, count: int | None = None) -> Windows:
        return self.scorer.fill(self.valid.take(slice(count)), self.valid_mask[:count])

    def shown(self, fills: Windows) -> list[Sample]:
        return shown_fills(self.corpus.vocabulary, self.corpus.label_names, fills, self.valid_mask)
