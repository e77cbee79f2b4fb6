"""Between typed lines and a style model: what it cannot read is carried over, as it was typed."""

import dataclasses
import difflib
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from guider.data.sentences import Words
from guider.data.spacing import bare, joined, spaced_as_usual
from guider.data.tokenizers import RAW, SPACE, Tokenizer, visible
from guider.data.vocabulary import END, PAD, UNKNOWN, Vocabulary

NUMBER = "_num_"  # stands for every number in the Yelp training text
_NUMERAL = re.compile(r"\d+([.,:/]\d+)*")
_SENTENCE_END = re.compile(r"(?![A-Z][a-z]{0,2}\.$|.*\..+\.$).*[.!?][\"')”’]*")  # not Dr. or a.m.
_LOOSE_MARK = re.compile(r"\s([.,!?]|n't|'s)(\s|$)")
_TREEBANK = Tokenizer("text")

# Each word of a rewriting is a place in the source, or a new word.
Rewriting = list[int | str]


def rewritten_words(source: Words, rewriting: Rewriting) -> list[str]:
    return [word if isinstance(word, str) else source[word] for word in rewriting]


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
        pieces = list(map(self._split, line.split()))
        tokenised = bool(_LOOSE_MARK.search(line)) and all(len(words) == 1 for words in pieces)
        respell = bare if tokenised else str if self.vocabulary.has_joiners else spaced_as_usual
        first = count = 0
        for stop, words in enumerate(pieces, 1):
            count += len(words)
            ends = stop == len(pieces) or (
                _SENTENCE_END.fullmatch(joined(words)[-50:])
                and any(map(str.isalnum, joined(pieces[stop])))
            )
            if ends or count >= longest:
                yield TypedSentence(pieces[first:stop], respell, self.is_name(pieces[first][0]))
                first, count = stop, 0

    def split(self, text: str) -> list[str]:
        """Into the tokens that it would have in a typed line."""
        return [word for part in self.sentences(text, len(text) + 1) for word in part.words]

    def _split(self, piece: str) -> list[str]:
        """Tokenised training text has words, such as "mr.", that a tokeniser would split."""
        whole = self.tokenizer.kind == "spaces" and self.encode([piece]) != [UNKNOWN]
        return [piece] if whole else RAW.split(piece) or [piece]

    def as_typed(self, words: list[str]) -> "TypedSentence | TypedCharacters":
        """A held-out sentence, so that its rewriting is written as a typed one's is."""
        if self.tokenizer.kind == "characters":
            return TypedCharacters(words)
        respell = str if self.tokenizer.kind in ("raw", "spaces") else spaced_as_usual
        return TypedSentence([list(map(respell, words))], respell, self.is_name(words[0]))

    def is_name(self, word: str) -> bool:
        return word == "I" or self.vocabulary.encode([word.lower()]) == [UNKNOWN]

    def as_in_training(
        self, lines: Sequence[str], sources: Sequence[Words] = ()
    ) -> list[list[str]]:
        """A run on tokenised text may be given raw text. Words of a line's source stay whole."""
        split = self.tokenizer.split
        tokenised = 4 * sum(bool(_LOOSE_MARK.search(line)) for line in lines) > len(lines)
        if self.tokenizer.kind != "spaces" or tokenised:
            return list(map(split, lines))
        return [
            [word for x in split(line) for word in ([x] if x in source else _TREEBANK.split(x))]
            for line, source in itertools.zip_longest(lines, sources, fillvalue="")
        ]


@dataclasses.dataclass(frozen=True)
class TypedCharacters:
    words: list[str]

    def rewritten(self, rewriting: Rewriting) -> str:
        return Tokenizer("characters").join(rewritten_words(self.words, rewriting))


@dataclasses.dataclass(frozen=True)
class TypedSentence:
    pieces: list[list[str]]  # the tokens of what stood between spaces, which know their spacing
    respell: Callable[[str], str]  # gives a new word the spacing that suits the line
    opens_with_name: bool  # which keeps its capital wherever it goes

    @functools.cached_property
    def words(self) -> list[str]:
        return list(itertools.chain.from_iterable(self.pieces))

    def rewritten(self, rewriting: Rewriting) -> str:
        words = self.words
        if rewriting == list(range(len(words))):
            return joined(words)
        parts = [self.respell(x) if isinstance(x, str) else words[x] for x in rewriting]
        if 0 in rewriting[1:] and words[0].istitle() and not self.opens_with_name:
            parts[rewriting.index(0)] = words[0].lower()
        if words[0][0].isupper():
            parts = ["I" if part == "i" else part for part in parts]
            parts[0] = parts[0].capitalize() if parts[0].islower() else parts[0]
        return joined(parts)
