"""A trained text model, opened from its run folder."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from guider import keywords
from guider.data.spacing import bare
from guider.data.tokenizers import visible
from guider.data.vocabulary import MASK
from guider.engine import saved_model
from guider.engine.checkpoints import restore
from guider.engine.trained import TrainedRun
from guider.errors import UserError
from guider.jobs.text.evaluation import SEARCH_SAMPLES, SampleScorer
from guider.jobs.text.guider_checks import guider_checks
from guider.jobs.text.judges import TextJudges
from guider.jobs.text.likelihood import Likelihood, per_character
from guider.jobs.text.methods import method_type
from guider.jobs.text.model import TextModel, TextPolicy
from guider.jobs.text.run import StoredTextRun
from guider.jobs.text.sampling import Sampler
from guider.jobs.text.sentences import SentenceScorer
from guider.jobs.text.settings import (
    GenerationSettings,
    RunScoringSettings,
    SentenceScoringSettings,
)
from guider.jobs.text.validation import shown_samples
from guider.nn.decoding import COLDEST, Choice, decode
from guider.nn.noise import Noise
from guider.results import Output, SentenceScore, TextScores
from guider.runs.documented import with_keywords
from guider.runs.plugins import take_plugins
from guider.runs.rewards import Rewards
from guider.runs.samples import Sample
from guider.runs.settings import SamplingSettings

_SCORED_AT_ONCE = 1024


class TrainedText(TrainedRun[StoredTextRun, TextModel]):
    def __init__(self, stored: StoredTextRun, checkpoint: str, precision: str = "auto") -> None:
        super().__init__(stored, checkpoint, precision)
        self._longest = stored.data["longest_sentence"]
        self._sampler = Sampler(self.model, self._longest, self.precision)
        self._checks = guider_checks(self.model, self.settings)
        self._likelihood = Likelihood(self.model)
        self._judges = functools.cache(functools.partial(TextJudges, stored))

    def build_model(self) -> TextModel:
        plugins = self.stored.plugins
        method = method_type(self.settings.model, plugins)(self.settings, plugins)
        method.tokens = self.stored.tokens
        return method.new_model(len(method.tokens))

    def as_policy(self, model: TextModel) -> TextPolicy:
        return TextPolicy(model, self._longest)

    @with_keywords(GenerationSettings)
    def generate(self, num_samples: int = 10, **options: Unpack[keywords.Generate]) -> list[str]:
        """Sentences from noise."""
        return list(self.stream(num_samples, **options))

    @with_keywords(GenerationSettings)
    def stream(self, num_samples: int = 10, **options: Unpack[keywords.Generate]) -> Iterator[str]:
        """As `generate`, in constant memory."""
        settings = GenerationSettings.create({"num_samples": num_samples, **options})
        return (text for _, text in self._written(settings))

    @with_keywords(GenerationSettings)
    def generate_scored(
        self, num_samples: int = 10, **options: Unpack[keywords.Generate]
    ) -> Iterator[Output]:
        """As `stream`, with each sentence's log likelihood."""
        settings = GenerationSettings.create({"num_samples": num_samples, **options})
        written = self._written(settings)
        while part := list(itertools.islice(written, _SCORED_AT_ONCE)):
            draws = SentenceScoringSettings.default("importance_samples")
            scores = self._sentences.log_likelihoods([words for words, _ in part], draws)
            for (_, text), score in zip(part, scores, strict=True):
                yield Output(visible(settings.prefix), text, score)

    def _written(self, settings: GenerationSettings) -> Iterator[tuple[list[str], str]]:
        """Each sentence's tokens, and its text."""
        tokenizer, typed = self.stored.tokenizer, " ".join(visible(settings.prefix).split())
        prefix = tokenizer.split(typed)
        if len(prefix) > self.settings.max_length:
            raise UserError(f"--prefix is longer than this run's {self.settings.max_length} words.")

        def text(words: list[str]) -> str:
            if settings.tokens:
                return " ".join(map(bare, words))
            if prefix and words[: len(prefix)] == prefix:
                return typed + tokenizer.continuation(words[len(prefix) :])
            return tokenizer.join(words)

        samples = self._sample(settings.num_samples, settings, prefix)
        return ((words, text(words)) for words in samples)

    @with_keywords(RunScoringSettings)
    def evaluate(self, **options: Unpack[keywords.EvaluateText]) -> TextScores:
        """Scores its samples against held-out text, and keeps the scores for the report."""
        return self._evaluate(options)

    @with_keywords(RunScoringSettings)
    def temperature_at(self, self_bleu: float, **options: Unpack[keywords.EvaluateText]) -> float:
        """Where self-BLEU-4 is at most that, and close to it, in sets of 500."""
        given = {"num_samples": SEARCH_SAMPLES, **options, "at_self_bleu": self_bleu}
        return self._scorer(RunScoringSettings.create(given)).temperature()

    @with_keywords(SentenceScoringSettings)
    def score(
        self, sentences: Iterable[str], **options: Unpack[keywords.ScoreSentences]
    ) -> list[SentenceScore]:
        """Each sentence's log likelihood, the discriminator's verdict, and each token's rewards."""
        named, plugins = take_plugins(options)
        draws = SentenceScoringSettings.create(named).importance_samples
        return self._sentences.score(sentences, draws, plugins.rewards)

    def encode(self, sentences: Iterable[str]) -> np.ndarray:
        """[sentences, latent_size]: the likeliest latent code of each."""
        self._need_codes()
        return self._sentences.encode(sentences)

    @with_keywords(SamplingSettings)
    def decode(self, codes: npt.ArrayLike, **options: Unpack[keywords.Sample]) -> list[str]:
        """A sentence from each latent code. Here the temperature is 0 by default."""
        self._need_codes()
        settings = SamplingSettings.create({"temperature": 0, **options})
        codes = np.asarray(codes, np.float32)
        if codes.shape[1:] != (self.model.latent,) or not np.isfinite(codes).all():
            raise UserError(
                f"Codes are rows of {self.model.latent} numbers, not of shape {codes.shape}."
            )
        return list(map(self.stored.tokenizer.join, self._sample(len(codes), settings, [], codes)))

    @with_keywords(SamplingSettings)
    def interpolate(
        self, first: str, last: str, steps: int = 5, **options: Unpack[keywords.Sample]
    ) -> list[str]:
        """Decodes so many codes on the line between two sentences' codes, both included."""
        if steps < 2:
            raise UserError("An interpolation has at least 2 steps, its two ends.")
        start, stop = self.encode([first, last])
        return self.decode(np.linspace(start, stop, steps), **options)

    def export(self, output: str | Path) -> Path:
        """Writes a SavedModel with `sample(num_samples, seed, temperature, top_p)`."""
        if self.settings.pretrained:
            raise UserError("A run with a pretrained --generator cannot be exported.")
        model, width, stored = self.model, self._longest + self.model.ends, self.stored

        def sample(
            num_samples: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor, top_p: tf.Tensor
        ) -> tf.Tensor:
            noise = Noise.whole(seed, 0, num_samples).named("sampler")
            decoder = model.decoder(model.prior(noise), width)
            choice = Choice(tf.maximum(temperature, COLDEST), top_p, model.bars())
            template, uniform = (
                tf.fill([num_samples, width], MASK),
                noise.uniform("words", 2 * width),
            )
            ids = decode(decoder, template, uniform, choice)
            return saved_model.as_strings(ids, stored.vocabulary, stored.tokenizer)

        kinds = {
            "num_samples": tf.int32,
            "seed": tf.int32,
            "temperature": tf.float32,
            "top_p": tf.float32,
        }
        signature = [tf.TensorSpec([], kind, name) for name, kind in kinds.items()]
        return saved_model.save(output, "sample", sample, signature)

    def examine(
        self, options: dict[str, Any], rewards: Rewards | None
    ) -> tuple[dict[str, Any], list[Sample]]:
        settings, stored = RunScoringSettings.create(options), self.stored
        scorer = self._scorer(settings)
        temperature = scorer.temperature()
        # The oracle is a better judge of its text than any that could be trained.
        judges = self._judges(settings.judging()) if settings.sweep and not stored.oracle else None
        row = scorer.at(temperature, judges)
        scores = {
            **self.origin(),
            "split": settings.split,
            "train_sentences": stored.data["train_sentences"],
            "train_sha256": stored.data["files"]["train"]["sha256"],
            "tokenizer": stored.tokenizer.kind,
            "lowercase": stored.tokenizer.lowercase,
            **({"tokens": self.settings.generator} if self.settings.pretrained else {}),
            "top_p": settings.top_p,
            **(
                {"at_self_bleu": settings.at_self_bleu} if settings.at_self_bleu is not None else {}
            ),
            **({"judge_steps": settings.judge_steps} if judges else {}),
            **self.policy_scores(self.as_policy(self.model).held_out(), rewards),
            **row,
        }
        if settings.importance_samples:
            text = stored.encoded(scorer.references)
            scores |= self._likelihood(text, settings.importance_samples, progress=True)
            nats = scores["nll"] * int(text.widths.sum())
            scores["nll_per_character"] = per_character(nats, scorer.references, stored)
            if self._checks:
                scores |= {"importance_samples": settings.importance_samples} | self._checks(text)
        if settings.sweep and settings.swept():
            scores |= scorer.sweep(judges, row)
        elif settings.summary or settings.outside:
            scores["real_text"] = scorer.real_text(judges)
        how = settings.seed, temperature, settings.top_p
        return scores, shown_samples(self._sampler, self._checks, stored, *how)

    @functools.cached_property
    def _sentences(self) -> SentenceScorer:
        folder = self.stored.folder
        discriminator = self.model.discriminator if self.model.gives_verdicts else None
        trained = discriminator is not None and self.stage != "pretrain"
        if discriminator and not trained and folder.has_checkpoint("discriminator"):
            # Pretraining's checkpoint is from before the discriminator learned to judge it.
            restore(discriminator.named_weights(), folder.read_checkpoint("discriminator").arrays)
            trained = True
        return SentenceScorer(self.model, self.stored, self._checks, trained)

    def _need_codes(self) -> None:
        if not self.model.latent:
            raise UserError(
                f"This run of {self.settings.model} has no latent code. gmgan, vae_g and vae do."
            )

    def _scorer(self, settings: RunScoringSettings) -> SampleScorer:
        def draw(count: int, temperature: float) -> list[list[str]]:
            return list(self._sample(count, settings.replace(temperature=temperature), []))

        return SampleScorer(self.stored, settings, draw, self._likelihood)

    def _sample(
        self,
        count: int,
        settings: SamplingSettings,
        prefix: list[str],
        codes: np.ndarray | None = None,
    ) -> Iterator[list[str]]:
        tokens, how = self.stored.tokens, (settings.seed, settings.temperature, settings.top_p)
        rows = self._sampler.sample(count, *how, tokens.encode(prefix), codes)
        return (tokens.continued(prefix, row) for row in rows)
