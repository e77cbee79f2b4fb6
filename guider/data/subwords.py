"""A pretrained model's tokens, in place of a corpus's words."""

import functools
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from guider.data.hub import HubModel
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import END, FIRST_WORD, PAD, Vocabulary


class Subwords(Vocabulary):
    """It encodes words by writing them out, and decodes ids to words. So the splits and the scores
    of a corpus are in the same words whatever the generator."""

    def __init__(self, model: HubModel, tokenizer: Tokenizer) -> None:
        self.model, self._own, self._tokenizer = model, model.tokenizer(), tokenizer
        super().__init__(list(map(self._own.id_to_token, range(self._own.get_vocab_size()))))

    def ids_of(self, text: str) -> list[int]:
        # A text that spells a special token out is only text.
        found = self._own.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return [index + FIRST_WORD for index in found.ids]

    def _text(self, ids: Iterable[int]) -> str:
        return self._own.decode([index - FIRST_WORD for index in ids if index >= FIRST_WORD])

    @functools.cached_property
    def unwritable(self) -> list[int]:
        """Special tokens, and those that would break a line or be invisible."""
        texts = {index: self._text([index]) for index in range(FIRST_WORD, len(self))}
        return [
            index
            for index, text in texts.items()
            if not text or any(unicodedata.category(c) in ("Cc", "Zl", "Zp") for c in text)
        ]

    def encode(self, words: Iterable[str]) -> list[int]:
        return self.ids_of(self._tokenizer.join(list(words)))

    def decode(self, ids: Iterable[int]) -> list[str]:
        return self._tokenizer.split(self._text(ids))

    def spelled(self, words: Sequence[str], ids: Sequence[int] | None = None) -> list[str]:
        ids = self.encode(words) if ids is None else ids
        return [self._text([index]).strip() for index in ids if index not in (PAD, END)]

    def continued(self, prefix: list[str], ids: Sequence[int]) -> list[str]:
        """The next token may lengthen the prefix's last word."""
        return self.decode(ids)

    def by_id(self, values: np.ndarray, ids: Sequence[int]) -> np.ndarray:
        """A word's goes to the token that completes it."""
        count = sum(index not in (PAD, END) for index in ids)
        if not values.any():
            return np.zeros(count)
        begun = np.maximum.accumulate(
            [len(self.decode(ids[:stop])) for stop in range(1, count + 1)]
        )
        places = np.searchsorted(begun, np.arange(len(values)) + 1, "right") - 1
        return np.bincount(places.clip(0), values, count)


subwords_of = functools.lru_cache(maxsize=2)(Subwords)
