"""Decide when a job may start, and with how much memory.

Each supervisor keeps a ticket in a folder of its host. Runs start in order of arrival, as soon as their
claim fits beside the claims of those at work. Other jobs (imports, maps, queries, saves) start at once.
The ticket of a dead supervisor counts for nothing, so the queue needs no process of its own.
"""

import os
import socket
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from workbench.jobs import limits, processes
from workbench.store.files import Json, read_json, remove, write_json
from workbench.units import MB

SMALLEST_CAP = 128 * MB
LOCK_SECONDS = 5


class Ticket:
    def __init__(self, home: Path, claim: int, *, queues: bool) -> None:
        self._folder = _queue(home)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path = self._folder / f"{time.time_ns()}-{os.getpid()}.json"
        self._queues = queues
        self._content: Json = {"owner": processes.identify(os.getpid()), "claim": claim, "admitted": not queues}
        self._content["queue"] = str(self._folder.resolve())
        write_json(self._path, self._content)

    def try_to_enter(self) -> int | None:
        """The memory that this job may use, or None if it must wait."""
        if not self._queues:
            memory = limits.memory()
            return max(memory.available - memory.floor, SMALLEST_CAP)
        from workbench.store.locking import Busy, locked

        with ExitStack() as stack:
            with suppress(Busy):  # its holder is frozen, and holds nobody up
                stack.enter_context(locked(self._folder / "lock", LOCK_SECONDS))
            others = self._others()
            if any(path < self._path and _is_waiting(ticket) for path, ticket in others.items()):
                return None
            runs = [ticket for ticket in others.values() if ticket["admitted"] and ticket["claim"]]
            memory = limits.memory()
            spare = memory.available - memory.kept_back - sum(max(0, t["claim"] - _use(t)) for t in runs)
            if runs and self._content["claim"] > spare:
                return None
            self._content["admitted"] = True
            write_json(self._path, self._content)
        # A run that is alone may eat into the room kept back, since waiting would free nothing.
        return max(spare, min(self._content["claim"], memory.available - memory.floor), SMALLEST_CAP)

    def is_largest(self, use: int) -> bool:
        """Whether this job holds more memory than any other, and so is the one to stop in a shortage."""
        return all(use >= _use(ticket) for ticket in self._others().values())

    def leave(self) -> None:
        remove(self._path)

    def _others(self) -> dict[Path, Json]:
        return {path: ticket for path, ticket in _tickets(self._folder).items() if path != self._path}


def room_for_a_run(home: Path) -> int:
    """The memory that a run could have once the runs ahead of it are done."""
    memory = limits.memory()
    free = memory.available + sum(_use(ticket) for ticket in _tickets(_queue(home)).values() if ticket["claim"])
    return max(free - memory.kept_back, min(free - memory.floor, 4 * SMALLEST_CAP), 0)


def _queue(home: Path) -> Path:
    return home / "queue" / socket.gethostname()


def _tickets(queue: Path) -> dict[Path, Json]:
    tickets = {}
    for path in queue.glob("[0-9]*.json"):
        ticket = read_json(path)
        is_copy = ticket.get("queue", here := str(queue.resolve())) != here
        if ticket and not is_copy and processes.find(ticket["owner"]):
            tickets[path] = ticket
        else:
            remove(path)
    return tickets


def _is_waiting(ticket: Json) -> bool:
    """One whose supervisor is frozen holds nobody up."""
    owner = None if ticket["admitted"] else processes.find(ticket["owner"])
    return bool(owner and not processes.is_frozen(owner))


def _use(ticket: Json) -> int:
    supervisor = processes.find(ticket["owner"])
    return processes.memory_of(processes.descendants(supervisor)) if supervisor else 0
