"""Write a table that is in the kernel's memory to an Arrow file for a worker, with no whole copy of it on the way."""

from collections.abc import Iterable, Iterator, Sized
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.loaded import is_instance

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

VALUES_AT_ONCE = 2_000_000
DATASET_ROWS_AT_ONCE = 2000
INDEX_WIDTH = b"workbench_index_width"  # in a staged table's schema: how many of its first columns were the index


def is_table(given: Any) -> bool:
    """Return whether this is a table in memory: from pandas, Polars or Hugging Face, or with Arrow's interface."""
    is_column = hasattr(type(given), "dtype") or hasattr(type(given), "chunks")
    has_interface = hasattr(type(given), "__arrow_c_stream__") and not is_column
    return has_interface or _is_lazy_frame(given) or _is_dataset(given)


def is_pandas(given: Any) -> bool:
    return is_instance(given, "pandas", "DataFrame")


def is_series(given: Any) -> bool:
    return is_instance(given, "pandas", "Series")


def is_dataset_dict(given: Any) -> bool:
    return is_instance(given, "datasets", "DatasetDict")


def write_table(table: Any, path: Path, with_index: bool | None = None) -> None:
    """Write anything that `is_table` accepts.

    A DataFrame's index becomes its first columns: by default, unless it has no name and counts the rows.
    """
    import pyarrow as pa

    batches = _frame_batches(table, with_index) if is_pandas(table) else _arrow_batches(table)
    first = next(batches)
    with pa.ipc.new_stream(str(path), first.schema) as writer:
        writer.write(first)
        for batch in batches:
            writer.write(batch)


def _is_lazy_frame(given: Any) -> bool:
    return is_instance(given, "polars", "LazyFrame")


def _is_dataset(given: Any) -> bool:
    return is_instance(given, "datasets", "Dataset")


def _arrow_batches(table: Any) -> Iterator["pa.RecordBatch | pa.Table"]:
    """Yield the rows in batches, of which there is at least one."""
    import pyarrow as pa

    if _is_dataset(table):  # its own Arrow table lacks what select, filter and shuffle did
        rows = table.with_format("arrow")
        for start in range(0, max(1, len(rows)), DATASET_ROWS_AT_ONCE):
            yield rows[start : start + DATASET_ROWS_AT_ONCE]
        return
    if _is_lazy_frame(table):
        yield from _arrow_batches(table.clear().collect())
        for part in table.collect_batches() if hasattr(table, "collect_batches") else [table.collect()]:
            yield from _arrow_batches(part)
        return
    try:
        reader = pa.RecordBatchReader.from_stream(table)
    except pa.ArrowInvalid as error:
        raise InputError(f"This {type(table).__name__} is not a table with columns ({error}).") from None
    # A slice of views would be written with all the text that the whole column points to.
    plain = [field.with_type(pa.large_string()) if field.type == pa.string_view() else field for field in reader.schema]
    schema = pa.schema(plain, reader.schema.metadata)
    yield pa.Table.from_batches([], schema)
    for batch in reader:
        step = max(1, len(batch) * 4 * VALUES_AT_ONCE // max(1, batch.get_total_buffer_size()))
        for start in range(0, len(batch), step):
            yield batch[start : start + step].cast(schema)


def _frame_batches(frame: "pd.DataFrame", with_index: bool | None) -> Iterator["pa.Table"]:
    """Yield the rows in batches, of which there is at least one."""
    import pandas as pd
    import pyarrow as pa

    index = frame.index
    if with_index is None:
        with_index = any(name is not None for name in index.names) or not index.equals(pd.RangeIndex(len(frame)))
    levels = range(index.nlevels if with_index else 0)
    names = ["" if index.names[level] is None else str(index.names[level]) for level in levels]
    names += map(str, frame.columns)
    columns = [index.get_level_values(level).to_series() for level in levels] + [column for _, column in frame.items()]
    list_types = [_list_type(column) for column in columns]
    row_width = sum(length for _, length in list_types)
    step = max(1000, VALUES_AT_ONCE // max(1, row_width))  # each batch costs some time for each column
    for start in range(0, max(1, len(frame)), step):
        parts = columns if len(frame) <= step else [column.iloc[start : start + step] for column in columns]
        arrays = [_as_arrow(part, item_type) for part, (item_type, _) in zip(parts, list_types, strict=True)]
        yield pa.table(arrays, names, metadata={INDEX_WIDTH: str(len(levels))})


def _list_type(column: "pd.Series") -> tuple[str | None, int]:
    """For a column with a list of numbers or texts in each cell, return their dtype and a length. Else None and 1."""
    from workbench.slicing import as_numpy

    if column.dtype.kind != "O" or str(column.dtype).startswith(("str", "category")):
        return None, 1
    cells = column.dropna()
    if cells.empty or not all(isinstance(cell, list) or getattr(cell, "ndim", 0) == 1 for cell in cells):
        return None, 1
    first = next((cell for cell in cells if len(cell)), [None])
    if isinstance(first[0], str):
        return "string", len(first)
    if not hasattr(first[0], "__float__"):
        return None, 1
    is_whole = all(as_numpy(cell).dtype.kind in "iu" for cell in cells if len(cell))
    return "int64" if is_whole else "float32", len(first)


def _as_arrow(column: "pd.Series", item_type: str | None) -> "pa.Array":
    """Return numbers as numbers, lists of `item_type` as lists, and all else as text."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    from workbench.slicing import as_numpy

    if item_type == "string":
        texts = [list(map(str, cell)) if isinstance(cell, Iterable) else None for cell in column]
        return pa.array(texts, pa.list_(pa.string()))
    if item_type:
        try:
            rows = [as_numpy(cell).astype(item_type) if isinstance(cell, Sized) else None for cell in column]
            return pa.array(rows, pa.list_(pa.type_for_alias(item_type)))
        except (ValueError, TypeError) as error:
            raise InputError(f"The column {column.name!r} must hold lists of numbers only ({error}).") from None
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == "float16":
        column = column.astype("float32")
    if column.dtype.kind in "biuf" or isinstance(column.dtype, pd.StringDtype):
        return pa.array(column.values, from_pandas=True)
    if str(column.dtype).startswith("datetime64") and str(column.dt.tz) in ("None", "UTC"):
        with suppress(pa.ArrowInvalid):  # the same text as below, far sooner, unless there are fractions of a second
            text = pa.array(column.values, from_pandas=True).cast(pa.timestamp("s")).cast(pa.string())
            return text if column.dt.tz is None else pc.binary_join_element_wise(text, "+00:00", "")
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
