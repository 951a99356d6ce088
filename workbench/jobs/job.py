"""Create, start, observe and stop a job from the kernel, through its folder alone."""

import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench import home
from workbench.errors import WorkbenchError
from workbench.files import Json, partial_name, read_json, remove, tail, write_json
from workbench.jobs import detach, limits, processes
from workbench.jobs.cluster import Cluster
from workbench.jobs.events import Follower
from workbench.jobs.folder import FORMAT, Attempt, JobFolder
from workbench.jobs.progress import Progress

SILENCE_SECONDS = 60  # after which a supervisor that cannot be seen from this host counts as lost
STOP_SECONDS = 20


@dataclass(frozen=True)
class Request:
    """What one attempt is to do, and with what."""

    params: Json
    memory: int | None = None  # the cap; by default what the machine can spare
    threads: int | None = None  # by default the CPU quota
    claim: int = 0  # memory to wait for; a job that claims none never queues
    scratch: list[str] = field(default_factory=list)  # unfinished output, removed however the job ends
    leads: bool = False  # the work is done by other jobs or tasks, which are not its children and need its slot


@dataclass(frozen=True)
class Standing:
    """Where a job's newest attempt stands."""

    attempt: Attempt
    status: str
    report: Json  # the supervisor's last: cap, memory, peak, worker, started, time
    verdict: Json = field(default_factory=dict)

    @property
    def is_over(self) -> bool:
        return bool(self.verdict)


class Job:
    def __init__(self, path: Path) -> None:
        self.folder = JobFolder(path)
        self.manifest = self.folder.read_manifest()
        self._follower: Follower | None = None
        self._lock = threading.Lock()

    def start(self, request: Request, number: int = 1, on: Cluster | None = None) -> bool:
        """Start attempt `number`. If another kernel got there first, do nothing and return False."""
        attempt = self.folder.attempt(number)
        staged = Attempt(partial_name(attempt.path))
        threads = {
            "threads": request.threads or (on.threads if on else limits.cpus()),
            "threads_given": request.threads,
            "cluster": on and on.address,
        }
        with _writing(self.folder.path):
            try:
                staged.path.mkdir(parents=True)
                write_json(
                    staged.request, {**vars(request), **threads, "time": time.time()}, durable=bool(request.claim)
                )
                staged.path.rename(attempt.path)  # fails if the name is taken, so only one kernel succeeds
            except OSError:
                remove(staged.path)
                if attempt.path.exists():
                    return False
                raise
        if on:
            on.launch(attempt, holds_slot=not request.leads)
        else:
            with _writing(self.folder.path):
                launch(attempt)
        return True

    def request(self) -> Json:
        return read_json(self._newest().request)

    def standing(self) -> Standing:
        attempt = self._newest()
        report = read_json(attempt.status)
        if "verdict" not in report and not _is_supervised(attempt, report):
            report = read_json(attempt.status)  # it may have ended properly in between
            report.setdefault("verdict", _verdict_without_supervisor(attempt))
        if verdict := report.get("verdict"):
            return Standing(attempt, verdict["status"], report, verdict)
        return Standing(attempt, report.get("state", "queued"), report)

    def progress(self) -> Progress:
        with self._lock:
            self._follower = self._follower or Follower(self.folder)
            return _copy(self._follower.catch_up())

    def result(self) -> Json:
        return read_json(self._newest().outcome)["result"]

    def watch(self, timeout: float | None = None) -> Iterator[Standing]:
        """Yield the standing again and again until the job is over or the time is up."""
        started = time.monotonic()
        while True:
            standing = self.standing()
            yield standing
            waited = time.monotonic() - started
            if standing.is_over or (timeout is not None and waited >= timeout):
                return
            time.sleep(min(0.01 + waited / 50, 0.1))

    def wait(self, timeout: float | None = None) -> Standing:
        for standing in self.watch(timeout):
            last = standing
        return last

    def ask_to_stop(self) -> None:
        standing = self.standing()
        if not standing.is_over:
            with _writing(self.folder.path):
                standing.attempt.stop.touch()
                if self.request().get("cluster") and claim(standing.attempt):  # no task had got to it
                    write_json(standing.attempt.status, {"verdict": {"status": "stopped"}})

    def stop(self) -> None:
        self.ask_to_stop()
        standing = self.wait(STOP_SECONDS)
        if not standing.is_over:  # the supervisor itself is stuck; the worker ends with it
            launch = read_json(standing.attempt.launch)
            if launch and (supervisor := processes.find(launch)):
                processes.kill([supervisor])
            self.wait(STOP_SECONDS)

    def _newest(self) -> Attempt:
        attempts = self.folder.attempts()
        if not attempts:
            raise WorkbenchError(f"{self.folder.path} is gone: the run was deleted, or its folder was moved.")
        return attempts[-1]


@contextmanager
def new_job(area: str, kind: str, name: str) -> Iterator[Job]:
    """A job to put inputs into and start. If the block fails, nothing of it remains."""
    path = home.area(area) / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    manifest = {"format": FORMAT, "kind": kind, "name": name, "created": time.time()}
    try:
        with _writing(path.parent):
            path.mkdir()
            manifest["creator"] = processes.identify(os.getpid())
            write_json(JobFolder(path).manifest, manifest, durable=area == "runs")
            yield Job(path)
    except BaseException:
        remove(path)
        raise


def _copy(progress: Progress) -> Progress:
    """A copy that another thread's reading cannot change. Points are never altered, so they are shared."""
    curves = {name: list(curve) for name, curve in progress.curves.items()}
    return replace(deepcopy(replace(progress, curves={})), curves=curves)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write in {folder}: {error.strerror or error}. Make room there, or set WORKBENCH_HOME."
        ) from error


def claim(attempt: Attempt) -> bool:
    try:
        attempt.claim.mkdir()  # atomic on network file systems too
    except (FileExistsError, FileNotFoundError):
        return False
    return True


def launch(attempt: Attempt) -> None:
    supervisor = [sys.executable, "-P", "-m", "workbench.jobs.supervisor", str(attempt.path)]
    launcher = [sys.executable, "-I", "-S", detach.__file__, str(attempt.supervisor_log)]
    done = subprocess.run([*launcher, *supervisor], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise WorkbenchError(f"Could not start a supervisor:\n{done.stderr}")
    write_json(attempt.launch, processes.identify(int(done.stdout)))


def _is_supervised(attempt: Attempt, report: Json) -> bool:
    launch = read_json(attempt.launch)
    if launch and processes.is_local(launch):
        # A worker outlives its supervisor by an instant, and the attempt is over only when both are gone.
        return any(processes.find(identity) for identity in (launch, report.get("worker")) if identity)
    request = read_json(attempt.request)
    if request.get("cluster") and not attempt.claim.exists():
        return True  # it waits in Dask's queue
    last_sign = report.get("time") or (
        attempt.claim.stat().st_mtime if request.get("cluster") else request.get("time", 0)
    )
    return time.time() - last_sign < SILENCE_SECONDS


def _verdict_without_supervisor(attempt: Attempt) -> Json:
    if "result" in read_json(attempt.outcome):
        return {"status": "finished"}
    if attempt.stop.exists():
        return {"status": "stopped"}
    log = ""
    with suppress(OSError):
        log = tail(attempt.supervisor_log, 4000)
    return {"status": "failed", "cause": "lost", "log": log}
