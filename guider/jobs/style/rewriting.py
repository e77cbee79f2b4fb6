"""Between typed lines and a style model: what it cannot read is carried over, as it was typed."""

import dataclasses
import difflib
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

from guider.data.sentences import Words
from guider.data.tokenizers import SPACE, Tokenizer, visible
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

    def sentences(self, line: str, longest: int) -> Iterator["TypedSentence | TypedCharacters"]:
        """Cuts a line after each sentence, and wherever one outgrows the training text."""
        line = " ".join(unicodedata.normalize("NFC", visible(line)).split())
        if self.tokenizer.kind == "characters":
            for part in re.findall(f"(?:[^。！？]{{1,{longest}}}|[。！？])[。！？]?", line):
                yield TypedCharacters([SPACE if c == " " else c for c in part])
            return
        pieces = [(piece, self._split(piece)) for piece in line.split()]
        tokenised = bool(_LOOSE_MARK.search(line)) and all(len(words) == 1 for _, words in pieces)
        first = count = 0
        for stop, (piece, words) in enumerate(pieces, 1):
            count += len(words)
            ends = stop == len(pieces) or (
                _SENTENCE_END.fullmatch(piece[-50:]) and any(map(str.isalnum, pieces[stop][0]))
            )
            if ends or count >= longest:
                opening = pieces[first][1][0]
                is_name = opening == "I" or self.vocabulary.encode([opening.lower()]) == [UNKNOWN]
                yield TypedSentence(pieces[first:stop], tokenised, is_name)
                first, count = stop, 0

    def _split(self, piece: str) -> list[str]:
        """Tokenised training text has words, such as "mr.", that a tokeniser would split."""
        whole = self.tokenizer.kind == "spaces" and self.encode([piece]) != [UNKNOWN]
        return [piece] if whole else _RAW.split(piece) or [piece]


@dataclasses.dataclass(frozen=True)
class TypedCharacters:
    words: list[str]

    def rewritten(self, rewriting: Rewriting) -> str:
        parts = [part if isinstance(part, str) else self.words[part] for part in rewriting]
        return Tokenizer("characters").join(parts)


@dataclasses.dataclass(frozen=True)
class TypedSentence:
    pieces: list[tuple[str, list[str]]]  # what stood between spaces, and its words as typed
    tokenised: bool
    opens_with_name: bool  # which keeps its capital wherever it goes

    @functools.cached_property
    def words(self) -> list[str]:
        return [word for _, words in self.pieces for word in words]

    def rewritten(self, rewriting: Rewriting) -> str:
        if rewriting == list(range(len(self.words))):
            return " ".join(piece for piece, _ in self.pieces)
        parts = list(self._parts(rewriting))
        if self.words[0][0].isupper():
            parts = ["I" if part == "i" else part for part in parts]
            parts[0] = parts[0].capitalize() if parts[0].islower() else parts[0]
        return " ".join(parts) if self.tokenised else _RAW.join(parts)

    def _parts(self, rewriting: Rewriting) -> Iterator[str]:
        """New words, and kept ones: as the piece that was typed, if all its words were kept."""
        starts = itertools.accumulate((len(words) for _, words in self.pieces), initial=0)
        piece_at, place = dict(zip(starts, self.pieces, strict=False)), 0
        while place < len(rewriting):
            word, count = rewriting[place], 1
            if isinstance(word, str):
                yield word
            else:
                part, (piece, words) = self.words[word], piece_at.get(word, ("", []))
                whole = list(range(word, word + len(words)))
                if words and rewriting[place : place + len(words)] == whole:
                    part, count = piece, len(words)
                moved = word == 0 and place > 0 and not self.opens_with_name
                yield part.lower() if moved and self.words[0].istitle() else part
            place += count
