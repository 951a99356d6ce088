"""An executor that runs a job in the caller's process, through the same folder, events and encoding as a worker.

It starts no launcher, supervisor or worker, so a test of parsing or arithmetic takes milliseconds. It protects nothing:
there is no queue, memory cap or stop request, and a job has ended by the time that `Job.start` returns. A request that
`needs_process` is the exception, and is launched as usual.
"""

import json
import os
import threading
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from workbench.jobs import calls, launching, limits, processes
from workbench.jobs.context import Context, Diverged
from workbench.jobs.diagnosis import Evidence, judge
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.remote import decode
from workbench.jobs.worker import server
from workbench.jobs.worker.errors import describe
from workbench.store.files import Json, read_json, remove, write_json


class InProcess:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # a process has one current Context, so the jobs of several threads take turns

    def launch(self, attempt: Attempt) -> None:
        request = attempt.read_request()
        if request["needs_process"]:
            launching.launch(attempt)
            return
        with self._lock:
            identity = processes.identify(os.getpid())
            cap = request["memory"] or limits.memory().available
            status = {"state": "running", "memory": 0, "peak": 0, "cap": cap, "started": time.time()}
            write_json(attempt.status, status | {"time": time.time(), "worker": identity})
            write_json(attempt.outcome, _outcome_of(attempt, request))
            for path in (*map(Path, request["scratch"]), *attempt.job.leftovers()):
                remove(path)
            outcome = read_json(attempt.outcome)
            verdict = judge(Evidence(exit_code=0 if "result" in outcome else 1, outcome=outcome))
            status |= {"state": "ended", "time": time.time(), "event_bytes": attempt.events.stat().st_size}
            write_json(attempt.status, status | {"verdict": verdict})

    def ask(self, query: Json) -> tuple[Json, memoryview]:
        with self._lock, TemporaryDirectory() as folder:
            attempt = JobFolder(Path(folder)).attempt(1)  # a query, too, runs within a job
            attempt.path.mkdir(parents=True)
            write_json(attempt.request, {"params": {}, "threads": limits.cpus()})
            with closing(Context(attempt)) as context, context:
                reply, *parts = server.answer(_through_json(query))
        return _through_json(reply), memoryview(bytearray().join(parts))


@calls.carry_out.implementation
def carry_out(attempt: Path) -> None:
    InProcess().launch(Attempt(attempt))


def _through_json(message: Json) -> Json:
    return json.loads(json.dumps(message))


def _outcome_of(attempt: Attempt, request: Json) -> Json:
    call = decode(request["call"])
    with (
        attempt.log.open("w", encoding="utf-8") as log,
        redirect_stdout(log),
        redirect_stderr(log),
        threadpool_limits(request["threads"]),  # which also undoes the limits that the job sets
        closing(Context(attempt)) as context,
        context,
    ):
        try:
            return {"result": resolve_name(call.function)(*call.args, **call.kwargs)}
        except (Exception, Diverged) as error:
            return describe(error)
