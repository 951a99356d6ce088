"""Open any source as a Table. This is the one way in which a reader gets rows and columns."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from workbench.io.source import Source
from workbench.io.worker import file_kinds
from workbench.io.worker.dialect import is_number
from workbench.io.worker.streams import LONGEST_LINE
from workbench.io.worker.table import Row, Table
from workbench.io.worker.text import TextOptions


def _never(cell: str) -> bool:
    return False


@dataclass(frozen=True)
class Expected:
    """What a reader knows about a table before it is opened. What the user said is in the source's options."""

    # What the file's format lays down, if it has one.
    header: bool | None = None
    delimiter: str | None = None
    skip_lines: int = 0  # above the table
    # The reader's vocabulary, for the one rule that tells a header from a first row of data.
    is_column_name: Callable[[str], bool] = _never  # such as "source" or "gene_id"
    is_value: Callable[[str], bool] = _never  # surely data, such as the name of a known node, or a DNA sequence
    longest_line: int = LONGEST_LINE


def open_table(source: Source, scratch: Path, expected: Expected | None = None) -> Table:
    """Raise a Question if the encoding, the delimiter or the header is in doubt."""
    known = expected or Expected()
    said = source["options"]

    def is_header(first: Row, body: list[Row]) -> bool:
        if any(map(known.is_value, first)):
            return False
        if not first[0] or any(map(known.is_column_name, first)):
            return True
        return bool(body) and any(not is_number(a) and is_number(b) for a, b in zip(first, body[0], strict=False))

    options = TextOptions(
        known.delimiter or said.get("delimiter"),
        said.get("header") if known.header is None else known.header,
        said.get("comment"),
        said.get("quotes", True),
        said.get("encoding"),
        known.longest_line,
        True,
        known.skip_lines,
    )
    return file_kinds.open_table(dict(source), options, is_header, scratch)
