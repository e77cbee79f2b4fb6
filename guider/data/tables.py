"""The one reader of tables: CSV, TSV, JSON, JSON Lines, xlsx, Parquet and fastText's lines."""

import collections
import contextlib
import dataclasses
import json
import logging
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from guider.data.binary_tables import binary_rows
from guider.data.delimited import ONE_COLUMN, Row, delimited_rows, find_delimiter
from guider.data.files import DataFile
from guider.data.tokenizers import UNSPACED, visible
from guider.errors import UserError

log = logging.getLogger(__name__)

_SAMPLE, _MOST_TITLE_ROWS = 500, 10
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, which cannot be written
_COLUMN_NAME = re.compile(r"(?:[^\W\d][\w:/()#.-]{0,40}(?: [\w/()#-]{1,40}){0,2}(?<!\.)|#)?")
_FASTTEXT = "__label__"

Record = tuple[int, dict[str, Any]]  # its line or row, and its cells by column


def plain_number(text: str) -> str:
    """A column of whole numbers with a gap is often saved as 1.0."""
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0+", text)) else text


def folded(name: str) -> str:
    """Headers and labels match whatever their case and the spaces around them."""
    return plain_number(" ".join(unicodedata.normalize("NFKC", visible(name)).split()).casefold())


def column_key(name: object) -> str:
    """The column File Name is file_name."""
    return re.sub("[ -]", "_", folded(str(name)[:200]))


def as_text(cell: Any) -> Any:
    """A list or an object stays as it is."""
    if isinstance(cell, str):
        return cell if cell.isascii() else _SURROGATE.sub("", cell)
    if isinstance(cell, list | dict | bytes):
        return cell
    return "" if cell is None or cell != cell else str(cell)  # NaN alone differs from itself


def _word_count(cell: Any) -> float:
    if isinstance(cell, list):
        return max(map(_word_count, cell), default=0)
    if not isinstance(cell, str):
        return 0
    words = sum(any(map(str.isalpha, piece)) for piece in cell.split())
    return words + len(UNSPACED.findall(cell)) / 2


@dataclasses.dataclass(frozen=True)
class Table:
    path: object
    columns: dict[str, str]  # from the folded name to the name as written; else numbers from 1
    records: list[Record]
    has_header: bool = True
    unit: str = "Line"

    def place(self, number: int) -> str:
        return f"{self.unit} {number} of {self.path}"

    def find(self, name: str) -> str | None:
        """The column of that name, or else of that number."""
        by_number = {str(number): key for number, key in enumerate(self.columns, 1)}
        return key if (key := column_key(name)) in self.columns else by_number.get(key)

    def lacks(self, name: str) -> str:
        if not self.has_header:
            return f"{self.path} has no header, and columns 1 to {len(self.columns)}."
        return f"{self.path} has no column {name!r}, only: {', '.join(self.columns)[:200]}."

    def sample(self, column: str) -> list[Any]:
        step = len(self.records) // _SAMPLE + 1
        return [row[column] for _, row in self.records[::step] if row.get(column)]

    def wordy_columns(self, without: str | None = None) -> list[str]:
        """Those with over half as many words a cell as the wordiest."""
        counts = collections.defaultdict[str, list[float]](list)
        for _, row in self.records[:: len(self.records) // _SAMPLE + 1]:
            for column, cell in row.items():
                counts[column] += [_word_count(as_text(cell))] if cell and column != without else []
        means = {column: statistics.fmean(found) for column, found in counts.items() if found}
        most = max(means.values(), default=0)
        return [column for column, mean in means.items() if mean > most / 2]


def _from_objects(path: object, objects: Iterable[tuple[int, Any]], unit: str) -> Table:
    table, keys = Table(path, {}, [], unit=unit), dict[str, str]()
    for number, found in objects:
        found = {"text": found} if isinstance(found, str) else found
        if not isinstance(found, dict):
            raise UserError(f"{table.place(number)} is not a JSON object.")
        for name in (name for name in found if name not in keys):
            keys[name] = column_key(name)
            table.columns.setdefault(keys[name], as_text(name))
        table.records.append((number, {keys[name]: cell for name, cell in found.items()}))
    return table


def _json_lines(file: DataFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        try:
            if line.strip():
                yield number, json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise UserError(f"Line {number} of {file.path} is not a JSON object.") from error


def from_json(path: object, data: Any) -> Table:
    """A list of rows, perhaps inside an object, or any of the shapes that pandas writes."""
    if isinstance(data, dict):
        parts = list(data.values())
        lists = [part for part in parts if isinstance(part, list)]
        of_objects = [part for part in lists if part and isinstance(part[0], dict)]
        if all(isinstance(data.get(key), list) for key in ("columns", "data")):
            rows = [(n, row) for n, row in enumerate(data["data"], 1) if isinstance(row, list)]
            return _from_rows(path, [(0, data["columns"]), *rows], (), "Row", headed=True)
        if len(of_objects) == 1:
            data = of_objects[0]
        elif len(lists) == len(parts) and len(set(map(len, lists))) == 1:
            data = [dict(zip(data, row, strict=True)) for row in zip(*lists, strict=True)]
        elif len(lists) == 1:
            data = lists[0]
        elif not all(isinstance(part, dict) for part in parts):
            data = parts if all(map(str.isdigit, data)) else [data]
        elif all(key.isdigit() for part in parts for key in part):
            by_row = collections.defaultdict[str, dict[str, Any]](dict)
            for name, column in data.items():
                for key, cell in column.items():
                    by_row[key][name] = cell
            data = list(by_row.values())
        else:
            data = parts
    if not isinstance(data, list):
        raise UserError(f"{path} holds no list of rows.")
    if data and all(isinstance(row, list) for row in data):
        return _from_rows(path, list(enumerate(data, 1)), (), "Row")
    return _from_objects(path, enumerate(data, 1), "Row")


def parsed_json(file: DataFile) -> Any:
    """A .json file often holds JSON Lines, which give a list."""
    try:
        return json.loads(file.text())
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":
            return [found for _, found in _json_lines(file)]
        raise UserError(f"{file.path} is not JSON: {error}.") from error


def _filled(cells: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in cells)


def _looks_like_a_header(rows: list[list[Any]]) -> bool:
    """Names are short, are no numbers, and do not come again in their columns."""
    names, below = [folded(str(cell)) for cell in rows[0]], [r for r in rows if r != rows[0]]
    counted = list(filter(None, names))
    if all(names[1:]) and counted == list(map(str, range(len(counted)))):  # a data frame's own
        return True
    if len(names) == 1:
        words = [_word_count(row[0]) for row in below] or [0]
        return _word_count(names[0]) == 1 < statistics.fmean(words) / 2 and names[0][-1].isalnum()
    again = (a and a == folded(str(b)) for row in below for a, b in zip(names, row, strict=False))
    return all(map(_COLUMN_NAME.fullmatch, names)) and not any(again)


def _has_name(cells: Iterable[Any], names: Collection[str]) -> bool:
    return any(column_key(cell) in names for cell in cells)


def _header_place(rows: list[list[Any]], names: Collection[str]) -> int | None:
    """Above a header there may be titles and notes, which fill fewer cells."""
    above = 0
    for place, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        if _filled(cells) > above and _has_name(cells, names):
            return place
        above = max(above, _filled(cells))
    place = next((i for i, cells in enumerate(rows[:_MOST_TITLE_ROWS]) if _filled(cells) > 1), 0)
    return place if rows and _looks_like_a_header(rows[place:]) else None


def _repeats(cells: list[Any], header: list[str]) -> bool:
    """Files that were joined repeat their header."""
    pairs = zip(cells, header, strict=False)
    return len(cells) == len(header) and all(column_key(cell) == x for cell, x in pairs)


def _from_rows(
    path: object,
    rows: list[Row],
    names: Collection[str],
    unit: str,
    headed: bool = False,
    delimiter: str | None = None,
) -> Table:
    if not delimiter:
        rows = [(number, list(map(as_text, cells))) for number, cells in rows]
    rows = [row for row in rows if any(row[1])]
    head = [cells for _, cells in rows[:_SAMPLE]]
    place = 0 if headed and rows else _header_place(head, names)
    if place is None:
        widths = collections.Counter(map(len, head))
        header = [""] * max(widths, key=widths.__getitem__ if delimiter else int, default=0)
    else:
        header, (top, _), rows = list(map(str, head[place])), rows[place], rows[place + 1 :]
        if rows and all(len(x) == len(header) + 1 and str(x[0]).isdigit() for _, x in rows):
            header.insert(0, "")  # R gives its row numbers no name
    written = list(map(column_key, header))
    if twice := [name for name, n in collections.Counter(written).items() if name and n > 1]:
        raise UserError(f"{unit} {top} of {path} names the column {twice[0]!r} twice.")
    numbered = "{}" if place is None else "column_{}"
    keys = [name or numbered.format(number) for number, name in enumerate(written, 1)]
    columns = {key: name.strip() or key for key, name in zip(keys, header, strict=True)}
    table = Table(path, columns, [], place is not None, unit)
    for number, cells in rows:
        if place is not None and _repeats(cells, written):
            continue
        if delimiter and _filled(cells[len(keys) :]):
            raise UserError(
                f"{table.place(number)} has more fields than the table has columns. "
                f"A text that holds {delimiter!r} must be in quotes."
            )
        table.records.append((number, dict(zip(keys, cells, strict=False))))
    return table


def _from_fasttext(path: object, lines: Iterable[tuple[int, str]]) -> Table:
    table = Table(path, {"text": "text", "label": "label"}, [])
    for number, line in lines:
        pieces = line.split()
        labels = [piece.removeprefix(_FASTTEXT) for piece in pieces if piece.startswith(_FASTTEXT)]
        text = " ".join(piece for piece in pieces if not piece.startswith(_FASTTEXT))
        label = labels if labels[1:] else "".join(labels).rstrip(",")
        table.records.append((number, {"text": text.removeprefix(", "), "label": label}))
    return table


def _from_binary(file: DataFile, names: Collection[str]) -> Table:
    """Of a workbook, the first sheet that has one of the columns, or else the longest."""
    sheets = binary_rows(file)
    tops = {name: rows[:_MOST_TITLE_ROWS] for name, rows in sheets.items()}
    named = (name for name in sheets if any(_has_name(cells, names) for _, cells in tops[name]))
    sheet = next(named, None) or max(sheets, key=lambda name: len(sheets[name]), default="")
    if len(sheets) > 1:
        log.info("Reading the sheet %r of %s.", sheet, file.path)
    table = _from_rows(file.path, sheets.get(sheet, []), names, "Row", file.kind == ".parquet")
    if len(table.columns) == 1:
        lines = [(number, str(cell)) for number, row in table.records for cell in row.values()]
        if lines and lines[0][1].startswith(_FASTTEXT):
            return _from_fasttext(file.path, lines)
    return table


def _starts_with_an_object(line: str) -> bool:
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(json.loads(line), dict)
    return False


def read_table(file: DataFile, names: Collection[str], check_quotes: bool = True) -> Table | None:
    """None for plain text. A row that has one of the `names`, which are keys, is the header."""
    path = file.path
    if file.is_binary:
        return _from_binary(file, names)
    if file.kind == ".json" or (file.kind == ".jsonl" and re.match(rb"\s*\[", file.data)):
        return from_json(path, parsed_json(file))
    line = next(filter(str.strip, file.lines()), "").lstrip()
    if file.kind in (".jsonl", ".ndjson") or _starts_with_an_object(line):
        return _from_objects(path, _json_lines(file), "Line")
    if line.startswith(_FASTTEXT):
        return _from_fasttext(path, enumerate(file.lines(), 1))
    if not (delimiter := find_delimiter(file, lambda field: column_key(field) in names)):
        return None
    rows = delimited_rows(file, delimiter, check_quotes and delimiter != ONE_COLUMN)
    return _from_rows(path, rows, names, "Line", delimiter=delimiter)
