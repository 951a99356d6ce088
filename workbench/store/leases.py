"""Let `wb.clean` know which imports and caches a process has open, in any kernel.

A lease is an empty file, `leases/PROCESS/AREA~NAME`. Taking one and cleaning share a lock, so a folder that still
exists once its lease is taken will stay. The leases of a process that has ended are ignored.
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

from workbench.store import areas
from workbench.store.files import remove

_LEASED_AREA = "|".join([*areas.REBUILDABLE, areas.CACHE])
LEASED = re.compile(rf"(?P<home>.*)/(?P<area>{_LEASED_AREA})/(?P<name>(?:[\w-]+-)?{areas.KEY_PATTERN})(?:[./].*)?")
CLEANING_SECONDS = 120  # how long to wait for the lock, which `wb.clean` holds while it works

_holders: Counter[Path] = Counter()  # for each lease file, how many times this process holds it
_owners: "weakref.WeakValueDictionary[int, object]" = weakref.WeakValueDictionary()
_guard = threading.RLock()


def hold(path: Path, owner: object = None) -> None:
    """Protect a path from cleaning for as long as `owner` lives or, without an owner, for as long as this process."""
    if owner is not None:
        _owners[id(owner)] = owner
    match = LEASED.fullmatch(path.as_posix())
    if not match:  # cleaning never removes it
        return
    home = Path(match["home"])
    lease = home / "leases" / process_name(os.getpid()) / f"{match['area']}~{match['name']}"
    with _guard:
        _holders[lease] += 1
    if not lease.exists() and home.is_dir():
        with suppress(OSError), locked(home):  # a home that cannot be written cannot be cleaned either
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
    """Return each process's leases, as names like "graphs/KEY". Processes on other hosts are assumed to be alive."""
    by_process = {}
    for folder in (home / "leases").glob("*@*/"):
        pid, _, host = folder.name.partition("@")
        if host == socket.gethostname() and pid.isdecimal() and not _is_alive(int(pid)):
            remove(folder)
        else:
            by_process[folder.name] = {lease.name.replace("~", "/") for lease in folder.glob("*")}
    return by_process


def process_name(pid: int) -> str:
    """Name a process by its pid and host. If the pid is reused, cleaning only keeps more than it had to."""
    return f"{pid}@{socket.gethostname()}"


def _is_alive(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
