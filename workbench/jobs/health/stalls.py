"""Tell whether a run has stalled: it is quiet for longer than its own rhythm allows, and gets nowhere. No I/O.

A run that is quiet and busy may be validating or compiling. So that one has stalled only if its worker says that it
goes round one loop to no effect, or if native code keeps the worker from answering at all.
"""

import re
import sys
from collections import deque
from typing import NamedTuple

from workbench.jobs.health.finding import Finding
from workbench.store.files import Json
from workbench.units import MB, show_seconds

PATIENCE_SECONDS = 30  # for a run that has a rhythm
FIRST_PATIENCE_SECONDS = 55  # for one that has none yet
BUSY_PATIENCE_SECONDS = 45
PATIENCE_IN_GAPS = 2.5  # and never less than this many times its longest silence
IDLE_SECONDS = 25  # over which its use of the machine is judged
IDLE_CORES = 0.04  # the worker's own helper threads take about a hundredth of a core
IDLE_BYTES_PER_SECOND = 50_000
IDLE_MEMORY_CHANGE = 16 * MB


class Reading(NamedTuple):
    """The totals of a run's processes at one moment."""

    time: float
    cpu_seconds: float
    bytes_moved: int
    memory: int
    gpu: float = 0.0  # percent, at that moment


class Rhythm:
    """Learns how long a run keeps quiet. Times are in seconds, on a clock that stands still during a pause."""

    def __init__(self) -> None:
        self.last_sign = 0.0
        self.longest_gap = 0.0
        self._signs = 0
        self._signs_of_training = 0
        self._readings: deque[Reading] = deque(maxlen=2 * FIRST_PATIENCE_SECONDS)

    def note_sign(self, now: float, *, of_training: bool) -> None:
        if of_training and not self._signs_of_training:  # how long it took to get ready says nothing of its rhythm
            self.longest_gap = 0.0
        elif self._signs:
            self.longest_gap = max(self.longest_gap, now - self.last_sign)
        self.last_sign = now
        self._signs += 1
        self._signs_of_training += of_training

    def note_reading(self, reading: Reading) -> None:
        self._readings.append(reading)

    @property
    def is_known(self) -> bool:
        return self._signs_of_training >= 3 or self._signs >= 8

    def is_overdue(self, now: float, patience: float) -> bool:
        return now - self.last_sign >= max(patience, PATIENCE_IN_GAPS * self.longest_gap)

    def is_idle(self, now: float) -> bool:
        """Return whether it is overdue, and does nothing."""
        if not self.is_overdue(now, PATIENCE_SECONDS if self.is_known else FIRST_PATIENCE_SECONDS):
            return False
        readings = self._since(now - (IDLE_SECONDS if self.is_known else FIRST_PATIENCE_SECONDS - 5))
        if not _stands_still(readings):
            return False
        first, last = readings[0], readings[-1]
        return last.cpu_seconds - first.cpu_seconds < IDLE_CORES * (last.time - first.time)

    def stands_still(self, now: float) -> bool:
        """Return whether it has lately left the files, its memory and the GPU alone."""
        return _stands_still(self._since(now - IDLE_SECONDS))

    def _since(self, start: float) -> list[Reading]:
        return [reading for reading in self._readings if reading.time >= start]


def _stands_still(readings: list[Reading]) -> bool:
    if len(readings) < 2:
        return False
    first, last = readings[0], readings[-1]
    return (
        last.bytes_moved - first.bytes_moved < IDLE_BYTES_PER_SECOND * (last.time - first.time)
        and last.memory - first.memory < IDLE_MEMORY_CHANGE
        and not any(reading.gpu for reading in readings)
    )


def is_in_a_library(stack: str) -> bool:
    """Return whether the main thread is in an installed package, whose long calls are taken to be work."""
    main_thread = "".join(re.split(r"^Thread ", stack, flags=re.MULTILINE)[1:2])
    frames = re.findall(r'^ (.) File "(\w*)', main_thread, flags=re.MULTILINE)
    return bool(frames) and frames[-1][0] == " " and frames[-1][1] not in sys.stdlib_module_names


def finding(stall: Json, handle: str, *, is_over: bool) -> Finding:
    """Put the supervisor's record of a stall into words."""
    quiet = show_seconds(stall["quiet"])
    message = f"When it ended, it had been quiet for {quiet}" if is_over else f"It has been quiet for {quiet}"
    if gap := stall["longest_gap"]:
        message += f", and never before for over {show_seconds(gap + 0.5)}"
    doing, advice = {
        "idle": (
            "waiting, with no use of the CPU",
            "Look for a queue or a lock that nobody serves, a child process that has died, or a call with no timeout.",
        ),
        "loop": (f"going round the loop of {stall['loop']}", "Check that something can ever end that loop."),
        "native": ("busy in native code that never lets go of the GIL", "Try that call alone, on a smaller input."),
    }[stall["how"]]
    message += f". It {'was' if is_over else 'is'} {doing}"
    message += f", at\n    {stall['line']}\n{advice}" if stall["line"] else f". {advice}"
    if not is_over:
        message += f" It goes on until you stop it. To see all its threads and children:\n    print({handle}.stack())"
    return Finding("stalled", message)
