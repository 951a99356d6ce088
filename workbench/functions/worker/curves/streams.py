"""Read along with what Python code prints. The text itself goes to the log as it would have."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from workbench.functions.metric_names import FOLD_WORDS
from workbench.functions.worker.curves.line_templates import Stencils
from workbench.functions.worker.curves.lines import Reading, read_line
from workbench.functions.worker.curves.log_patterns import heading_in
from workbench.functions.worker.curves.recorder import Recorder, backlog, flush, is_listening
from workbench.functions.worker.curves.tables import Header

LONGEST_LINE, MOST_SHAPES = 2000, 2000
ENDING, DIGITS = re.compile(r"(\r*\n|\r)"), re.compile(r"\d+")
FOLD = re.compile(rf"\b({'|'.join(FOLD_WORDS)})[\s:=#_\[(]{{0,4}}(\d{{1,20}})(?!\.?\d)")

_thread = threading.local()


class Reader:
    def __init__(self, stream: TextIO) -> None:
        self._write, self._pending = stream.write, dict[int, str]()  # each thread's unfinished line
        self._header: Header | None = None
        self._split = ""  # of the lines under a heading such as "Validation:"
        self._stencils = Stencils()
        self._dull: set[str] = set()  # the shapes of lines that had nothing, which makes a flood cheap

    def write(self, text: str) -> int:
        written = self._write(text)
        if not getattr(_thread, "is_unread", False):
            self.take(text)
        return written

    def take(self, text: str) -> None:
        begun = self._pending.pop(thread := threading.get_ident(), "")
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if rest := ("" if end else begun) + text[end : end + LONGEST_LINE + 1]:
            self._pending[thread] = rest[: LONGEST_LINE + 1]
        if end and is_listening():
            backlog.add(partial(self._read, begun + text[:end]))

    def _read(self, text: str, recorder: Recorder) -> None:
        parts = ENDING.split(text)[:-1]
        for line, ending in zip(parts[::2], parts[1::2], strict=True):
            if line and len(line) <= LONGEST_LINE:
                for word, number in FOLD.findall(line.lower()):
                    recorder.rows.folds.see(word, int(number))
                known = None if self._header else self._stencils.recall(line, self._split)
                if reading := known or self._read_line(line):
                    self._split = "" if reading.is_counted else self._split
                    recorder.printed(reading, is_redraw=ending == "\r")

    def _read_line(self, line: str) -> Reading | None:
        if (shape := DIGITS.sub("0", line)) in self._dull:
            return None
        if header := Header.of(line):
            self._header, self._dull = header, set()
            return None
        if split := heading_in(line):
            self._split = split
            return None
        if self._header and (known := self._header.read(line) or self._stencils.recall(line, self._split)):
            return known
        reading = read_line(line, self._split)
        if reading.metrics or reading.epoch is not None or reading.steps or reading.is_keras:
            self._stencils.learn(line, self._split, reading)
            return reading
        if len(self._dull) < MOST_SHAPES:
            self._dull.add(shape)
        return None


@contextmanager
def reading_output() -> Iterator[None]:
    """The streams stay the objects that they are, so handlers and bars that hold them are read too."""
    streams = {stream: Reader(stream) for stream in (sys.stdout, sys.stderr)}
    for stream, reader in streams.items():
        stream.write = reader.write  # type: ignore[method-assign]
    try:
        yield
    finally:
        for stream, reader in streams.items():
            del stream.write
            reader.take("\n")
        flush()


@contextmanager
def unread() -> Iterator[None]:
    """For what is known in a better way, or is our own."""
    before, _thread.is_unread = getattr(_thread, "is_unread", False), True
    try:
        yield
    finally:
        _thread.is_unread = before
