"""Find and discard the snapshots that a worker has saved while torch code trained.

An attempt's `snapshots/` has a parcel (see `workbench.functions.notebook.parcels`), named by the number of its
optimizer step. A new one gets its name only when it is whole, and the old one is removed after that. So the highest
number is always a whole snapshot. That of a cell is a parcel of changes. The parcel's index also has these keys:

    step        its number
    models      the names of the variables that have the networks
    left_out    the reason for each variable that it does not have
"""

from contextlib import suppress
from pathlib import Path

from workbench.jobs.folder import Attempt
from workbench.store.files import partial_name, read_json, remove


def latest(attempt: Attempt) -> Path | None:
    """Return the folder of the last whole snapshot, if there is one."""
    folders = [path for path in attempt.snapshots.glob("*/") if path.name.isdecimal()]
    return max(folders, key=lambda path: int(path.name), default=None)


def models_in(snapshot: Path) -> list[str]:
    return read_json(snapshot / "index.json").get("models", [])


def failure_file(attempt: Attempt) -> Path:
    """Return the file with the `reason` why the latest try at a snapshot failed."""
    return attempt.snapshots / "failure.json"


def discard(attempt: Attempt) -> None:
    """Remove an attempt's snapshots. They lose their name first, so that a kill leaves no half of one."""
    with suppress(OSError):
        remove(attempt.snapshots.rename(partial_name(attempt.snapshots)))
