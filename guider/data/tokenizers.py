"""Turns a line into words, and words back into a line."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

TOKENIZERS = ("text", "nltk", "spaces", "caption")

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_LAYOUT_TAG = re.compile(r"</?(?:br|p|hr|i|b|u|em|strong)\s*/?>", re.IGNORECASE)
_PUNCTUATION = "'\"`.?!,:;-()[]{}"
_LOOSE_STOP = re.compile(r"(?<=[^\s.]) \.(?=[\s\"')]|$)")


@functools.cache
def _nltk() -> tuple[Any, Any, Any]:
    # Imported on first use: NLTK is slow to load, and tokenised corpora do not need it.
    from nltk import tokenize

    return (
        tokenize.PunktSentenceTokenizer(),
        tokenize.NLTKWordTokenizer(),
        tokenize.TreebankWordDetokenizer(),
    )


def strip_layout(text: str) -> str:
    return _LAYOUT_TAG.sub(" ", text)


def _cleaned(text: str) -> str:
    return strip_layout(text if text.isascii() else text.translate(_STRAIGHT_QUOTES))


def split_sentences(text: str) -> list[str]:
    """Splits raw text into sentences, with straight quotes and no HTML layout tags."""
    return _nltk()[0].tokenize(_cleaned(text))


@functools.lru_cache(maxsize=2**20)
def _split_piece(piece: str) -> list[str]:
    """Read as a sentence of its own, a piece loses its full stop wherever in a line it stands.

    Pieces repeat, so this is also many times faster than tokenising whole lines.
    """
    if piece.isalnum():
        return [piece]
    if piece[-1] in ",.?!" and piece[:-1].isalnum():
        return [piece[:-1], piece[-1]]
    return _nltk()[1].tokenize(piece)


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """`spaces` is for tokenised text, `nltk` for one sentence a line and `text` for raw text.

    `caption` is `text` without punctuation, as COCO's scorer reads captions.
    """

    kind: str = "text"
    lowercase: bool = False

    def split(self, line: str) -> list[str]:
        line = unicodedata.normalize("NFC", line).strip()
        line = line.lower() if self.lowercase else line
        if self.kind == "spaces":
            return line.split()
        if self.kind == "nltk":
            return _nltk()[1].tokenize(line)
        words = itertools.chain.from_iterable(map(_split_piece, _cleaned(line).split()))
        if self.kind == "caption":
            return [word for word in words if word.strip(_PUNCTUATION)]
        return list(words)

    def join(self, words: Sequence[str]) -> str:
        """Writes words the way the corpus was written."""
        if self.kind == "spaces":
            return " ".join(words)
        return _LOOSE_STOP.sub(".", _nltk()[2].detokenize(list(words)))
