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
    """Host, pid and creation time: together they name one process, even after the pid is reused."""
    created = None
    with suppress(psutil.Error):
        created = _created(psutil.Process(pid))
    return {"host": socket.gethostname(), "pid": pid, "created": created}


def is_local(identity: Json) -> bool:
    return identity["host"] == socket.gethostname()


def find(identity: Json) -> psutil.Process | None:
    """The process, if it lives on this host."""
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
    """Stopped by a signal or by a debugger."""
    try:
        return process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    except psutil.Error:
        return False


def wake(process: psutil.Process) -> None:
    if is_frozen(process):
        with suppress(psutil.Error):
            process.resume()


class Waker:
    """Wakes a process that is frozen at two looks in a row. A scheduler that suspends a whole job is not undone."""

    def __init__(self, pid: int) -> None:
        self._process, self._looks = psutil.Process(pid), 0

    def look(self) -> bool:
        """Whether the process stays frozen although it was woken."""
        self._looks = self._looks + 1 if is_frozen(self._process) else 0
        if self._looks >= 2:
            wake(self._process)
        return self._looks > 2


def _created(process: psutil.Process) -> float:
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
    """Bytes held by the processes, apart from pages of files, which the system can drop at will.

    The quick sum counts a page once for each process that shares it; the `exact` one is slower.
    """
    total = 0
    for process in processes:
        with suppress(OSError, psutil.Error):
            if sys.platform == "linux":
                held = _sum_fields(process.pid, "smaps_rollup", ("Pss_Anon:", "Pss_Shmem:")) if exact else 0
                total += held or _sum_fields(process.pid, "status", ("RssAnon:", "RssShmem:"))
            elif sys.platform == "win32":
                total += min((sizes := process.memory_info()).rss, sizes.private)  # private pages may be untouched
            else:
                total += (sys.platform == "darwin" and _footprint(process.pid)) or process.memory_info().rss
    return total


def _footprint(pid: int) -> int:
    """What macOS charges a process for: `ri_phys_footprint` of `rusage_info_v0`, the tenth word. 0 if unknown."""
    words = (ctypes.c_uint64 * 12)()
    return 0 if ctypes.CDLL(None).proc_pid_rusage(pid, 0, words) else words[9]


def _sum_fields(pid: int, file: str, names: tuple[str, ...]) -> int:
    try:
        lines = Path(f"/proc/{pid}/{file}").read_text(errors="replace").splitlines()
    except OSError:
        return 0
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(names))


def python_version() -> str:
    return f"{platform.python_implementation()} {sys.version_info.major}.{sys.version_info.minor}"
