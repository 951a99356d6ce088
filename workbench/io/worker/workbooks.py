"""Open the one table in an Excel workbook.

openpyxl streams the rows. A library that holds a sheet as a rectangle would need gigabytes for one far-off cell.
"""

import datetime
import io
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.archives import Archive
from workbench.io.worker.decompression import plain_path, reporting_damage
from workbench.io.worker.limits import check_expansion
from workbench.io.worker.row_table import RowTable
from workbench.io.worker.table import Expected, Row, Table

EXCEL_ROWS = 2**20
ROWS_SEEN = 100  # to tell whether a sheet has a table


def open_workbook(source: Source, scratch: Path, expected: Expected) -> Table:
    import openpyxl

    path = plain_path(source, scratch)
    Archive({**source, "path": str(path)}, scratch)  # checks the sizes of its parts
    warnings.filterwarnings("ignore", module="openpyxl")  # of the styles and extensions that it passes over
    with reporting_damage(source["label"]):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True, keep_links=False)
    sheet = _sheet_with_table(book, source)
    return RowTable(source, _rows(sheet, source), expected, f"sheet {sheet.title!r}")


def _sheet_with_table(book: Any, source: Source) -> Any:
    """Return the one visible sheet that has several columns or, failing that, the one that has any values."""
    most_cells = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            top = islice(_rows(sheet, source), ROWS_SEEN)
            most_cells[sheet] = max((sum(map(bool, cells)) for _, cells in top), default=0)
    tables = [sheet for sheet, count in most_cells.items() if count > 1]
    tables = tables or [sheet for sheet, count in most_cells.items() if count]
    if len(tables) != 1:
        names = [sheet.title for sheet in tables]
        raise InputError(
            f"{source['label']} must have one sheet with a table, and it has {names or 'none'}. "
            "Choose one with pandas.read_excel(path, sheet_name=..., dtype=str), and give the DataFrame."
        )
    return tables[0]


def _rows(sheet: Any, source: Source) -> Iterator[tuple[int, Row]]:
    """Yield each row that has values, after its number, without the empty cells at its end."""
    sheet.reset_dimensions()  # or each row is padded to the size that the sheet declares
    num_rows = num_bytes = width = 0
    with reporting_damage(source["label"]):
        for number, values in enumerate(sheet.iter_rows(max_row=EXCEL_ROWS, values_only=True), 1):
            cells = _cells(values)
            num_rows, width = num_rows + bool(cells), max(width, len(cells))
            num_bytes += len(values) // 8 + sum(map(len, cells))  # any cell can repeat one long shared text
            remedy = f"save the table alone as CSV. Its values reach row {number:,} and column {width:,}"
            check_expansion(source["label"], source["size"], max(num_bytes, num_rows * width), remedy)
            if cells:
                yield number, cells


def _cells(values: tuple[Any, ...]) -> Row:
    """Return the values as text, up to the last that is not empty."""
    cells: Row = []
    num_left = len(values) - values.count(None)
    for value in values:
        if not num_left:
            break
        cells.append(_cell_text(value))
        num_left -= value is not None
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
