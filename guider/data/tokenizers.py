"""Turns a line into words, and words back into a line."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

TOKENIZERS = ("text", "nltk", "spaces")

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_LAYOUT_TAG = re.compile(r"</?(?:br|p|hr|i|b|u|em|strong)\s*/?>", re.IGNORECASE)
_INNER_SENTENCE_END = re.compile(r"[.?!]\W*\s\S")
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


def split_sentences(text: str) -> list[str]:
    """Splits raw text into sentences, with straight quotes and no HTML layout tags."""
    text = _LAYOUT_TAG.sub(" ", text.translate(_STRAIGHT_QUOTES)).strip()
    return _nltk()[0].tokenize(text) if _INNER_SENTENCE_END.search(text) else [text]


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """`spaces` is for tokenised text, `nltk` for one sentence a line and `text` for raw text."""

    kind: str = "text"
    lowercase: bool = False

    def split(self, line: str) -> list[str]:
        line = unicodedata.normalize("NFC", line).strip()
        if self.kind == "spaces":
            return (line.lower() if self.lowercase else line).split()
        sentences = split_sentences(line) if self.kind == "text" else [line]
        tokenize = _nltk()[1].tokenize
        return [
            word
            for sentence in sentences
            for word in tokenize(sentence.lower() if self.lowercase else sentence)
        ]

    def join(self, words: Sequence[str]) -> str:
        """Writes words the way the corpus was written."""
        if self.kind == "spaces":
            return " ".join(words)
        return _LOOSE_STOP.sub(".", _nltk()[2].detokenize(list(words)))
