"""One thread that tells the views of ended runs when a folder changes, as on a resume from any kernel.

It reads only modification times, and ends when no folder is watched.
"""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from workbench.jobs.run import Run

SHORTEST_PAUSE = 1.0
CPU_SHARE = 0.002  # with very many folders, the pause grows so that watching takes no more of a core

Stamps = dict[Path, int | None]

_lock = threading.Lock()
_watches: dict[Callable[[], None], Stamps] = {}
_thread: threading.Thread | None = None


def folders_of(runs: Iterable[Run]) -> list[Path]:
    """The folders that change when one of these runs is resumed, renamed, given notes or deleted."""
    return [folder for run in runs for folder in (run.path, run.path / "attempts")]


def stamps_of(folders: Iterable[Path]) -> Stamps:
    return {folder: _modified(folder) for folder in folders}


def watch(stamps: Stamps, on_change: Callable[[], None]) -> None:
    """Call `on_change` once, when a folder no longer has its stamp."""
    global _thread
    if not stamps:
        return
    with _lock:
        _watches[on_change] = stamps
        if not _thread:
            _thread = threading.Thread(target=_keep_watching, name="workbench-folder-watch", daemon=True)
            _thread.start()


def forget(on_change: Callable[[], None]) -> None:
    with _lock:
        _watches.pop(on_change, None)


def _modified(folder: Path) -> int | None:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return None


def _keep_watching() -> None:
    global _thread
    pause = SHORTEST_PAUSE
    while True:
        time.sleep(pause)
        with _lock:
            if not _watches:
                _thread = None
                return
            watches = dict(_watches)
        started = time.thread_time()
        now = stamps_of({folder for stamps in watches.values() for folder in stamps})
        changed = [on_change for on_change, stamps in watches.items() if not stamps.items() <= now.items()]
        pause = max(SHORTEST_PAUSE, (time.thread_time() - started) / CPU_SHARE)
        for on_change in changed:
            forget(on_change)
            with suppress(RuntimeError):  # no thread can start while Python exits
                on_change()
