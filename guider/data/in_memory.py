"""Examples that a program holds in lists, saved as files so that they are read like any others."""

import contextlib
import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from guider.errors import UserError

Row = str | Sequence[Any] | Mapping[str, Any]
Data = str | os.PathLike[str] | Iterable[Row]

_EXAMPLES = ("train_file", "valid_file", "test_file", "input", "sources")
_BY_STYLE = ("style_files", "samples", "references")


def _is_file(value: object) -> bool:
    return value is None or isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)


def _saved(rows: Any, folder: Path, columns: Sequence[str]) -> Path:
    """Sentences, or with `columns` the rows of a table: tuples in that order, or dicts."""
    folder.mkdir()
    rows = rows.to_dict("records") if hasattr(rows, "columns") else list(rows)
    if not columns and not (rows and all(isinstance(row, Mapping) for row in rows)):
        if wrong := [row for row in rows if not isinstance(row, str)]:
            raise UserError(f"{folder.name} takes a list of sentences, and has {wrong[0]!r}.")
        text = "".join(" ".join(row.split()) + "\n" for row in rows)
        (path := folder / "data.txt").write_text(text, "utf-8", "ignore")
        return path
    records = [
        row
        if isinstance(row, Mapping)
        else dict(zip(columns, [row] if isinstance(row, str) else row, strict=False))
        for row in rows
    ]
    path = folder / "data.csv"
    with path.open("w", encoding="utf-8", errors="ignore", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in records for key in row)))
        table.writeheader()
        # A data frame's missing value is NaN, which alone differs from itself.
        table.writerows({k: v for k, v in row.items() if v == v} for row in records)
    return path


@contextlib.contextmanager
def as_files(options: Mapping[str, Any], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """`options`, with each list of examples replaced by a file that lasts for the context."""
    options = dict(options)
    if columns[:1] == ("text",):
        columns = options.get("text_column", "text"), options.get("label_column") or "label"
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in options.items():
            if name in _EXAMPLES and not _is_file(value):
                options[name] = _saved(value, Path(scratch, name), columns)
            elif name in _BY_STYLE and not _is_file(value):
                keyed = value if isinstance(value, Mapping) else dict(enumerate(value))
                files = {
                    key: part if _is_file(part) else _saved(part, Path(scratch, f"{name}_{i}"), ())
                    for i, (key, part) in enumerate(keyed.items())
                }
                options[name] = files if isinstance(value, Mapping) else list(files.values())
        yield options
