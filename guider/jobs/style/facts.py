"""What a transfer may not change: numbers, names, and the words that mark no style."""

import collections
import itertools
from collections.abc import Callable, Iterator, Sequence, Set

from guider.data.sentences import Words
from guider.data.spacing import plain
from guider.data.vocabulary import UNKNOWN
from guider.jobs.style.markers import Markers
from guider.jobs.style.rewriting import NUMBER, Lexicon, Rewriting

_ARTICLES = {"a", "an"}  # which follow the next word's sound


def _form(word: str) -> str:
    return plain(word).lower()


def _is_word(token: str) -> bool:
    return any(map(str.isalnum, token))


def _is_number(word: str) -> bool:
    return word == NUMBER or any(map(str.isdigit, word))


def _edits(rewriting: Rewriting, length: int) -> Iterator[tuple[range, list[str]]]:
    """The places removed and the words added before each kept place, and after the last."""
    first, added = 0, list[str]()
    for part in [*rewriting, length]:
        if isinstance(part, str):
            added.append(part)
        else:
            yield range(first, part), added
            first, added = part + 1, []


class Facts:
    def __init__(self, lexicon: Lexicon, markers: Markers) -> None:
        self.lexicon, self._marks = lexicon, (markers.own.max(axis=0) > 0).tolist()

    def _markers(self, words: Words) -> list[bool]:
        return [self._marks[i] for i in self.lexicon.encode(words)]

    def numbers_and_names(self, words: Words) -> list[bool]:
        """Lower-cased text shows a name only by its rarity, so an unknown word counts as one."""
        capitals = [word.istitle() for word in words]
        is_headline = len(words) > 2 and all(itertools.compress(capitals, map(_is_word, words)))
        return [
            _is_number(word)
            or (i == UNKNOWN and _is_word(word))
            or (capital and not is_headline and (place > 0 or self.lexicon.is_name(word)))
            for place, (word, i, capital) in enumerate(
                zip(words, self.lexicon.encode(words), capitals, strict=True)
            )
        ]

    def neutral(self, words: Words) -> list[bool]:
        return [_is_word(x) and not m for x, m in zip(words, self._markers(words), strict=True)]

    def forms(self, listed: str) -> set[str]:
        """Of the words in a list with commas."""
        return set(map(_form, self.lexicon.split(listed.replace(",", " "))))

    def restored(
        self, source: Words, rewriting: Rewriting, keep_facts: bool, named: Set[str] = frozenset()
    ) -> Rewriting:
        """Undoes what the model did to the facts, and to the words whose `forms` are `named`."""
        if len(rewriting) == len(source) and all(isinstance(part, int) for part in rewriting):
            return rewriting
        stays = [_form(word) in named for word in source]
        if keep_facts:
            kinds = stays, self.numbers_and_names(source), self.neutral(source)
            stays = list(map(any, zip(*kinds, strict=True)))
        edits = list(_edits(rewriting, len(source)))
        put_back = {
            _form(source[place]) for removed, _ in edits for place in removed if stays[place]
        }
        found: Rewriting = []
        for removed, added in edits:
            # A word that the model moved is put back, so it must not come twice.
            added = [x for x in added if _form(x) not in put_back - _ARTICLES]
            if keep_facts:
                added = [word for word in added if not _is_number(word)]
            found += self._mended(source, stays, removed, added, keep_facts)
            found.append(removed.stop)
        return found[:-1] or list(range(len(source)))

    def _mended(
        self, source: Words, stays: list[bool], removed: range, added: list[str], keep_facts: bool
    ) -> Rewriting:
        """An edit that takes a word which must stay is cut down to a swap of markers."""
        new = list(itertools.compress(added, self._markers(added)))
        marked = itertools.compress(removed, self._markers([source[place] for place in removed]))
        old = [place for place in marked if not stays[place]]
        if keep_facts and not (old or new):
            return list(removed)
        spared = _ARTICLES if _ARTICLES & set(map(_form, added)) else set()
        if not any(stays[place] and _form(source[place]) not in spared for place in removed):
            return list(added)
        old = [place for place in old if _is_word(source[place])]
        found: Rewriting = []
        for place in removed:
            if place not in old:
                found.append(place)
            elif place == old[-1]:
                found += [word for word in new if _is_word(word)]
        return found

    def shares_kept(self, outputs: Sequence[Words], sources: Sequence[Words]) -> dict[str, float]:
        """A kind of word that no source has gets no share."""
        kinds: dict[str, Callable[[Words], list[bool]]] = {
            "facts_kept": self.numbers_and_names,
            "neutral_kept": self.neutral,
        }
        shares = {}
        for key, chosen in kinds.items():
            kept = total = 0
            for output, source in zip(outputs, sources, strict=True):
                wanted = collections.Counter(map(_form, itertools.compress(source, chosen(source))))
                kept += (wanted & collections.Counter(map(_form, output))).total()
                total += wanted.total()
            if total:
                shares[key] = kept / total
        return shares
