"""Identify, measure and end processes."""

import ctypes
import platform
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.store.files import Json


def identify(pid: int) -> Json:
    """Return the host, pid and creation time. Together they name one process, even after the pid is reused."""
    created = None
    with suppress(psutil.Error):
        created = _created(psutil.Process(pid))
    return {"host": socket.gethostname(), "pid": pid, "created": created}


def is_local(identity: Json) -> bool:
    return identity["host"] == socket.gethostname()


def find(identity: Json) -> psutil.Process | None:
    """Return the process that `identify` described, if it is alive on this host."""
    if is_local(identity) and identity["created"] is not None:
        with suppress(psutil.Error):
            process = psutil.Process(identity["pid"])
            if abs(_created(process) - identity["created"]) < 1.5 and is_running(process):
                return process
    return None


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def is_frozen(process: psutil.Process) -> bool:
    """Return whether the process was stopped by a signal or by a debugger."""
    try:
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def wake(process: psutil.Process) -> None:
    if is_frozen(process):
        with suppress(psutil.Error):
            process.resume()


class Waker:
    """Resumes a process that is frozen at two checks in a row.

    A scheduler that suspends a whole job suspends the waker too, and so is not undone.
    """

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._times_frozen = 0

    def check(self) -> bool:
        """Resume the process if that is due, and return whether it stays frozen although it was resumed before."""
        self._times_frozen = self._times_frozen + 1 if is_frozen(self._process) else 0
        if self._times_frozen >= 2:
            wake(self._process)
        return self._times_frozen > 2


def _created(process: psutil.Process) -> float:
    """Return the process's creation time in seconds: since boot on Linux, and elsewhere since the epoch."""
    # Linux derives creation times from the boot time, which moves when the clock is set.
    return process.create_time() - (psutil.boot_time() if sys.platform == "linux" else 0)


def descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def memory_of(processes: Iterable[psutil.Process], *, exact: bool = False) -> int:
    """Return the bytes that the processes hold, apart from pages of files, which the system can drop at will.

    The quick sum counts a page once for each process that shares it; the `exact` one is slower.
    """
    total = 0
    for process in processes:
        with suppress(OSError, psutil.Error):
            total += _memory_of_one(process, exact)
    return total


def _memory_of_one(process: psutil.Process, exact: bool) -> int:
    if sys.platform == "linux":
        proportional = _sum_fields(process.pid, "smaps_rollup", ("Pss_Anon:", "Pss_Shmem:")) if exact else 0
        return proportional or _sum_fields(process.pid, "status", ("RssAnon:", "RssShmem:"))
    if sys.platform == "win32":
        sizes = process.memory_info()
        return min(sizes.rss, sizes.private)  # private pages may be untouched
    footprint = _footprint(process.pid) if sys.platform == "darwin" else 0
    return footprint or process.memory_info().rss


def _footprint(pid: int) -> int:
    """Return the memory that macOS charges a process for, or 0 if that is unknown."""
    rusage_info_v0 = (ctypes.c_uint64 * 12)()
    failed = ctypes.CDLL(None).proc_pid_rusage(pid, 0, rusage_info_v0)
    return 0 if failed else rusage_info_v0[9]  # ri_phys_footprint


def _sum_fields(pid: int, file: str, names: tuple[str, ...]) -> int:
    """Add up these fields of a file in /proc, and return bytes. Return 0 if it cannot be read."""
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text(errors="replace").splitlines()
    except OSError:
        return 0
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(names))


def python_version() -> str:
    return f"{platform.python_implementation()} {sys.version_info.major}.{sys.version_info.minor}"
