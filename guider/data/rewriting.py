"""Between typed lines and a style model: what it cannot read is carried over, as it was typed."""

import dataclasses
import difflib
import itertools
import re
from collections.abc import Iterator, Sequence

from guider.data.sentences import Words
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import END, PAD, UNKNOWN, Vocabulary

NUMBER = "_num_"  # stands for every number in the Yelp training text
_NUMERAL = re.compile(r"\d+([.,:/]\d+)*")
_SENTENCE_END = re.compile(r"(?![A-Z][a-z]{0,2}\.$|.*\..+\.$).*[.!?][\"')”’]*")  # not Dr. or a.m.
_LOOSE_MARK = re.compile(r"\s([.,!?]|n't|'s)(\s|$)")
_RAW = Tokenizer("text")

# Each word of a rewriting is a place in the source, or a new word.
Rewriting = list[int | str]


class Lexicon:
    def __init__(self, vocabulary: Vocabulary, tokenizer: Tokenizer) -> None:
        self.vocabulary, self.tokenizer = vocabulary, tokenizer
        (self._number,) = vocabulary.encode([NUMBER])
        self._placeholders = {UNKNOWN, self._number}

    def encode(self, words: Words) -> list[int]:
        ids = self.vocabulary.encode(map(str.lower, words) if self.tokenizer.lowercase else words)
        return [
            self._number if i == UNKNOWN and _NUMERAL.fullmatch(word) else i
            for i, word in zip(ids, words, strict=True)
        ]

    def rewriting(self, source: Sequence[int], written: Sequence[int]) -> Rewriting:
        """Lines the model's ids up with the source's. Each unknown word and number comes once."""
        new = [i for i in written if i not in (PAD, END)]
        found: Rewriting = []
        matcher = difflib.SequenceMatcher(None, source, new, autojunk=False)
        for kind, first, stop, begin, end in matcher.get_opcodes():
            if kind == "equal":
                found += range(first, stop)
                continue
            lost = [place for place in range(first, stop) if source[place] in self._placeholders]
            for i in new[begin:end]:
                (word,) = self.vocabulary.decode([i])
                if i not in self._placeholders and not (lost and _NUMERAL.fullmatch(word)):
                    found.append(word)
                elif lost:
                    found.append(lost.pop(0))
            found += lost
        return found or list(range(len(source)))

    def sentences(self, line: str, longest: int) -> Iterator["TypedSentence"]:
        """Cuts a line after each sentence, and wherever one outgrows the training text."""
        tokenised = self.tokenizer.kind == "spaces" and bool(_LOOSE_MARK.search(line))
        sentence = TypedSentence([], [], tokenised)
        for piece, following in itertools.pairwise([*line.split(), ""]):
            words = self._split(piece, tokenised)
            sentence.pieces.append((piece, len(words)))
            sentence.words.extend(words)
            ends = _SENTENCE_END.fullmatch(piece) and any(map(str.isalnum, following))
            if ends or not following or len(sentence.words) >= longest:
                yield sentence
                sentence = TypedSentence([], [], tokenised)

    def _split(self, piece: str, tokenised: bool) -> list[str]:
        whole = tokenised or (self.tokenizer.kind == "spaces" and self.encode([piece]) != [UNKNOWN])
        raw = Tokenizer("spaces") if whole else _RAW
        return raw.split(piece) or [piece]


@dataclasses.dataclass(frozen=True)
class TypedSentence:
    words: list[str]  # in their own case
    pieces: list[tuple[str, int]]  # what stood between spaces, and its number of words
    tokenised: bool

    def rewritten(self, rewriting: Rewriting) -> str:
        starts = itertools.accumulate((count for _, count in self.pieces), initial=0)
        piece_at = dict(zip(starts, self.pieces, strict=False))
        capital = self.words[0][0].isupper()
        parts: list[str] = []
        place = 0
        while place < len(rewriting):
            word, count = rewriting[place], 1
            if isinstance(word, str):
                word = "I" if word == "i" and capital else word
                parts.append(word[0].upper() + word[1:] if capital and not parts else word)
            else:
                piece, count = piece_at.get(word, (self.words[word], 1))
                if rewriting[place : place + count] != list(range(word, word + count)):
                    piece, count = self.words[word], 1
                parts.append(piece)
            place += count
        untouched = rewriting == list(range(len(self.words)))
        return " ".join(parts) if self.tokenised or untouched else _RAW.join(parts)
