"""Tokens that remember their spacing, so that joining them gives the text back.

A token that touched its neighbour has a joiner on that side. Punctuation carries it, so a word is
the same token wherever it stands, and tokenised text needs none.
"""

import functools
import re
from collections.abc import Sequence
from typing import Any

JOINER = "\u2060"  # Unicode's word joiner: it is invisible, and is removed from all input

SEAM = re.compile(f" {JOINER}|{JOINER} ?")
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_CLOSING = re.compile(r"[.,;:!?)\]}%]+|n't|'\w{1,2}|''")
_OPENING = re.compile(r"[(\[{$#]|``")
_CLITIC = r"(?i:n['’]t|['’](?:s|m|d|ll|re|ve))\b"
_TOKEN = rf"""
    (?P<word>
        (?<!\w)(?:[a-z]{{2,9}}://|www\.)\S{{0,2000}}[\w/]
      | (?<![\w.+-])\w[\w.+-]{{0,63}}@[\w.-]{{0,254}}\w
      | <\w+>
      | (?<!\w)(?:\p{{L}}\.){{2,}}(?!\w)                 # p.m.
      | (?:(?<!\w)[@\#])?(?!(?<=\w){_CLITIC})\w
        (?:(?!{_CLITIC})(?:\w|[-&'’](?=\w)|(?<=\d)[.,:/](?=\d)))*
    )
  | (?:(?<=\w)|^){_CLITIC}
  | ^[:;]-?[()DP](?!\w)
  | (?P<mark>[-.`'*=+/<>&|~^\#])(?P=mark)+
  | \p{{Regional_Indicator}}{{1,2}}                    # a flag, for which \X looks far back
  | \X
"""


@functools.cache
def _tokens() -> Any:
    import regex  # unlike re, it keeps vowel signs in their words, and an emoji in one piece

    return regex.compile(_TOKEN, regex.VERBOSE)


def split_piece(piece: str) -> list[str]:
    """The tokens of what stands between two spaces."""
    if piece.isalnum():
        return [piece]
    tokens: list[str] = []
    after_word = seen_word = False
    for found in _tokens().finditer(piece):
        token, is_word = found[0], bool(found["word"])
        if tokens and not after_word and (is_word or not seen_word):
            tokens[-1] += JOINER
        elif tokens:
            token = JOINER + token
        tokens.append(token)
        after_word, seen_word = is_word, seen_word or is_word
    return tokens


def joined(tokens: Sequence[str]) -> str:
    return SEAM.sub("", " ".join(tokens))


def bare(token: str) -> str:
    return token.strip(JOINER)


def plain(token: str) -> str:
    """As the Penn Treebank writes it: with no joiner, and quotes as `` and ''."""
    if (text := bare(token).translate(_STRAIGHT)) != '"':
        return text
    return "``" if "“" in token or not token.startswith(JOINER) else "''"


def spaced_as_usual(token: str) -> str:
    """A token of tokenised English, with the joiner that ordinary text would give it."""
    text = '"' if token in ("``", "''") else token
    if _CLOSING.fullmatch(token):
        return JOINER + text
    return text + JOINER if _OPENING.fullmatch(token) else token
