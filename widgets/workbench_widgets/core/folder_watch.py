"""One thread that tells the views of ended runs when a folder changes, as on a resume from any kernel.

It reads only modification times, and ends when no folder is watched.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from workbench.jobs.run import Run

MIN_PAUSE_SECONDS = 1.0
CPU_SHARE = 0.002  # with very many folders, the pause grows so that watching takes no more of a core

Mtimes = dict[Path, int | None]  # each folder's modification time, or None if it cannot be read

_lock = threading.Lock()
_watches: dict[Callable[[], None], Mtimes] = {}
_thread: threading.Thread | None = None


def folders_of(runs: Iterable[Run]) -> list[Path]:
    """Return the folders that change when one of these runs is resumed, renamed, given notes or deleted."""
    return [folder for run in runs for folder in (run.path, run.path / "attempts")]


def mtimes_of(folders: Iterable[Path]) -> Mtimes:
    return {folder: _mtime(folder) for folder in folders}


def watch(mtimes: Mtimes, on_change: Callable[[], None]) -> None:
    """Call `on_change` once, when a folder's modification time differs from that in `mtimes`."""
    global _thread
    if not mtimes:
        return
    with _lock:
        _watches[on_change] = mtimes
        if not _thread:
            _thread = threading.Thread(target=_watch_loop, name="workbench-folder-watch", daemon=True)
            _thread.start()


def forget(on_change: Callable[[], None]) -> None:
    """Cancel the watch that has this callback, if there is one."""
    with _lock:
        _watches.pop(on_change, None)


def _mtime(folder: Path) -> int | None:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return None


def _watch_loop() -> None:
    global _thread
    pause = MIN_PAUSE_SECONDS
    while True:
        time.sleep(pause)
        with _lock:
            if not _watches:
                _thread = None
                return
            watches = dict(_watches)
        started = time.thread_time()
        current = mtimes_of({folder for mtimes in watches.values() for folder in mtimes})
        changed = [on_change for on_change, mtimes in watches.items() if not mtimes.items() <= current.items()]
        pause = max(MIN_PAUSE_SECONDS, (time.thread_time() - started) / CPU_SHARE)
        for on_change in changed:
            forget(on_change)
            with suppress(RuntimeError):  # no thread can start while Python exits
                on_change()
