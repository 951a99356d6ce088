"""What running work knows of its job, and how it reports. Only a worker has a Context."""

import os
import threading
import time
from collections.abc import Callable
from typing import ClassVar, Self

from workbench.jit import progress as jit_progress
from workbench.jobs.events import EventWriter
from workbench.jobs.folder import Attempt
from workbench.jobs.secret_names import Secret
from workbench.store.files import Json

WORK_EVENT_SECONDS = 0.1


class Diverged(BaseException):
    """Training met a value that is not finite. Like an interrupt, it passes `except Exception`."""


class Exited(BaseException):
    """A script ended with an exit code other than 0, which is the argument."""


class Verdict(Exception):
    """Work that leads other work fails with its own account: the `cause`, and the `changes` that would help."""

    def __init__(self, message: str, cause: str, changes: Json | None) -> None:
        super().__init__(message)
        self.facts = {"cause": cause, "changes": changes}


class Context:
    current: ClassVar["Context | None"] = None

    def __init__(self, attempt: Attempt) -> None:
        request = attempt.read_request()
        self.attempt = attempt
        self.folder = attempt.job
        self.params: Json = request["params"]
        self.threads: int = request["threads"]
        self._events = EventWriter(attempt)
        self.progress = self._events.progress
        self.has_reported = False
        self.post_mortem: Callable[[], None] | None = None  # to call once a failure has been recorded
        self.secrets: list[Secret] = []  # of the user's code, to hide in the account of its failure
        self.lock = threading.RLock()
        self._pid = os.getpid()
        self._outer: Context | None = None  # a job that runs in its caller's process may be started by another
        self._compiling_since: dict[str, float] = {}
        self._last_work = 0.0
        self._first_work: tuple[float, float] | None = None
        self._clock_start = time.monotonic() - self.progress.seconds

    def __enter__(self) -> Self:
        self._outer, Context.current = Context.current, self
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
        """None outside a worker, and in a child that a worker forked: the events have one writer."""
        return cls.current if cls.current and cls.current._pid == os.getpid() else None

    def seconds(self) -> float:
        """Working time so far, counted on from the last row of earlier attempts."""
        return round(time.monotonic() - self._clock_start, 3)

    def emit(self, kind: str, **fields: object) -> None:
        with self.lock:
            self._events.write({"kind": kind, **fields})

    def phase(self, text: str) -> None:
        if text != self.progress.phase:
            self.emit("phase", text=text)

    def advance(self, done: float, total: float, unit: str, **more: object) -> None:
        """Say how far the work is. Calls that follow each other closely are dropped, except the last."""
        now, before = time.monotonic(), self.progress.work
        if before.get("unit") != unit or done < before["done"]:  # other work has begun
            self._first_work = None
        then, done_then = self._first_work = self._first_work or (now, done)
        if done >= total or now - self._last_work >= WORK_EVENT_SECONDS:
            self._last_work = now
            if done > done_then and now > then:
                rate = (done - done_then) / (now - then)
                more.update(rate=rate, seconds_left=max(0, total - done) / rate)
            self.emit("work", work={"done": done, "total": total, "unit": unit, **more})

    def _report_compiling(self, what: str, share: float) -> None:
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
