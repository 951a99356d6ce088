"""Text that is no table: for formats with lines of several kinds, and for libraries that parse a file themselves."""

import io
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import LONGEST_LINE as LONGEST_LINE
from workbench.io.worker.decoding import TextStream
from workbench.io.worker.decompression import open_content
from workbench.io.worker.delimiters import SPACES as SPACES
from workbench.io.worker.delimiters import Dialect
from workbench.io.worker.file_kinds import TEXT_KINDS, kind_of, wrong_kind

TOP_BYTES = 2**16


class Line(NamedTuple):
    number: int  # from 1
    text: str

    def fields(self, delimiter: str = SPACES, quotes: bool = True) -> list[str]:
        """Split the line as a table's row would be split. The default is any run of blanks."""
        return Dialect(delimiter, quotes).split(self.text)


class Lines(TextStream, Iterator[Line]):
    """The lines of a source, which are read as they are asked for."""

    def __init__(self, source: Source, comments: tuple[str, ...], longest_line: int, keep_blank: bool) -> None:
        super().__init__(source, longest_line)
        self._lines = self._read(comments, keep_blank)

    def __next__(self) -> Line:
        return next(self._lines)

    def _read(self, comments: tuple[str, ...], keep_blank: bool) -> Iterator[Line]:
        for first, block in self.blocks():
            for number, line in enumerate(block.decode().split("\n")[:-1], first):
                text = line if keep_blank else line.strip()
                if (text or keep_blank) and not text.startswith(comments):
                    yield Line(number, text)


def read_lines(
    source: Source, comments: tuple[str, ...] = (), *, longest_line: int = LONGEST_LINE, keep_blank: bool = False
) -> Lines:
    """Return the lines that start with none of the `comments`. Unless `keep_blank`, they are stripped and not empty."""
    _check_is_text(source)
    return Lines(source, comments, longest_line, keep_blank)


def first_lines(source: Source) -> list[str]:
    """Return the whole lines of `first_text`."""
    text = first_text(source)
    *lines, last = text.split("\n")
    may_be_cut = bool(lines) and len(text) > TOP_BYTES // 5  # a character takes up to four bytes
    return [*lines, last] if last and not may_be_cut else lines


def first_text(source: Source) -> str:
    """Return the top of a file, by which to recognize its format. What is wrong with it comes out when it is read."""
    with suppress(InputError):
        return next(TextStream(source, piece_bytes=TOP_BYTES, errors="replace").pieces(), b"").decode()
    return ""


@contextmanager
def open_text(source: Source) -> Iterator[TextIO]:
    """Open a file for a library to read: decompressed, decoded, and with "\\n" ending each line.

    The whole file is checked first, since a compiled parser may hide an error that is raised while it reads.
    """
    _check_is_text(source)
    stream = TextStream(source)
    deque(stream.pieces(), maxlen=0)
    encoding = "utf-8-sig" if stream.encoding in (None, "utf-8") else stream.encoding
    with closing(ExitStack()) as stack:  # so that the library's errors are not taken for damage to the file
        _, content = stack.enter_context(open_content(Path(source["path"]), source["label"]))
        yield stack.enter_context(io.TextIOWrapper(content, encoding))


def ragged_delimiter(source: Source, lines: list[str]) -> str:
    """Return the delimiter of lines that differ in length: the user's, or else the first that many lines have."""
    for delimiter, least_share in {"\t": 0.25, ";": 0.5, ",": 0.5, "|": 0.5}.items():
        if sum(delimiter in line for line in lines) > least_share * len(lines):
            return source["options"].get("delimiter", delimiter)
    return source["options"].get("delimiter", SPACES)


def delimiter_name(delimiter: str) -> str:
    """Return the words for a delimiter, such as "tabs"."""
    return Dialect(delimiter).name


def _check_is_text(source: Source) -> None:
    if kind_of(source) not in TEXT_KINDS:
        raise wrong_kind(source, "text")
