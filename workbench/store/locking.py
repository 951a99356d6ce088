"""Locks on files, with a limit to the wait. Some network file systems have no `flock`, and there nothing is locked."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from workbench.errors import WorkbenchError

UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class Busy(WorkbenchError):
    """Another process has held a lock for all of the time that was allowed."""


def take(path: Path, seconds: float, problem: str = "") -> FileLock | None:
    """Lock a file until the lock is released or garbage-collected. Return None where files cannot be locked.

    After `seconds` of waiting, raise Busy with the message `problem`.
    """
    if not _can_lock(path):  # filelock would fall back on a marker, which a process that dies leaves for ever
        return None
    lock = FileLock(path)
    try:
        lock.acquire(seconds)
    except Timeout:
        raise Busy(problem) from None
    return lock


@contextmanager
def locked(path: Path, seconds: float, problem: str = "") -> Iterator[None]:
    lock = take(path, seconds, problem)
    try:
        yield
    finally:
        if lock:
            lock.release()


def _can_lock(path: Path) -> bool:
    if sys.platform != "win32":
        import fcntl

        with path.open("ab") as file:
            try:
                fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                return error.errno not in UNSUPPORTED
    return True
