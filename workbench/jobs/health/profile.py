"""Read on which of the user's lines the worker has spent its time."""

from typing import TYPE_CHECKING

from workbench.jobs.folder import JobFolder
from workbench.store.files import Json, read_json

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["file", "line", "function", "code", "share", "own_share"]


def lines(folder: JobFolder) -> list[Json]:
    """Return the lines of the latest attempt that has any, the costliest first.

    A line's `share` of the time includes the user's functions that it calls, and its `own_share` does not.
    """
    for attempt in reversed(folder.attempts()):
        profile = read_json(attempt.profile)
        if total := profile.get("seconds"):
            rows = [
                line | {"share": line["seconds"] / total, "own_share": line["own_seconds"] / total}
                for line in profile["lines"]
            ]
            return sorted(rows, key=lambda row: (-row["own_share"], -row["share"]))
    return []


def table(folder: JobFolder) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(lines(folder), columns=COLUMNS)
