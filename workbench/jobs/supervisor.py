"""The process that stands between a kernel and a worker: `python -m workbench.jobs.supervisor ATTEMPT`.

    wait for admission -> start the worker -> watch memory and stop requests -> end its tree -> verdict

It is small and does no work of its own, so it outlives whatever happens to the worker. The verdict is
written last: once a job reads as ended, none of its workers is left.

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.

A job's ticket is its place in the queue for memory, and its `claim` is the bytes that it waits for. The machine's
`floor` is the bytes that must stay free. A job that `leads` has its work done by other jobs, as a sweep does.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from workbench.jobs import limits, processes, stacks
from workbench.jobs.admission import Ticket
from workbench.jobs.detach import without_redirector
from workbench.jobs.diagnosis import Evidence, judge
from workbench.jobs.folder import STORING_SECONDS, Attempt
from workbench.jobs.health.monitor import Monitor
from workbench.jobs.log import LogWriter
from workbench.jobs.open_files import OpenFiles
from workbench.store.files import FULL_DISK_ERRORS, Json, read_json, remove, replacing, tail, write_json
from workbench.store.home import compiled_code_folder
from workbench.units import GB

GRACE_SECONDS = 5.0  # between a stop request, or the worker's outcome, and the kill
HEARTBEAT_SECONDS = 0.5
FASTEST_GROWTH = 8 * GB  # per second: memory is read often enough to catch this in time
RESERVED_BYTES = 128 * 1024  # of disk, taken at the start for the outcome, and again for the verdict
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
PR_SET_CHILD_SUBREAPER = 36


def worker_defaults() -> dict[str, str]:
    """Return the environment variables that a worker gets unless the user has set them."""
    return {
        "NUMBA_CACHE_DIR": compiled_code_folder(),
        "GOMP_SPINCOUNT": "5000",  # by default torch's idle threads spin so long that a busy machine crawls
    }


class Supervisor:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.request = attempt.read_request()
        self.status: Json = {"state": "queued", "memory": 0, "peak": 0}
        self.evidence = Evidence()
        self.tree: set[psutil.Process] = set()  # the worker and its descendants
        self.monitor: Monitor | None = None

    def run(self) -> None:
        try:
            for path in (self.attempt.reserve, self.attempt.outcome):
                path.write_bytes(b" " * RESERVED_BYTES)
            self.supervise()
        except OSError as error:
            self.evidence.outcome = {"error": "OSError", "errno": error.errno, "message": str(error)}
        self.conclude()

    def supervise(self) -> None:
        """Wait in the queue, and then run the worker."""
        home = self.attempt.job.path.parent.parent
        ticket = Ticket(home, self.request["claim"], queues=self.request["claim"] > 0)
        try:
            spare = ticket.try_to_enter()  # the bytes that the job may use, or None while it must wait
            while spare is None:
                self.beat(waiting=True)
                if self.stop_is_wanted():
                    return
                time.sleep(0.2)
                spare = ticket.try_to_enter()
            self.status["cap"] = self.request["memory"] or spare
            self.work(ticket)
        finally:
            ticket.leave()

    def work(self, ticket: Ticket) -> None:
        """Start the worker, watch it to its end, and collect the evidence of how it ended."""
        oom_kills = limits.oom_kills()
        log = LogWriter(self.attempt.log)
        worker = self.start_worker()
        reader = threading.Thread(target=log.drain, args=(worker.stdout,), daemon=True)
        try:
            reader.start()
            stacks.serve(self.attempt, worker.pid)
            self.beat(state="running", waiting=False, worker=processes.identify(worker.pid), started=time.time())
            is_a_run = self.attempt.job.path.parent.name == "runs"
            if is_a_run:
                self.monitor = Monitor(self.attempt, worker.pid, self.status, lambda: self.tree)
                self.monitor.is_judging = not self.request["leads"]
            self.watch(worker, ticket)
        finally:
            self.end_tree(worker)
        if self.monitor:
            self.evidence.leak = self.monitor.close(is_short_of_memory=bool(self.evidence.shortage))
        reader.join(GRACE_SECONDS)
        self.evidence.log = log.last_words()
        self.evidence.exit_code = worker.returncode
        self.evidence.system_killed = limits.oom_kills() > oom_kills
        self.evidence.outcome = read_json(self.attempt.outcome)

    def start_worker(self) -> subprocess.Popen[bytes]:
        if sys.platform == "linux" and not self.request["leads"]:  # adopt its orphans, so none escapes the cap
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        added = self.attempt.job.read_environment()
        added.pop("PYTHONPATH", None)  # the worker sets it once it has imported the workbench
        os.environ.update(added)  # here too, so that the log hides the secrets among them
        environment = {
            **worker_defaults(),
            **os.environ,
            **dict.fromkeys(THREAD_VARIABLES, str(self.request["threads"])),
            **added,
            "WORKBENCH_HOME": str(self.attempt.job.path.parent.parent),
            "PYTHONIOENCODING": "utf-8",
            "MPLBACKEND": "agg",
        }
        command = [sys.executable, "-P", "-u", "-m", "workbench.worker", str(self.attempt.path)]
        command, variables = without_redirector(command, sys.platform)
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,  # nothing is written to it: the worker ends when it closes, which is when we die
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment | variables,
            process_group=None if sys.platform == "win32" else 0,
        )

    def watch(self, worker: subprocess.Popen[bytes], ticket: Ticket) -> None:
        """Return when the worker has exited or must be killed: it is short of memory, or its grace period is over."""
        next_beat = 0.0
        ending_since = float("inf")  # when a stop was asked for, or the worker wrote its outcome
        waker = processes.Waker(worker.pid)
        open_files = OpenFiles(self.attempt)
        while worker.poll() is None:
            now = time.monotonic()
            if now >= ending_since + GRACE_SECONDS and not self.may_go_on_storing(now - ending_since):
                return
            beat_is_due = now >= next_beat
            self.find_tree(thoroughly=beat_is_due)
            headroom = self.measure(ticket, exact=beat_is_due)
            if self.evidence.shortage:
                return
            if beat_is_due:
                next_beat = now + HEARTBEAT_SECONDS
                self.beat(frozen=waker.check())
                open_files.record(process.pid for process in self.tree)
                if self.stop_is_wanted() or read_json(self.attempt.outcome):
                    ending_since = min(ending_since, now)
                    if self.monitor:
                        self.monitor.is_judging = False
            with suppress(subprocess.TimeoutExpired):
                worker.wait(min(max(headroom / FASTEST_GROWTH, 0.005), 0.25))

    def may_go_on_storing(self, seconds: float) -> bool:
        """Return whether the worker is storing the user's variables, and still has time for that."""
        return seconds < STORING_SECONDS and self.attempt.storing.exists()

    def find_tree(self, *, thoroughly: bool) -> None:
        """Update the set of processes that are measured, and killed in the end.

        Searching all processes is slow on a busy host, so between heartbeats it is done only near the cap. A job that
        leads other jobs has only its worker in the set.
        """
        if self.request["leads"]:
            self.tree = self.tree or set(psutil.Process().children())
        elif thoroughly or self.status["cap"] - self.status["memory"] < FASTEST_GROWTH * HEARTBEAT_SECONDS / 4:
            known = {process for process in self.tree if processes.is_running(process)}
            self.tree = known | set(processes.descendants(psutil.Process()))

    def measure(self, ticket: Ticket, *, exact: bool) -> int:
        """Record the tree's memory, note any shortage, and return how many bytes are left before one."""
        cap = self.status["cap"]
        machine = limits.memory()
        used = processes.memory_of(self.tree)
        may_overcount = len(self.tree) > 1  # the quick sum counts a shared page once for each process
        if may_overcount and (exact or used > cap):
            used = processes.memory_of(self.tree, exact=True)
            may_overcount = False
        if used and not may_overcount:
            self.status.update(memory=used, peak=max(used, self.status["peak"]))
        if used > cap:
            self.evidence.shortage = "cap"
        elif machine.available < machine.floor and ticket.is_largest(used):
            self.evidence.shortage = "machine"
        return min(cap - used, machine.available - machine.floor)

    def stop_is_wanted(self) -> bool:
        """Note and return whether a stop was requested, or the job's folder has been removed."""
        self.evidence.stop_requested = self.attempt.stop.exists() or not self.attempt.path.exists()
        return self.evidence.stop_requested

    def end_tree(self, worker: subprocess.Popen[bytes]) -> None:
        """Kill the worker and its descendants, searching again for any that were started meanwhile."""
        worker.kill()
        for _ in range(200):
            self.find_tree(thoroughly=True)
            alive = [process for process in self.tree if processes.is_running(process)]
            if not alive:
                break
            processes.kill(alive)
            time.sleep(0.01)
        worker.wait()
        psutil.wait_procs(self.tree, timeout=0)

    def beat(self, **changes: object) -> None:
        """Write a heartbeat: the status with these changes, and the current time."""
        self.status.update(changes, time=time.time())
        with suppress(OSError):  # a full disk must not end the watch
            write_json(self.attempt.status, self.status)

    def conclude(self) -> None:
        """Collect the last evidence, remove unfinished output, and write the verdict."""
        self.stop_is_wanted()  # which updates the evidence
        scratch = [Path(path) for path in self.request["scratch"]]
        for folder in (self.attempt.path, *(path.parent for path in scratch)):
            with suppress(OSError):
                self.evidence.free_disk[str(folder)] = shutil.disk_usage(folder).free
        self.evidence.stack = tail(self.attempt.fault, 20_000)
        for path in (*scratch, *self.attempt.job.leftovers(), self.attempt.reserve):
            remove(path)
        # Give back the space that was reserved for the outcome. Truncating it in place could show zeros to a reader.
        with suppress(OSError), replacing(self.attempt.outcome) as trimmed:
            trimmed.write_bytes(self.attempt.outcome.read_bytes().rstrip())
        with suppress(OSError):
            self.status["event_bytes"] = self.attempt.events.stat().st_size
        self.status.update(state="ended", time=time.time(), memory=0, verdict=judge(self.evidence))
        try:
            write_json(self.attempt.status, self.status, durable=self.request["claim"] > 0)
        except OSError as error:
            if error.errno in FULL_DISK_ERRORS:
                self.attempt.supervisor_log.replace(self.attempt.disk_full)  # a rename needs no room at all


if __name__ == "__main__":
    Supervisor(Attempt(Path(sys.argv[1]))).run()
