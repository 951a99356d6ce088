"""Open any source as a Table. This is the one way in which a reader gets rows and columns."""

from pathlib import Path

from workbench.io.source import Source
from workbench.io.worker import file_kinds
from workbench.io.worker.table import Expected as Expected
from workbench.io.worker.table import Table
from workbench.io.worker.text import TextOptions
from workbench.io.worker.text_table import TextTable


def open_table(source: Source, scratch: Path, expected: Expected | None = None) -> Table:
    """Raise a Question if the encoding, the delimiter or the header is in doubt."""
    with Path(source["path"]).open("rb") as file:
        if file.read(4) in (b"PAR1", b"PK\x03\x04"):
            return file_kinds.open_table(dict(source), TextOptions(), lambda *_: True, scratch)
    return TextTable(source, expected or Expected())
