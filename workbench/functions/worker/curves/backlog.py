"""Batch small pieces of work while they come fast. Several in a row cost half as much, since CPU caches are warm."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
BUSY_ITEMS_PER_SECOND = 40
BATCH_SIZE = 16
LONGEST_WAIT_SECONDS = 0.25


class Backlog(Generic[T]):
    """A queue that is drained after each item, or in batches if many items came in the last second."""

    def __init__(self, drain: Callable[[], None]) -> None:
        """`drain` must remove and process the `items`. It may be called from any thread."""
        self.items: deque[T] = deque()
        self._drain = drain
        self._second = 0
        self._items_this_second = 0
        self._is_busy = False
        self._has_timer = False
        self._drained_at = 0.0

    def add(self, item: T) -> None:
        self.items.append(item)
        now = time.monotonic()
        second = int(now)
        if second != self._second:
            self._is_busy = second == self._second + 1 and self._items_this_second >= BUSY_ITEMS_PER_SECOND
            self._second = second
            self._items_this_second = 0
        self._items_this_second += 1
        if not self._is_busy or len(self.items) >= BATCH_SIZE:
            self._drained_at = now
            self._drain()
        elif not self._has_timer:
            self._has_timer = True
            threading.Thread(target=self._drain_when_overdue, daemon=True).start()

    def _drain_when_overdue(self) -> None:
        while True:
            time.sleep(LONGEST_WAIT_SECONDS)
            if self.items and time.monotonic() > self._drained_at + LONGEST_WAIT_SECONDS:
                self._drain()
