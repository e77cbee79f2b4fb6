"""The rows of CSV and TSV files."""

import collections
import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from guider.data.files import MAX_LINE_CHARACTERS, DataFile
from guider.errors import UserError

Row = tuple[int, list[Any]]  # the line that it starts on, and its cells

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_NO_ROW = re.compile(r"(sep=.)?[\s,;]*")  # Excel may name the delimiter above the header
_SAMPLE = 200
ONE_COLUMN = "\x1f"  # as a delimiter: it is in no text


def unquoted(field: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(field)) else field


def _fields(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    if delimiter == "\t":
        return [line.rstrip("\n").split("\t") for line in lines]
    with contextlib.suppress(csv.Error):
        return list(csv.reader(lines, delimiter=delimiter))
    return []


def _first_lines(file: DataFile) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    return list(itertools.islice(itertools.filterfalse(_NO_ROW.fullmatch, file.lines()), _SAMPLE))


def _widths(lines: list[str], delimiter: str) -> list[int]:
    """A first tab is an indent. A comma before a space is a sentence's, unless by a number."""

    def divides(left: str, right: str) -> bool:
        by_number = left.strip().isdigit() or right.strip().isdigit()
        return delimiter == "\t" or not right.startswith(" ") or by_number

    rows = _fields([line.lstrip() for line in lines], delimiter)
    return [1 + sum(itertools.starmap(divides, itertools.pairwise(row))) for row in rows]


def count_columns(file: DataFile) -> int:
    """That all of its first rows have."""
    lines = _first_lines(file)
    return max(min(_widths(lines, delimiter), default=0) for delimiter in ",;\t")


def _evenness(lines: list[str], delimiter: str) -> float:
    """The share of rows, below any title, that have the usual number of fields, if over 1."""
    widths = _widths(lines, delimiter)
    usual, count = max(collections.Counter(widths).items(), key=lambda x: x[::-1], default=(0, 0))
    return count / (len(widths) - min(widths.index(usual), 10)) if usual > 1 else 0


def find_delimiter(file: DataFile, is_name: Callable[[str], bool]) -> str | None:
    """None for a file that is no table. `is_name` knows the columns that are looked for."""
    lines = _first_lines(file)
    declared, usual = file.kind in (".csv", ".tsv"), "\t,;|" if file.kind == ".tsv" else ",;\t|"

    def names_a_column(lines: list[str], delimiter: str) -> bool:
        rows = (row for line in lines for row in _fields([line], delimiter))
        return any(len(row) > 1 and any(is_name(unquoted(x.strip())) for x in row) for row in rows)

    if declared and lines and names_a_column(lines[:1], most := max(usual, key=lines[0].count)):
        return most
    evenness = {delimiter: _evenness(lines, delimiter) for delimiter in usual}
    for delimiter in sorted(usual, key=lambda d: (-evenness[d], d != "\t")):
        headed = evenness[delimiter] >= 0.5 and names_a_column(lines[:10], delimiter)
        enough = 0.6 if declared else 0.95 if delimiter == "\t" else 2
        if headed or evenness[delimiter] >= enough:
            return delimiter
    return ONE_COLUMN if declared else None


def _quoted_rows(file: DataFile, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(file.lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    start = 1
    try:
        for fields in reader:
            yield start, fields
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"The row at line {start} of {file.path} is not CSV ({error}). Look for a stray quote."
        ) from error


def _is_even(rows: list[Row]) -> bool:
    return len({len(fields) for _, fields in rows if "".join(fields).strip()}) == 1


def delimited_rows(file: DataFile, delimiter: str, check_quotes: bool) -> list[Row]:
    if delimiter not in ("\t", ONE_COLUMN):
        rows = list(_quoted_rows(file, delimiter))
    else:
        # Spreadsheets quote a whole field, and other writers leave quotes bare and unbalanced.
        # So a row is a line, unless only quotes that hold tabs or line breaks make the rows even.
        lines = enumerate(file.lines(), 1)
        rows = [(n, list(map(unquoted, line.rstrip("\n").split(delimiter)))) for n, line in lines]
        if delimiter == ONE_COLUMN or not _is_even(rows):
            with contextlib.suppress(UserError):
                quoted = list(_quoted_rows(file, delimiter))
                rows = quoted if _is_even(quoted) else rows
    rows = list(itertools.dropwhile(lambda row: _NO_ROW.fullmatch(" ".join(row[1]) + " "), rows))
    if check_quotes:
        _refuse_swallowed_rows(file, rows, delimiter)
    return rows


def _refuse_swallowed_rows(file: DataFile, rows: list[Row], delimiter: str) -> None:
    """Two stray quotes make one valid field of all the rows between them."""

    @functools.cache
    def values(column: int) -> set[str]:
        return {fields[column] for _, fields in rows if column < len(fields)} - {""}

    def belongs(value: str, column: int, own: str) -> bool:
        """It is one of that column's labels, or the id of a row nearby."""
        numbers = re.fullmatch(r"(\d{1,18}) (\d{1,18})", f"{own} {value}")
        is_id = 2 * len(values(column)) > len(rows) and numbers
        return 0 < int(is_id[2]) - int(is_id[1]) < 1000 if is_id else value in values(column)

    for number, fields in rows:
        for place in (place for place, field in enumerate(fields) if "\n" in field):
            first, *inner, last = fields[place].split("\n")
            before = last.split(delimiter, place)[:-1]
            after = first.rsplit(delimiter, len(fields) - place - 1)[1:]
            others = [*enumerate(before), *enumerate(after, place + 1)]
            if (
                len(others) == len(fields) - 1
                and all(line.count(delimiter) >= len(others) for line in inner)
                and any(belongs(value, column, fields[column]) for column, value in others)
            ):
                raise UserError(
                    f"Line {number} of {file.path} has a stray quote, which joins "
                    f"{len(inner) + 2} rows into one text. Remove it."
                )
