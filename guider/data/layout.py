"""How a file's lines make texts: one a line, in paragraphs, or wrapped to a width."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import sentencex

from guider.data.tokenizers import UNSPACED

LAYOUTS = ("auto", "lines", "paragraphs", "wrapped", "plain")
SAMPLED_LINES = 20_000

_STOP = r"(?:[.!?][\"'”’)»]*(?=\s|$)|[。！？।])"
_HAS_STOP, _ENDS_IN_STOP = re.compile(_STOP), re.compile(_STOP + "$")
_WIDTHS = range(30, 140)
_LONGEST_POST, _MOST_SENTENCES_IN_A_POST = 280, 3
_GUTENBERG = re.compile(r"\s*\*\*\* ?(START|END) OF TH\w+ PROJECT GUTENBERG")


def sentences_in(text: str) -> list[str]:
    """The rules are for English abbreviations, and for the full stops of any script."""
    return list(filter(None, map(str.strip, sentencex.segment("en", " ".join(text.split())))))


def _width(lines: Iterable[str]) -> int:
    lengths = sorted(len(line.rstrip()) for line in lines if line.strip())
    return lengths[len(lengths) * 9 // 10] if lengths else 0


def _is_wrapped(lines: Sequence[str]) -> bool:
    """Wrapping fills each line, and breaks sentences anywhere. A poem's lines are ragged or start
    with capitals, and lists, titles and captions have no full stops within them."""
    width = _width(lines)
    pairs = [(a.rstrip(), b.strip()) for a, b in itertools.pairwise(lines) if a.strip()]
    broken = [(a, b) for a, b in pairs if b]
    if width not in _WIDTHS or len(broken) < 3:
        return False
    full = sum(
        0.9 * width <= len(f"{a} {b.split()[0]}") and len(a) < 1.2 * width for a, b in broken
    )
    running_on = sum(not (_ENDS_IN_STOP.search(a) or b[0].isupper()) for a, b in broken)
    stops = sum(bool(_HAS_STOP.search(a)) for a, _ in pairs)
    return full > 0.7 * len(broken) and running_on > 0.5 * len(broken) and stops > len(pairs) / 10


def has_paragraphs(lines: Sequence[str]) -> bool:
    """Whether most of the text is in lines that hold more than a short message does."""

    def is_paragraph(line: str) -> bool:
        most = 1 if len(line) > _LONGEST_POST else _MOST_SENTENCES_IN_A_POST
        return len(_HAS_STOP.findall(line)) > most and len(sentences_in(line)) > most

    sample = lines[:: len(lines) // 1000 + 1]
    return 2 * sum(map(len, filter(is_paragraph, sample))) > sum(map(len, sample))


def has_a_sentence_a_line(lines: Sequence[str]) -> bool:
    """Then no layout would read it otherwise."""
    texts = filter(None, map(str.strip, lines))
    return all(_ENDS_IN_STOP.search(text) and len(sentences_in(text)) == 1 for text in texts)


def layout_of(lines: Sequence[str]) -> str:
    return "wrapped" if _is_wrapped(lines) else "paragraphs" if has_paragraphs(lines) else "lines"


def without_gutenberg_notices(lines: list[str]) -> list[str]:
    """A Project Gutenberg book stands between a title page and a licence."""
    first = next(filter(None, map(_GUTENBERG.match, lines)), None)
    inside, kept = not first or first[1] == "END", []
    for line in lines:
        if found := _GUTENBERG.match(line):
            inside = found[1] == "START"
        elif inside:
            kept.append(line)
    return kept


def unwrapped(lines: Sequence[str]) -> Iterator[str]:
    """Paragraphs. A blank line ends one, and so does a short line, such as a heading or a verse."""
    short, parts = 0.6 * _width(lines), []
    for line, following in itertools.pairwise((*lines, "", "")):
        if text := line.strip():
            unspaced = UNSPACED.match(text[-1]) and UNSPACED.match(following.lstrip())
            hyphenated = text[-1] == "-" and text[-2:-1].isalpha()
            parts.append(text if unspaced or hyphenated else text + " ")
        if parts and (not text or len(line.rstrip()) < short):
            yield "".join(parts).rstrip()
            parts = []
