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
STARVED_SECONDS, STARVED_SHARE = 3, 0.5  # a worker is starved if it gets under this share of a processor for so long


class Watcher:
    """A view, or a call that waits."""

    problem = ""  # why the job failed while it watched


class Projection:
    def __init__(self, folder: MapFolder) -> None:
        self.job: Job | None = None
        self.watchers: WeakSet[Watcher] = WeakSet()
        self._folder = folder
        self._lock = threading.RLock()
        self._not_before = 0.0
        self._last_reading: tuple[float, float] | None = None  # the time, and the worker's processor seconds by then

    @property
    def progress(self) -> Progress:
        with self._lock:
            return self.job.progress() if self.job else Progress()

    def keep(self, watcher: Watcher, next_request: Callable[[], Request | None], *, is_awaited: bool) -> None:
        """Call this often. `next_request` gives the job to start, or None if there is no work.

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
            if not (request := next_request()):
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
            job, self.job, self._last_reading = self.job, None, None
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
        try:
            with suppress(OSError), locking.locked(self._folder.lock, 0):
                pass
        except locking.Busy:
            return True
        return False

    def _check(self, job: Job, *, is_awaited: bool) -> None:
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
        """Whether the worker has lowered its priority, and other work keeps it from the processors."""
        worker = processes.find(state.report["worker"]) if "worker" in state.report else None
        with suppress(psutil.Error):
            if worker and worker.nice() != psutil.Process().nice():
                now, used = time.monotonic(), sum(worker.cpu_times()[:2])
                then, used_then = self._last_reading = self._last_reading or (now, used)
                if now - then >= STARVED_SECONDS:
                    self._last_reading = now, used
                    return used - used_then < STARVED_SHARE * (now - then)
        return False


_projections: WeakValueDictionary[Path, Projection] = WeakValueDictionary()
_registering = threading.Lock()


def projection_of(folder: MapFolder) -> Projection:
    with _registering:
        return _projections.setdefault(folder.path, Projection(folder))
