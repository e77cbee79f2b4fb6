"""Maps words to ids."""

from collections.abc import Iterable, Sequence

import numpy as np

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
        self._names = [*_CONTROL_NAMES, *self.words]

    @classmethod
    def commonest(
        cls, words: Sequence[str], counts: np.ndarray, size: int, min_count: int, source: object
    ) -> "Vocabulary":
        """Breaks ties by spelling, so that the order of a corpus does not matter."""
        if 2 * counts[counts < min_count].sum() > counts.sum():
            raise UserError(
                f"Most words of {source} occur fewer than --min_count={min_count} times. Lower "
                "that, or for a script without spaces give --tokenizer=characters."
            )
        frequent = np.flatnonzero(counts >= min_count).tolist()
        ranked = sorted(frequent, key=lambda index: (-counts[index], words[index]))
        return cls([words[index] for index in ranked[:size]])

    def __len__(self) -> int:
        return len(self._names)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The words of a row of ids, without its end token and padding."""
        return [self._names[index] for index in ids if index not in (PAD, END)]
