"""The event stream: JSON Lines, one file for each attempt, of which readers take whole lines only."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from workbench.files import Json, read_json, write_json
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.progress import Progress

BLOCK_BYTES = 2**20
EVENTS_PER_SUMMARY = 10_000


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[list[Json], int]]:
    """Batches of events from `offset` on, each with the offset that follows it."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        rest = b""
        # Not `readlines`: it gives a line that is still being written as two.
        while block := file.read(BLOCK_BYTES):
            whole, newline, rest = (rest + block).rpartition(b"\n")
            offset += len(whole) + len(newline)
            yield _parse(whole.split(b"\n")), offset


def _parse(lines: list[bytes]) -> list[Json]:
    try:
        events = json.loads(b"[%b]" % b",".join(lines))
    except ValueError:  # a power cut can leave a damaged line, and the others still count
        return [event for line in lines for event in _parse([line])] if len(lines) > 1 else []
    return [event for event in events if isinstance(event, dict) and "kind" in event]


class Follower:
    """Keeps a job's Progress up to date. It starts from the worker's summary, so long runs open quickly."""

    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        try:
            summary = read_json(folder.summary)
            self.progress = Progress(**summary["progress"])
            self._attempt, self._offset = summary["attempt"], summary["offset"]
        except (KeyError, TypeError):
            self.progress, self._attempt, self._offset = Progress(), 1, 0

    def catch_up(self) -> Progress:
        while True:
            is_last = not self._folder.attempt(self._attempt + 1).path.exists()
            for events, self._offset in read_events(self._folder.attempt(self._attempt).events, self._offset):  # noqa: B020
                for event in events:
                    self.progress.apply(event)
            if is_last:
                return self.progress
            self._attempt, self._offset = self._attempt + 1, 0


class EventWriter:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.progress = Follower(attempt.job).catch_up()
        self._file = attempt.events.open("ab")
        self._count = 0

    def write(self, event: Json) -> None:
        self._file.write(json.dumps(event, separators=(",", ":")).encode() + b"\n")
        self._file.flush()
        self.progress.apply(event)
        self._count += 1
        if self._count % EVENTS_PER_SUMMARY == 0:
            position = {"attempt": self._attempt.number, "offset": self._file.tell()}
            write_json(self._attempt.job.summary, {**position, "progress": vars(self.progress)})


def read_history(folder: JobFolder) -> list[Json]:
    """Every reported row, except those that a resumed attempt went back behind."""
    rows: list[Json] = []
    for attempt in folder.attempts():
        for events, _ in read_events(attempt.events):
            for event in events:
                if event["kind"] == "row":
                    rows.append(event["row"])
                elif event["kind"] == "rewind":
                    rows = [row for row in rows if row["epoch"] < event["epoch"]]
    return rows
