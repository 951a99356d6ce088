"""Look for metrics in what Python code prints. The text itself goes to the log unchanged."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from workbench.functions.worker.curves.line_templates import LineTemplates
from workbench.functions.worker.curves.lines import Reading, read_line
from workbench.functions.worker.curves.log_patterns import split_of_heading
from workbench.functions.worker.curves.recorder import Recorder, backlog, flush, is_listening
from workbench.functions.worker.curves.surroundings import Surroundings
from workbench.functions.worker.curves.tables import Header
from workbench.jobs.metric_names import FOLD_WORDS

LONGEST_LINE = 2000  # longer lines are not parsed
MOST_SHAPES = 2000
LINE_ENDING = re.compile(r"(\r*\n|\r)")
DIGITS = re.compile(r"\d+")
FOLD = re.compile(rf"\b({'|'.join(FOLD_WORDS)})[\s:=#_\[(]{{0,4}}(\d{{1,20}})(?!\.?\d)")

_thread = threading.local()


class StreamParser:
    """Splits what is written to one stream into lines, and passes their metrics to the recorder."""

    def __init__(self, stream: TextIO) -> None:
        self._write = stream.write
        self._unfinished_lines: dict[int, str] = {}  # by thread
        self._header: Header | None = None  # of the last table that was printed
        self._split = ""  # of the lines under a heading such as "Validation:"
        self._templates = LineTemplates()
        self._surroundings = Surroundings()
        # A line's shape is its text with 0 for each number. Skipping these shapes makes a flood of output cheap.
        self._shapes_without_metrics: set[str] = set()

    def write(self, text: str) -> int:
        """Write to the stream, and parse the text too. This replaces the stream's own `write`."""
        written = self._write(text)
        if not getattr(_thread, "is_parsing_paused", False):
            self.feed(text)
        return written

    def feed(self, text: str) -> None:
        """Queue the complete lines for parsing, and keep the rest until its line ends."""
        thread = threading.get_ident()
        line_start = self._unfinished_lines.pop(thread, "")
        end = max(text.rfind("\n"), text.rfind("\r")) + 1  # 0 if the text ends no line
        unfinished = text[end : end + LONGEST_LINE + 1]
        if not end:
            unfinished = line_start + unfinished
        if unfinished:
            self._unfinished_lines[thread] = unfinished[: LONGEST_LINE + 1]
        if end and is_listening():
            backlog.add(partial(self._parse_lines, line_start + text[:end]))

    def _parse_lines(self, text: str, recorder: Recorder) -> None:
        parts = LINE_ENDING.split(text)[:-1]
        for line, ending in zip(parts[::2], parts[1::2], strict=True):
            if not line or len(line) > LONGEST_LINE:
                continue
            for word, number in FOLD.findall(line.lower()):
                recorder.rows.folds.see(word, int(number))
            reading = None if self._header else self._templates.recall(line, self._split)
            if reading is None:
                reading = self._parse_line(line)
            reading = self._surroundings.interpret(line, reading)
            if reading is None:
                continue
            if reading.has_counter:
                self._split = ""
            recorder.add_printed(reading, is_redraw=ending == "\r")

    def _parse_line(self, line: str) -> Reading | None:
        """Return what the line reports, or None. A table's header or a heading is kept for the lines that follow."""
        shape = DIGITS.sub("0", line)
        if shape in self._shapes_without_metrics:
            return None
        if header := Header.parse(line):
            self._header = header
            self._shapes_without_metrics = set()
            return None
        if split := split_of_heading(line):
            self._split = split
            return None
        if self._surroundings.take_heading(line):
            return None
        if self._header:
            known = self._header.read(line) or self._templates.recall(line, self._split)
            if known:
                return known
        reading = read_line(line, self._split)
        if reading.metrics or reading.epoch is not None or reading.steps or reading.is_keras:
            self._templates.learn(line, self._split, reading)
            return reading
        if len(self._shapes_without_metrics) < MOST_SHAPES:
            self._shapes_without_metrics.add(shape)
        return None


@contextmanager
def parsing_output() -> Iterator[None]:
    """Parse stdout and stderr in this block.

    Only their `write` is replaced, so logging handlers and progress bars that already hold the streams are parsed too.
    """
    parsers = {stream: StreamParser(stream) for stream in (sys.stdout, sys.stderr)}
    for stream, parser in parsers.items():
        stream.write = parser.write  # type: ignore[method-assign]
    try:
        yield
    finally:
        for stream, parser in parsers.items():
            del stream.write
            parser.feed("\n")
        flush()


@contextmanager
def parsing_paused() -> Iterator[None]:
    """Do not parse what this thread prints in the block: it is our own text, or its values come from a hook."""
    was_paused = getattr(_thread, "is_parsing_paused", False)
    _thread.is_parsing_paused = True
    try:
        yield
    finally:
        _thread.is_parsing_paused = was_paused
