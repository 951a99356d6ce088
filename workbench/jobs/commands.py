"""The files through which any kernel steers a live attempt. They lie in the run's `private` folder.

    pause           kernel: its presence asks the worker to hold between two steps
    NAME.ask        kernel: code to evaluate, or a learning rate to set
    NAME.taken      worker: the same file while it is carried out. Removing it, under either name, withdraws it
    NAME.stack      kernel: asks the supervisor for the stack
    NAME.reply      worker or supervisor. A value or an exception is pickled into the folder NAME.value
    patience.json   worker: how many `seconds` a kernel should wait for the end of a step, and `why` none may come

The kernel removes all files of its command when it is done with them.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.jobs import processes
from workbench.jobs.folder import Attempt
from workbench.store.files import Json, remove, write_json

PAUSE = "pause"
PATIENCE = "patience.json"


class Command:
    def __init__(self, file: Path) -> None:
        self.ask = file.with_suffix(".ask")
        self.taken = file.with_suffix(".taken")
        self.stack = file.with_suffix(".stack")
        self.reply = file.with_suffix(".reply")
        self.value = file.with_suffix(".value")

    def remove(self) -> None:
        for path in vars(self).values():
            remove(path)


def make_folder(attempt: Attempt) -> None:
    attempt.job.private.mkdir(mode=0o700, exist_ok=True)
    attempt.commands.mkdir(exist_ok=True)


def write(attempt: Attempt, file: Path, content: Json) -> None:
    with as_the_owner(attempt):
        make_folder(attempt)
        write_json(file, content | {"from": processes.identify(os.getpid())})


@contextmanager
def as_the_owner(attempt: Attempt) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkbenchError(
            f"Cannot write in {attempt.job.private}: {error.strerror}. Only a run's owner can look inside it or steer "
            "it, and that takes a little room on the disk."
        ) from error


@contextmanager
def sending(attempt: Attempt, content: Json | None) -> Iterator[Command]:
    """Send a command to the worker or, with no content, ask for the stack. It is withdrawn when the block ends."""
    command = Command(attempt.commands / f"{time.time_ns()}-{secrets.token_hex(4)}")
    try:
        write(attempt, command.ask if content else command.stack, content or {})
        yield command
    finally:
        command.remove()
