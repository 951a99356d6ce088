"""Load the variables that a worker has stored: those at an exception, or models that a notebook cell left there.

An attempt's `variables/` has a folder for each group of variables, in the same format as a result. Its `index.json` is
rewritten after each folder, and has these keys:

    frames      a summary of each stack frame at the exception
    stored      the names of the variables in each folder
    left_out    the reason for each variable that is not stored
"""

import warnings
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


def load(attempt: Attempt) -> dict[str, Any]:
    """Return the variables that can be loaded, and warn about the others."""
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
    if left_out:
        warnings.warn(f"Left out: {in_words(left_out)}.", stacklevel=3)
    return dict(sorted(loaded.items()))


def in_words(left_out: dict[str, str]) -> str:
    """List the variables that were left out by reason, as in "a, b (one reason); c (another)"."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names_by_reason.setdefault(reason, []).append(name)
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in names_by_reason.items())
