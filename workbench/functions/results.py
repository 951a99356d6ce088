"""Load a function's result into the kernel, once it is known to do no harm there.

Unpickling runs code, and can take a hundred times the size of the file. So all but a small result of plain values is
first unpickled by a worker, which may crash in the kernel's place, and which measures it.

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.arrays.loading import open_npy
from workbench.errors import Damaged, WorkbenchError
from workbench.functions import calls
from workbench.jobs import pickling, queries, tasks
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.folder import PICKLE
from workbench.jobs.job import Request, State
from workbench.store.checksums import checked, stamps_in
from workbench.store.files import Json
from workbench.units import MB, show_bytes

SMALL_BYTES = MB // 4
TIMEOUT_SECONDS = 120  # for unpickling in a worker, plus a second for each megabyte
WORKER_BYTES = 64 * MB  # what the worker needs for itself
ADVICE = "Have the function return plain values, or write the object to a file and return the path."

_measured_bytes: dict[object, int] = {}  # by `_cache_key`


def load(folder: Path) -> dict[str, Any]:
    """Unpickle the values in a result's folder, or raise WorkbenchError if that is not safe."""
    pickle_bytes = checked(folder / PICKLE).stat().st_size
    array_bytes = pickling.array_bytes(folder)
    available = _available_bytes()
    _check_fits(pickle_bytes + array_bytes, available)
    if pickle_bytes < SMALL_BYTES:
        with suppress(pickling.NotPlain):
            return pickling.unpack(folder, mapped=False, lazy=open_npy, plain=True)
    _check_fits(_measure(folder, available - array_bytes) + array_bytes, available)
    return pickling.unpack(folder, mapped=False, lazy=open_npy)


def room_after(folder: Path, pickle_bytes: int, is_plain: bool) -> int:
    """Return the memory left for the arrays among a cell's changes. Raise WorkbenchError if the rest is unsafe."""
    available = _available_bytes()
    _check_fits(pickle_bytes, available)
    needed = pickle_bytes if is_plain and pickle_bytes < SMALL_BYTES else _measure(folder, available)
    _check_fits(needed, available)
    return available - needed


def measure_together(folders: list[Path]) -> None:
    """Try several results in one worker, which imports their libraries once. If that fails, `load` tries each alone."""
    with suppress(WorkbenchError):
        unmeasured = [
            folder for folder in folders if _cache_key(folder) not in _measured_bytes and not _is_plain(folder)
        ]
        if unmeasured:
            _try_in_worker(unmeasured, _available_bytes())


def _cache_key(folder: Path) -> object:
    return folder, stamps_in(folder)


def _is_plain(folder: Path) -> bool:
    """Return whether the result is small and made of plain values, so that no worker need try it."""
    with suppress(pickling.NotPlain):
        is_small = checked(folder / PICKLE).stat().st_size < SMALL_BYTES and not pickling.array_bytes(folder)
        return is_small and bool(pickling.unpack(folder, mapped=False, lazy=open_npy, plain=True))
    return False


def _available_bytes() -> int:
    """Return nine tenths of the free memory. `queries.room()` is a third, which leaves room for a worker's copies."""
    return int(2.7 * queries.room())


def _try_in_worker(folders: list[Path], available: int) -> tuple[State, float]:
    """Unpickle the results in a worker, and cache their sizes. Return the last state and the timeout in seconds."""
    timeout = TIMEOUT_SECONDS + sum((folder / PICKLE).stat().st_size for folder in folders) / MB
    with tasks.task("Checking the result") as job:
        call = calls.measure_results(folders, [str(entry) for entry in sys.path])
        job.start(Request(call, memory=max(available, 0) + WORKER_BYTES, needs_process=True))
        state = wait_with_bar(job, timeout)
        if state.status == "finished":
            for folder, size in zip(folders, job.result(), strict=True):
                _measured_bytes[_cache_key(folder)] = size
    return state, timeout


def _check_fits(needed: int, available: int, qualifier: str = "about") -> None:
    if needed > available:
        raise WorkbenchError(
            f"The result would take {qualifier} {show_bytes(needed)}, which the kernel cannot safely hold. Free some "
            "memory and call result() again. Arrays that are returned in plain dicts or lists stay on disk."
        )


def _measure(folder: Path, available: int) -> int:
    """Return the memory that the result takes apart from its large arrays, or raise if a worker cannot unpickle it."""
    key = _cache_key(folder)
    if key in _measured_bytes:
        return _measured_bytes[key]
    state, timeout = _try_in_worker([folder], available)
    if state.status == "finished":
        return _measured_bytes.get(key, 0)

    verdict = state.verdict
    if not verdict:
        raise WorkbenchError(f"The result was still being unpickled after {timeout:.0f} s, so it is left. {ADVICE}")
    module = verdict.get("message", "").rstrip("'").rpartition("'")[2]  # from "No module named 'x'"
    if verdict.get("error") == "ModuleNotFoundError" and module in sys.modules:
        return 0  # a module that this kernel has, and that no other process can import
    if verdict.get("cause") == "damaged":
        raise Damaged(verdict["message"])
    if verdict.get("cause") == "out_of_memory":
        _check_fits(max(state.report["peak"], available + 1), available, "more than")  # this always raises
    raise WorkbenchError(
        f"The result in {folder} was tried in a worker first, and unpickling it {_describe_failure(verdict)}. The "
        f"kernel has not loaded it. {ADVICE}"
    )


def _describe_failure(verdict: Json) -> str:
    if "error" in verdict:
        return f"raised {verdict['error']}: {verdict['message'].rstrip('.')}"
    ending = verdict.get("signal") or f"exit code {verdict.get('exit_code')}"
    return f"ended the process, with {ending}"
