"""Rename a run's folder before it is deleted, so that nobody lists a half-deleted run."""

import time
from contextlib import suppress
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.jobs import queries
from workbench.jobs.folder import JobFolder
from workbench.store.files import partial_name, remove

CLOSING_SECONDS = 5


def set_aside(job: JobFolder) -> Path:
    """Give the job's folder a hidden name, and return its new path.

    Windows refuses that while any file in it is open. So between tries, this closes our query worker, and removes the
    file that keeps alive the job that lays out the run's map.
    """
    deadline = time.monotonic() + CLOSING_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return job.path.rename(partial_name(job.path))
        queries.worker.close()
        remove(job.watched)
        time.sleep(0.05)
    raise WorkbenchError(
        f"{job.path} cannot be deleted: a file in it is open, or you may not write there. Close its maps and any other "
        "kernel that uses it, and try again. The run is still intact."
    )
