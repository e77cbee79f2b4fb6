"""A trained text model, opened from its run folder."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from guider.data.sentences import Sentences
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.metrics.samples import SELF_BLEU_SET, copy_rate, score_samples, self_bleu_scores
from guider.metrics.temperature import scores_at
from guider.models.text_model import TextModel
from guider.runs.settings import SamplingSettings
from guider.runs.text_run import StoredTextRun
from guider.runs.text_settings import GenerationSettings, RunScoringSettings
from guider.tasks.guider_checks import GuiderChecks
from guider.tasks.text_likelihood import Likelihood
from guider.tasks.text_sampler import Sampler

_SEARCH_SAMPLES = 4 * SELF_BLEU_SET


class TrainedText(TrainedRun[StoredTextRun]):
    """`generate` and `evaluate` take the flags of the commands of those names as keywords."""

    def build(self) -> TextModel:
        model = TextModel(self.settings, len(self.stored.vocabulary))
        self._sampler = Sampler(model, self.stored.data["longest_sentence"], self.precision)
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

    def evaluate(self, **options: Any) -> dict[str, Any]:
        settings = RunScoringSettings.create(options)
        if settings.at_self_bleu is not None:
            settings = dataclasses.replace(
                settings,
                temperature=self._temperature_at(settings.at_self_bleu, settings),
                self_bleu_samples=settings.self_bleu_samples or SELF_BLEU_SET,
            )
        stored = self.stored
        references = stored.held_out(settings.split)
        samples = list(self._sample(settings.num_samples, settings, []))
        scores: dict[str, Any] = {
            "model": self.settings.model,
            "stage": self.stage,
            "step": self.step,
            "split": settings.split,
            "train_sentences": stored.data["train_sentences"],
            "train_sha256": stored.data["files"]["train"]["sha256"],
            "tokenizer": stored.tokenizer.kind,
            "lowercase": stored.tokenizer.lowercase,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            **score_samples(self._as_read(samples), references, settings.self_bleu_samples),
            "copy_rate": copy_rate(samples, stored.train_fingerprints()),
        }
        if settings.importance_samples:
            text = Sentences.from_ids(map(stored.vocabulary.encode, references))
            scores |= Likelihood(self.model)(text, settings.importance_samples, progress=True)
            if self.model.guide is not None:
                scores["importance_samples"] = settings.importance_samples
                scores |= GuiderChecks(self.model, self.settings.lookahead)(text)
        return scores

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

    def _as_read(self, samples: list[list[str]]) -> list[list[str]]:
        """The words that scoring the generated file would see."""
        tokenizer = self.stored.tokenizer
        return [tokenizer.split(tokenizer.join(words)) for words in samples]

    def _temperature_at(self, target: float, settings: RunScoringSettings) -> float:
        size = settings.self_bleu_samples or SELF_BLEU_SET
        count = min(settings.num_samples, max(size, _SEARCH_SAMPLES))

        def measure(temperature: float) -> dict[str, float]:
            heated = dataclasses.replace(settings, temperature=temperature)
            return self_bleu_scores(self._as_read(list(self._sample(count, heated, []))), size)

        found, reached = scores_at("self_bleu_4", target, measure, refinements=2)
        if not reached:
            raise UserError(
                f"No temperature gives a self-BLEU-4 of {target}. The nearest was "
                f"{found['self_bleu_4']:.3f}, at {found['temperature']}."
            )
        return round(found["temperature"], 3)
