"""Notice a worker's signs of life in its files: output, events and steps. It reads little, however much they hold."""

from pathlib import Path
from typing import NamedTuple

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt
from workbench.jobs.health.losses import is_reinforcement
from workbench.jobs.metric_names import is_metric
from workbench.store.files import Json, stamp_of

PEEK_BYTES = 8192


class Sign(NamedTuple):
    is_alive: bool  # it has printed, reported or stepped
    has_trained: bool  # it has stepped, or given a metric


class Signs:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._stamps: dict[Path, list[int]] = {}
        self._events_read = 0
        self._epoch: object = None
        self.rounds = 0  # how often the epoch has changed; rows that have no epoch each count
        self.is_reinforcement = False

    def look(self) -> Sign:
        """Return what has happened since the last look."""
        attempt = self._attempt
        printed, reported, stepped = map(self._has_changed, (attempt.log, attempt.events, attempt.watched))
        rows = self._new_rows() if reported else []
        for row in rows:
            self.rounds += "epoch" not in row or row["epoch"] != self._epoch
            self._epoch = row.get("epoch")
            self.is_reinforcement |= any(map(is_reinforcement, row))
        return Sign(printed or reported or stepped, stepped or bool(rows))

    def _has_changed(self, path: Path) -> bool:
        try:
            stamp = stamp_of(path)
        except OSError:
            return False
        before, self._stamps[path] = self._stamps.get(path), stamp
        return stamp != before and stamp[1] > 0

    def _new_rows(self) -> list[Json]:
        """Return the latest of the new rows that hold a metric."""
        size = self._stamps[self._attempt.events][1]
        rows = []
        for events, offset in read_events(self._attempt.events, max(self._events_read, size - PEEK_BYTES)):
            rows += [event["row"] for event in events if event["kind"] in ("row", "captured")]
            self._events_read = offset
        return [row for row in rows if any(map(is_metric, row))]
