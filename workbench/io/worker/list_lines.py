"""Text with a list of numbers on each line, perhaps after a name: `[0.1, 0.2]`, `cat: [0.1 0.2]` or `cat,0.1 0.2`.

Such a file is no table, since what divides the numbers is not what follows the name, and nothing is quoted.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import BLOCK_BYTES
from workbench.io.worker.lines import Line, read_lines
from workbench.io.worker.number_lists import BARE_LIST, FLOAT, is_list, lists_as_matrix
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream

LINES_SEEN = 20
MOST_LINES_IN_A_LIST = 1000
# Each matches what stands before a list. Its group is the name.
BEFORE_BRACKET = re.compile(
    rf'([^\t,;"\[]*?)[\s,;:]{{0,9}}+(?=(?:array\(|tensor\()?[\[(][\[\s]*+(?:np\.\w+\()?{FLOAT}[,\s)])'
)
BEFORE_BARE_LIST = re.compile(rf"([^\s,;\"]+)(?: (?={FLOAT}(?<=\d),)|[,;](?={FLOAT} ))(?=-?\d*\.\d+[^.]*\.)")


def open_list_lines(source: Source) -> VectorStream | None:
    """Return the file's vectors, or None if it is laid out in another way."""
    records = []
    with suppress(InputError):  # what is wrong with a file of another layout is for its reader to say
        records = [line.text for line in islice(_unwrapped(read_lines(source)), LINES_SEEN)]
    has_header = len(records) > 1 and bool(re.fullmatch(r"[a-zA-Z_]*[ ,;]?[a-zA-Z_]+", records[0]))
    has_header = source["options"].get("header", has_header)
    records = records[1:] if has_header else records
    for before in (BEFORE_BRACKET, BEFORE_BARE_LIST):
        if records and all(_is_one_list(before, text) for text in records):
            is_named = bool(_name_and_list(before, records[0])[0])
            blocks = _blocks(source, before, has_header, is_named)
            return VectorStream(source["label"], "a list on each line", blocks, "line", "name" if is_named else None)
    return None


def _is_one_list(before: re.Pattern[str], text: str) -> bool:
    numbers = _name_and_list(before, text)[1]
    if before is BEFORE_BARE_LIST:
        return bool(before.match(text) and BARE_LIST.fullmatch(numbers))
    return bool(before.match(text)) and is_list(numbers) and not re.search(r"\][^\]]*\[", numbers)


def _name_and_list(before: re.Pattern[str], text: str) -> tuple[str, str]:
    found = before.match(text)
    return (found[1], text[found.end() :].rstrip(",")) if found else ("", text)


def _unwrapped(lines: Iterator[Line]) -> Iterator[Line]:
    """Join the lines of each list that NumPy or PyTorch printed on several."""
    for number, text in lines:
        parts = [text]
        closing = ")" if "([" in text else "]"
        while "[" in text and closing not in parts[-1] and len(parts) < MOST_LINES_IN_A_LIST:
            parts.append(next(lines, Line(0, "")).text)
        yield Line(number, " ".join(parts).rstrip())


def _blocks(source: Source, before: re.Pattern[str], has_header: bool, is_named: bool) -> Iterator[VectorBlock]:
    lines = read_lines(source)

    def parsed(batch: list[Line]) -> VectorBlock:
        places = [line.number for line in batch]
        names, cells = zip(*(_name_and_list(before, line.text) for line in batch), strict=True)
        values = lists_as_matrix(source, pa.array(cells), lambda row: f"{source['label']}, line {places[row]:,}")
        return VectorBlock(values, places, lines.share_read(), {"name": pa.array(names)} if is_named else {})

    if has_header:
        next(lines)
    batch, size = [], 0
    for line in _unwrapped(lines):
        batch.append(line)
        size += len(line.text)
        if size > BLOCK_BYTES:
            yield parsed(batch)
            batch, size = [], 0
    if batch:
        yield parsed(batch)
