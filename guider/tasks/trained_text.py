"""A trained text model, opened from its run folder."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from guider.data.sentences import Sentences
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.judges.text_judges import TextJudges
from guider.models.text_model import TextModel
from guider.runs.samples import Sample
from guider.runs.settings import SamplingSettings
from guider.runs.text_run import StoredTextRun
from guider.runs.text_settings import GenerationSettings, RunScoringSettings
from guider.tasks.guider_checks import GuiderChecks
from guider.tasks.text_likelihood import Likelihood
from guider.tasks.text_sampler import Sampler
from guider.tasks.text_scoring import SEARCH_SAMPLES, SampleScorer
from guider.tasks.text_validation import shown_samples


class TrainedText(TrainedRun[StoredTextRun]):
    """`generate` and `evaluate` take the flags of the commands of those names as keywords."""

    def build(self) -> TextModel:
        model = TextModel(self.settings, len(self.stored.vocabulary))
        self._sampler = Sampler(model, self.stored.data["longest_sentence"], self.precision)
        self._checks = GuiderChecks(model, self.settings.lookahead) if model.guide else None
        self._judges = functools.cache(functools.partial(TextJudges, self.stored))
        return model

    def generate(self, num_samples: int = 10, **options: Any) -> list[str]:
        return list(self.stream(num_samples, **options))

    def stream(self, num_samples: int = 10, **options: Any) -> Iterator[str]:
        """As `generate`, in constant memory."""
        settings = GenerationSettings.create({"num_samples": num_samples, **options})
        prefix = self.stored.tokenizer.split(settings.prefix)
        if len(prefix) > self.settings.max_length:
            raise UserError(f"--prefix is longer than this run's {self.settings.max_length} words.")
        join = " ".join if settings.tokens else self.stored.tokenizer.join
        return map(join, self._sample(num_samples, settings, prefix))

    def temperature_at(self, self_bleu: float, **options: Any) -> float:
        """Where self-BLEU-4 is at most that, and close to it, in sets of 500."""
        options = {"num_samples": SEARCH_SAMPLES, **options, "at_self_bleu": self_bleu}
        return self._scorer(RunScoringSettings.create(options)).temperature()

    def examine(self, options: dict[str, Any]) -> tuple[dict[str, Any], list[Sample]]:
        settings, stored = RunScoringSettings.create(options), self.stored
        scorer = self._scorer(settings)
        temperature = scorer.temperature()
        judges = self._judges(settings.judging()) if settings.sweep else None
        row = scorer.at(temperature, judges)
        scores = {
            **self.origin(),
            "split": settings.split,
            "train_sentences": stored.data["train_sentences"],
            "train_sha256": stored.data["files"]["train"]["sha256"],
            "tokenizer": stored.tokenizer.kind,
            "lowercase": stored.tokenizer.lowercase,
            "top_p": settings.top_p,
            **row,
        }
        if settings.importance_samples:
            text = Sentences.from_ids(map(stored.vocabulary.encode, scorer.references))
            scores |= Likelihood(self.model)(text, settings.importance_samples, progress=True)
            if self._checks:
                scores |= {"importance_samples": settings.importance_samples} | self._checks(text)
        if judges and settings.swept():
            scores |= scorer.sweep(judges, row)
        how = settings.seed, temperature, settings.top_p
        return scores, shown_samples(self._sampler, self._checks, stored, *how)

    def _scorer(self, settings: RunScoringSettings) -> SampleScorer:
        def draw(count: int, temperature: float) -> list[list[str]]:
            heated = dataclasses.replace(settings, temperature=temperature)
            return list(self._sample(count, heated, []))

        return SampleScorer(self.stored, settings, draw)

    def _sample(
        self, count: int, settings: SamplingSettings, prefix: list[str]
    ) -> Iterator[list[str]]:
        vocabulary = self.stored.vocabulary
        given = vocabulary.encode(prefix)
        rows = self._sampler.sample(
            count, settings.seed, settings.temperature, settings.top_p, given
        )
        # The prefix comes back as it was typed, words outside the vocabulary too.
        return (prefix + vocabulary.decode(row[len(prefix) :]) for row in rows)
