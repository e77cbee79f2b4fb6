"""Judges a text model during training, on validation text only."""

import functools

import numpy as np

from guider.data.sentences import Sentences
from guider.engine.stage import Validation
from guider.jobs.text.corpus import Corpus
from guider.jobs.text.guider_checks import GuiderChecks, guider_checks
from guider.jobs.text.likelihood import Likelihood
from guider.jobs.text.model import TextModel
from guider.jobs.text.oracle import Oracle
from guider.jobs.text.run import StoredTextRun
from guider.jobs.text.sampling import Sampler
from guider.jobs.text.settings import TextSettings
from guider.metrics.samples import (
    SELF_BLEU_SET,
    copy_rate,
    distinct_share,
    score_samples,
    self_bleu_scores,
)
from guider.metrics.temperature import scores_at
from guider.runs.samples import SHOWN, Sample

_SCORED_SAMPLES = 1000
_LIKELIHOOD_SENTENCES = 2000
# A generator with less than this share of real text's distinct sentences has collapsed.
_LEAST_VARIETY = 0.5


def shown_samples(
    sampler: Sampler,
    checks: GuiderChecks | None,
    language: Corpus | StoredTextRun,
    seed: int = 0,
    temperature: float = 1.0,
    top_p: float = 1.0,
) -> list[Sample]:
    """A guided model's come with each word's feature-matching reward."""
    rows = list(sampler.sample(SHOWN, seed, temperature, top_p))
    sentences = list(map(language.tokens.decode, rows))
    samples = [Sample(text=language.tokenizer.join(words)) for words in sentences]
    if checks:
        rewards = checks.word_rewards(np.array(rows, np.int32), sampler.prior(seed)[:SHOWN])
        for sample, words, ids, earned in zip(
            samples, sentences, rows, rewards.tolist(), strict=True
        ):
            sample["words"] = tokens = language.tokens.spelled(words, ids)
            sample["rewards"] = [round(reward, 3) for reward in earned[: len(tokens)]]
    return samples


class TextValidator:
    def __init__(
        self, model: TextModel, corpus: Corpus, settings: TextSettings, precision: str
    ) -> None:
        self._corpus, most = corpus, 4 * model.sentences_at_once
        self._samples = min(_SCORED_SAMPLES, most)
        self._references = corpus.held_out["valid"]
        # Shuffled, since a file may be sorted and some measures read only its start.
        order = np.random.default_rng(0).permutation(len(self._references))
        self._real = [self._references[row] for row in order[: min(_LIKELIHOOD_SENTENCES, most)]]
        self.text = Sentences.from_ids(map(corpus.tokens.encode, self._real), model.ends)
        self.sampler = Sampler(model, corpus.record["longest_sentence"], precision)
        self._likelihood = Likelihood(model)
        self._checks = guider_checks(model, settings)

    def by_likelihood(self, with_checks: bool = True) -> Validation:
        metrics = self._likelihood(self.text) | (
            self._checks(self.text) if self._checks and with_checks else {}
        )
        return Validation(-metrics["nll"], metrics, self._shown())

    def by_samples(self) -> Validation:
        return self._by_oracle(self._corpus.oracle) if self._corpus.oracle else self.by_bleu()

    def _by_oracle(self, oracle: Oracle) -> Validation:
        """Both losses: the oracle's alone would pick a collapsed model."""
        metrics = {
            "nll_oracle": oracle.nll(self._sample(self._samples, 1.0)),
            "nll": self._likelihood(self.text)["nll"],
        }
        return Validation(-sum(metrics.values()), metrics, self._shown())

    def by_bleu(self) -> Validation:
        """BLEU-4 at real text's self-BLEU-4: BLEU alone would pick a collapsed model."""
        set_size = min(SELF_BLEU_SET, len(self._real))
        count = min(self._samples, 10 * len(self._real))
        sample = functools.cache(functools.partial(self._sample, count))

        def measure(temperature: float) -> dict[str, float]:
            samples = sample(temperature)
            scores = score_samples(samples, self._references, max(2, set_size))
            kept = {key: scores[key] for key in ("bleu_4", "self_bleu_4", "mean_length")}
            return kept | {"copy_rate": copy_rate(samples, self._corpus.train_fingerprints)}

        target = self_bleu_scores(self._real, set_size).get("self_bleu_4", 0.0)
        metrics, reached = scores_at("self_bleu_4", target, measure)
        samples = sample(1.0)
        metrics |= {
            "distinct_share": distinct_share(samples),
            "nll": self._likelihood(self.text)["nll"],
        }
        variety, real_variety = (len(set(map(tuple, s[:set_size]))) for s in (samples, self._real))
        too_alike = not reached and metrics["self_bleu_4"] > target
        collapsed = too_alike or variety < _LEAST_VARIETY * real_variety
        return Validation(None if collapsed else metrics["bleu_4"], metrics, self._shown())

    def _sample(self, count: int, temperature: float) -> list[list[str]]:
        rows = self.sampler.sample(count, temperature=temperature)
        return list(map(self._corpus.tokens.decode, rows))

    def _shown(self) -> list[Sample]:
        return shown_samples(self.sampler, self._checks, self._corpus)
