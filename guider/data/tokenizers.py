"""Turns a line into words, and words back into a line."""

import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

TOKENIZERS = ("text", "nltk", "spaces", "caption", "characters")
SPACE = "<space>"  # as a token among characters

# Byte-order marks of joined files, soft hyphens, word joiners, NUL, DOS's end mark, zero-width
# spaces, and a terminal's colour codes.
_INVISIBLE = re.compile("[\ufeff\u00ad\u2060\x00\x1a\u200b]|\x1b\\[[0-9;]*m")
_LAYOUT_TAG = re.compile(r"</?(?:br|p|hr|i|b|u|em|strong)\s*/?>", re.IGNORECASE)
_PUNCTUATION = "'\"`.?!,:;-()[]{}"
_PART_OF_A_WORD = re.compile(r"n't|'\w{1,2}|ca|wo|ai|gon|wan|na", re.IGNORECASE)
# Web and mail addresses, and names such as AT&T, with the marks around them.
_ADDRESS = re.compile(r"([(\"\[]*)(\w+://\S*[\w/]|[\w.+-]+@[\w.-]*\w|\w+&\w+)([).,;:!?\"\]]*)")
# Words that none of NLTK's rules looks into.
_PLAIN_WORD = re.compile(
    r"(?<![\w'])(?!cannot|gimme|gonna|gotta|lemme|wanna)([a-z]+)(?=$|[^\w']|'s)", re.IGNORECASE
)
_ANY_WORD = "é"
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


def visible(text: str) -> str:
    if text.rstrip("\n").isprintable():  # far quicker than the search
        return text
    return _INVISIBLE.sub(lambda found: " " * (found[0] == "\u200b"), text)


def strip_layout(text: str) -> str:
    return _LAYOUT_TAG.sub(" ", text)


def _cleaned(text: str) -> str:
    for curly, straight in ("‘'", "’'", '“"', '”"'):
        text = text.replace(curly, straight)
    return strip_layout(text)


def split_sentences(text: str) -> list[str]:
    """Splits raw text into sentences, with straight quotes and no HTML layout tags."""
    return _nltk()[0].tokenize(_cleaned(text))


@functools.lru_cache(maxsize=2**16)
def _split_shape(shape: str) -> str:
    return " ".join(_nltk()[1].tokenize(shape)).replace("%", "%%").replace(_ANY_WORD, "%s")


def _split_piece(piece: str) -> list[str]:
    """Read as a sentence of its own, a piece loses its full stop wherever in a line it stands.

    Pieces repeat, so this is also many times faster than tokenising whole lines.
    """
    if piece.isalnum():
        return [piece]
    if piece[-1] in ",.?!" and piece[:-1].isalnum():
        return [piece[:-1], piece[-1]]
    if address := len(piece) < 2000 and _ADDRESS.fullmatch(piece):
        before, whole, after = address.groups()
        return [*_split_piece(before + "x")[:-1], whole, *_split_piece("x" + after)[1:]]
    if not piece.isascii():
        return _nltk()[1].tokenize(piece)
    # NLTK is slow, and splits "(good)," as it does "(bad),": so it sees each shape only once.
    parts = _PLAIN_WORD.split(piece)
    return (_split_shape(_ANY_WORD.join(parts[::2])) % tuple(parts[1::2])).split()


def _opening_quotes_marked(words: Sequence[str]) -> Iterator[str]:
    """NLTK would join every single quote to the word before it."""
    inside = False
    for place, word in enumerate(words):
        if word == "'" and not inside and "'" in words[place + 1 :]:
            inside = True
            yield "‘"
        else:
            inside &= word != "'"
            yield word


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """`spaces` is for tokenised text, `nltk` for one sentence a line and `text` for raw text.

    `caption` is `text` without punctuation, as COCO's scorer reads captions. `characters` is for
    scripts without spaces.
    """

    kind: str = "text"
    lowercase: bool = False

    @property
    def separator(self) -> str:
        return "" if self.kind == "characters" else " "

    def stands_alone(self, word: str) -> bool:
        """False for punctuation and for part of a word, such as "n't"."""
        whole = any(map(str.isalnum, word)) and not _PART_OF_A_WORD.fullmatch(word)
        return whole or self.kind in ("spaces", "characters")

    def split(self, line: str, beside_more: bool = False) -> list[str]:
        """If the line is a part of a text, `beside_more`, the spaces at its ends may count."""
        pieces = self.pieces(line, beside_more)
        if self.kind not in ("text", "caption"):
            return pieces
        return list(itertools.chain.from_iterable(map(_remembering(self), pieces)))

    def pieces(self, line: str, beside_more: bool = False) -> list[str]:
        """Parts of a line whose words do not depend on each other."""
        line = unicodedata.normalize("NFC", visible(line))
        line = line.lower() if self.lowercase else line
        if self.kind == "characters":
            line = re.sub(r"\s+", " ", line if beside_more else line.strip())
            return [SPACE if character == " " else character for character in line]
        if self.kind == "nltk":
            return _nltk()[1].tokenize(line.strip())
        return (line if self.kind == "spaces" else _cleaned(line)).split()

    def words_in(self, piece: str) -> list[str]:
        if self.kind == "caption":
            return [word for word in _split_piece(piece) if word.strip(_PUNCTUATION)]
        return _split_piece(piece) if self.kind == "text" else [piece]

    def join(self, words: Sequence[str]) -> str:
        """Writes words the way the corpus was written."""
        if self.kind == "spaces":
            return " ".join(words)
        if self.kind == "characters":
            return "".join(" " if c == SPACE else c for c in words)
        line = _nltk()[2].detokenize(list(_opening_quotes_marked(words)))
        return _LOOSE_STOP.sub(".", line.replace("‘ ", "'"))


@functools.cache
def _remembering(tokenizer: Tokenizer) -> Callable[[str], list[str]]:
    return functools.lru_cache(maxsize=2**20)(tokenizer.words_in)
