"""Stop pickling before it takes the kernel's last memory.

Large arrays are written in blocks and cost nothing. For all else, the pickler keeps a table of the objects that it has
seen, and with it each copy that was made on the way, until it is done.
"""

import array
from typing import Any

import numpy as np
import psutil

from workbench.jobs import processes, queries
from workbench.units import MB, show_bytes

BYTES_BETWEEN_CHECKS = 4 * MB  # memory is measured whenever about this much more has been pickled
TABLE_BYTES = 48  # for each object so far: what the pickler's table allocates when it next grows
OBJECT_BYTES = 256  # a generous guess, which only sets how often memory is measured
STORAGES = ("TypedStorage", "UntypedStorage")


class TooLarge(Exception):
    pass


class MemoryGuard:
    """`room` is the memory that pickling may take, by default what the kernel can spare."""

    def __init__(self, named: dict[str, Any], room: int | None = None) -> None:
        self._labels = {id(value): label for label, value in named.items()}
        self._label = "The input"  # the name of the value that is being pickled
        # `queries.room()` is a third of the free memory, so this is nine tenths of it: only the kernel makes copies.
        self._room = int(2.7 * queries.room()) if room is None else room
        self._process = psutil.Process()
        self._memory_at_start = processes.memory_of([self._process])
        self._object_count = 0
        self._bytes_since_check = 0
        self._large_seen: set[int] = set()

    def admit(self, value: Any) -> None:
        """Call this before each object is pickled. It raises TooLarge if there may be no room for that."""
        if value is None or type(value) in (int, float, bool):
            return
        self._label = self._labels.pop(id(value), self._label)
        copied = bytes_copied(value)
        if copied >= BYTES_BETWEEN_CHECKS:
            if id(value) in self._large_seen:
                copied = 0  # an object is pickled once, however often it is referred to
            self._large_seen.add(id(value))
        self._object_count += 1
        self._bytes_since_check += OBJECT_BYTES + copied
        if type(value) is bytes:
            self._bytes_since_check += len(value)
        if self._bytes_since_check >= BYTES_BETWEEN_CHECKS:
            self._bytes_since_check = 0
            self._check_memory(copied)

    def _check_memory(self, copied: int) -> None:
        growth = max(0, processes.memory_of([self._process]) - self._memory_at_start)
        need = growth + copied + min(TABLE_BYTES * self._object_count, 2 * growth)
        if need > self._room:
            raise TooLarge(
                f"Sending {self._label} to a worker would take at least {show_bytes(need)} more of the kernel's "
                f"memory, which can spare {show_bytes(self._room)}. Nothing was started. Load that data in the worker, "
                "from a file, or send it as NumPy arrays of numbers, which take no memory to send."
            )


def bytes_copied(value: Any) -> int:
    """Estimate what pickling this object allocates at once, apart from the objects in it."""
    if isinstance(value, str):
        return 0 if value.isascii() else 4 * len(value)
    if isinstance(value, np.ndarray):
        return 2 * value.nbytes
    if isinstance(value, array.array):
        return len(value) * value.itemsize
    if type(value).__name__ in STORAGES and type(value).__module__ == "torch.storage":
        # Saved into a buffer that grows. A view of a tensor brings all of its storage.
        return 2 * getattr(value, "_untyped_storage", value).nbytes()
    return 0
