"""Record what a run uses, in a file of bounded size, and read it as a table.

A record covers the time from `since` to `time`. It has the mean use of CPU and GPU, and the most memory.
"""

import json
import math
from bisect import bisect_left
from contextlib import suppress
from typing import TYPE_CHECKING

from workbench.jobs.events import read_events
from workbench.jobs.folder import Attempt, JobFolder
from workbench.jobs.health import training
from workbench.store.files import Json, replacing

if TYPE_CHECKING:
    import pandas as pd

MOST_RECORDS = 1000  # of an attempt; beyond that, neighbours are merged
MEANS = ("cpu", "gpu")
PEAKS = ("memory", "gpu_memory")
PACE = ("steps_per_second", "waiting_for_data")
COLUMNS = ("seconds", "attempt", "cpu", "memory", "gpu", "gpu_memory", *PACE)


class UsageWriter:
    def __init__(self, attempt: Attempt) -> None:
        self._path = attempt.usage
        self._records: list[Json] = []
        self._samples: list[Json] = []  # those that are in no record yet
        self._samples_per_record = 1

    def add(self, sample: Json) -> None:
        self._samples.append(sample)
        if len(self._samples) >= self._samples_per_record:
            self.flush()

    def flush(self) -> None:
        if not self._samples:
            return
        self._records.append(_merged(self._samples))
        self._samples = []
        with suppress(OSError):  # on a full disk
            if len(self._records) < MOST_RECORDS:
                with self._path.open("a") as file:
                    file.write(_line(self._records[-1]))
                return
            self._records = [_merged(self._records[first : first + 2]) for first in range(0, MOST_RECORDS, 2)]
            self._samples_per_record *= 2
            with replacing(self._path) as partial:
                partial.write_text("".join(map(_line, self._records)))


def _merged(records: list[Json]) -> Json:
    merged = {"since": records[0]["since"], "time": records[-1]["time"]}
    for name in (*MEANS, *PEAKS):
        known = [record for record in records if name in record]
        weights = [max(record["time"] - record["since"], 1e-3) for record in known]
        if known and name in MEANS:
            merged[name] = sum(one[name] * weight for one, weight in zip(known, weights, strict=True)) / sum(weights)
        elif known:
            merged[name] = max(record[name] for record in known)
    return merged


def _line(record: Json) -> str:
    return json.dumps({"kind": "usage", **{name: round(value, 3) for name, value in record.items()}}) + "\n"


def table(folder: JobFolder) -> "pd.DataFrame":
    """Return the usage of all attempts. The seconds count on from one attempt to the next."""
    import pandas as pd

    rows: list[Json] = []
    for attempt in folder.attempts():
        records = [record for events, _ in read_events(attempt.usage) for record in events]
        earlier = rows[-1]["seconds"] if rows else 0
        for record in records:
            seconds = round(earlier + record["time"] - records[0]["since"], 3)
            rows.append(record | {"seconds": seconds, "attempt": attempt.number})
    _add_pace(rows, training.pace(folder))
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=float).astype({"attempt": "int64", "memory": "int64"})


def _add_pace(rows: list[Json], pace: list[Json]) -> None:
    """Give each row the pace at its middle. A row of the pace covers the time in which it took its steps."""
    ends = [entry["time"] for entry in pace]
    for row in rows:
        middle = (row["since"] + row["time"]) / 2
        at = bisect_left(ends, middle)
        if at < len(pace) and _took_steps_since(pace, at) <= row["time"]:
            row.update(steps_per_second=pace[at]["steps_per_second"], waiting_for_data=pace[at]["waiting"])


def _took_steps_since(pace: list[Json], at: int) -> float:
    entry = pace[at]
    earlier_steps = pace[at - 1]["step"] if at and pace[at - 1]["step"] <= entry["step"] else 0
    return entry["time"] - (entry["step"] - earlier_steps) / (entry["steps_per_second"] or math.inf)
