"""Labelled text in CSV, TSV or JSON Lines."""

import collections
import contextlib
import csv
import io
import itertools
import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from guider.data.files import MAX_LINE_CHARACTERS, read_lines
from guider.data.saving import whole_file
from guider.data.tokenizers import visible
from guider.errors import UserError

log = logging.getLogger(__name__)

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# After a space, which readers drop, a spreadsheet sees no formula.
_FORMULA = re.compile(r"^(?=[-+=@])(?!-?\d+$)")
_NO_ROW = re.compile(r"(sep=)?[\s,;]*")  # Excel may name the delimiter above the header

Records = Iterator[tuple[int, list[str]]]
Rows = Iterator[tuple[int, dict[str, Any]]]  # with their line numbers


class Example(NamedTuple):
    text: str
    label: str  # as written; empty for none


def table_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"{path} must end in one of: {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def plain_number(text: str) -> str:
    """A column of whole numbers with a gap is often saved as 1.0."""
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0+", text)) else text


def folded(name: str) -> str:
    """Headers and labels match whatever their case and the spaces around them."""
    return plain_number(" ".join(unicodedata.normalize("NFKC", visible(name)).split()).casefold())


def _json_rows(path: Path, lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                row = json.loads(line)
                yield number, {folded(key): value for key, value in row.items()}
            except (ValueError, AttributeError, RecursionError) as error:
                raise UserError(f"Line {number} of {path} is not a JSON object.") from error


def _tab_fields(line: str) -> list[str]:
    # Spreadsheets quote a whole field, and other writers leave quotes bare and unbalanced.
    fields = line.rstrip("\n").split("\t")
    return [m[1].replace('""', '"') if (m := _QUOTED.fullmatch(f)) else f for f in fields]


def _quoted_records(lines: Iterable[str], delimiter: str) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    return ((reader.line_num, fields) for fields in reader)


def _tab_records(lines: list[str]) -> Records:
    """A record is a line, unless only quotes that hold tabs or line breaks make the rows even."""

    def even(records: Records) -> bool:
        return len({len(fields) for _, fields in records if "".join(fields).strip()}) == 1

    with contextlib.suppress(csv.Error):
        if not even(enumerate(map(_tab_fields, lines))) and even(_quoted_records(lines, "\t")):
            return _quoted_records(lines, "\t")
    return enumerate(map(_tab_fields, lines), 1)


def delimited_rows(path: Path, lines: Iterator[str]) -> Rows:
    numbered = itertools.dropwhile(lambda pair: _NO_ROW.fullmatch(pair[1]), enumerate(lines, 1))
    number, first = next(numbered, (1, ""))
    lines = itertools.chain([first], (line for _, line in numbered))
    delimiter = max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key=first.count)
    records = _tab_records(list(lines)) if delimiter == "\t" else _quoted_records(lines, delimiter)
    above = number - 1
    try:
        header = [folded(name) for name in next(records)[1]]
        if twice := [name for name, n in collections.Counter(header).items() if name and n > 1]:
            raise UserError(f"Line {number} of {path} names the column {twice[0]!r} twice.")
        yield number, dict.fromkeys(header, "")  # so that the columns are checked first
        for line, fields in records:
            number = above + line
            if fields and folded(fields[0]) == header[0] and list(map(folded, fields)) == header:
                continue  # files that were joined repeat it
            if "".join(fields[len(header) :]).strip():
                raise UserError(
                    f"Line {number} of {path} has more fields than the header. "
                    f"A text that holds {delimiter!r} must be in quotes."
                )
            yield number, dict(itertools.zip_longest(header, fields[: len(header)], fillvalue=""))
    except csv.Error as error:
        raise UserError(f"The row after line {number} of {path} is not CSV: {error}.") from error


def read_examples(
    path: Path, text_column: str, label_column: str | None, encoding: str | None
) -> Iterator[Example]:
    """With no `label_column`, labels are read from a column `label` if there is one."""
    parse = _json_rows if table_format(path) == "jsonl" else delimited_rows
    text_key, label_key = folded(text_column), folded(label_column or "label")
    columns: dict[str, None] = {}
    textless = 0
    for number, row in parse(path, read_lines(path, encoding)):
        columns |= dict.fromkeys(row)
        if text_key not in row:
            raise UserError(
                f"Line {number} of {path} has no {text_column!r} among its columns "
                f"({', '.join(row)[:200]}). Name the --text_column, or remove any title row."
            )
        text, label = row[text_key] or "", row.get(label_key)
        if not isinstance(text, str) or isinstance(label, list | dict):
            raise UserError(f"Line {number} of {path} needs a string of text and a single label.")
        label = "" if label is None else str(label).strip()
        if text.strip():
            yield Example(text, label)
        else:
            textless += bool(label)
    if textless:
        log.info("Skipped %d rows of %s that have a label but no text.", textless, path)
    if label_key not in columns:
        found = f"{path} has no column {label_key!r}, only: {', '.join(columns)}."
        if label_column:
            raise UserError(found)
        log.info("%s Its texts are read without labels; see --label_column.", found)


def write_examples(path: Path, examples: Iterable[Example], columns: tuple[str, str]) -> int:
    """Writes the whole file or nothing, and returns the number of examples."""
    kind, count = table_format(path), 0
    with whole_file(path, overwrite=False) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        table = csv.writer(text, delimiter="\t" if kind == "tsv" else ",", lineterminator="\n")
        if kind != "jsonl":
            table.writerow(columns)
        for example in examples:
            if kind == "jsonl":
                row = dict(zip(columns, (example.text, example.label or None), strict=True))
                text.write(json.dumps(row, ensure_ascii=False) + "\n")
            else:
                table.writerow([_FORMULA.sub(" ", " ".join(field.split())) for field in example])
            count += 1
        text.detach()
    return count
