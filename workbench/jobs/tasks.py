"""Jobs that a call waits for, such as an import or a save. They never queue, and leave no folder behind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench import home
from workbench.errors import Damaged, InputError, RunFailed, SpecError, WorkbenchError
from workbench.files import Json, partial_name, remove
from workbench.jobs import processes
from workbench.jobs.bars import wait_with_bar
from workbench.jobs.diagnosis import Circumstances, explain
from workbench.jobs.job import Job, Request, Standing, new_job
from workbench.jobs.liveness import original_of

OWN_ERRORS = {error.__name__: error for error in (Damaged, InputError, SpecError, WorkbenchError)}


@contextmanager
def errand(kind: str, subject: str) -> Iterator[Job]:
    """A job that is stopped and removed when the block ends, by an interrupt too."""
    sweep()
    with new_job("jobs", kind, subject) as job:
        pass
    try:
        yield job
    finally:
        discard(job)


def run_errand(kind: str, subject: str, request: Request, kept: str = "Nothing was changed.") -> Json:
    with errand(kind, subject) as job:
        job.start(request)
        return finish(job, kept)


def write_in_worker(kind: str, target: Path, params: Json) -> Path:
    """Have a worker write to `params["staged"]` and publish it as `target`."""
    staged = str(partial_name(target))
    request = Request({**params, "staged": staged, "target": str(target)}, scratch=[staged])
    run_errand(kind, f"The {kind}", request, f"Nothing was written to {target}.")
    return target


def finish(job: Job, kept: str, *, takes_memory: bool = False) -> Json:
    """Wait under a progress bar. Return the worker's result, or raise its error."""
    standing = wait_with_bar(job)
    if standing.status != "finished":
        raise failure(job, standing, kept, takes_memory=takes_memory)
    return job.result()


def failure(job: Job, standing: Standing, kept: str, *, takes_memory: bool = False) -> WorkbenchError:
    verdict, subject = standing.verdict, job.manifest["name"]
    if standing.status != "failed":
        return WorkbenchError(f"{subject} was stopped. {kept}")
    if verdict["cause"] in ("exception", "damaged") and verdict.get("error") in OWN_ERRORS:
        return OWN_ERRORS[verdict["error"]](verdict["message"])
    peak, cap = standing.report.get("peak", 0), standing.report.get("cap", 0)
    return RunFailed(explain(verdict, Circumstances(subject, kept, peak, cap, takes_memory=takes_memory)))


def discard(job: Job) -> None:
    if job.folder.attempts():
        with suppress(WorkbenchError):
            job.stop()
        with suppress(Damaged):  # the unfinished output of a copied job belongs to the original
            for path in [] if original_of(job.standing().attempt) else job.request()["scratch"]:
                remove(Path(path))
    remove(job.folder.path)


def sweep() -> None:
    """Clear away the errands of kernels that died, with any unfinished output."""
    for path in home.temporary_area("jobs").iterdir():
        with suppress(WorkbenchError, OSError):
            job = Job(path)
            creator = job.manifest["creator"]
            orphaned = processes.is_local(creator) and not processes.find(creator)
            if orphaned and (not job.folder.attempts() or job.standing().is_over):
                discard(job)
