"""Decide when a job may start, and with how much memory.

Each supervisor keeps a ticket file in its host's queue folder. A run's ticket claims some memory. Runs start in order
of arrival, as soon as their claim fits beside the claims of those that are running. Other jobs (imports, maps, queries,
saves) start at once. The ticket of a dead supervisor is ignored, so the queue needs no process of its own.

The memory's `floor` is the bytes that must stay free on the machine. `kept_back` is the bytes that runs may not claim:
the floor, and room for the kernel and the other jobs. Both come from `limits.memory()`.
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
    """One supervisor's place in the queue. `claim` is in bytes. Unless it `queues`, it is admitted at once."""

    def __init__(self, home: Path, claim: int, *, queues: bool) -> None:
        self._folder = _queue_folder(home)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path = self._folder / f"{time.time_ns()}-{os.getpid()}.json"
        self._queues = queues
        self._content: Json = {"owner": processes.identify(os.getpid()), "claim": claim, "admitted": not queues}
        self._content["queue"] = str(self._folder.resolve())
        write_json(self._path, self._content)

    def try_to_enter(self) -> int | None:
        """Admit the job if its turn has come, and return the memory it may use. Return None if it must wait."""
        if not self._queues:
            memory = limits.memory()
            return max(memory.available - memory.floor, SMALLEST_CAP)
        from workbench.store.locking import Busy, locked

        with ExitStack() as stack:
            with suppress(Busy):  # the lock's holder is frozen, and must not block the queue
                stack.enter_context(locked(self._folder / "lock", LOCK_SECONDS))
            others = self._other_tickets()
            if any(path < self._path and _is_waiting(ticket) for path, ticket in others.items()):
                return None
            runs = [ticket for ticket in others.values() if ticket["admitted"] and ticket["claim"]]
            memory = limits.memory()
            claimed_but_unused = sum(max(0, ticket["claim"] - _memory_used(ticket)) for ticket in runs)
            spare = memory.available - memory.kept_back - claimed_but_unused
            if runs and self._content["claim"] > spare:
                return None
            self._content["admitted"] = True
            write_json(self._path, self._content)
        # A run that is alone may use the memory that is kept back, since waiting would free nothing.
        return max(spare, min(self._content["claim"], memory.available - memory.floor), SMALLEST_CAP)

    def is_largest(self, use: int) -> bool:
        """Return whether no other job holds more than `use` bytes. The largest job is stopped in a shortage."""
        return all(use >= _memory_used(ticket) for ticket in self._other_tickets().values())

    def leave(self) -> None:
        remove(self._path)

    def _other_tickets(self) -> dict[Path, Json]:
        return {path: ticket for path, ticket in _live_tickets(self._folder).items() if path != self._path}


def room_for_a_run(home: Path) -> int:
    """Return the memory that a run could have once the runs ahead of it are done."""
    memory = limits.memory()
    tickets = _live_tickets(_queue_folder(home))
    used_by_runs = sum(_memory_used(ticket) for ticket in tickets.values() if ticket["claim"])
    free = memory.available + used_by_runs
    return max(free - memory.kept_back, min(free - memory.floor, 4 * SMALLEST_CAP), 0)


def _queue_folder(home: Path) -> Path:
    return home / "queue" / socket.gethostname()


def _live_tickets(queue: Path) -> dict[Path, Json]:
    """Read the queue's tickets, and remove those whose supervisor is dead or that came with a copied home."""
    tickets = {}
    for path in queue.glob("[0-9]*.json"):
        ticket = read_json(path)
        this_queue = str(queue.resolve())
        is_copy = ticket.get("queue", this_queue) != this_queue
        if ticket and not is_copy and processes.find(ticket["owner"]):
            tickets[path] = ticket
        else:
            remove(path)
    return tickets


def _is_waiting(ticket: Json) -> bool:
    """Return whether later runs must wait behind this one. They need not if its supervisor is frozen."""
    if ticket["admitted"]:
        return False
    supervisor = processes.find(ticket["owner"])
    return supervisor is not None and not processes.is_frozen(supervisor)


def _memory_used(ticket: Json) -> int:
    supervisor = processes.find(ticket["owner"])
    return processes.memory_of(processes.descendants(supervisor)) if supervisor else 0
