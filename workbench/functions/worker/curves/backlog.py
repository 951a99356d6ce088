"""Put off small pieces of work while they come fast. Several in a row cost half as much, since the caches are warm."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
BUSY_RATE, BATCH, LONGEST_WAIT = 40, 16, 0.25  # items a second; items; seconds


class Backlog(Generic[T]):
    def __init__(self, work_off: Callable[[], None]) -> None:
        """`work_off` takes the `items`, and may be called from any thread."""
        self.items, self._work_off = deque[T](), work_off
        self._second, self._count, self._is_busy = 0, 0, False
        self._is_watched, self._worked_at = False, 0.0

    def add(self, item: T) -> None:
        self.items.append(item)
        if (second := int(now := time.monotonic())) != self._second:
            self._is_busy = second == self._second + 1 and self._count >= BUSY_RATE
            self._second, self._count = second, 0
        self._count += 1
        if not self._is_busy or len(self.items) >= BATCH:
            self._worked_at = now
            self._work_off()
        elif not self._is_watched:
            self._is_watched = True
            threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(LONGEST_WAIT)
            if self.items and time.monotonic() > self._worked_at + LONGEST_WAIT:
                self._work_off()
