"""Writes a table as CSV, TSV or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from guider.data.saving import whole_file
from guider.data.tables import as_text
from guider.errors import UserError

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
# After a space, which readers drop, a spreadsheet sees no formula.
_FORMULA = re.compile(r"^(?=[-+=@])(?!-?\d+(\.\d+)?$)")


def table_format(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise UserError(f"{path} must end in one of: {', '.join(_FORMATS)}.")
    return _FORMATS[path.suffix.lower()]


def _as_json(value: Any) -> str:
    return as_text(json.dumps(value, ensure_ascii=False, default=str))


def _field(cell: Any) -> str:
    text = as_text(cell)
    return _FORMULA.sub(" ", " ".join((text if isinstance(text, str) else _as_json(text)).split()))


def write_table(path: Path, rows: Iterable[Sequence[Any]], columns: Sequence[str]) -> int:
    """Writes the whole file or nothing, and returns the number of rows."""
    kind, count = table_format(path), 0
    with whole_file(path, overwrite=False) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="", write_through=True)
        table = csv.writer(text, delimiter="\t" if kind == "tsv" else ",", lineterminator="\n")
        if kind != "jsonl":
            table.writerow(map(_field, columns))
        for row in rows:
            if kind == "jsonl":
                cells = (None if as_text(cell) == "" else cell for cell in row)
                text.write(_as_json(dict(zip(columns, cells, strict=True))) + "\n")
            else:
                table.writerow(map(_field, row))
            count += 1
        text.detach()
    return count
