"""The rows of xlsx and Parquet files. Both are compressed, so their size is watched."""

import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator

from guider.data.delimited import Row
from guider.data.files import DataFile, too_large, unpacked_limit
from guider.errors import UserError

_BYTES_A_CELL = 8  # what even an empty one takes to hold
_MOST_ROWS_AT_ONCE = 4096


def _sheet_rows(file: DataFile, limit: int) -> Iterator[tuple[str, Row]]:
    """Those of each sheet that is not hidden, with its name."""
    import openpyxl
    from openpyxl.utils.escape import unescape

    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large(file.path)
    book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # which some programs state wrongly
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            yield sheet.title, (number, [unescape(x) if isinstance(x, str) else x for x in cells])


def _parquet_rows(file: DataFile, limit: int) -> Iterator[tuple[str, Row]]:
    """The column names are row 0."""
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(io.BytesIO(file.data))
    groups = list(map(table.metadata.row_group, range(table.num_row_groups)))
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    sizes = [chunk.total_uncompressed_size for chunk in chunks]
    if sum(sizes) + _BYTES_A_CELL * sum(chunk.num_values for chunk in chunks) > limit:
        raise too_large(file.path)
    yield "", (0, table.schema_arrow.names)
    # A value that is stored once may fill every row, so a batch is kept within the limit even so.
    rows_at_once = min(_MOST_ROWS_AT_ONCE, limit // max([1, *sizes]))
    unpacked, numbers = 0, itertools.count(1)
    for batch in table.iter_batches(rows_at_once):
        if (unpacked := unpacked + batch.nbytes) > limit:
            raise too_large(file.path)
        for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            yield "", (next(numbers), list(cells))


def binary_rows(file: DataFile) -> dict[str, list[Row]]:
    """By sheet."""
    limit, sheets, size = unpacked_limit(file.path), dict[str, list[Row]](), 0
    read = _sheet_rows if file.kind == ".xlsx" else _parquet_rows
    try:
        with warnings.catch_warnings(action="ignore"):  # of a workbook's styles and extensions
            for sheet, (number, cells) in read(file, limit):
                size += _BYTES_A_CELL * (len(cells) + 1)
                size += sum(len(cell) for cell in cells if isinstance(cell, str))
                if size > limit:
                    raise too_large(file.path)
                if cells:
                    sheets.setdefault(sheet, []).append((number, cells))
    except (UserError, ImportError, MemoryError):
        raise
    except Exception as error:  # the libraries raise many kinds for a damaged file
        raise UserError(f"{file.path} is not a readable {file.kind} file.") from error
    return sheets
