"""The worker's side of a job: its parameters and folder, and the methods that report its progress as events."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

from workbench.jit import progress as jit_progress
from workbench.jobs.events import EventWriter
from workbench.jobs.folder import Attempt
from workbench.jobs.secret_names import Secret
from workbench.store.files import Json

WORK_EVENT_SECONDS = 0.1  # the shortest time between two `work` events


class Diverged(BaseException):
    """Training met a value that is not finite. Like an interrupt, it passes `except Exception`."""


class Exited(BaseException):
    """A script ended with an exit code other than 0, which is the argument."""


class Verdict(Exception):
    """The failure of a job whose work is done by other jobs, such as a sweep.

    `changes` holds the arguments with which to resume it, or is None if resuming cannot help.
    """

    def __init__(self, message: str, cause: str, changes: Json | None) -> None:
        super().__init__(message)
        self.facts = {"cause": cause, "changes": changes}


class Context:
    """The job that is running in this process. Within its `with` block, `this_job()` returns it."""

    current: ClassVar["Context | None"] = None

    def __init__(self, attempt: Attempt) -> None:
        request = attempt.read_request()
        self.attempt = attempt
        self.folder = attempt.job
        self.params: Json = request["params"]
        self.threads: int = request["threads"]
        self._events = EventWriter(attempt)
        self.progress = self._events.progress
        self.has_reported = False  # whether the user's code has called `wb.report`
        self.post_mortem: Callable[[], None] | None = None  # to call once a failure has been recorded
        self.secrets: list[Secret] = []  # found in the user's code, to be hidden in the report of its failure
        self.after_report: Callable[[], None] = lambda: None  # at which the user's code may be paused
        self.is_held = False  # by a pause or an eval
        self.held_seconds = 0.0  # in all holds that have ended
        self.lock = threading.RLock()
        self._pid = os.getpid()
        self._outer: Context | None = None  # a job that runs in its caller's process may be started by another
        self._compiling_since: dict[str, float] = {}
        self._last_work_event = 0.0  # its time
        self._work_start: tuple[float, float] | None = None  # the time and `done` from which throughput is measured
        self._held_since = 0.0
        self._clock_start = time.monotonic() - self.progress.seconds

    def __enter__(self) -> Self:
        self._outer = Context.current
        Context.current = self
        jit_progress.listeners.append(self._report_compiling)
        self.emit("start")
        return self

    def __exit__(self, *_: object) -> None:
        jit_progress.listeners.remove(self._report_compiling)
        Context.current = self._outer

    def close(self) -> None:
        """Close the events' file. A worker leaves that to its exit, since a user's threads may still report."""
        self._events.close()

    @classmethod
    def of_this_process(cls) -> "Context | None":
        """Return the current context, or None outside a worker.

        A child that a worker forked also gets None, so that the events have only one writer.
        """
        return cls.current if cls.current and cls.current._pid == os.getpid() else None

    def seconds(self) -> float:
        """Return the working time so far, without holds. After a resume it continues from the history's last row."""
        return round(self._now() - self._clock_start, 3)

    def _now(self) -> float:
        return (self._held_since if self.is_held else time.monotonic()) - self.held_seconds

    @contextmanager
    def held(self) -> Iterator[None]:
        """Stop the clock, so that a pause spoils neither the rate of the work nor the time that is left."""
        self._held_since, self.is_held = time.monotonic(), True
        try:
            yield
        finally:
            self.held_seconds, self.is_held = self.held_seconds + time.monotonic() - self._held_since, False

    def emit(self, kind: str, **fields: object) -> None:
        with self.lock:
            self._events.write({"kind": kind, **fields})

    def phase(self, text: str) -> None:
        """Report what the job is doing now, in a few words."""
        if text != self.progress.phase:
            self.emit("phase", text=text)

    def advance(self, done: float, total: float, unit: str, **details: object) -> None:
        """Report how far the work is. Calls that follow each other closely are dropped, except the last."""
        now = self._now()
        previous = self.progress.work
        is_other_work = previous.get("unit") != unit or done < previous["done"]
        if is_other_work or self._work_start is None:
            self._work_start = now, done
        started, done_at_start = self._work_start
        if done >= total or now - self._last_work_event >= WORK_EVENT_SECONDS:
            self._last_work_event = now
            if done > done_at_start and now > started:
                throughput = (done - done_at_start) / (now - started)
                details.update(rate=throughput, seconds_left=max(0, total - done) / throughput)
            self.emit("work", work={"done": done, "total": total, "unit": unit, **details})

    def _report_compiling(self, what: str, share: float) -> None:
        """Turn the compiler's progress into events. An empty `what` means that it has finished."""
        if Context.of_this_process() is not self:
            return
        if what:
            since = self._compiling_since.setdefault(what, time.time())
            self.emit("compiling", compiling={"what": what, "share": share, "since": since})
        elif self.progress.compiling:
            self.emit("compiling", compiling={})


def this_job() -> Context:
    assert Context.current, "only a worker has a job"
    return Context.current
