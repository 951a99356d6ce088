"""Create, start, observe and stop a job from the kernel, through its folder alone."""

import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from workbench.errors import WorkbenchError
from workbench.jobs import executors, limits, liveness, processes
from workbench.jobs.cluster import Cluster, withdraw
from workbench.jobs.events import Follower
from workbench.jobs.folder import FORMAT, Attempt, JobFolder
from workbench.jobs.launching import claim, launch
from workbench.jobs.progress import Progress
from workbench.jobs.remote import Call, encode
from workbench.store import home
from workbench.store.files import (
    Json,
    is_failed_write,
    partial_name,
    patiently,
    read_json,
    remove,
    spare_of,
    write_json,
)

STOP_SECONDS = 20


@dataclass(frozen=True)
class Request:
    """What one attempt is to do, and with what."""

    call: Call[Any]
    params: Json = field(default_factory=dict)  # of a run: what is stored for its next attempt, and for views
    memory: int | None = None  # the cap; by default what the machine can spare
    threads: int | None = None  # by default the CPU quota
    claim: int = 0  # memory to wait for; a job that claims none never queues
    scratch: list[str] = field(default_factory=list)  # unfinished output, removed however the job ends
    leads: bool = False  # the work is done by other jobs or tasks, which are not its children and need its slot
    needs_process: bool = False  # it runs beside its caller, or runs a user's code, so never in the caller's process


@dataclass(frozen=True)
class State:
    """Where a job's newest attempt stands."""

    attempt: Attempt
    status: str
    report: Json  # the supervisor's last: cap, memory, peak, worker, started, time
    verdict: Json = field(default_factory=dict)
    frozen: str = ""  # which of its processes is, in words

    @property
    def is_over(self) -> bool:
        return bool(self.verdict)

    @property
    def waits_for(self) -> str:
        """Why it is queued, in words."""
        if self.is_over or self.report:
            return "waiting for memory" * bool(self.report.get("waiting") and not self.is_over)
        address = read_json(self.attempt.request).get("cluster")
        return f"waiting for a free Dask worker at {address}" if address and not self.attempt.claim.exists() else ""


class Job:
    def __init__(self, path: Path, manifest: Json | None = None) -> None:
        self.folder = JobFolder(path)
        self.manifest = manifest or self.folder.read_manifest()
        self.origin: Json = {}  # of a new run, to be stored when it starts
        self._follower: Follower | None = None
        self._lock = threading.Lock()

    def start(self, request: Request, number: int = 1, on: Cluster | None = None) -> bool:
        """Start attempt `number`. If another kernel got there first, do nothing and return False."""
        attempt = self.folder.attempt(number)
        staged = Attempt(partial_name(attempt.path))
        threads = request.threads or (on.threads if on else limits.cpus())
        if on:
            on.warn_of_excess(threads, request.memory)
        elif request.claim:
            limits.warn_of_excess(request.memory, stacklevel=3)
        more: Json = {"call": encode(request.call), "threads": threads, "threads_given": request.threads}
        more |= {"cluster": on and on.address, "time": time.time()}
        with _writing(self.folder.path):
            try:
                staged.path.mkdir(parents=True)
                write_json(staged.request, {**vars(request), **more}, durable=bool(request.claim))
                staged.path.rename(attempt.path)  # fails if the name is taken, so only one kernel succeeds
            except OSError:
                remove(staged.path)
                if attempt.path.exists():
                    return False
                raise
        if on:
            on.launch(attempt, None if request.leads else on.share(threads, request.memory or request.claim))
        elif executor := executors.chosen():
            executor.launch(attempt)
        else:
            with _writing(self.folder.path):
                launch(attempt)
        if self.folder.path.parent.name == "runs":
            with suppress(OSError):  # last, so that on a nearly full disk they take nobody's room
                write_json(spare_of(attempt.request), attempt.read_request())
                for copy in (self.folder.manifest, spare_of(self.folder.manifest)):
                    if not read_json(copy):
                        write_json(copy, self.manifest)
                if self.origin:
                    write_json(self.folder.origin, self.origin)
        return True

    def request(self) -> Json:
        return self._newest().read_request()

    def state(self) -> State:
        return patiently(self._state)

    def _state(self) -> State:
        attempt = self._newest()
        report = read_json(attempt.status)
        if "verdict" not in report and not liveness.is_supervised(attempt, report):
            report = read_json(attempt.status)  # it may have ended properly in between
            report.setdefault("verdict", liveness.verdict_without_supervisor(attempt, report))
        if verdict := report.get("verdict"):
            return State(attempt, verdict["status"], report, verdict)
        return State(attempt, report.get("state", "queued"), report, frozen=liveness.frozen_part(attempt, report))

    def progress(self) -> Progress:
        with self._lock:
            self._follower = self._follower or Follower(self.folder)
            return _copy(patiently(self._follower.catch_up))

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
        return deque(self.watch(timeout), maxlen=1)[0]

    def ask_to_stop(self) -> None:
        state = self.state()
        if not state.is_over:
            with _writing(self.folder.path):
                state.attempt.stop.touch()
                if not state.report and self.request().get("cluster") and claim(state.attempt):
                    write_json(state.attempt.status, {"verdict": {"status": "stopped"}})  # no task had got to it
                    withdraw(state.attempt, self.request()["cluster"])
            self.wake()

    def wake(self) -> None:
        """Let a frozen supervisor go on. It wakes its worker itself."""
        if supervisor := self._supervisor():
            processes.wake(supervisor)

    def stop(self) -> None:
        self.ask_to_stop()
        if not self.wait(STOP_SECONDS).is_over:  # the supervisor itself is stuck; the worker ends with it
            if supervisor := self._supervisor():
                processes.kill([supervisor])
            self.wait(STOP_SECONDS)

    def _supervisor(self) -> psutil.Process | None:
        launch = read_json((attempt := self._newest()).launch)
        return processes.find(launch) if "host" in launch and not liveness.original_of(attempt) else None

    def _newest(self) -> Attempt:
        attempts = self.folder.attempts()
        if not attempts:
            raise WorkbenchError(f"{self.folder.path} is gone: the run was deleted, or its folder was moved.")
        return attempts[-1]


@contextmanager
def new_job(kind: str, name: str, **more: object) -> Iterator[Job]:
    """A job to put inputs into and start. If the block fails, nothing of it remains. A "task" is not kept."""
    place = home.temporary_area("jobs") if kind == "task" else home.area("runs")
    path = place / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    manifest = {"format": FORMAT, "kind": kind, "name": name, "created": time.time(), **more}
    try:
        with _writing(place):
            path.mkdir()
            manifest["creator"] = processes.identify(os.getpid())
            write_json(JobFolder(path).manifest, manifest, durable=kind != "task")
        yield Job(path)
    except BaseException as error:
        remove(path)
        if isinstance(error, OSError) and is_failed_write(error, path):
            raise _cannot_write(place, error) from error
        raise


def _copy(progress: Progress) -> Progress:
    """A copy that another thread's reading cannot change. Points are never altered, so they are shared."""
    curves, doubted = (
        {name: list(curve) for name, curve in own.items()} for own in (progress.curves, progress.doubted)
    )
    return replace(deepcopy(replace(progress, curves={}, doubted={})), curves=curves, doubted=doubted)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(folder: Path, error: OSError) -> WorkbenchError:
    cause = error.strerror or error
    return WorkbenchError(f"Cannot write in {folder}: {cause}. Make room there, or set WORKBENCH_HOME.")
