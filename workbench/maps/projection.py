"""The one job that projects a map, which all views of that map in this kernel share.

It starts with the first watcher, and is stopped when the last one leaves. Its worker holds the map's lock, so no other
kernel starts a second, and it ends by itself if this kernel dies.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

import psutil

from workbench.errors import WorkbenchError
from workbench.jobs import processes, tasks
from workbench.jobs.job import Job, Request, State, new_job
from workbench.jobs.progress import Progress
from workbench.models.frames.folder import MapFolder
from workbench.store import locking

RETRY_SECONDS = 2  # after a job that left work undone, or while another kernel's has the map
# A worker is starved if it gets under this share of one CPU for this long.
STARVED_SHARE = 0.5
STARVED_SECONDS = 3


class Watcher:
    """Stands for a view that shows the map, or for a call that waits for it."""

    problem = ""  # why the job failed while it watched


class Projection:
    """Starts, checks and stops the job that computes one map's 2-D coordinates. Any thread may call it."""

    def __init__(self, folder: MapFolder) -> None:
        self.job: Job | None = None
        self.watchers: WeakSet[Watcher] = WeakSet()
        self._folder = folder
        self._lock = threading.RLock()
        self._not_before = 0.0  # the earliest time to start another job
        self._last_reading: tuple[float, float] | None = None  # the time, and the worker's CPU seconds by then

    @property
    def progress(self) -> Progress:
        with self._lock:
            return self.job.progress() if self.job else Progress()

    def keep(self, watcher: Watcher, next_request: Callable[[], Request | None], *, is_awaited: bool) -> None:
        """Check the job, or start one. Call this often. `next_request` says what to start; None if there is no work.

        `is_awaited` says that someone waits for the result, so the job should not stay at low priority.
        A failure goes to all who watch at the time. They leave, and only a new watcher tries again.
        """
        with self._lock:
            if watcher.problem:
                return
            self.watchers.add(watcher)
            if self.job:
                self._check(self.job, is_awaited=is_awaited)
            if self.job or watcher.problem:
                return
            request = next_request()
            if not request:
                self.watchers.discard(watcher)
            elif time.monotonic() >= self._not_before:
                self._start(request)

    def leave(self, watcher: Watcher) -> None:
        with self._lock:
            self.watchers.discard(watcher)
            if not self.watchers:
                self.stop()

    def stop(self) -> None:
        with self._lock:
            job = self.job
            self.job = None
            self._last_reading = None
            if job:
                tasks.discard(job)

    def _start(self, request: Request) -> None:
        if self._is_locked():
            self._not_before = time.monotonic() + RETRY_SECONDS
            return
        tasks.remove_orphans()
        with new_job("task", "The projection") as job:
            job.start(request)
        self.job = job

    def _is_locked(self) -> bool:
        """Return whether a job of another kernel holds this map's lock."""
        try:
            with suppress(OSError), locking.locked(self._folder.lock, 0):
                pass
        except locking.Busy:
            return True
        return False

    def _check(self, job: Job, *, is_awaited: bool) -> None:
        """Drop the job if it is over, has failed, or is starved while someone waits."""
        try:
            state = job.state()
        except WorkbenchError:  # its folder was deleted
            self.stop()
            return
        if state.status == "failed":
            problem = str(tasks.failure(job, state, "The run is not affected.")).partition("\n")[0]
            for watcher in self.watchers:
                watcher.problem = problem
            self.watchers.clear()
            self.stop()
        elif state.is_over:
            self._not_before = time.monotonic() + RETRY_SECONDS
            self.stop()
        elif not is_awaited:
            self._last_reading = None
        elif self._is_starved(state):
            self.stop()  # only root can raise a process's priority again, so a new one takes over

    def _is_starved(self, state: State) -> bool:
        """Return whether the worker has lowered its priority, and other work keeps it from the CPU."""
        worker = processes.find(state.report["worker"]) if "worker" in state.report else None
        with suppress(psutil.Error):
            if worker and worker.nice() != psutil.Process().nice():
                now = time.monotonic()
                used = sum(worker.cpu_times()[:2])  # user and system
                if self._last_reading is None:
                    self._last_reading = now, used
                then, used_then = self._last_reading
                if now - then >= STARVED_SECONDS:
                    self._last_reading = now, used
                    return used - used_then < STARVED_SHARE * (now - then)
        return False


_projections: WeakValueDictionary[Path, Projection] = WeakValueDictionary()
_registering = threading.Lock()


def projection_of(folder: MapFolder) -> Projection:
    """Return this kernel's one `Projection` of a map."""
    with _registering:
        return _projections.setdefault(folder.path, Projection(folder))
