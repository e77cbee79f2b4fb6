"""Maps words to ids."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from guider.data.spacing import JOINER, bare, plain
from guider.errors import UserError

PAD, START, END, UNKNOWN, MASK = range(5)
# For display only. A corpus may hold these spellings as ordinary words.
_CONTROL_NAMES = ("<pad>", "<start>", "<end>", "<unk>", "<mask>")
FIRST_WORD = len(_CONTROL_NAMES)


class Vocabulary:
    """The control ids, then `words`, commonest first."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: index for index, word in enumerate(self.words, FIRST_WORD)}
        self.names = [*_CONTROL_NAMES, *self.words]

    @classmethod
    def commonest(
        cls,
        words: Sequence[str],
        counts: np.ndarray,
        size: int,
        min_count: int,
        source: object,
        known: Sequence[str] = (),
    ) -> "Vocabulary":
        """The `size` commonest words, and all the `known` ones of a parent run.

        Ties are broken by spelling, so that the order of a corpus does not matter.
        """

        def rank(word: str) -> tuple[int, str]:
            return -count_of.get(word, 0), word

        count_of, kept = dict(zip(words, counts.tolist(), strict=True)), set(known)
        rare = sum(n for word, n in count_of.items() if n < min_count and word not in kept)
        if 2 * rare > counts.sum():
            raise UserError(
                f"Most words of {source} occur fewer than --min_count={min_count} times. Lower "
                "that, or for a script without spaces give --tokenizer=characters."
            )
        frequent = sorted((word for word, n in count_of.items() if n >= min_count), key=rank)
        return cls(sorted(kept.union(frequent[:size]), key=rank))

    def __len__(self) -> int:
        return len(self.names)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word) or self._respaced(word) for word in words]

    @functools.cached_property
    def has_joiners(self) -> bool:
        return any(JOINER in word for word in self.words)

    @functools.cached_property
    def _commonest_spacing(self) -> dict[str, int]:
        return {plain(word): index for word, index in reversed(self._ids.items())}

    def _respaced(self, word: str) -> int:
        """A mark that is known with other spaces around it is not an unknown word."""
        if not (JOINER in word or self.has_joiners):
            return UNKNOWN
        return self._commonest_spacing.get(plain(word)) or self._ids.get(bare(word), UNKNOWN)

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The words of a row of ids, without its end token and padding."""
        return [self.names[index] for index in ids if index not in (PAD, END)]

    def spelled(self, words: Sequence[str], ids: Sequence[int] | None = None) -> list[str]:
        """A name for each id of those words, even an unknown one. Give the `ids` of a sample."""
        return list(words)

    def continued(self, prefix: list[str], ids: Sequence[int]) -> list[str]:
        """The words of a row that starts with `prefix`, which keeps its unknown ones."""
        return prefix + self.decode(ids[len(prefix) :])

    def by_id(self, values: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        """From a value for each word of a row, to one for each of its ids before the end."""
        return values
