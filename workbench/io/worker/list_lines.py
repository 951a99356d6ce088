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
_NAME = r'([^\t,;"\[]*?)'
_OPENING = r"(?:array\(|tensor\()?[\[({][\[\s]*+(?:np\.\w+\()?"
_COLON = r"(?<!\d):"  # and not one within a time of day
# Each of these matches what stands before a list, and its group is the name.
BEFORE_BRACKET = re.compile(rf"{_NAME}[\s,;:|=]{{0,9}}+(?={_OPENING}{FLOAT}[,\s)])")
BEFORE_BARE_LIST = re.compile(rf"{_NAME}(?:(?::? |[|=]|{_COLON})(?={FLOAT},)|(?:[,;|=]|{_COLON})(?={FLOAT} ))")
HEADER = re.compile(r"[a-zA-Z_]*[ ,;]?[a-zA-Z_]+")


def open_list_lines(source: Source) -> VectorStream | None:
    """Return the file's vectors, or None if it is laid out in another way."""
    top = []
    with suppress(InputError):  # what is wrong with a file of another layout is for its reader to say
        top = [line.text for line in islice(_unwrapped(read_lines(source)), LINES_SEEN)]
    has_header = source["options"].get("header", len(top) > 1 and bool(HEADER.fullmatch(top[0])))
    top = top[1:] if has_header else top
    for before, are_lists in (BEFORE_BRACKET, _are_bracketed), (BEFORE_BARE_LIST, _are_bare):
        if top and all(map(before.match, top)):
            names, cells = zip(*(_name_and_list(before, text) for text in top), strict=True)
            if are_lists(cells):
                blocks = _blocks(source, before, has_header, any(names))
                name_column = "name" if any(names) else None
                return VectorStream(source["label"], "a list on each line", blocks, "line", name_column)
    return None


def _are_bracketed(cells: tuple[str, ...]) -> bool:
    return all(is_list(cell) and not re.search(r"\][^\]]*\[", cell) for cell in cells)


def _are_bare(cells: tuple[str, ...]) -> bool:
    """The lists must start with fractions, since in `Apollo 11,0.1,0.2` the first number is part of the name."""
    num_fractions = sum(bool(re.match(r"[-+]?\d*\.", cell)) for cell in cells)
    return all(map(BARE_LIST.fullmatch, cells)) and 2 * num_fractions > len(cells)


def _name_and_list(before: re.Pattern[str], text: str) -> tuple[str, str]:
    found = before.match(text)
    return (found[1], text[found.end() :].rstrip(",")) if found else ("", text)


def _unwrapped(lines: Iterator[Line]) -> Iterator[Line]:
    """Yield the lines, with those of each list that NumPy or PyTorch printed on several joined into one."""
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

    batch, size = [], 0
    for line in islice(_unwrapped(lines), int(has_header), None):
        batch.append(line)
        size += len(line.text)
        if size > BLOCK_BYTES:
            yield parsed(batch)
            batch, size = [], 0
    if batch:
        yield parsed(batch)
