"""Read the table of a map's points into the kernel. Metadata is stored as text, and gets back its original types."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import DataFolder
from workbench.io.column_types import TEXT, Column, infer_type, with_type
from workbench.store.checksums import checked

ROWS_AT_ONCE = 1000
BUFFER_BYTES = 2**20

Types = Mapping[str, str | None]  # by column name. The type is None if the import has no record of it


def metadata_types(data: DataFolder, columns: Container[str]) -> Types:
    """Return the recorded type of each metadata column, under the name that it has among these columns of a map."""
    recorded = data.manifest["label_types"]
    types = {}
    for label in data.manifest["labels"]:
        if label != data.display_name:
            renamed = f"{label} (label)"  # where a map has a column of that name itself
            types[renamed if renamed in columns else label] = recorded.get(label)
    return types


def read_points(file: Path, data: DataFolder | None, only: Iterable[str] | None = None) -> pd.DataFrame:
    """Read all or `only` some columns. They are read one at a time, so that numbers are never all held as text."""
    with open_parquet(file) as stored:
        schema = stored.schema_arrow
        types = metadata_types(data, schema.names) if data else {}
        names = schema.names if only is None else [name for name in only if name in schema.names]
        columns = {}
        for name in names:
            batches = stored.iter_batches(ROWS_AT_ONCE, columns=[name], use_threads=False)
            column = pa.chunked_array([batch[name] for batch in batches], schema.field(name).type)
            columns[name] = as_series(column, types.get(name, TEXT))
            del column
    pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def as_series(column: Column, type_: str | None) -> pd.Series:
    """Convert a stored column to a Series of this type, which is inferred if it is None."""
    column = with_type(column, type_ or infer_type(column))
    if pa.types.is_string(column.type):
        column = column.cast(pa.large_string())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()  # or Arrow would join the chunks each time that a few rows are taken
    # As Python strings, a million names would take several times the memory.
    dtypes = {pa.large_string(): pd.StringDtype("pyarrow")}
    if column.null_count:  # or integers would turn into floats
        dtypes |= {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return column.to_pandas(use_threads=False, types_mapper=dtypes.get)


def open_parquet(file: Path) -> pq.ParquetFile:
    """Check a Parquet file, and open it to be read through a small buffer."""
    return pq.ParquetFile(checked(file), buffer_size=BUFFER_BYTES, pre_buffer=False)
