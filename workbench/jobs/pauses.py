"""Record and read when an attempt was held between two steps: by a pause, or for as long as an eval took.

Times are by `time.time` on the worker's host, as are those of its supervisor.
"""

import json
import math
import time
from contextlib import suppress

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt
from workbench.store.files import Json


def record(attempt: Attempt, kind: str) -> None:
    """Note that the worker is "held" or "released" from now on."""
    with suppress(OSError), attempt.pauses.open("a") as file:
        file.write(json.dumps({"kind": kind, "time": time.time()}) + "\n")


def intervals(attempt: Attempt) -> list[tuple[float, float]]:
    """Return the start and end of each hold. One that has not ended ends at infinity."""
    found: list[tuple[float, float]] = []
    for events, _ in read_events(attempt.pauses):
        for event in events:
            if event["kind"] == "held":
                found.append((event["time"], math.inf))
            elif found:
                found[-1] = (found[-1][0], event["time"])
    return found


def is_held(attempt: Attempt) -> bool:
    return any(end == math.inf for _, end in intervals(attempt)[-1:])


def seconds_held(attempt: Attempt, since: float, until: float) -> float:
    return sum(max(0.0, min(end, until) - max(start, since)) for start, end in intervals(attempt))


def seconds_at_work(attempt: Attempt, report: Json) -> float:
    """Return for how long the worker has lived, without its holds. `report` is the supervisor's latest status."""
    if "started" not in report:
        return 0.0
    started, now = report["started"], report["time"]
    return now - started - seconds_held(attempt, started, now)
