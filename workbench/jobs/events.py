"""The event stream: JSON Lines, one file for each attempt, of which readers take whole lines only."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.jobs.captured import CapturedRows
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.progress import Progress
from workbench.store.files import Json, read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

BLOCK_BYTES = 2**20
VALUES_AT_ONCE = 200_000
BYTES_PER_SUMMARY = 2**19  # of events, and at least four times the size of the summary itself


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[list[Json], int]]:
    """Batches of the events that there are now, from `offset` on, each with the offset that follows it."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        end, pieces = file.seek(0, os.SEEK_END), list[bytes]()
        file.seek(offset)
        # Not `readlines`: it gives a line that is still being written as two.
        while file.tell() < end and (block := file.read(BLOCK_BYTES)):
            whole, newline, rest = block.rpartition(b"\n")
            if newline:
                yield _parse(b"".join([*pieces, whole]).split(b"\n")), file.tell() - len(rest)
                pieces = []
            pieces.append(rest)


def _parse(lines: list[bytes]) -> list[Json]:
    try:
        events = json.loads(b"[%b]" % b",".join(lines))
    except ValueError:  # a power cut can leave a damaged line, and the others still count
        return [event for line in lines for event in _parse([line])] if len(lines) > 1 else []
    return [event for event in events if isinstance(event, dict) and "kind" in event]


class Follower:
    """Keeps a job's Progress up to date. When far behind it skips to the worker's summary, so it never takes long."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self.progress, self._attempt, self._offset = Progress(), 0, 0

    def catch_up(self) -> Progress:
        attempts = self._folder.attempts()
        if attempts and (attempts[-1].number > self._attempt or _size(attempts[-1]) > self._offset + BLOCK_BYTES):
            self._skip_ahead()
        for attempt in (attempt for attempt in attempts if attempt.number >= self._attempt):
            self._attempt, self._offset = attempt.number, self._offset if attempt.number == self._attempt else 0
            for events, self._offset in read_events(attempt.events, self._offset):  # noqa: B020
                for event in events:
                    self.progress.apply(event)
        return self.progress

    def _skip_ahead(self) -> None:
        with suppress(KeyError, TypeError):
            summary = read_json(self._folder.summary)
            if (position := (summary["attempt"], summary["offset"])) > (self._attempt, self._offset):
                self.progress, (self._attempt, self._offset) = Progress(**summary["progress"]), position


class EventWriter:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.progress = Follower(attempt.job).catch_up()
        self._file = attempt.events.open("ab")
        self._summary_is_due = BYTES_PER_SUMMARY

    def close(self) -> None:
        self._file.close()

    def write(self, event: Json) -> None:
        self._file.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self.progress.apply(event)
        if (offset := self._file.tell()) >= self._summary_is_due:
            summary = self._attempt.job.summary
            write_json(summary, {"attempt": self._attempt.number, "offset": offset, "progress": vars(self.progress)})
            self._summary_is_due = offset + max(BYTES_PER_SUMMARY, 4 * summary.stat().st_size)


def _size(attempt: Attempt) -> int:
    try:
        return attempt.events.stat().st_size
    except FileNotFoundError:
        return 0


def damaged_events(folder: JobFolder) -> Iterator[Path]:
    """The files of ended attempts that are shorter than their supervisor saw them, or have been zeroed in part."""
    for attempt in folder.attempts():
        if size := read_json(attempt.status).get("event_bytes"):
            if _size(attempt) < size:
                yield attempt.events
                continue
            with attempt.events.open("rb") as file:
                if any(b"\0" in block for block in iter(partial(file.read, BLOCK_BYTES), b"")):
                    yield attempt.events


def history_events(folder: JobFolder, kinds: tuple[str, ...] = ("row", "rewind")) -> Iterator[Json]:
    for attempt in folder.attempts():
        for events, _ in read_events(attempt.events):
            yield from (event for event in events if event["kind"] in kinds)


def read_history(folder: JobFolder) -> list[Json]:
    """Every reported row, except those that a resumed attempt went back behind."""
    rows: list[Json] = []
    for event in history_events(folder):
        if event["kind"] == "row":
            rows.append(event["row"])
        else:
            rows = [row for row in rows if row["epoch"] < event["epoch"]]
    return rows


def history_table(folder: JobFolder) -> "pd.DataFrame":
    """The same as a table. It is built in parts, since rows take ten times the memory as dicts."""
    import pandas as pd

    parts, rows, values, captured = list[pd.DataFrame](), list[Json](), 0, CapturedRows()
    for event in history_events(folder, ("row", "rewind", "captured", "forget")):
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
                if (values := values + len(event["row"])) >= VALUES_AT_ONCE:
                    parts, rows, values = [*parts, pd.DataFrame(rows)], [], 0
    if captured:
        return captured.table()
    if not (parts := [part for part in (*parts, pd.DataFrame(rows)) if len(part)]):
        return pd.DataFrame(columns=["epoch", "seconds", "loss"])
    return pd.concat(parts, ignore_index=True)
