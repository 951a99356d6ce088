"""Pass on what a worker prints and displays as it comes, to a notebook cell or to a terminal."""

import codecs
import sys
from typing import Any

from workbench.display import in_notebook
from workbench.functions import displays
from workbench.jobs.bars import pause_in_words
from workbench.jobs.folder import Attempt
from workbench.jobs.job import Job, State
from workbench.jobs.log import HEAD_BYTES
from workbench.store.files import read_json, tail
from workbench.units import MB

TRACEBACK = b"Traceback (most recent call last):"
MOST_BYTES_IN_A_CELL = MB
TAIL_BYTES = 2000  # shown at the end, if the log was too long to show in full


def follow(job: Job, *, with_traceback: bool) -> State:
    """Echo the job's output until the job is over, and return its final state."""
    echo, said = None, ""
    for state in job.watch():
        if pause_in_words(state) != said and (said := pause_in_words(state)):
            print(f"[The run is {said}]", file=sys.stderr, flush=True)
        if echo is None:
            echo = Echo(state.attempt, with_traceback)
        echo.catch_up(is_over=state.is_over)
    return state


async def follow_awaited(job: Job, *, with_traceback: bool) -> None:
    """As `follow`, but the kernel can handle other messages meanwhile."""
    import asyncio

    state = job.state()
    echo = Echo(state.attempt, with_traceback)
    while not state.is_over:
        echo.catch_up(is_over=False)
        await asyncio.sleep(0.05)
        state = job.state()
    echo.catch_up(is_over=True)


class Echo:
    """Remembers how much of an attempt's log, and which of its rich outputs, have been shown."""

    def __init__(self, attempt: Attempt, with_traceback: bool) -> None:
        self._attempt = attempt
        self._with_traceback = with_traceback
        self._most_bytes = MOST_BYTES_IN_A_CELL if in_notebook() else HEAD_BYTES  # a log may be cut after HEAD_BYTES
        self._offset = 0  # where the unfinished line starts in the log
        self._unfinished_line = ""  # as far as it has been shown
        self._shown: dict[int, tuple[displays.Output, Any]] = {}  # by number, each with IPython's display handle
        self._is_truncated = False

    def catch_up(self, *, is_over: bool) -> None:
        """Show whatever is new since the last call."""
        if not self._is_truncated and self._attempt.log.exists():
            self._print_new_text()
        if is_over and self._is_truncated:
            self._print_tail()
        elif is_over and self._unfinished_line:
            print()
        if in_notebook():
            for output in displays.outputs_of(self._attempt):
                # Any other output waits for its marker in the log.
                if output.number in self._shown or self._is_truncated or is_over:
                    self._show(output)

    def _print_new_text(self) -> None:
        with self._attempt.log.open("rb") as log:
            log.seek(self._offset)
            new_bytes = log.read(self._most_bytes - self._offset).rstrip(b"\0")  # a redraw may be truncating the log
        self._is_truncated = self._offset + len(new_bytes) >= self._most_bytes
        if not self._with_traceback and "error" in read_json(self._attempt.outcome):
            new_bytes = new_bytes.partition(TRACEBACK)[0]  # the notebook cell will raise the error itself
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(new_bytes)
        if not text:
            return
        self._offset += new_bytes.rfind(b"\n") + 1
        already_shown = self._unfinished_line
        self._unfinished_line = text.rpartition("\n")[2]
        if text.startswith(already_shown):
            self._print(text[len(already_shown) :])
        else:  # the line was redrawn
            first_line, newline, rest = text.partition("\n")
            self._print(f"\r{first_line.ljust(len(already_shown))}{newline}{rest}")
        if self._is_truncated:
            print("\n[No more of the output is shown here until it ends. run.log() has the latest.]", flush=True)

    def _print_tail(self) -> None:
        text = tail(self._attempt.log, TAIL_BYTES).partition("\n")[2]
        if not self._with_traceback:
            text = text.partition(TRACEBACK.decode())[0]
        print(text, end="")

    def _print(self, text: str) -> None:
        """Print the text. In a notebook, each marker line is replaced with the output that it stands for."""
        start = 0
        if in_notebook():
            for marker in displays.MARKER.finditer(text):
                for output in displays.outputs_of(self._attempt):
                    if output.number == int(marker[1]):
                        print(text[start : marker.start()], end="", flush=True)
                        start = marker.end()
                        self._show(output)
        sys.stdout.write(text[start:])
        sys.stdout.flush()

    def _show(self, output: displays.Output) -> None:
        """Display an output, or update it in place if it has changed."""
        from IPython.display import display

        previous, handle = self._shown.get(output.number, (None, None))
        if output == previous:
            return
        content = output.read()
        if handle:
            handle.update(content["data"], raw=True, metadata=content["metadata"])
        else:
            handle = display(content["data"], raw=True, metadata=content["metadata"], display_id=True)
        self._shown[output.number] = output, handle
