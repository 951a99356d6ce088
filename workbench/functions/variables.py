"""Load the variables that a worker has stored when the user's code ended.

An attempt's `variables/` has a folder for each group of variables, in the same format as a result. Its `index.json` is
rewritten after each folder, and has these keys:

    frames      a summary of each stack frame at the exception
    stored      the names of the variables in each folder
    left_out    the reason for each variable that is not stored

A notebook cell's globals are not there. They are its inputs with its changes: see `workbench.functions.notebook`.
"""

from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.jobs.folder import Attempt
from workbench.store.files import Json, read_json


def index_file(attempt: Attempt) -> Path:
    return attempt.variables / "index.json"


def index_of(attempt: Attempt) -> Json:
    """Return the index, which is empty if there are no variables."""
    return read_json(index_file(attempt))


def is_snapshot(attempt: Attempt) -> bool:
    """Return whether a cell's stored changes are from some step before its end."""
    return "step" in read_json(attempt.changes / "index.json")


def load(attempt: Attempt) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the variables that can be loaded, and the reason for each of the others."""
    loaded, left_out = _load_groups(attempt) if index_of(attempt) else ({}, {})
    if attempt.changes.is_dir():
        from workbench.functions.notebook import receiving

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
