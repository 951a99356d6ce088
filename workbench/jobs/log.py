"""Write a worker's output to a file of bounded size, in which a line that is redrawn is kept once.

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

MOST_BYTES = 32 * MB  # a larger log is cut down to its head and its tail
HEAD_BYTES = 4 * MB
TAIL_BYTES = 8 * MB
GAP = b"\n[... output is left out here, to keep the log small ...]\n"
REDRAWN = re.compile(rb"(?<![^\n])[^\n]*\r")  # a line up to its last carriage return


class LogWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("w+b", buffering=0)
        self._line_start = 0  # the offset of the last line, which a carriage return overwrites
        self._has_pending_return = False  # the last block ended in "\r", which may be the first half of "\r\n"
        self._recent_output = b""

    def last_words(self) -> str:
        """Return the end of the output. It is kept in memory, so it is there on a full disk too."""
        return REDRAWN.sub(b"", self._recent_output.replace(b"\r\n", b"\n").rstrip(b"\r")).decode(errors="replace")

    def drain(self, pipe: IO[bytes]) -> None:
        """Copy the pipe to the log until it closes, hiding the environment's secrets."""
        with self._file:
            blocks = iter(partial(os.read, pipe.fileno(), MB), b"")
            for block in hide_in_stream(blocks):
                self._recent_output = (self._recent_output + block)[-4000:]
                with suppress(OSError):  # on a full disk, the worker must not be left waiting
                    self.write(block)

    def write(self, block: bytes) -> None:
        """Append a block of output. As in a terminal, text after a carriage return replaces its line."""
        file = self._file
        text = block.replace(b"\b", b"")
        if self._has_pending_return:
            text = b"\r" + text
        self._has_pending_return = text.endswith(b"\r")
        text = text.rstrip(b"\r")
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
            self._drop_middle()

    def _drop_middle(self) -> None:
        self._file.seek(-TAIL_BYTES, os.SEEK_END)
        kept = GAP + self._file.read()
        self._file.seek(HEAD_BYTES)
        self._file.write(kept)
        self._file.truncate()
        self._line_start = HEAD_BYTES + kept.rindex(b"\n") + 1
