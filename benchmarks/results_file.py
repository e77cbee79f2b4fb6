"""A file of results that takes each row as it finishes, so that a stop loses one row at most."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from benchmarks.timing import hardware
from guider.data.saving import write_text
from guider.errors import UserError

Row = dict[str, Any]


def read_rows(path: Path) -> dict[str, Row]:
    return json.loads(path.read_bytes())["rows"] if path.exists() else {}


def chosen_rows(names: str | None, known: Collection[str]) -> list[str]:
    """Those that a --rows flag names, or all."""
    chosen = names.split(",") if names else list(known)
    if unknown := [name for name in chosen if name not in known]:
        raise UserError(f"Unknown row {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return chosen


def keep_row(
    path: Path, name: str, row: Row, summary: Callable[[Mapping[str, Row]], Row] = lambda _: {}
) -> None:
    """Rows may come from several machines, so each names its own. `summary` is of all the rows."""
    rows = read_rows(path) | {name: row | {"hardware": hardware()}}
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = summary(rows) | {"rows": rows}
    write_text(path, json.dumps(whole, indent=1, ensure_ascii=False) + "\n")
