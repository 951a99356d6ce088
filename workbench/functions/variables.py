"""Load the variables that a worker has stored when the user's code ended.

An attempt's `variables/` has a folder for each group of variables, in the same format as a result. Its `index.json` is
rewritten after each folder, and has these keys:

    frames      a summary of each stack frame at the exception
    stored      the names of the variables in each folder
    left_out    the reason for each variable that is not stored
    has_model   whether a stored variable is a model, or holds one

A notebook cell's globals are not there. They are its inputs with its changes: see `workbench.functions.notebook`.

A worker that has stored these discards its snapshot. So where a snapshot remains, it takes their place.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.functions import snapshots
from workbench.jobs.folder import Attempt
from workbench.jobs.job import State
from workbench.store.files import Json, read_json


def index_file(attempt: Attempt) -> Path:
    return attempt.variables / "index.json"


def index_of(attempt: Attempt) -> Json:
    """Return the index, which is empty if there are no variables."""
    return read_json(index_file(attempt))


@dataclass(frozen=True)
class Stored:
    """Where a run's variables are."""

    attempt: Attempt
    snapshot: Path | None  # None if they were stored when the code ended
    is_earlier: bool  # the run was resumed after that attempt

    @property
    def moment(self) -> str:
        """Words for when they are from, as in "from the snapshot after optimizer step 120"."""
        words = f"from the snapshot after optimizer step {int(self.snapshot.name):,}" if self.snapshot else ""
        if not self.is_earlier:
            return words
        return f"{words or 'from the end'} of attempt {self.attempt.number}, before the run was resumed"


def find(state: State) -> Stored | None:
    """Return the latest variables of an ended run. If it died with none, they are those of an earlier attempt."""
    has_returned = state.status == "finished" or state.verdict.get("returned")
    for attempt in [state.attempt] if has_returned else reversed(state.attempt.job.attempts()):
        has_changes = attempt.changes.is_dir()
        snapshot = None if has_changes or has_returned else snapshots.latest(attempt)
        if has_changes or snapshot or index_of(attempt):
            return Stored(attempt, snapshot, attempt.number != state.attempt.number)
    return None


def describe(state: State, handle: str) -> str:
    """Return sentences on how to get an unfinished run's variables, or on why there is no snapshot, or ""."""
    stored = find(state)
    had_returned = state.attempt.returned.exists()
    sentences = ["It had returned, and that happened while its result was stored."] if had_returned else []
    if not stored:
        if reason := read_json(snapshots.failure_file(state.attempt)).get("reason"):
            sentences.append(f"It has no snapshot: {reason}.")
    elif stored.moment:
        sentences.append(f"{handle}.variables() gives its variables {stored.moment}.")
    elif index_of(stored.attempt).get("stored") or stored.attempt.changes.is_dir():
        what = "The parts that could be stored" if had_returned else "Its variables"
        sentences.append(f"{what} are in {handle}.variables().")
    return " ".join(sentences)


def load(stored: Stored) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the variables that can be loaded, and the reason for each of the others."""
    from workbench.functions.notebook import receiving

    attempt = stored.attempt
    if stored.snapshot:
        is_cell = attempt.job.cell_inputs.is_dir()
        loaded, left_out = receiving.load_apart(attempt) if is_cell else receiving.load_snapshot(stored.snapshot)
        return dict(sorted(loaded.items())), left_out

    loaded, left_out = _load_groups(attempt) if index_of(attempt) else ({}, {})
    if attempt.changes.is_dir():
        cell_globals, lost = receiving.load_apart(attempt)
        loaded |= {f"__main__.{name}" if name in loaded else name: value for name, value in cell_globals.items()}
        left_out |= lost
    return dict(sorted(loaded.items())), left_out


def _load_groups(attempt: Attempt) -> tuple[dict[str, Any], dict[str, str]]:
    from workbench.functions import results

    index = index_of(attempt)
    names_by_folder = {attempt.variables / key: names for key, names in index["stored"].items()}
    left_out = index["left_out"]
    # A worker unpickles each folder before the kernel does, as a safety check. One worker for all saves start-up time.
    results.measure_together(list(names_by_folder))
    loaded: dict[str, Any] = {}
    for folder, names in names_by_folder.items():
        try:
            loaded |= results.load(folder)
        except WorkbenchError as error:
            reason = str(error).removesuffix(results.ADVICE).strip(" .")
            left_out |= dict.fromkeys(names, reason)
    return loaded, left_out


def in_words(left_out: dict[str, str]) -> str:
    """List the variables that were left out by reason, as in "a, b (one reason); c (another)"."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names_by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())
