"""A model as a policy: what it samples, how likely that was, and what it earns in validation."""

import abc
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import PAD, Vocabulary
from guider.engine.logs import sum_and_count
from guider.engine.step import Batch, Columns
from guider.errors import UserError
from guider.nn.decoding import NEVER_WRITTEN
from guider.nn.noise import Noise
from guider.nn.precision import compiled
from guider.nn.softmax import Bars, Logits, log_probabilities
from guider.runs.rewards import Rewards

_LONGEST_SEARCH = 15  # times the measured samples, for a reward that differs between two
_HELD_OUT_ROWS, _HELD_OUT_BATCHES = 128, 8


class Policy(abc.ABC):
    """It samples `siblings` texts for each example of a batch."""

    bars: Bars = NEVER_WRITTEN
    siblings = 1
    measured_samples = 2000

    @abc.abstractmethod
    def sample(self, batch: Batch, noise: Noise) -> Columns:
        """The ids as "samples", and whatever `predictions` and `logits` will need."""

    def predictions(self, batch: Mapping[str, tf.Tensor]) -> Columns:
        """What `logits` needs of networks that RL leaves fixed, so that they run once."""
        return {}

    @abc.abstractmethod
    def logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        """Of each word of the batch's samples."""

    def real_logits(self, batch: Mapping[str, tf.Tensor]) -> Logits:
        """Of a held-out batch's real "ids", if its job gives it any."""
        raise NotImplementedError

    def chosen(self, batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """[B, T]: where the policy chose a word."""
        return batch["samples"] != PAD

    def log_probabilities(self, batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """[B, T], under the distribution that the samples were drawn from."""
        return log_probabilities(
            self.logits(batch), batch["samples"], self.chosen(batch), self.bars
        )

    def log_ratios(self, batch: Mapping[str, tf.Tensor], reference: "Policy") -> tf.Tensor:
        return self.log_probabilities(batch) - reference.log_probabilities(batch)


class Inputs(NamedTuple):
    columns: Columns
    sources: Sequence[str] | None = None  # of each example, for a user's reward


def measured_rows(count: int) -> np.ndarray:
    """[batches, rows]: a fixed draw of held-out examples, in batches of one size."""
    batches = min(-(-count // _HELD_OUT_ROWS), _HELD_OUT_BATCHES)
    return np.resize(np.random.default_rng(0).permutation(count), (batches, _HELD_OUT_ROWS))


class TextRewards:
    """A user's rewards, for ids."""

    def __init__(self, rewards: Rewards, vocabulary: Vocabulary, tokenizer: Tokenizer) -> None:
        self.rewards, self._vocabulary, self._tokenizer = rewards, vocabulary, tokenizer

    @classmethod
    def of(
        cls, rewards: Rewards | None, vocabulary: Vocabulary, tokenizer: Tokenizer
    ) -> "TextRewards | None":
        return cls(rewards, vocabulary, tokenizer) if rewards else None

    def __call__(self, ids: np.ndarray, sources: Sequence[str] | None) -> np.ndarray:
        """[B, T]. A reward for a whole text is at its last token."""
        words: list[Words] = list(map(self._vocabulary.decode, ids.tolist()))
        if sources is not None:
            sources = [source for source in sources for _ in range(len(ids) // len(sources))]
        found = np.zeros(ids.shape)
        earned = self.rewards(words, self._tokenizer, sources)
        for row, own, (of_words, of_text) in zip(found, ids.tolist(), earned, strict=True):
            by_id = self._vocabulary.by_id(of_words, own)
            row[: len(by_id)] = by_id
            row[np.count_nonzero(own) - 1] += of_text
        return found


class Scale(NamedTuple):
    """A reward's mean and deviation under the pretrained policy, which make any reward alike."""

    mean: float
    deviation: float


class PolicyScorer:
    """Measures a policy against its `reference`, on the same held-out inputs each time."""

    def __init__(
        self,
        policy: Policy,
        reference: Policy | None,
        rewards: TextRewards | None,
        held_out: Sequence[Inputs],
        precision: str,
    ) -> None:
        self._policy, self._reference, self._rewards = policy, reference, rewards
        self._held_out = held_out
        self._log_likelihood = tf.function(self._real_total, autograph=False)
        self._draw = functools.cache(
            lambda sampler: compiled(functools.partial(self._sampled, sampler), precision)
        )

    def _sampled(self, sampler: Policy, columns: Columns, index: tf.Tensor) -> tuple:
        batch = Batch.of(columns)
        drawn = columns | sampler.sample(batch, Noise.whole(0, index, batch.total).named("scorer"))
        if self._reference in (None, sampler):
            return drawn["samples"], tf.zeros(1)
        assert self._reference
        log_ratios = sampler.log_ratios(drawn | sampler.predictions(drawn), self._reference)
        return drawn["samples"], tf.reduce_sum(log_ratios, 1)

    def _batches(self, sampler: Policy, most: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each sample's reward and log ratio."""
        index = count = 0
        while count < most:
            columns, sources = self._held_out[index % len(self._held_out)]
            ids, log_ratios = (x.numpy() for x in self._draw(sampler)(columns, np.array(index)))
            yield self._rewards(ids, sources).sum(1) if self._rewards else np.zeros(1), log_ratios
            index, count = index + 1, count + len(ids)

    def scores(self) -> dict[str, float]:
        """The mean `reward`, `policy_kl` in nats a text, and `nll`: whichever it can measure."""
        scores = {}
        if self._rewards or self._reference:
            rewards, log_ratios = zip(
                *self._batches(self._policy, self._policy.measured_samples), strict=True
            )
            if self._rewards:
                scores["reward"] = float(np.concatenate(rewards).mean())
            if self._reference:
                scores["policy_kl"] = float(np.concatenate(log_ratios).mean())
        if real := [columns for columns, _ in self._held_out if "ids" in columns]:
            total, words = np.sum([self._log_likelihood(columns) for columns in real], 0)
            scores["nll"] = float(-total / words)
        return scores

    def _real_total(self, columns: Columns) -> tf.Tensor:
        ids, counted = columns["ids"], self._policy.chosen(columns | {"samples": columns["ids"]})
        return sum_and_count(
            log_probabilities(self._policy.real_logits(columns), ids, counted), counted
        )

    def scale(self) -> Scale:
        assert self._rewards and self._reference
        earned, enough = np.zeros(0), self._policy.measured_samples
        for rewards, _ in self._batches(self._reference, _LONGEST_SEARCH * enough):
            earned = np.append(earned, rewards)
            if len(earned) >= enough and earned.min() < earned.max():
                return Scale(float(earned.mean()), float(earned.std()))
        raise UserError(
            f"The reward {self._rewards.rewards.name} gave {earned[0]:g} to all of {len(earned):,} "
            "samples, so there is nothing to learn from. Reward steps towards your goal too."
        )
