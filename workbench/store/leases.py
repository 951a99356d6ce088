"""Let `wb.clean` know which imports and caches a process has open, in any kernel.

A lease is an empty file, `leases/PROCESS/AREA~NAME`. Taking one and cleaning exclude each other, so what is still there
once its lease is taken stays. Those of a process that has ended count for nothing.
"""

import os
import re
import socket
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.store.files import remove

LEASED = re.compile(r"(.*)/(graphs|sequences|datasets|models|cache)/((?:[\w-]+-)?[0-9a-f]{20})(?:[./].*)?")
CLEANING_SECONDS = 120

_holders: Counter[Path] = Counter()
_owners: "weakref.WeakValueDictionary[int, object]" = weakref.WeakValueDictionary()
_guard = threading.RLock()


def hold(path: Path, owner: object = None) -> None:
    """For as long as `owner` lives, or else this process. A path outside those areas needs none."""
    if owner is not None:
        _owners[id(owner)] = owner
    if not (inner := LEASED.fullmatch(path.as_posix())):
        return
    lease = Path(inner[1]) / "leases" / process_name(os.getpid()) / f"{inner[2]}~{inner[3]}"
    with _guard:
        _holders[lease] += 1
    if not lease.exists() and Path(inner[1]).is_dir():
        with suppress(OSError), locked(Path(inner[1])):  # a home that cannot be written cannot be cleaned either
            lease.parent.mkdir(exist_ok=True)
            lease.touch()
    if owner is not None:
        weakref.finalize(owner, _release, lease, os.getpid())


def has_handles() -> bool:
    """Whether this process has any data or model open, in a home or not."""
    return bool(_owners)


def _release(lease: Path, pid: int) -> None:
    with _guard:
        _holders[lease] -= 1
        if not _holders[lease] and pid == os.getpid():  # not in a forked child
            del _holders[lease]
            remove(lease)


@contextmanager
def locked(home: Path) -> Iterator[None]:
    from workbench.store import locking

    (home / "leases").mkdir(exist_ok=True)
    problem = f"Another process is cleaning {home}, or was frozen while it did. Try again once that has ended."
    with locking.locked(home / "leases" / ".lock", CLEANING_SECONDS, problem):
        yield


def held(home: Path) -> dict[str, set[str]]:
    """Names like "graphs/KEY", by the process that holds them. Another host's processes are taken to live."""
    found = {}
    for folder in (home / "leases").glob("*@*/"):
        pid, _, host = folder.name.partition("@")
        if host == socket.gethostname() and pid.isdecimal() and not _lives(int(pid)):
            remove(folder)
        else:
            found[folder.name] = {lease.name.replace("~", "/") for lease in folder.glob("*")}
    return found


def process_name(pid: int) -> str:
    """A pid that is reused only spares what could have gone."""
    return f"{pid}@{socket.gethostname()}"


def _lives(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
