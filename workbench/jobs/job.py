"""Create, start, observe and stop a job from the kernel, through its folder alone.

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.
"""

import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from workbench.errors import WorkbenchError
from workbench.jobs import executors, limits, liveness, processes
from workbench.jobs.cluster import Cluster, withdraw
from workbench.jobs.events import Follower
from workbench.jobs.folder import FORMAT, STORING_SECONDS, Attempt, JobFolder
from workbench.jobs.launching import claim, launch
from workbench.jobs.progress import Progress
from workbench.jobs.remote import Call, encode
from workbench.store import home
from workbench.store.files import (
    Json,
    is_failed_write,
    partial_name,
    read_json,
    remove,
    retrying,
    spare_of,
    write_json,
)

STOP_SECONDS = 20


@dataclass(frozen=True)
class Request:
    """The call that one attempt is to make, and the resources that it gets."""

    call: Call[Any]
    params: Json = field(default_factory=dict)  # what a run stores for its next attempt, and for views
    memory: int | None = None  # the cap in bytes; by default what the machine can spare
    threads: int | None = None  # by default the CPU quota
    claim: int = 0  # bytes of free memory to wait for; a job that claims none never queues
    scratch: list[str] = field(default_factory=list)  # unfinished output, removed however the job ends
    leads: bool = False  # as in a sweep, other jobs do the work: they are not its children, and it takes no Dask slot
    needs_process: bool = False  # it runs beside its caller, or runs a user's code, so never in the caller's process


@dataclass(frozen=True)
class State:
    """Where a job's newest attempt stands."""

    attempt: Attempt
    status: str
    report: Json  # the supervisor's latest status.json: cap, memory, peak, worker, started, time
    verdict: Json = field(default_factory=dict)  # how it ended; empty until it has
    frozen: str = ""  # if one of its processes is suspended or unresponsive, words that say which

    @property
    def is_over(self) -> bool:
        return bool(self.verdict)

    @property
    def waits_for(self) -> str:
        """Say why the job is queued, or return "" if it is not."""
        if self.is_over:
            return ""
        if self.report:
            return "waiting for memory" if self.report.get("waiting") else ""
        address = read_json(self.attempt.request).get("cluster")
        if address and not self.attempt.claim.exists():
            return f"waiting for a free Dask worker at {address}"
        return ""


class Job:
    """A handle on a job's folder. Any number of handles, in any kernels, may observe the same job."""

    def __init__(self, path: Path, manifest: Json | None = None) -> None:
        self.folder = JobFolder(path)
        self.manifest = manifest or self.folder.read_manifest()
        self.origin: Json = {}  # what a new run was started from (see origin.py), stored when it starts
        self._follower: Follower | None = None
        self._lock = threading.Lock()

    def start(self, request: Request, number: int = 1, on: Cluster | None = None) -> bool:
        """Start attempt `number`. If another kernel got there first, do nothing and return False."""
        attempt = self.folder.attempt(number)
        threads = request.threads or (on.threads if on else limits.cpus())
        if on:
            on.warn_of_excess(threads, request.memory)
        elif request.claim:
            limits.warn_of_excess(request.memory, stacklevel=3)
        stored_request = {
            **vars(request),
            "call": encode(request.call),
            "threads": threads,
            "threads_given": request.threads,
            "cluster": on.address if on else None,
            "time": time.time(),
        }
        if not self._create_attempt(attempt, stored_request, durable=bool(request.claim)):
            return False
        if on:
            share = None if request.leads else on.share(threads, request.memory or request.claim)
            on.launch(attempt, share)
        elif executor := executors.chosen():
            executor.launch(attempt)
        elif (launcher := executors.launcher.get()) and not request.needs_process:
            launcher(attempt)
        else:
            with _writing(self.folder.path):
                launch(attempt)
        if self.folder.path.parent.name == "runs":
            with suppress(OSError):  # last, so that on a nearly full disk they take no space that the job needs
                self._write_spares_and_origin(attempt)
        return True

    def _create_attempt(self, attempt: Attempt, stored_request: Json, *, durable: bool) -> bool:
        """Create the attempt's folder, with its request, atomically. Return False if it exists already."""
        staged = Attempt(partial_name(attempt.path))
        with _writing(self.folder.path):
            try:
                staged.path.mkdir(parents=True)
                write_json(staged.request, stored_request, durable=durable)
                staged.path.rename(attempt.path)  # fails if the name is taken, so only one kernel succeeds
            except OSError:
                remove(staged.path)
                if attempt.path.exists():
                    return False
                raise
        return True

    def _write_spares_and_origin(self, attempt: Attempt) -> None:
        """Write the origin, and second copies of the request and manifest, which stand in for damaged ones."""
        write_json(spare_of(attempt.request), attempt.read_request())
        for copy in (self.folder.manifest, spare_of(self.folder.manifest)):
            if not read_json(copy):
                write_json(copy, self.manifest)
        if self.origin:
            write_json(self.folder.origin, self.origin)

    def request(self) -> Json:
        return self._newest().read_request()

    def state(self) -> State:
        return retrying(self._state)  # retries after a transient error of the file system

    def _state(self) -> State:
        attempt = self._newest()
        report = read_json(attempt.status)
        if "verdict" not in report and not liveness.is_supervised(attempt, report):
            report = read_json(attempt.status)  # it may have ended properly in between
            report.setdefault("verdict", liveness.verdict_without_supervisor(attempt, report))
        if verdict := report.get("verdict"):
            return State(attempt, verdict["status"], report, verdict)
        status = report.get("state", "queued")
        if status == "running" and attempt.paused.exists():
            status = "paused"
        return State(attempt, status, report, frozen=liveness.frozen_part(attempt, report))

    def progress(self) -> Progress:
        with self._lock:
            if self._follower is None:
                self._follower = Follower(self.folder)
            return retrying(self._follower.catch_up).copy()

    def result(self) -> Any:
        return read_json(self._newest().outcome)["result"]

    def watch(self, timeout: float | None = None) -> Iterator[State]:
        """Yield the state again and again until the job is over or the time is up."""
        started = time.monotonic()
        while True:
            state = self.state()
            yield state
            waited = time.monotonic() - started
            if state.is_over or (timeout is not None and waited >= timeout):
                return
            time.sleep(min(0.01 + waited / 50, 0.1))

    def wait(self, timeout: float | None = None) -> State:
        """Wait until the job is over or the time is up, and return its last state."""
        return deque(self.watch(timeout), maxlen=1)[0]

    def ask_to_stop(self) -> None:
        """Ask the job to stop, without waiting for that."""
        state = self.state()
        if not state.is_over:
            with _writing(self.folder.path):
                state.attempt.stop.touch()
                # On a cluster, whoever claims an attempt first owns it. If that is this kernel, it never starts.
                if not state.report and self.request().get("cluster") and claim(state.attempt):
                    write_json(state.attempt.status, {"verdict": {"status": "stopped"}})  # no task had got to it
                    withdraw(state.attempt, self.request()["cluster"])
            self.wake()

    def wake(self) -> None:
        """Resume a supervisor that a signal has suspended. It resumes its worker itself."""
        if supervisor := self._supervisor():
            processes.wake(supervisor)

    def stop(self) -> None:
        """Ask the job to stop, and wait until it has."""
        self.ask_to_stop()
        if not self.wait(STOP_SECONDS).is_over and self._newest().storing.exists():
            self.wait(STORING_SECONDS)
        if not self.state().is_over:  # the supervisor itself is stuck; the worker ends with it
            if supervisor := self._supervisor():
                processes.kill([supervisor])
            self.wait(STOP_SECONDS)

    def _supervisor(self) -> psutil.Process | None:
        """Return the supervisor if it is alive on this host. A copy of a job's folder has none."""
        attempt = self._newest()
        identity = read_json(attempt.launch)
        if "host" not in identity or liveness.original_of(attempt):
            return None
        return processes.find(identity)

    def _newest(self) -> Attempt:
        attempts = self.folder.attempts()
        if not attempts:
            raise WorkbenchError(f"{self.folder.path} is gone: the run was deleted, or its folder was moved.")
        return attempts[-1]


@contextmanager
def new_job(kind: str, name: str, **manifest_fields: object) -> Iterator[Job]:
    """Yield a new job, to put inputs into and start. If the block fails, nothing of the job remains.

    A job of the kind "task" gets a temporary folder. Any other is a run, and is kept.
    """
    area = home.temporary_area("jobs") if kind == "task" else home.area("runs")
    path = area / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    manifest = {"format": FORMAT, "kind": kind, "name": name, "created": time.time(), **manifest_fields}
    try:
        with _writing(area):
            path.mkdir()
            manifest["creator"] = processes.identify(os.getpid())
            write_json(JobFolder(path).manifest, manifest, durable=kind != "task")
        yield Job(path)
    except BaseException as error:
        remove(path)
        if isinstance(error, OSError) and is_failed_write(error, path):
            raise _cannot_write(area, error) from error
        raise


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    """Turn an OSError into an error that names the folder and a remedy."""
    try:
        yield
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(folder: Path, error: OSError) -> WorkbenchError:
    cause = error.strerror or error
    return WorkbenchError(f"Cannot write in {folder}: {cause}. Make room there, or set WORKBENCH_HOME.")
