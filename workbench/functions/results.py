"""Bring a function's result into the kernel, once it is known to do no harm there.

Unpickling runs code, and can take a hundred times the size of the file. So all but a small result of plain values is
first unpickled by a worker, which may crash in the kernel's place, and which measures it.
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
from workbench.units import MB, show_bytes

SMALL_BYTES = MB // 4
PATIENCE_SECONDS = 120  # and a second for each megabyte
WORKER_BYTES = 64 * MB
ADVICE = "Have the function return plain values, or write the object to a file and return the path."

_measured: dict[object, int] = {}


def take(folder: Path) -> dict[str, Any]:
    size, arrays = checked(folder / PICKLE).stat().st_size, pickling.array_bytes(folder)
    _check_room(size + arrays, room := _room())
    if size < SMALL_BYTES:
        with suppress(pickling.NotPlain):
            return pickling.unpack(folder, mapped=False, lazy=open_npy, plain=True)
    _check_room(_measure(folder, room - arrays) + arrays, room)
    return pickling.unpack(folder, mapped=False, lazy=open_npy)


def measure_together(folders: list[Path]) -> None:
    """Try several in one worker, which imports their libraries once. If that fails, `take` tries each alone."""
    with suppress(WorkbenchError):
        if doubtful := [f for f in folders if (f, stamps_in(f)) not in _measured and not _is_plain(f)]:
            _try_in_worker(doubtful, _room())


def _is_plain(folder: Path) -> bool:
    with suppress(pickling.NotPlain):
        is_small = checked(folder / PICKLE).stat().st_size < SMALL_BYTES and not pickling.array_bytes(folder)
        return is_small and bool(pickling.unpack(folder, mapped=False, lazy=open_npy, plain=True))
    return False


def _room() -> int:
    return int(2.7 * queries.room())  # nine tenths of what is free, since only the kernel holds a copy


def _try_in_worker(folders: list[Path], room: int) -> tuple[State, float]:
    """How that ended, and how long it was allowed."""
    patience = PATIENCE_SECONDS + sum((folder / PICKLE).stat().st_size for folder in folders) / MB
    with tasks.task("Checking the result") as job:
        job.start(
            Request(
                calls.measure_results(folders, [*map(str, sys.path)]),
                memory=max(room, 0) + WORKER_BYTES,
                needs_process=True,
            )
        )
        if (state := wait_with_bar(job, patience)).status == "finished":
            _measured.update({(f, stamps_in(f)): size for f, size in zip(folders, job.result(), strict=True)})
    return state, patience


def _check_room(need: int, room: int, bound: str = "about") -> None:
    if need > room:
        raise WorkbenchError(
            f"The result would take {bound} {show_bytes(need)}, which the kernel cannot safely hold. Free some memory "
            "and call result() again. Arrays that are returned in plain dicts or lists stay on disk."
        )


def _measure(folder: Path, room: int) -> int:
    """The memory that the result takes, apart from its large arrays."""
    if (key := (folder, stamps_in(folder))) in _measured:
        return _measured[key]
    state, patience = _try_in_worker([folder], room)
    if state.status == "finished":
        return _measured.get(key, 0)
    if not (verdict := state.verdict):
        raise WorkbenchError(f"The result was still being unpickled after {patience:.0f} s, so it is left. {ADVICE}")
    module = verdict.get("message", "").rstrip("'").rpartition("'")[2]
    if verdict.get("error") == "ModuleNotFoundError" and module in sys.modules:
        return 0  # a module that this kernel has, and that no other process can import
    if verdict.get("cause") == "damaged":
        raise Damaged(verdict["message"])
    if verdict.get("cause") == "out_of_memory":
        _check_room(max(state.report["peak"], room + 1), room, "more than")
    ended = f"ended the process, with {verdict.get('signal') or 'exit code ' + str(verdict.get('exit_code'))}"
    happened = f"raised {verdict['error']}: {verdict['message'].rstrip('.')}" if "error" in verdict else ended
    raise WorkbenchError(
        f"The result in {folder} was tried in a worker first, and unpickling it {happened}. The kernel has not "
        f"loaded it. {ADVICE}"
    )
