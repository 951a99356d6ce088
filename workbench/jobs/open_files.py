"""Add the files that a worker's processes have open for writing to its journal of writes.

The supervisor calls this at each heartbeat. It finds slow or lasting writes by native code, which no hook in the worker
sees. It reads only /proc, so a file system that hangs cannot hold up the supervisor, and other systems give nothing.
"""

import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from workbench.jobs.folder import Attempt

MOST_DESCRIPTORS = 2000  # to look at in one heartbeat


class OpenFiles:
    def __init__(self, attempt: Attempt) -> None:
        self._journal = attempt.writes
        self._passed_over = ("/dev/", "/proc/", "/memfd:", f"{attempt.job.path}/")
        self._recorded: set[str] = set()

    def record(self, pids: Iterable[int]) -> None:
        """Record the files that are new, if the worker keeps a journal."""
        if not self._journal.exists():
            return
        for link in islice(_descriptors(pids), MOST_DESCRIPTORS):
            with suppress(OSError):  # it was closed meanwhile
                self._record_if_writable(link)

    def _record_if_writable(self, link: Path) -> None:
        path = str(link.readlink())
        is_new_file = path.startswith("/") and not path.startswith(self._passed_over) and path not in self._recorded
        if not is_new_file or path.endswith(" (deleted)") or not link.lstat().st_mode & stat.S_IWUSR:
            return
        flags = int((link.parent.with_name("fdinfo") / link.name).read_text().split()[3], 8)
        if str(link.readlink()) == path:  # the descriptor has not been reused
            self._recorded.add(path)
            event = {"kind": "appended" if flags & os.O_APPEND else "written", "path": path}
            with self._journal.open("ab", buffering=0) as journal:
                journal.write(json.dumps(event).encode() + b"\n")


def _descriptors(pids: Iterable[int]) -> Iterator[Path]:
    for pid in pids:
        with suppress(OSError):
            yield from Path(f"/proc/{pid}/fd").iterdir()
