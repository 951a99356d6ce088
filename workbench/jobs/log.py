"""A worker's output as a file of bounded size, in which a line that is redrawn is kept once.

The supervisor writes it, so it has the output of native code and of children too, and the last words before a crash.
"""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from workbench.jobs.redaction import hide_in_stream
from workbench.units import MB

MOST_BYTES, HEAD_BYTES, TAIL_BYTES = 32 * MB, 4 * MB, 8 * MB
GAP = b"\n[... output is left out here, to keep the log small ...]\n"
REDRAWN = re.compile(rb"(?<![^\n])[^\n]*\r")  # a line up to its last carriage return


class LogWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("w+b", buffering=0)
        self._line_start, self._has_returned = 0, False
        self._end = b""

    def last_words(self) -> str:
        """From memory, so they are there on a full disk too."""
        return REDRAWN.sub(b"", self._end.replace(b"\r\n", b"\n").rstrip(b"\r")).decode(errors="replace")

    def drain(self, pipe: IO[bytes]) -> None:
        with self._file:
            for block in hide_in_stream(iter(partial(os.read, pipe.fileno(), MB), b"")):
                self._end = (self._end + block)[-4000:]
                with suppress(OSError):  # on a full disk, the worker must not be left waiting
                    self.write(block)

    def write(self, block: bytes) -> None:
        text = b"\r" * self._has_returned + block.replace(b"\b", b"")
        self._has_returned, text, file = text.endswith(b"\r"), text.rstrip(b"\r"), self._file
        if b"\r" in text:
            text = re.sub(rb"(?<!\r)\r+\n", b"\n", text)
            if b"\r" in text.partition(b"\n")[0]:
                file.seek(self._line_start)
            text = REDRAWN.sub(b"", text)
        file.write(text)
        file.truncate()
        if b"\n" in text:
            self._line_start = file.tell() - len(text) + text.rindex(b"\n") + 1
        if file.tell() > MOST_BYTES:
            self._cut()

    def _cut(self) -> None:
        self._file.seek(-TAIL_BYTES, os.SEEK_END)
        kept = GAP + self._file.read()
        self._file.seek(HEAD_BYTES)
        self._file.write(kept)
        self._file.truncate()
        self._line_start = HEAD_BYTES + kept.rindex(b"\n") + 1
