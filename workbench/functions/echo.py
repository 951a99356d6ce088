"""Pass on what a worker prints and displays as it comes, to a cell or to a terminal."""

import codecs
import sys
from typing import Any

from workbench.display import in_notebook
from workbench.functions import displays
from workbench.jobs.folder import Attempt
from workbench.jobs.job import Job, State
from workbench.jobs.log import HEAD_BYTES
from workbench.store.files import read_json, tail
from workbench.units import MB

TRACEBACK = b"Traceback (most recent call last):"
IN_A_CELL, LAST_BYTES = MB, 2000


def follow(job: Job, *, with_traceback: bool) -> State:
    """Until the job is over."""
    echo = None
    for state in job.watch():
        echo = echo or Echo(state.attempt, with_traceback)
        echo.catch_up(is_over=state.is_over)
    return state


class Echo:
    def __init__(self, attempt: Attempt, with_traceback: bool) -> None:
        self._attempt, self._with_traceback = attempt, with_traceback
        self._most = IN_A_CELL if in_notebook() else HEAD_BYTES  # beyond its head, a log may be cut
        self._offset, self._open_line = 0, ""  # where the unfinished line starts, and what is shown of it
        self._shown: dict[int, tuple[displays.Output, Any]] = {}
        self._is_cut = False

    def catch_up(self, *, is_over: bool) -> None:
        if not self._is_cut and self._attempt.log.exists():
            self._print_more()
        if is_over and self._is_cut:
            end = tail(self._attempt.log, LAST_BYTES).partition("\n")[2]
            print(end if self._with_traceback else end.partition(TRACEBACK.decode())[0], end="")
        elif is_over and self._open_line:
            print()
        for output in displays.outputs_of(self._attempt) if in_notebook() else ():
            if output.number in self._shown or self._is_cut or is_over:
                self._show(output)

    def _print_more(self) -> None:
        with self._attempt.log.open("rb") as log:
            log.seek(self._offset)
            new = log.read(self._most - self._offset)
        self._is_cut = self._offset + len(new) >= self._most
        if not self._with_traceback and "error" in read_json(self._attempt.outcome):
            new = new.partition(TRACEBACK)[0]  # the cell raises it
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(new)
        if not text:
            return
        self._offset += new.rfind(b"\n") + 1
        before, self._open_line = self._open_line, text.rpartition("\n")[2]
        if not text.startswith(before):  # the line was redrawn
            first, newline, rest = text.partition("\n")
            text, before = f"\r{first.ljust(len(before))}{newline}{rest}", ""
        self._print(text[len(before) :])
        if self._is_cut:
            print("\n[No more of the output is shown here until it ends. run.log() has the latest.]", flush=True)

    def _print(self, text: str) -> None:
        start = 0
        for mark in displays.MARK.finditer(text) if in_notebook() else ():
            for output in (own for own in displays.outputs_of(self._attempt) if own.number == int(mark[1])):
                print(text[start : mark.start()], end="", flush=True)
                start = mark.end()
                self._show(output)
        sys.stdout.write(text[start:])
        sys.stdout.flush()

    def _show(self, output: displays.Output) -> None:
        from IPython.display import display

        before, handle = self._shown.get(output.number, (None, None))
        if output != before:
            content = output.read()
            if handle:
                handle.update(content["data"], raw=True, metadata=content["metadata"])
            handle = handle or display(content["data"], raw=True, metadata=content["metadata"], display_id=True)
            self._shown[output.number] = output, handle
