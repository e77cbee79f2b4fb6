"""Typed text with gaps. Whatever is not a gap comes back exactly as it was typed."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from guider.data.labelled import Windows
from guider.data.tokenizers import Tokenizer
from guider.data.vocabulary import MASK, PAD, Vocabulary
from guider.errors import UserError
from maskgan import masking

GAP = "___"
_WORDS_AFTER = 4
_GAP = re.compile(r"_{3,}")
_PIECE, _CHARACTER = re.compile(r"\s*\S+"), re.compile(r"\s+|\S")


def _words(text: str, tokenizer: Tokenizer, after_gap: bool, before_gap: bool) -> list[str]:
    """Marks that touch a gap, as in "(___),", are spaced as they would be beside a word."""
    if tokenizer.kind == "raw":
        before, after = ["x"] * after_gap, ["x"] * before_gap
        words = tokenizer.split("".join([*before, text, *after]))
        if before + (inside := words[len(before) : len(words) - len(after)]) + after == words:
            return inside
    return tokenizer.split(text, beside_more=True)


@dataclasses.dataclass(frozen=True)
class GappedText:
    """kept[0], a gap of sizes[0] words, kept[1], ..., kept[-1]."""

    kept: Sequence[str]
    sizes: Sequence[int]
    # The gap took the space before it, which its fill brings back unless it starts with a comma.
    unspaced: bool = False

    def ids(self, tokenizer: Tokenizer, vocabulary: Vocabulary) -> list[int]:
        ids = []
        for place, (text, size) in enumerate(zip(self.kept, [*self.sizes, 0], strict=True)):
            words = _words(text, tokenizer, place > 0, bool(size) and not self.unspaced)
            ids += vocabulary.encode(words) + [MASK] * size
        return ids

    def filled(self, words: Sequence[str], tokenizer: Tokenizer) -> str:
        supply, write = iter(words), tokenizer.continuation if self.unspaced else tokenizer.join
        fills = [write(list(itertools.islice(supply, size))) for size in self.sizes]
        fills = fills if self.unspaced else [fill.strip() or fill for fill in fills]
        return "".join(itertools.chain(*zip(self.kept, [*fills, ""], strict=True)))


def parse_gaps(text: str, tokenizer: Tokenizer) -> GappedText:
    kept = _GAP.split(text)
    if not tokenizer.separator:  # spaces between gaps only tell them apart
        kept[1:-1] = [part if part.strip() else "" for part in kept[1:-1]]
    return GappedText(kept, [1] * (len(kept) - 1))


def need_gaps(texts: Sequence[str]) -> None:
    if not all(map(_GAP.search, texts)):
        raise UserError(f"The text has no gap. Write {GAP} for each word to fill in.")


def gap_windows(ids: np.ndarray, length: int, singly: bool = False) -> list[tuple[slice, slice]]:
    """Windows to fill in turn, each with the part of it whose fills are kept.

    A gap is kept from a window that shows the words on both sides of it. `singly`, a turn keeps
    only gaps that touch each other.
    """
    windows, done = [], 0
    for gap in np.flatnonzero(ids == MASK).tolist():
        if gap >= done:
            start = max(0, min(gap - length // 2, len(ids) - length))
            stop = start + length
            done = stop if stop >= len(ids) else stop - length // 4
            if singly:
                done = gap + int(np.cumprod(ids[gap:done] == MASK).sum())
            windows.append((slice(start, stop), slice(gap, done)))
    return windows


def words_after(ids: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """[B, T]: the first few words after each window's `kept` part, as far as the next gap."""
    past = np.logical_or.accumulate(kept, axis=1) & ~kept
    unbroken = ~np.logical_or.accumulate(past & np.isin(ids, (MASK, PAD)), axis=1)
    return past & unbroken & (past.cumsum(axis=1) <= _WORDS_AFTER)


def cut_gaps(
    text: str, tokenizer: Tokenizer, length: int, span: int, random: np.random.Generator
) -> Iterator[GappedText]:
    """Divides a text of any length into windows, and takes one span out of each.

    A window of one piece is left whole, so a new text always starts as the real one does.
    """
    for pieces, counts in _windows(text, tokenizer, length):
        total = np.array([len(pieces)])
        (size,) = sizes = masking.span_sizes(total, span, length)
        (start,) = masking.span_starts(total, sizes, random)
        words = sum(counts[start : start + size])
        if start and words:
            around = "".join(pieces[:start]), "".join(pieces[start + size :])
            yield GappedText(around, [words], unspaced=True)
        else:
            yield GappedText(["".join(pieces)], [])


def _windows(text: str, tokenizer: Tokenizer, length: int) -> Iterator[tuple[list[str], list[int]]]:
    pieces: list[str] = []
    counts: list[int] = []
    pattern = _PIECE if tokenizer.separator else _CHARACTER
    for piece in pattern.findall(text.strip()):
        count = len(tokenizer.split(piece, beside_more=True))
        if pieces and sum(counts) + count > length:
            yield pieces, counts
            pieces, counts = [], []
        pieces.append(piece)
        counts.append(count)
    yield pieces, counts


def as_windows(rows: Sequence[np.ndarray], labels: Sequence[int] | np.ndarray) -> Windows:
    ids = np.full((len(rows), max(map(len, rows))), PAD, np.int32)
    for padded, row in zip(ids, rows, strict=True):
        padded[: len(row)] = row
    return Windows(ids, np.array(labels, np.int32))
