"""Text that is no table: for formats with lines of several kinds, and for libraries that parse a file themselves."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from workbench.io.source import Source
from workbench.io.worker import streams
from workbench.io.worker.dialect import SPACES, Dialect


class Line(NamedTuple):
    number: int  # from 1
    text: str  # without the blanks around it

    def fields(self, delimiter: str = SPACES) -> list[str]:
        """Split the line as a table's row would be split. The default is any run of blanks."""
        return Dialect(delimiter).split(self.text)


def first_lines(source: Source) -> list[str]:
    """Return the top of a file, by which to recognize its format. A file that is not text has no lines."""
    return streams.first_lines(Path(source["path"]), source["options"].get("encoding"))


def read_lines(source: Source, comments: tuple[str, ...] = ()) -> Iterator[Line]:
    """Yield the lines that are not blank, and start with none of the `comments`."""
    for first, block in _stream(source).blocks():
        for number, line in enumerate(block.decode().split("\n"), first):
            text = line.strip()
            if text and not text.startswith(comments):
                yield Line(number, text)


def open_text(source: Source) -> TextIO:
    """Open a file for a library to read: decompressed within the limits, decoded, and with "\\n" ending each line."""
    return io.StringIO(b"".join(_stream(source).pieces()).decode())


def _stream(source: Source) -> streams.TextStream:
    encoding = source["options"].get("encoding")
    return streams.TextStream(Path(source["path"]), source["label"], encoding, may_be_json=True, may_be_xml=True)
