"""Parse JSON and JSON Lines, within the limit on nesting."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.limits import check_expansion
from workbench.io.worker.lines import open_text

DEEPEST_NESTING = 50
CONTAINER_BYTES = 64  # that an empty list or object takes in memory
STRING = re.compile(r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?')
NOT_BLANK = re.compile(r"\S")
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
DECODER = json.JSONDecoder()


def json_values(source: Source) -> Iterator[tuple[int, Any]]:
    """Yield each value in the file with the line that it starts on: one for a document, and many for JSON Lines.

    JSON Lines are read a line at a time. A document is read whole.
    """
    is_json_lines = False
    with open_text(source) as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            if not is_json_lines and _nesting(line)[-1] > 0:  # the first value goes on below
                yield from _values_in(line + file.read(), number, source)
                return
            is_json_lines = True
            yield from _values_in(line.rstrip(), number, source)


def read_json_document(source: Source) -> Any:
    """Return the file's one value, or a list of its values if it has any other number of them."""
    values = [value for _, value in json_values(source)]
    return values[0] if len(values) == 1 else values


def _values_in(text: str, line: int, source: Source) -> Iterator[tuple[int, Any]]:
    """Yield the values in a text that starts on this line of the file."""
    label, num_containers = source["label"], text.count("[") + text.count("{")
    check_expansion(label, source["size"], num_containers * CONTAINER_BYTES)
    if num_containers > DEEPEST_NESTING and _nesting(text).max() > DEEPEST_NESTING:
        raise InputError(
            f"{label}, line {line:,}: the JSON is nested more than {DEEPEST_NESTING} levels deep, which is the limit. "
            "Write it with less nesting."
        )
    start, end, value_line = 0, 0, line
    while found := NOT_BLANK.search(text, end):
        start, value_line = found.start(), value_line + text.count("\n", start, found.start())
        try:
            value, end = DECODER.raw_decode(text, start)
        except ValueError as error:  # a JSONDecodeError, or a number of thousands of digits
            place = line + getattr(error, "lineno", 1) - 1
            problem = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
            raise InputError(
                f"{label}, line {place:,}: the JSON is malformed or cut short ({problem:.100}). "
                "Fix that line, or write the file again."
            ) from None
        yield value_line, value


def _nesting(text: str) -> np.ndarray:
    """Return the depth at the start of the text, and after each bracket that is not in a string."""
    brackets = np.frombuffer(STRING.sub("", text).encode().translate(None, NOT_BRACKETS), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return np.cumsum(np.append(np.int8(0), steps), dtype=np.int32)
