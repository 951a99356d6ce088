"""Read the pace of a torch loop, and the findings that its worker has made.

An attempt's file `watched` gets a row about every second in which there was a step. Each has the findings of its time.
"""

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.health.finding import Finding
from workbench.store.files import Json

PACE = ("time", "seconds", "step", "steps_per_second", "waiting", "lr")


def pace(folder: JobFolder) -> list[Json]:
    """Return the rows of all attempts, with the keys in `PACE`. Each attempt counts its steps from 0."""
    return [{key: row[key] for key in PACE} for attempt in folder.attempts() for row in _rows(attempt)]


def findings(folder: JobFolder) -> list[Finding]:
    """Return what was wrong at the latest attempt's last step."""
    rows = [row for attempt in folder.attempts()[-1:] for row in _rows(attempt)]
    return [Finding(kind, message) for kind, message in rows[-1]["findings"].items()] if rows else []


def _rows(attempt: Attempt) -> list[Json]:
    events = (event for events, _ in read_events(attempt.watched) for event in events)
    return [event for event in events if event.keys() >= {*PACE, "findings"}]
