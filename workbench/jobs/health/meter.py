"""Measure what a tree of processes has used: CPU time, and bytes read and written."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import psutil


class _Totals(NamedTuple):
    cpu: float = 0.0
    reaped_cpu: float = 0.0  # of its children that have ended
    moved: int = 0


class Meter:
    """Its totals only rise, however processes come and go."""

    def __init__(self) -> None:
        self.cpu_seconds = 0.0
        self.bytes_moved = 0
        self._last: dict[psutil.Process, _Totals] = {}
        self._counted = 0.0  # CPU seconds of ended processes, which their parents will report once more

    def read(self, tree: Iterable[psutil.Process]) -> None:
        now = {}
        for process in tree:
            with suppress(psutil.Error, OSError):
                now[process] = _totals_of(process)
        self._counted += sum(old.cpu + old.reaped_cpu for process, old in self._last.items() if process not in now)
        reaped = 0.0
        for process, new in now.items():
            old = self._last.get(process, _Totals())
            self.cpu_seconds += max(0.0, new.cpu - old.cpu)
            self.bytes_moved += max(0, new.moved - old.moved)
            reaped += max(0.0, new.reaped_cpu - old.reaped_cpu)
        self.cpu_seconds += max(0.0, reaped - self._counted)  # children that lived only between two readings
        self._counted = max(0.0, self._counted - reaped)
        self._last = now


def _totals_of(process: psutil.Process) -> _Totals:
    times = process.cpu_times()
    moved = 0
    with suppress(AttributeError, psutil.AccessDenied, FileNotFoundError, ValueError):  # not every system counts them
        io = process.io_counters()
        moved = getattr(io, "read_chars", io.read_bytes) + getattr(io, "write_chars", io.write_bytes)
    return _Totals(times.user + times.system, times.children_user + times.children_system, moved)
