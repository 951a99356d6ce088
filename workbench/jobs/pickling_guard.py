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

BYTES_BETWEEN_LOOKS = 4 * MB
TABLE_BYTES = 48  # for each object so far, when the table is next enlarged
OBJECT_BYTES = 256  # a generous guess, which only sets how often memory is measured
STORAGES = ("TypedStorage", "UntypedStorage")


class TooLarge(Exception):
    pass


class MemoryGuard:
    def __init__(self, named: dict[str, Any]) -> None:
        self._labels = {id(value): label for label, value in named.items()}
        self._label = "The input"
        self._room = int(2.7 * queries.room())  # nine tenths of what is free, since only the kernel makes copies
        self._process = psutil.Process()
        self._start = processes.memory_of([self._process])
        self._objects = self._bytes_since_look = 0
        self._large = set[int]()

    def admit(self, value: Any) -> None:
        """Call this before each object is pickled. It raises TooLarge if there may be no room for that."""
        if value is None or type(value) in (int, float, bool):
            return
        self._label = self._labels.pop(id(value), self._label)
        copied = _bytes_copied(value)
        if copied >= BYTES_BETWEEN_LOOKS:
            copied *= id(value) not in self._large  # an object is pickled once, however often it is referred to
            self._large.add(id(value))
        self._objects += 1
        self._bytes_since_look += OBJECT_BYTES + copied + (len(value) if type(value) is bytes else 0)
        if self._bytes_since_look >= BYTES_BETWEEN_LOOKS:
            self._bytes_since_look = 0
            self._look(copied)

    def _look(self, copied: int) -> None:
        growth = max(0, processes.memory_of([self._process]) - self._start)
        need = growth + copied + min(TABLE_BYTES * self._objects, 2 * growth)
        if need > self._room:
            raise TooLarge(
                f"Sending {self._label} to a worker would take at least {show_bytes(need)} more of the kernel's "
                f"memory, which can spare {show_bytes(self._room)}. Nothing was started. Load that data in the worker, "
                "from a file, or send it as NumPy arrays of numbers, which take no memory to send."
            )


def _bytes_copied(value: Any) -> int:
    """What pickling this object allocates at one stroke, apart from the objects in it."""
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
