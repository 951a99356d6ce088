"""Record which files the user's code writes. `workbench.functions.written_files` reads the record."""

import os
from pathlib import Path

from workbench.functions.worker.writes import hooks
from workbench.jobs.folder import Attempt

STARTUP = Path(__file__).with_name("startup")


def record(attempt: Attempt) -> None:
    """Start recording in this process, in those that it forks, and in every Python that it starts."""
    attempt.writes.touch()
    os.environ[hooks.JOURNAL_VARIABLE] = str(attempt.writes)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    hooks.install()
