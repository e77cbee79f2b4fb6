"""Scores a text model's samples: at one temperature, at a given diversity, or over a sweep."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from guider.data.sentences import Words
from guider.jobs.text.judges import TextJudges
from guider.jobs.text.likelihood import Likelihood
from guider.jobs.text.outside import OutsideJudges
from guider.jobs.text.run import StoredTextRun
from guider.jobs.text.settings import RunScoringSettings
from guider.metrics.samples import (
    REPORTED_ORDERS,
    SELF_BLEU_SET,
    copy_rate,
    score_samples,
    self_bleu_scores,
)
from guider.metrics.temperature import DiversityOutOfReach, just_below, scores_at
from guider.nn.decoding import COLDEST

SEARCH_SAMPLES = 4 * SELF_BLEU_SET


class SampleScorer:
    """`draw(count, temperature)` gives the samples."""

    def __init__(
        self,
        run: StoredTextRun,
        settings: RunScoringSettings,
        draw: Callable[[int, float], list[list[str]]],
        likelihood: Likelihood,
    ) -> None:
        self._run, self._settings, self._likelihood = run, settings, likelihood
        self._draw = functools.lru_cache(maxsize=2)(draw)
        self.references = run.sentences(settings.split)
        self._fingerprints = run.fingerprints()
        compared = settings.sweep or settings.at_self_bleu is not None
        self._set_size = settings.self_bleu_samples or (SELF_BLEU_SET if compared else None)
        self._outside: OutsideJudges | None = None
        if settings.outside:
            self._outside = OutsideJudges(settings, list(map(run.tokenizer.join, self.references)))

    def temperature(self) -> float:
        """As given, or one at which self-BLEU-4 is at most --at_self_bleu, and close to it."""
        target, count = self._settings.at_self_bleu, self._settings.num_samples
        if target is None:
            return self._settings.temperature

        def self_bleu(count: int, temperature: float) -> dict[str, float]:
            return self_bleu_scores(self._as_read(self._draw(count, temperature)), self._set_size)

        few = min(count, max(self._set_size or 0, SEARCH_SAMPLES))
        found, reached = scores_at("self_bleu_4", target, functools.partial(self_bleu, few), 1)
        if not reached:
            raise DiversityOutOfReach(
                f"No temperature gives a self-BLEU-4 of {target}. The nearest was "
                f"{found['self_bleu_4']:.3f}, at {found['temperature']}."
            )
        return just_below(
            target, lambda heat: self_bleu(count, heat)["self_bleu_4"], found["temperature"]
        )

    def at(self, temperature: float, judges: TextJudges | None) -> dict[str, Any]:
        samples = self._draw(self._settings.num_samples, temperature)
        scores = {
            "temperature": temperature,
            **self._quality(self._as_read(samples)),
            "copy_rate": copy_rate(samples, self._fingerprints),
        }
        if oracle := self._run.oracle:
            scores |= {"nll_oracle": oracle.nll(samples)} | self._nll_test(temperature)
        if self._outside:
            scores |= self._outside.scores(list(map(self._run.tokenizer.join, samples)))
        return scores | (self._language_scores(judges, samples, samples) if judges else {})

    def _nll_test(self, temperature: float) -> dict[str, float]:
        """It is infinite for a model that leaves words out."""
        if self._settings.top_p < 1 or temperature < COLDEST:
            return {}
        text, draws = self._run.encoded(self.references), max(self._settings.importance_samples, 1)
        return {"nll_test": self._likelihood(text, draws, temperature=temperature)["nll"]}

    def sweep(self, judges: TextJudges | None, done: dict[str, Any]) -> dict[str, Any]:
        """Real text, and each temperature. `done` is a row that has been scored already."""
        others = sorted(set(self._settings.swept()) - {done["temperature"]})
        rows = [self.at(heat, judges) for heat in tqdm(others, "sweep", leave=False, disable=None)]
        return {
            "real_text": self.real_text(judges),
            "sweep": sorted([done, *rows], key=lambda row: row["temperature"]),
        }

    def real_text(self, judges: TextJudges | None = None) -> dict[str, float]:
        """The scores of training text in place of samples."""
        real = self._run.sentences("train")[: self._settings.num_samples]
        # The judge has read the training text, so real text's fluency is that of held-out text.
        fluency = self._language_scores(judges, real, self.references) if judges else {}
        if oracle := self._run.oracle:
            fluency |= dict.fromkeys(("nll_oracle", "nll_test"), oracle.nll(self.references))
        if self._outside:
            fluency |= self._outside.real_text(self._settings.num_samples)
        return self._quality(real) | fluency

    def _quality(self, sentences: Sequence[Words]) -> dict[str, float]:
        scores = score_samples(sentences, self.references, self._set_size)
        if self._settings.sweep:
            whole = self_bleu_scores(sentences, None)
            scores |= {f"all_self_bleu_{n}": whole[f"self_bleu_{n}"] for n in REPORTED_ORDERS}
        return scores

    def _language_scores(
        self, judges: TextJudges, taught: Sequence[Words], read: Sequence[Words]
    ) -> dict[str, float]:
        return {
            "lm_score": judges.lm_score(read),
            "reverse_lm_score": judges.reverse_lm_score(taught, self.references),
        }

    def _as_read(self, samples: list[list[str]]) -> list[list[str]]:
        """The words that scoring the generated file would see."""
        tokenizer = self._run.tokenizer
        return [tokenizer.split(tokenizer.join(words)) for words in samples]
