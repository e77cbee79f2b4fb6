"""A trained MaskGAN, opened from its run folder."""

import logging
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from guider import keywords
from guider.data.labelled import Documents
from guider.data.vocabulary import MASK
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.judges.classifier import ClassifierData, PooledGRU, train_classifier
from guider.results import FillScores
from guider.runs.documented import with_keywords
from guider.runs.judge_settings import ClassifierSettings
from guider.runs.rewards import Rewards
from guider.runs.samples import SHOWN, Sample
from maskgan import evaluation
from maskgan.losses import FillPolicy, held_out_inputs
from maskgan.models import MaskGan
from maskgan.run import StoredMaskGanRun
from maskgan.scoring import Scorer, shown_fills
from maskgan.settings import FillSettings, GuidedSampling, ScoringSettings
from maskgan.typed import GappedText, as_windows, parse_gaps

log = logging.getLogger(__name__)

_MOST_ADDED_WINDOWS = 20_000


class TrainedMaskGan(TrainedRun[StoredMaskGanRun, MaskGan]):
    def __init__(self, stored: StoredMaskGanRun, checkpoint: str, precision: str = "auto") -> None:
        super().__init__(stored, checkpoint, precision)
        self.labels, self.scorer = stored.label_names, Scorer(self.model, self.precision)

    def build_model(self) -> MaskGan:
        return MaskGan(self.settings, len(self.stored.vocabulary), len(self.stored.label_names))

    def as_policy(self, model: MaskGan) -> FillPolicy:
        return FillPolicy(model.generator)

    @with_keywords(ScoringSettings)
    def evaluate(self, **options: Unpack[keywords.EvaluateFills]) -> FillScores:
        """Scores its fills of held-out text, and keeps the scores for the report."""
        return self._evaluate(options)

    @with_keywords(FillSettings)
    def fill(self, *texts: str, **options: Unpack[keywords.Fill]) -> list[str]:
        """`num_samples` fills of each text in turn."""
        settings = FillSettings.create(options)
        label = self.stored.requested_label(settings.label)
        gapped = [parse_gaps(text, self.stored.tokenizer, self.settings.length) for text in texts]
        copies = [text for text in gapped for _ in range(settings.num_samples)]
        # Typed text keeps its spaces, so only whole words read well in its gaps.
        alone, vocabulary = self.stored.tokenizer.stands_alone, self.stored.vocabulary
        parts = [] if settings.tokens else [word for word in vocabulary.words if not alone(word)]
        return self.fill_gapped(copies, [label] * len(copies), settings, vocabulary.encode(parts))

    def fill_gapped(
        self,
        texts: Sequence[GappedText],
        labels: Sequence[int],
        how: GuidedSampling,
        barred: Sequence[int] = (),
    ) -> list[str]:
        tokenizer, vocabulary = self.stored.tokenizer, self.stored.vocabulary
        words: list[list[str]] = [[] for _ in texts]
        if rows := [row for row, text in enumerate(texts) if text.sizes]:
            ids = [texts[row].ids(tokenizer, vocabulary) for row in rows]
            windows = as_windows(ids, [labels[row] for row in rows])
            mask = windows.ids == MASK
            for row, fill, gaps in zip(
                rows, self.scorer.fill(windows, mask, how, barred).ids, mask, strict=True
            ):
                words[row] = vocabulary.decode(fill[gaps].tolist())
        return [text.filled(fill, tokenizer) for text, fill in zip(texts, words, strict=True)]

    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        settings = ScoringSettings.create(options)
        length, span = self.settings.length, settings.span or self.settings.span
        if span >= length:
            raise UserError(f"--span must be less than this run's length of {length}.")
        documents = self.stored.documents(settings.split)
        masked = evaluation.MaskedWindows.of(documents, length, span, settings.num_windows)
        discriminates = self.stage in ("discriminator", "adversarial")
        scores: dict[str, Any] = {
            **self.origin(),
            "split": settings.split,
            "train_texts": self.stored.data["train_texts"],
            "num_windows": len(masked.mask),
            "span": span,
            **self.policy_scores(held_out_inputs(masked.windows, masked.mask), rewards),
            **evaluation.real_text_scores(self.scorer, masked),
            **evaluation.language_scores(self.scorer, masked, settings.seed, discriminates),
        }
        if settings.classifier_steps:
            scores |= self._classifier_tests(settings, span)
        how = GuidedSampling(seed=settings.seed, guidance=settings.guidance)
        mask = masked.mask[:SHOWN]
        fills = self.scorer.fill(masked.windows.take(slice(SHOWN)), mask, how)
        return scores, shown_fills(self.stored.vocabulary, self.labels, fills, mask)

    def classifier_data(self, *splits: Documents) -> ClassifierData:
        """For the given training and validation texts, or else the run's labelled ones."""
        train, valid = splits or (self.stored.documents(s).labelled() for s in ("train", "valid"))
        embeddings = self.model.lm.embedding.table.numpy()
        return ClassifierData(train, valid, embeddings, len(self.labels), self.settings.length)

    def _classifier_tests(self, settings: ScoringSettings, span: int) -> dict[str, float]:
        data, length = self.classifier_data(), self.settings.length
        held_out = self.stored.documents(settings.split).labelled()
        if len(np.unique(data.train.labels)) < 2 or not len(data.valid) or not len(held_out):
            log.info("The classifier tests need two labels, and labelled held-out text.")
            return {}
        how = GuidedSampling(seed=settings.seed, guidance=settings.guidance)
        judge = train_classifier(data, settings, settings.seed)
        masked = evaluation.MaskedWindows.of(held_out, length, span, settings.num_windows)
        augmented = self.augmented_classifier(settings, span, how)
        return {
            "guidance": settings.guidance,
            **evaluation.classifier_scores(judge, held_out, length),
            **evaluation.label_scores(self.scorer, judge, masked, data.labels, how),
            "augmented_classifier_accuracy": augmented.accuracy(held_out.fixed_windows(length)),
        }

    def augmented_classifier(
        self, settings: ClassifierSettings, span: int, how: GuidedSampling
    ) -> PooledGRU:
        """The paper's first test: a classifier trained on real windows and as many filled ones."""
        data = self.classifier_data()
        count = min(_MOST_ADDED_WINDOWS, 10 * len(data.train))
        sources = evaluation.source_windows(data.train, data.length, span, count, how.seed)
        added = self.scorer.fill(sources.windows, sources.mask, how)
        return train_classifier(data, settings, how.seed, added)
