"""The rows that augmenting starts from, and the new rows that it makes of them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from guider.data.examples import (
    Example,
    examples_in,
    label_column_of,
    table_in,
    text_column_of,
    unbroken,
)
from guider.data.files import DataFile
from guider.data.tables import Table
from guider.errors import UserError
from maskgan.run import StoredMaskGanRun
from maskgan.settings import AugmentSettings

SOURCE_ROW = "source_row"


def _plain_table(path: Path, settings: AugmentSettings) -> Table:
    records = [(n, {"text": text}) for n, (text, _) in enumerate(settings.examples(path), 1)]
    return Table(path, {"text": "text"}, records)


def _as_in_training(table: Table, trained: str | None, usual: str) -> str | None:
    """The run's column, if this table has it. A name is surer than a number."""
    if not trained or not table.find(trained) or (trained.isdigit() and table.find(usual)):
        return None
    return trained


class InputRows:
    """Columns that are not named are those that the run was trained on."""

    def __init__(self, path: Path, settings: AugmentSettings, run: StoredMaskGanRun) -> None:
        trained, given = run.settings, settings.model_fields_set
        text, label = settings.text_column, settings.label_column
        names = text, label or "label", trained.text_column, trained.label_column or "label"
        file = DataFile(path, settings.encoding)
        table = table_in(file, names, settings.layout) or _plain_table(path, settings)
        if "text_column" not in given:
            text = _as_in_training(table, trained.text_column, "text") or text
        self._text = text_column_of(table, text)
        label = label or _as_in_training(table, trained.label_column, "label")
        label = label_column_of(table, label, self._text)
        if not label and run.label_names and trained.model == "conditional":
            lacking = table.lacks(trained.label_column or "label")
            raise UserError(f"{lacking} Give the --label_column; an empty one is no label.")
        missing = (settings if "missing_labels" in given else trained).missing_labels.split(",")
        found = enumerate(examples_in(table, self._text, label, missing))
        kept = {row: Example(unbroken(text), label) for row, (text, label) in found if text.strip()}
        if not kept:
            raise UserError(f"{path} holds no examples.")
        self.examples, self._rows, self._table = list(kept.values()), list(kept), table
        roles = {} if table.has_header else {self._text: "text", label: "label"}
        self._columns = {key: roles.get(key, name) for key, name in table.columns.items()}
        self._columns.pop(SOURCE_ROW, None)

    @property
    def header(self) -> list[str]:
        return [*self._columns.values(), SOURCE_ROW]

    def new_rows(self, texts: Iterable[tuple[int, str]]) -> Iterator[list[Any]]:
        """From each new text, and the place of its source among `examples`."""
        for place, text in texts:
            row = self._rows[place]
            cells = self._table.records[row][1] | {self._text: text}
            yield [*map(cells.get, self._columns), row + 1]
