"""Arrays of vectors: which of several is meant, whether it has the right shape, and how one in memory is staged."""

from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from workbench.errors import InputError
from workbench.io import sources
from workbench.io.questions import Offer, Question
from workbench.io.source import Source
from workbench.store.files import check_disk

VALUES_AT_ONCE = 2_000_000
PLAIN_ROWS = "Give the vectors alone, as rows of equally many numbers, with names= if you have them."


def row_slices(num_rows: int, dim: int) -> list[slice]:
    """Return the slices by which to read so many vectors in little memory."""
    step = max(1, VALUES_AT_ONCE // dim)
    return [slice(start, min(num_rows, start + step)) for start in range(0, num_rows, step)]


def choose_key(label: str, key: object, shapes: Mapping[str, tuple[int, ...]]) -> str:
    """Return the name of the array that was asked for, or of the only matrix. Otherwise raise a Question."""
    if isinstance(key, str) and key in shapes:
        return key
    matrices = {name: shape for name, shape in shapes.items() if len(shape) == 2}
    if not matrices:
        raise InputError(f"{label} has no array with a row of numbers for each vector.")
    if key is None and len(matrices) == 1:
        return next(iter(matrices))
    widest = sorted(matrices.items(), key=lambda item: -item[1][1])
    offers = [Offer(f"{rows:,} vectors in {dim:,} dimensions", {"key": name}) for name, (rows, dim) in widest]
    problem = "has several arrays that could be the vectors" if key is None else f"has no {key!r}"
    raise Question(f"{label} {problem}. It has {', '.join(map(repr, matrices)):.300}.", offers)


def check_shape(label: str, shape: tuple[int, ...], kind: str) -> None:
    """Raise InputError unless this is a matrix of real numbers. `kind` is that of its dtype."""
    if kind not in "biuf":
        raise InputError(f"The values in {label} are not real numbers. Give a row of numbers for each vector.")
    if len(shape) != 2 or not all(shape):
        remedy = " Pool or flatten the other axes, as with array.reshape(len(array), -1)." if len(shape) > 2 else ""
        raise InputError(f"The shape of {label} is {shape}, and it must have a row of numbers for each vector.{remedy}")


def stage_array(array: Any, inputs: Path, form: str, label: str) -> Source:
    """Write a list of rows, an array, a tensor or a sparse matrix to an .npy file, with no whole copy on the way."""
    import numpy as np

    from workbench.slicing import as_numpy, raw_bytes

    shape = _shape_of_rows(array, label) if isinstance(array, list | tuple) else tuple(getattr(array, "shape", ()))
    if not shape:
        raise InputError(f"read_vectors cannot read a {type(array).__name__}. Give an array, a table or a path.")
    check_shape(label, shape, "f")
    check_disk(inputs, 4 * shape[0] * shape[1], "This import", "set WORKBENCH_HOME to a folder on another disk")
    array = array.tocsr() if hasattr(array, "tocsr") else array
    path = inputs / "vectors.npy"
    with path.open("wb") as file, np.errstate(over="ignore"):
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for rows in row_slices(*shape):
            part = array[rows]
            try:
                if isinstance(part, list | tuple):
                    part = [as_numpy(row) for row in part]
                block = as_numpy(part.toarray() if hasattr(part, "toarray") else part)
            except ValueError:
                raise InputError(f"There are lists within the rows of {label}. {PLAIN_ROWS}") from None
            check_shape(label, shape, block.dtype.kind)
            file.write(raw_bytes(np.ma.filled(part.astype("<f4"), np.nan) if np.ma.isMA(part) else block.astype("<f4")))
    return {**sources.describe(path, label), "form": form}


def _shape_of_rows(rows: Sequence[Any], label: str) -> tuple[int, ...]:
    """Return the shape of a list whose rows all have one shape."""
    if not rows or isinstance(rows[0], str):
        raise InputError("read_vectors takes a path, or rows of numbers. Texts must go through an encoder first.")
    shapes = map(_shape_of_row, rows)
    first = next(shapes)
    for index, shape in enumerate(shapes, 1):
        if shape != first:
            raise InputError(f"Row {index:,} of {label} has the shape {shape}, and row 0 has {first}. {PLAIN_ROWS}")
    return (len(rows), *first)


def _shape_of_row(row: Any) -> tuple[int, ...]:
    if hasattr(row, "shape"):
        return tuple(row.shape)
    return (len(row),) if isinstance(row, Sized) else ()
