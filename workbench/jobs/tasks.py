"""Jobs that a call waits for, such as an import or a save. They never queue, and leave no folder behind."""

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
from workbench.jobs.remote import Call, R
from workbench.store import home
from workbench.store.files import partial_name, remove

OWN_ERRORS = {error.__name__: error for error in (Damaged, InputError, SpecError, WorkbenchError)}


@contextmanager
def task(title: str) -> Iterator[Job]:
    """A job that is stopped and removed when the block ends, by an interrupt too."""
    remove_orphans()
    with new_job("task", title) as job:
        pass
    try:
        yield job
    finally:
        discard(job)


def run_task(title: str, call: Call[R], threads: int | None = None) -> R:
    with task(title) as job:
        job.start(Request(call, threads=threads))
        return finish(job, "Nothing was changed.")


def write_in_worker(title: str, target: Path, call: Callable[[Output], Call[None]], kept: str = "") -> Path:
    with task(title) as job:
        job.start(Request(call(output := Output(partial_name(target), target)), scratch=[str(output.staged)]))
        finish(job, kept or f"Nothing was written to {target}.")
    return target


def finish(job: Job, kept: str, *, takes_memory: bool = False) -> Any:
    """Wait under a progress bar. Return the worker's result, or raise its error."""
    state = wait_with_bar(job)
    if state.status != "finished":
        raise failure(job, state, kept, takes_memory=takes_memory)
    return job.result()


def failure(job: Job, state: State, kept: str, *, takes_memory: bool = False) -> WorkbenchError:
    verdict, subject = state.verdict, job.manifest["name"]
    if state.status != "failed":
        return WorkbenchError(f"{subject} was stopped. {kept}")
    if verdict["cause"] in ("exception", "damaged") and verdict.get("error") in OWN_ERRORS:
        return OWN_ERRORS[verdict["error"]](verdict["message"])
    peak, cap = state.report.get("peak", 0), state.report.get("cap", 0)
    return RunFailed(explain(verdict, Circumstances(subject, kept, peak, cap, takes_memory=takes_memory)))


def discard(job: Job) -> None:
    if job.folder.attempts():
        with suppress(WorkbenchError):
            job.stop()
        with suppress(Damaged):  # the unfinished output of a copied job belongs to the original
            for path in [] if original_of(job.state().attempt) else job.request()["scratch"]:
                remove(Path(path))
    remove(job.folder.path)


def remove_orphans() -> None:
    """Clear away the tasks of kernels that died, with any unfinished output."""
    for path in home.temporary_area("jobs").iterdir():
        with suppress(WorkbenchError, OSError):
            job = Job(path)
            creator = job.manifest["creator"]
            orphaned = processes.is_local(creator) and not processes.find(creator)
            if orphaned and (not job.folder.attempts() or job.state().is_over):
                discard(job)
