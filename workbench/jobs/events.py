"""The event stream: JSON Lines, one file for each attempt, of which readers take complete lines only.

A summary is the worker's snapshot of the Progress at some offset, which saves readers from replaying earlier events.
The history is built from four kinds of event:

    row        the metrics that were reported for an epoch or step
    rewind     drop the rows from this `epoch` on, since a resumed attempt trains those epochs again
    captured   metrics that were parsed from what a function printed
    forget     drop all that was captured so far
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.jobs.captured import CapturedRows
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.progress import Progress
from workbench.store.files import Json, read_json, write_json
from workbench.store.old_events import upgrade_event, upgrade_summary

if TYPE_CHECKING:
    import pandas as pd

HISTORY_KINDS = ("row", "rewind", "captured", "forget")
BLOCK_BYTES = 2**20
VALUES_AT_ONCE = 200_000  # how many values of a history are held as dicts before they become a DataFrame
BYTES_PER_SUMMARY = 2**19  # of events between two summaries; more if that is under four times a summary's size


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[list[Json], int]]:
    """Yield the events that the file has now, from `offset` on, in batches. Each comes with the offset after it."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(offset)
        unfinished: list[bytes] = []  # the pieces of a line whose end has not been read yet
        # Not `readlines`: it gives a line that is still being written as two.
        while file.tell() < end:
            block = file.read(BLOCK_BYTES)
            if not block:
                break
            complete, newline, rest = block.rpartition(b"\n")
            if newline:
                lines = b"".join([*unfinished, complete]).split(b"\n")
                yield _parse(lines), file.tell() - len(rest)
                unfinished = []
            unfinished.append(rest)


def _parse(lines: list[bytes]) -> list[Json]:
    try:
        events = json.loads(b"[%b]" % b",".join(lines))
    except ValueError:  # a power cut can leave a damaged line, and the others still count
        if len(lines) <= 1:
            return []
        return [event for line in lines for event in _parse([line])]
    return [event for event in events if isinstance(event, dict) and "kind" in event]


class Follower:
    """Keeps a job's Progress up to date. When far behind it skips to the worker's summary, so it never takes long."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self.progress = Progress()
        self._attempt = 0  # the number of the attempt whose events were read last
        self._offset = 0  # in that attempt's file

    def catch_up(self) -> Progress:
        attempts = self._folder.attempts()
        if attempts and self._is_far_behind(attempts[-1]):
            self._skip_to_summary()
        for attempt in attempts:
            if attempt.number < self._attempt:
                continue
            if attempt.number > self._attempt:
                self._attempt, self._offset = attempt.number, 0
            for events, offset in read_events(attempt.events, self._offset):
                self._offset = offset
                for event in events:
                    self.progress.apply(upgrade_event(event, self.progress.panel))
        return self.progress

    def _is_far_behind(self, newest: Attempt) -> bool:
        return newest.number > self._attempt or _size(newest) > self._offset + BLOCK_BYTES

    def _skip_to_summary(self) -> None:
        """Take the worker's summary if it is ahead. One that is missing or malformed is ignored: it is only a cache."""
        with suppress(AttributeError, KeyError, TypeError):
            summary = read_json(self._folder.summary)
            position = (summary["attempt"], summary["offset"])
            if position > (self._attempt, self._offset):
                self.progress = Progress(**upgrade_summary(summary["progress"]))
                self._attempt, self._offset = position


class EventWriter:
    """Appends a worker's events to its attempt's file, and now and then stores the Progress as a summary."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.progress = Follower(attempt.job).catch_up()
        self._file = attempt.events.open("ab")
        self._next_summary_offset = BYTES_PER_SUMMARY

    def close(self) -> None:
        self._file.close()

    def write(self, event: Json) -> None:
        self._file.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self.progress.apply(event)
        offset = self._file.tell()
        if offset >= self._next_summary_offset:
            summary = self._attempt.job.summary
            write_json(summary, {"attempt": self._attempt.number, "offset": offset, "progress": vars(self.progress)})
            self._next_summary_offset = offset + max(BYTES_PER_SUMMARY, 4 * summary.stat().st_size)


def _size(attempt: Attempt) -> int:
    try:
        return attempt.events.stat().st_size
    except FileNotFoundError:
        return 0


def damaged_events(folder: JobFolder) -> Iterator[Path]:
    """Yield the event files of ended attempts that are truncated, or have been overwritten with zeros in part."""
    for attempt in folder.attempts():
        if size := read_json(attempt.status).get("event_bytes"):
            if _size(attempt) < size:
                yield attempt.events
                continue
            with attempt.events.open("rb") as file:
                if any(b"\0" in block for block in iter(partial(file.read, BLOCK_BYTES), b"")):
                    yield attempt.events


def history_events(folder: JobFolder, kinds: tuple[str, ...] = ("row", "rewind")) -> Iterator[Json]:
    """Yield the events of these kinds from all attempts, in order."""
    for attempt in folder.attempts():
        for events, _ in read_events(attempt.events):
            yield from (event for event in events if event["kind"] in kinds)


def read_history(folder: JobFolder) -> list[Json]:
    """Return every reported row, except those that a resumed attempt took back."""
    rows: list[Json] = []
    for event in history_events(folder):
        if event["kind"] == "row":
            rows.append(event["row"])
        else:
            rows = [row for row in rows if row["epoch"] < event["epoch"]]
    return rows


def history_table(folder: JobFolder) -> "pd.DataFrame":
    return table_of(history_events(folder, HISTORY_KINDS))


def table_of(events: Iterable[Json]) -> "pd.DataFrame":
    """Return the history in these events. It is built in parts, since rows take ten times the memory as dicts."""
    import pandas as pd

    parts: list[pd.DataFrame] = []
    rows: list[Json] = []  # those that are not in a part yet
    values_in_rows = 0
    captured = CapturedRows()
    for event in events:
        match event["kind"]:
            case "rewind":
                parts = [part[part["epoch"] < event["epoch"]] for part in parts]
                rows = [row for row in rows if row["epoch"] < event["epoch"]]
            case "captured":
                captured.add(event)
            case "forget":
                captured = CapturedRows()
            case "row":
                rows.append(event["row"])
                values_in_rows += len(event["row"])
                if values_in_rows >= VALUES_AT_ONCE:
                    parts.append(pd.DataFrame(rows))
                    rows = []
                    values_in_rows = 0
    if captured:
        return captured.table()
    parts = [part for part in (*parts, pd.DataFrame(rows)) if len(part)]
    if not parts:
        return pd.DataFrame(columns=["epoch", "seconds", "loss"])
    return pd.concat(parts, ignore_index=True)
