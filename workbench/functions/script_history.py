"""The history of a script, which keeps every row when the script is resumed and counts again from an earlier step.

A function's resumed attempt takes back the rows that it repeats. A script may have started afresh instead, and then the
earlier rows are the only record of the training that wrote its checkpoint.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from workbench.jobs.events import HISTORY_KINDS, history_table, read_events, table_of
from workbench.jobs.folder import Attempt, JobFolder
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd


def table(folder: JobFolder) -> "pd.DataFrame":
    """Return all rows. If an attempt has counted again, the column `attempt` tells whose each row is."""
    import pandas as pd

    continuous = history_table(folder)
    attempts = folder.attempts()
    reports_and_saves = any(folder.user_checkpoints.glob("*")) and _has_reports(attempts[0])
    if len(attempts) == 1 or reports_and_saves:  # such a script repeats an epoch only as `wb.report` documents
        return continuous
    earlier_rows: set[str] = set()
    parts = [table_of(_own_events(attempt, earlier_rows)).assign(attempt=attempt.number) for attempt in attempts]
    parts = [part for part in parts if len(part)]
    return pd.concat(parts, ignore_index=True) if sum(map(len, parts)) > len(continuous) else continuous


def _has_reports(attempt: Attempt) -> bool:
    return any(event["kind"] == "row" for events, _ in read_events(attempt.events) for event in events)


def _own_events(attempt: Attempt, earlier_rows: set[str]) -> Iterator[Json]:
    """Yield the attempt's events, without the rows that it has copied from earlier ones. Add its rows to those."""
    rows = set()
    for events, _ in read_events(attempt.events):
        for event in events:
            if event["kind"] == "captured":
                row = str(event["row"])  # it has the seconds, so a row that is printed again differs
                rows.add(row)
                if row in earlier_rows:
                    continue
            if event["kind"] in HISTORY_KINDS:
                yield event
    earlier_rows |= rows
