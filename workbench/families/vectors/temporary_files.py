"""Write what is in the kernel's memory to files, with no whole copy of it on the way."""

import os
from collections.abc import Iterable, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.io import sources
from workbench.store.files import Json, check_disk

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

NUMBERS_AT_ONCE = 2_000_000
INDEX_LEVELS = b"workbench_index_levels"  # in a staged table's schema: how many of its first columns were the index


def check_shape(label: str, shape: tuple[int, ...], kind: str) -> None:
    if kind not in "biuf":
        raise InputError(f"The values in {label} are not real numbers. Give a row of numbers for each vector.")
    if len(shape) != 2 or not all(shape):
        remedy = " Pool or flatten the other axes, as with array.reshape(len(array), -1)." * (len(shape) > 2)
        raise InputError(f"The shape of {label} is {shape}, and it must have a row of numbers for each vector.{remedy}")


def write_array(array: Any, inputs: Path, label: str) -> Json:
    """Anything whose rows can be sliced: a list, an array, a tensor, a sparse matrix or an array on disk."""
    import numpy as np

    from workbench.slicing import as_numpy, raw_bytes

    if not (isinstance(array, list | tuple) or len(getattr(array, "shape", ()))):
        raise InputError(
            f"read_vectors cannot read a {type(array).__name__}. Give an array, a tensor, a DataFrame or a path."
        )
    if isinstance(array, list | tuple):
        shape = (len(array), *_row_shape(array, label))
    else:
        shape, array = tuple(array.shape), array.tocsr() if hasattr(array, "tocsr") else array
    check_shape(label, shape, "f")
    check_disk(inputs, 4 * shape[0] * shape[1], "This import", "set WORKBENCH_HOME to a folder on another disk")
    with (path := inputs / "vectors.npy").open("wb") as file, np.errstate(over="ignore"):
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for start in range(0, shape[0], step := max(1, NUMBERS_AT_ONCE // shape[1])):
            part = array[start : start + step]
            part = [as_numpy(row) for row in part] if isinstance(part, list | tuple) else part
            block = as_numpy(part.toarray() if hasattr(part, "toarray") else part)
            check_shape(label, shape, block.dtype.kind)
            file.write(raw_bytes(np.ma.filled(part.astype("<f4"), np.nan) if np.ma.isMA(part) else block.astype("<f4")))
    return {**sources.describe(path, label), "form": "array"}


def _row_shape(rows: Any, label: str) -> tuple[int, ...]:
    if not rows or isinstance(rows[0], str | os.PathLike):
        raise InputError("read_vectors takes one path, or rows of numbers. Texts must go through an encoder first.")
    shapes = (
        tuple(row.shape) if hasattr(row, "shape") else (len(row),) if isinstance(row, Sized) else () for row in rows
    )
    first = next(shapes)
    for index, shape in enumerate(shapes, 1):
        if shape != first:
            raise InputError(f"Row {index:,} of {label} has the shape {shape}, and row 0 has {first}. Make them equal.")
    return first


def write_names(names: Iterable[Any], path: Path) -> Json:
    import pandas as pd

    listed = pd.Series(names.tolist() if hasattr(names, "tolist") else list(names), dtype=object)
    return write_frame(listed.to_frame("name"), path, "the list of names")


def write_frame(frame: "pd.DataFrame", path: Path, label: str, *, with_index: bool | None = None) -> Json:
    """The index comes first, unless it merely counts the rows."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    from workbench.io.column_types import types_of_frame

    index = frame.index
    if with_index is None:
        with_index = any(index.names) or not index.equals(pd.RangeIndex(len(frame)))
    levels = list(range(index.nlevels)) if with_index else []
    levels.sort(key=lambda level: index.names[level] == "type")  # as in `model.vectors()` of several types
    titles = [str(index.names[level] or "") for level in levels] + [str(title) for title in frame.columns]
    titles = [f"{title} ({i + 1})" if title in titles[:i] else title for i, title in enumerate(titles)]
    columns = [*map(index.get_level_values, levels), *(column for _, column in frame.items())]
    widths = [_vector_length(column) for column in columns]
    step, writer = max(1, NUMBERS_AT_ONCE // max(1, sum(width or 1 for width in widths))), None
    for start in range(0, max(1, len(frame)), step):
        parts = (column.array[start : start + step] for column in columns)
        table = pa.table(list(map(_as_arrow, parts, widths)), titles, metadata={INDEX_LEVELS: str(len(levels))})
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False, compression="none")
        writer.write_table(table)
    assert writer
    writer.close()
    return {**sources.describe(path, label), "form": "DataFrame", "column_types": types_of_frame(frame)}


def _vector_length(column: Any) -> int:
    """That of the first value, in a column that has a vector in each cell; otherwise 0."""
    first = next(iter(column.dropna()), None) if column.dtype.kind == "O" else None
    cells: Any = first if isinstance(first, list) or getattr(first, "ndim", 0) == 1 else []
    return len(cells) if len(cells) and hasattr(cells[0], "__float__") and not isinstance(cells[0], str) else 0


def _as_arrow(values: Any, vector_length: int) -> "pa.Array":
    import numpy as np
    import pandas as pd
    import pyarrow as pa

    from workbench.slicing import as_numpy

    column = pd.Series(values)
    if vector_length:
        rows = [as_numpy(row).astype(np.float32).ravel() if isinstance(row, Sized) else None for row in column]
        return pa.array(rows, pa.list_(pa.float32()))
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind in "biuf":
        return pa.array(column.astype(np.float32) if column.dtype == np.float16 else column)
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
