"""Check the vectors that a user gives to a query, and pass arrays between the kernel and a worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench.jobs import tasks
from workbench.jobs.job import Request
from workbench.jobs.remote import Call
from workbench.slicing import as_numpy, blocks


def as_matrix(given: Any) -> np.ndarray:
    """Return one vector or several as finite float32 rows. They may be an array, a tensor, a table or a list."""
    matrix = _as_numbers(given)
    if matrix.ndim not in (1, 2) or not matrix.shape[-1]:
        raise InputError(
            f"The vectors have the shape {matrix.shape}. Give one vector, or a matrix with one in each row."
        )
    with np.errstate(over="ignore"):
        matrix = np.atleast_2d(matrix).astype(np.float32, copy=False)
    if not all(np.isfinite(matrix[block]).all() for block in blocks(matrix.shape, matrix.itemsize)):
        row = np.isfinite(matrix).all(axis=1).argmin()
        raise InputError(f"Row {row} of the vectors has a value that is missing or infinite. Fill it, or leave it out.")
    return matrix


def _as_numbers(given: Any) -> np.ndarray:
    problem = InputError(
        f"This {type(given).__name__} is not made of vectors. Give rows of equally many numbers, with no other "
        "columns. Texts and images must go through the model's encoder first."
    )
    try:
        if isinstance(given, pd.DataFrame | pd.Series):
            return given.to_numpy(np.float32, na_value=np.nan)
        if isinstance(given, list | tuple):
            given = [as_numpy(row) for row in given]
        array = as_numpy(given.toarray() if hasattr(given, "toarray") else given)
    except (TypeError, ValueError):
        raise problem from None
    if array.dtype.kind not in "biuf":
        raise problem
    return array


@contextmanager
def staged(array: np.ndarray) -> Iterator[Path]:
    """Yield an .npy file of the array for a worker. It lies in a task's folder, which outlasts no kernel."""
    with tasks.task("The query") as job:
        job.folder.inputs.mkdir(exist_ok=True)
        file = job.folder.inputs / "array.npy"
        np.save(file, array)
        yield file


def arrays_from(title: str, call: Callable[[Path], Call[None]]) -> dict[str, np.ndarray]:
    """Run a task that writes an .npz file, and return its arrays. `call` makes the call from that file's path."""
    with tasks.task(title) as job:
        file = job.folder.path / "result.npz"
        job.start(Request(call(file)))
        tasks.finish(job, "Nothing was changed.")
        with np.load(file) as arrays:
            return dict(arrays)
