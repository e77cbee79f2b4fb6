"""Calls a user's rewards on text, and checks what they return."""

import dataclasses
import dis
import hashlib
import inspect
import itertools
import logging
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.errors import UserError

log = logging.getLogger(__name__)

# From texts, and perhaps their sources, to a number for each, or a list with one for each word.
Reward = Callable[..., Sequence[float] | Sequence[Sequence[float]] | np.ndarray]


class RewardError(UserError):
    """Training saves before it stops with one."""


class Earned(NamedTuple):
    tokens: np.ndarray
    text: float


@dataclasses.dataclass(frozen=True)
class WeightedReward:
    name: str
    function: Reward
    weight: float

    def _error(self, problem: str, text: str) -> RewardError:
        return RewardError(f"The reward {self.name} {problem}, as for the sample {text!r}.")

    def _takes_sources(self) -> bool:
        """If it has a second parameter with no default, or one called `sources`."""
        try:
            second = list(inspect.signature(self.function).parameters.values())[1]
        except (IndexError, ValueError):
            return False
        needed = second.default is second.empty and second.kind <= second.POSITIONAL_OR_KEYWORD
        return needed or second.name == "sources"

    def _call(self, texts: list[str], sources: Sequence[str] | None) -> list[Any]:
        if sources is not None and self._takes_sources():
            return list(self.function(list(texts), list(sources)))
        return list(self.function(list(texts)))

    def _culprit(self, texts: list[str], sources: Sequence[str] | None) -> str:
        """The first text that it fails on alone."""
        for row, text in enumerate(texts):
            try:
                self._call([text], sources and sources[row : row + 1])
            except Exception:  # whatever the user's function raises
                return text
        return texts[0]

    def __call__(self, texts: list[str], sources: Sequence[str] | None) -> list[np.ndarray]:
        """For each text, one number or a row of them."""
        try:
            values = self._call(texts, sources)
        except Exception as error:  # whatever the user's function raises
            problem = f"raised {type(error).__name__}: {error}"
            raise self._error(problem, self._culprit(texts, sources)) from error
        if len(values) != len(texts):
            raise self._error(f"returned {len(values)} values for {len(texts)} texts", texts[0])
        if all(np.shape(value) == (1,) for value in values):  # a model's column of scores
            values = [value[0] for value in values]
        return [self._checked(value, text) for value, text in zip(values, texts, strict=True)]

    def _checked(self, value: Any, text: str) -> np.ndarray:
        try:
            numbers = np.asarray(value, float)
        except (TypeError, ValueError):
            numbers = np.array(np.nan)
        if numbers.ndim > 1 or not np.isfinite(numbers).all():
            raise self._error(f"returned {value!r}, which is no finite number", text)
        return self.weight * numbers

    def by_token(
        self, values: np.ndarray, tokens: Words, text: str, tokenizer: Tokenizer
    ) -> np.ndarray:
        """A word's reward goes to its last token."""
        words = text.split()
        if len(values) == len(tokens):
            return values
        if len(values) != len(words):
            raise self._error(f"returned {len(values)} values for {len(words)} words", text)
        ends = np.cumsum([len(tokenizer.split(word + " ", beside_more=True)) for word in words]) - 1
        return np.bincount(ends.clip(0, len(tokens) - 1), values, len(tokens))


def _names_and_constants(value: object) -> Iterator[str]:
    """Those in a function's code. From Python 3.14, small integers are only in its instructions."""
    if isinstance(value, types.CodeType):
        yield from value.co_names
        for step in dis.get_instructions(value):
            if step.opcode in dis.hasconst or step.opname == "LOAD_SMALL_INT":
                yield from _names_and_constants(step.argval)
    elif isinstance(value, frozenset):  # whose order differs between processes
        yield from sorted(_names_and_constants(tuple(value)))
    elif isinstance(value, tuple):
        for part in value:
            yield from _names_and_constants(part)
    elif value is not None:
        yield repr(value)


@dataclasses.dataclass(frozen=True)
class Rewards:
    parts: Sequence[WeightedReward]

    @property
    def name(self) -> str:
        return " + ".join(p.name if p.weight == 1 else f"{p.weight:g}*{p.name}" for p in self.parts)

    def __call__(
        self, sentences: Sequence[Words], tokenizer: Tokenizer, sources: Sequence[str] | None = None
    ) -> list[Earned]:
        """The weighted sum, of the texts as the commands would print them."""
        texts = list(map(tokenizer.join, sentences))
        by_token, by_text = [np.zeros(len(tokens)) for tokens in sentences], np.zeros(len(texts))
        for part in self.parts:
            for row, values in enumerate(part(texts, sources)):
                if values.ndim:
                    by_token[row] += part.by_token(values, sentences[row], texts[row], tokenizer)
                else:
                    by_text[row] += values.item()
        return list(itertools.starmap(Earned, zip(by_token, by_text.tolist(), strict=True)))

    def fingerprint(
        self, sentences: Sequence[Words], tokenizer: Tokenizer, sources: Sequence[str] | None
    ) -> dict[str, Any]:
        """Tells two rewards of one name apart: their code, and what they give real text."""
        code = [getattr(part.function, "__code__", None) for part in self.parts]
        plain = [list(dict.fromkeys(_names_and_constants(part))) for part in code if part]
        found = {"code": hashlib.sha256(repr(plain).encode()).hexdigest(), "values": None}
        try:
            first, second = (
                [float(tokens.sum() + text) for tokens, text in self(sentences, tokenizer, sources)]
                for _ in range(2)
            )
        except RewardError as error:
            log.warning("%s RL will stop there too, after pretraining has been saved.", error)
            return found
        return found | {"values": first} if np.allclose(first, second, 1e-4, 0) else found
