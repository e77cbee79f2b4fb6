"""A file of results that takes each row as it finishes, so that a stop loses one row at most."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.timing import hardware
from guider.data.saving import write_text

Row = dict[str, Any]


def read_rows(path: Path) -> dict[str, Row]:
    return json.loads(path.read_bytes())["rows"] if path.exists() else {}


def keep_row(
    path: Path, name: str, row: Row, summary: Callable[[Mapping[str, Row]], Row] = lambda _: {}
) -> None:
    """Rows may come from several machines, so each names its own. `summary` is of all the rows."""
    rows = read_rows(path) | {name: row | {"hardware": hardware()}}
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = summary(rows) | {"rows": rows}
    write_text(path, json.dumps(whole, indent=1, ensure_ascii=False) + "\n")
