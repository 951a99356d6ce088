"""Run tasks: jobs that a call waits for, such as an import or a save. They never queue, and leave no folder behind.

A verdict is the record of how an attempt ended: its status and, if it failed, the cause.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from workbench.errors import Damaged, InputError, RunFailed, SpecError, WorkbenchError
from workbench.jobs import processes
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.calls import Output
from workbench.jobs.diagnosis import Circumstances, explain
from workbench.jobs.job import Job, Request, State, new_job
from workbench.jobs.liveness import original_of
from workbench.jobs.remote import Call, R, decode
from workbench.store import home
from workbench.store.files import Json, partial_name, remove

# When a worker raises one of these, the kernel raises it again, with the same message.
OWN_ERRORS = {error.__name__: error for error in (Damaged, InputError, SpecError, WorkbenchError)}


@contextmanager
def task(title: str) -> Iterator[Job]:
    """Yield a new job that is stopped and removed when the block ends, even by an interrupt."""
    remove_orphans()
    with new_job("task", title) as job:
        pass
    try:
        yield job
    finally:
        discard(job)


def run_task(title: str, call: Call[R], threads: int | None = None) -> R:
    """Make the call in a worker of its own, and return its result."""
    with task(title) as job:
        job.start(Request(call, threads=threads))
        return finish(job, "Nothing was changed.")


def write_in_worker(title: str, target: Path, call: Callable[[Output], Call[None]], kept: str = "") -> Path:
    """Have a worker write `target`. `call` makes the call from the Output. `kept` is as for `finish`."""
    with task(title) as job:
        output = Output(partial_name(target), target)
        job.start(Request(call(output), scratch=[str(output.staged)]))
        finish(job, kept or f"Nothing was written to {target}.")
    return target


def finish(job: Job, kept: str, *, takes_memory: bool = False) -> Any:
    """Wait under a progress bar. Return the worker's result, or raise its error.

    `kept` is a sentence for that error, which says what survives. `takes_memory` says whether the user's call has a
    `memory=` argument, which the error may then suggest.
    """
    state = wait_with_bar(job)
    if state.status != "finished":
        raise failure(job, state, kept, takes_memory=takes_memory)
    return job.result()


def failure(job: Job, state: State, kept: str, *, takes_memory: bool = False) -> WorkbenchError:
    """Return the error to raise for a job that did not finish."""
    verdict = state.verdict
    subject = job.manifest["name"]
    if state.status != "failed":
        return WorkbenchError(f"{subject} was stopped. {kept}")
    if verdict["cause"] in ("exception", "damaged") and (error := own_error(verdict)):
        return error
    peak = state.report.get("peak", 0)
    cap = state.report.get("cap", 0)
    return RunFailed(explain(verdict, Circumstances(subject, kept, peak, cap, takes_memory=takes_memory)))


def own_error(record: Json) -> WorkbenchError | None:
    """Return the error that a worker raised on purpose, from its record of it, or None for any other error."""
    if "whole_error" in record:
        return decode(record["whole_error"])
    if record.get("error") in OWN_ERRORS:
        return OWN_ERRORS[record["error"]](record["message"])
    return None


def discard(job: Job) -> None:
    """Stop the job, and remove its folder and its unfinished output."""
    if job.folder.attempts():
        with suppress(WorkbenchError):
            job.stop()
        with suppress(Damaged):
            if not original_of(job.state().attempt):  # the unfinished output of a copied job belongs to the original
                for path in job.request()["scratch"]:
                    remove(Path(path))
    remove(job.folder.path)


def remove_orphans() -> None:
    """Remove the tasks of kernels that died, with any unfinished output."""
    for path in home.temporary_area("jobs").iterdir():
        with suppress(WorkbenchError, OSError):
            job = Job(path)
            creator = job.manifest["creator"]
            orphaned = processes.is_local(creator) and not processes.find(creator)
            if orphaned and (not job.folder.attempts() or job.state().is_over):
                discard(job)
