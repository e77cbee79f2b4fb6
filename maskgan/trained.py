"""A trained MaskGAN, opened from its run folder."""

import collections
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from guider import keywords
from guider.data.labelled import Documents
from guider.data.vocabulary import MASK, UNKNOWN
from guider.engine.batching import chunks
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.judges.classifier import ClassifierData, PooledGRU, train_classifier
from guider.nn.decoding import COLDEST
from guider.results import FillScores, Output
from guider.runs.documented import with_keywords
from guider.runs.judge_settings import ClassifierSettings
from guider.runs.rewards import Rewards
from guider.runs.samples import SHOWN, Sample
from maskgan import evaluation
from maskgan.losses import FillPolicy, held_out_inputs
from maskgan.models import MaskGan
from maskgan.run import StoredMaskGanRun
from maskgan.scoring import Scorer, shown_fills
from maskgan.settings import FillSettings, GuidedSampling, ScoringSettings, WeighedSampling
from maskgan.typed import GappedText, as_windows, gap_windows, need_gaps, parse_gaps, words_after

log = logging.getLogger(__name__)

_MOST_ADDED_WINDOWS, _FILLS_AT_ONCE = 20_000, 4096
_SEED_STEP = 1_000_003  # so that a later window does not draw as the next seed does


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
        need_gaps(texts)
        return [fill.output for fill in self._typed_fills(texts, options, scored=False)]

    @with_keywords(FillSettings)
    def fill_scored(self, *texts: str, **options: Unpack[keywords.Fill]) -> list[Output]:
        """As `fill`, with the log likelihood of the words that fill each text's gaps."""
        need_gaps(texts)
        return self._typed_fills(texts, options, scored=True)

    def fill_batches(
        self, batches: Iterable[Sequence[str]], options: Mapping[str, Any], scored: bool
    ) -> Iterator[list[Output]]:
        """For a stream, in which a line may have no gap, and so come back as it is."""
        settings = FillSettings.create(options)
        seeds, size = itertools.count(settings.seed), max(1, _FILLS_AT_ONCE // settings.num_samples)
        for texts in (lines[part] for lines in batches for part in chunks(len(lines), size)):
            yield self._typed_fills(texts, {**options, "seed": next(seeds) % 2**31}, scored)

    def _typed_fills(
        self, texts: Sequence[str], options: Mapping[str, Any], scored: bool
    ) -> list[Output]:
        settings, tokenizer = FillSettings.create(options), self.stored.tokenizer
        label = self.stored.requested_label(settings.label)
        copies = [text for text in texts for _ in range(settings.num_samples)]
        gapped = [parse_gaps(text, tokenizer) for text in copies]
        # Typed text keeps its spaces, so only whole words read well in its gaps.
        alone, vocabulary = tokenizer.stands_alone, self.stored.vocabulary
        parts = [] if settings.tokens else [word for word in vocabulary.words if not alone(word)]
        scores = np.zeros(len(copies)) if scored else None
        barred, labels = vocabulary.encode(parts), [label] * len(copies)
        fills = self.fill_gapped(gapped, labels, settings, barred, scores)
        totals = [None] * len(copies) if scores is None else scores.tolist()
        return list(map(Output, copies, fills, totals))

    def fill_gapped(
        self,
        texts: Sequence[GappedText],
        labels: Sequence[int],
        how: WeighedSampling,
        barred: Sequence[int] = (),
        scores: np.ndarray | None = None,
    ) -> list[str]:
        """A long text is filled a window at a time. Log likelihoods are added to any `scores`."""
        tokenizer, vocabulary = self.stored.tokenizer, self.stored.vocabulary
        ids = [np.array(text.ids(tokenizer, vocabulary), np.int32) for text in texts]
        gaps = [row == MASK for row in ids]
        weighs = how.candidates > 1 and how.temperature >= COLDEST
        turns = collections.defaultdict(list)
        for row, own in enumerate(ids):
            for turn, (seen, kept) in enumerate(gap_windows(own, self.settings.length, weighs)):
                turns[turn].append((row, seen, kept))
        for turn, places in turns.items():
            rows = [row for row, *_ in places]
            windows = as_windows([ids[row][seen] for row, seen, _ in places], np.take(labels, rows))
            mask, keep = windows.ids == MASK, np.zeros(windows.ids.shape, bool)
            for own, (_, seen, kept) in zip(keep, places, strict=True):
                own[kept.start - seen.start : kept.stop - seen.start] = True
            fills = self.scorer.weighed_fill(
                windows,
                words_after(windows.ids, keep) & weighs,
                how.replace(seed=(how.seed + turn * _SEED_STEP) % 2**31),
                [UNKNOWN, *barred],
            )
            for (row, _, kept), new in zip(places, map(np.extract, keep, fills.ids), strict=True):
                ids[row][kept] = new[: len(ids[row][kept])]
            if scores is not None:
                scores[rows] += np.sum(self.scorer.fill_likelihoods(fills, mask) * keep, axis=1)
        return [
            text.filled(vocabulary.decode(row[own].tolist()), tokenizer)
            for text, row, own in zip(texts, ids, gaps, strict=True)
        ]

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
        real = self.stored.shown_words(settings.split)
        return scores, shown_fills(self.stored.vocabulary, self.labels, fills, mask, real)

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
