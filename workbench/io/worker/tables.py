"""Open any source as a Table. This is the one way in which a reader gets rows and columns."""

from pathlib import Path

from workbench.io.source import Source
from workbench.io.worker.file_kinds import Kind, kind_of, wrong_kind
from workbench.io.worker.table import Expected as Expected
from workbench.io.worker.table import Table
from workbench.io.worker.text_table import TextTable
from workbench.io.worker.typed_tables import TYPED_KINDS, open_typed_table
from workbench.io.worker.workbooks import open_workbook


def open_table(source: Source, scratch: Path, expected: Expected | None = None) -> Table:
    """Raise a Question if the encoding, the delimiter or the header is in doubt."""
    kind, expected = kind_of(source), expected or Expected()
    if kind in TYPED_KINDS:
        return open_typed_table(source, scratch, expected)
    if kind is Kind.WORKBOOK:
        return open_workbook(source, scratch, expected)
    if kind is Kind.TEXT:
        return TextTable(source, expected)
    raise wrong_kind(source, "a table")
