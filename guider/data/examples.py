"""The texts of a user's file, with or without labels, whatever its format and layout."""

import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from guider.data import layout as layouts
from guider.data.files import DataFile
from guider.data.tables import Table, as_text, column_key, read_table
from guider.errors import UserError

log = logging.getLogger(__name__)

MISSING_LABELS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N", "#DIV/0!", "#REF!", "#VALUE!")
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_HOW = {
    "lines": "one text a line",
    "paragraphs": "paragraphs, which are split into sentences",
    "wrapped": "wrapped prose, whose lines are joined",
}


class Example(NamedTuple):
    text: str
    label: str  # as written; empty for none


def unbroken(text: str) -> str:
    """Text from web pages keeps its line breaks as tags."""
    return _LINE_BREAK.sub(" ", text)


def table_in(file: DataFile, columns: Iterable[str], layout: str = "auto") -> Table | None:
    """Of the `columns` that are looked for, those given by number say nothing of the header."""
    names = {column_key(name) for name in columns if not name.isdigit()}
    return read_table(file, names, check_quotes=layout != "plain")


def text_column_of(table: Table, name: str) -> str:
    """With no column of the usual name, it is the one that holds far the most words."""
    if column := table.find(name):
        return column
    if not table.records:
        raise UserError(f"{table.path} is empty.")
    if name != "text" or len(wordy := table.wordy_columns()) != 1:
        raise UserError(f"{table.lacks(name)} Give the --text_column, by name or number.")
    if len(table.columns) > 1:
        log.info("The text of %s is its column %r; see --text_column.", table.path, wordy[0])
    return wordy[0]


def label_column_of(table: Table, name: str | None, text_column: str) -> str | None:
    """With no header, it is the only other column whose values repeat."""
    if column := table.find(name or "label"):
        return column
    if name:
        raise UserError(f"{table.lacks(name)} Give the --label_column, by name or number.")
    samples = {c: table.sample(c) for c in table.columns if not table.has_header}
    repeating = [c for c, cells in samples.items() if len(set(map(str, cells))) < len(cells)]
    if len(others := [column for column in repeating if column != text_column]) == 1:
        log.info("The labels of %s are its column %r; see --label_column.", table.path, others[0])
        return others[0]
    return None


def examples_in(
    table: Table, text_column: str, label_column: str | None, missing_labels: Collection[str]
) -> Iterator[Example]:
    """One for each record, even if it has no text."""
    missing = set(map(str.casefold, missing_labels))
    for number, row in table.records:
        text, label = as_text(row.get(text_column)), as_text(row.get(label_column or ""))
        if not (isinstance(text, str) and isinstance(label, str)):
            raise UserError(f"{table.place(number)} needs a string of text and a single label.")
        yield Example(text, "" if label.strip().casefold() in missing else label.strip())


def _log_layout(path: object, layout: str) -> None:
    log.info("Reading %s as %s (--layout=%s).", path, _HOW[layout], layout)


def arranged(
    path: object, lines: Callable[[], Iterable[str]], layout: str, sentences: bool = True
) -> Iterator[str]:
    """Without `sentences`, paragraphs stay whole."""
    sample = list(itertools.islice(lines(), layouts.SAMPLED_LINES))
    layout = layouts.layout_of(sample) if layout == "auto" else layout
    layout = "lines" if layout == "paragraphs" and not sentences else layout
    if layout != "lines" or not layouts.has_a_sentence_a_line(sample):
        _log_layout(path, layout)
    if layout == "lines":
        return map(unbroken, lines())
    book = layouts.without_gutenberg_notices(list(lines()))
    texts = map(unbroken, layouts.unwrapped(book) if layout == "wrapped" else book)
    return itertools.chain.from_iterable(map(layouts.sentences_in, texts)) if sentences else texts


def _texts_of(table: Table, text_column: str) -> Callable[[], Iterable[str]]:
    column = text_column_of(table, text_column)
    return lambda: (text for text, _ in examples_in(table, column, None, ()))


def lines_of(file: DataFile, text_column: str = "text") -> Callable[[], Iterable[str]]:
    """Gives a plain file's lines, or a table's texts, blank ones too, as often as it is called."""
    table = table_in(file, (text_column, "label"))
    return _texts_of(table, text_column) if table else file.lines


def read_texts(
    path: str | Path, text_column: str = "text", encoding: str | None = None, layout: str = "auto"
) -> Iterator[str]:
    """Sentences, or lines that are to be taken for such."""
    file = DataFile(path, encoding)
    if layout == "plain" and not file.is_binary:
        yield from file.lines()
    else:
        yield from arranged(path, lines_of(file, text_column), layout.replace("plain", "lines"))


def read_examples(
    path: str | Path,
    text_column: str = "text",
    label_column: str | None = None,
    encoding: str | None = None,
    layout: str = "auto",
    missing_labels: Collection[str] = MISSING_LABELS,
    sentences: bool = False,
) -> Iterator[Example]:
    """With `sentences`, those of a paragraph become examples of their own."""
    file = DataFile(path, encoding)
    table = table_in(file, (text_column, label_column or "label"), layout)
    if not table or (len(table.columns) == 1 and layout != "plain"):
        if label_column:
            raise UserError(f"{path} has no column {label_column!r}: it holds only text.")
        lines = _texts_of(table, text_column) if table else file.lines
        texts = lines() if layout == "plain" else arranged(path, lines, layout, sentences)
        yield from (Example(text.strip("\n"), "") for text in texts if text.strip())
        return
    column = text_column_of(table, text_column)
    if not (labels := label_column_of(table, label_column, column)):
        log.info("%s Its texts are read without labels; see --label_column.", table.lacks("label"))
    found = list(examples_in(table, column, labels, missing_labels))
    if textless := sum(bool(label) for text, label in found if not text.strip()):
        log.info("Skipped %d rows of %s that have a label but no text.", textless, path)
    found = [example for example in found if example.text.strip()]
    if layout != "plain":
        found = [Example(unbroken(text), label) for text, label in found]
    if layout == "auto" and sentences:
        layout = "paragraphs" if layouts.has_paragraphs([text for text, _ in found]) else "lines"
    if sentences and layout in ("paragraphs", "wrapped"):
        _log_layout(path, "paragraphs")
        found = [Example(one, label) for text, label in found for one in layouts.sentences_in(text)]
    yield from found
