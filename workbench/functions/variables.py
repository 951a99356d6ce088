"""The variables that a worker has left: after an exception, or the models that a cell did not send back.

An attempt's `variables/` has `index.json`, with the `frames` in brief, the names that each folder has `stored`, and the
reason for each that is `left_out`. The folders have the form of a result. The index is rewritten after each.
"""

import warnings
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.jobs.folder import Attempt
from workbench.store.files import Json, read_json

CUT_SHORT = "the worker ended before it was stored"


def index_file(attempt: Attempt) -> Path:
    return attempt.variables / "index.json"


def index_of(attempt: Attempt) -> Json:
    """Empty if there are no variables."""
    return read_json(index_file(attempt))


def load(attempt: Attempt) -> dict[str, Any]:
    from workbench.functions import results

    index, found = index_of(attempt), dict[str, Any]()
    folders, left_out = {attempt.variables / key: names for key, names in index["stored"].items()}, index["left_out"]
    results.measure_together(list(folders))
    for folder, names in folders.items():
        try:
            found |= results.take(folder)
        except WorkbenchError as error:
            left_out |= dict.fromkeys(names, str(error).removesuffix(results.ADVICE).strip(" ."))
    if left_out:
        warnings.warn(f"Left out: {in_words(left_out)}.", stacklevel=3)
    return dict(sorted(found.items()))


def in_words(left_out: dict[str, str]) -> str:
    by_reason = {reason: [name for name, own in left_out.items() if own == reason] for reason in left_out.values()}
    return "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
