"""The table of a map's points in the kernel: read with its columns' own types, and counted before it is read."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.label_types import TEXT, Column, infer_type, with_type
from workbench.data.layout import DataFolder
from workbench.store.checksums import checked

ROWS_AT_ONCE, BUFFER_BYTES = 1000, 2**20

# What a map takes in the kernel at its peak: its table, its frames, and the copies that are packed for the browser.
BYTES_FOR_A_POINT = 400
BYTES_FOR_A_CELL = 40
COPIES_OF_TEXT = 3

Types = Mapping[str, str | None]  # by column name. None is a column of an import that has no record of its types


def metadata_types(data: DataFolder, columns: Container[str]) -> Types:
    """Of those columns of a table of points that hold the data's metadata."""
    recorded = data.manifest.get("label_types", {})
    types = {}
    for label in data.manifest["labels"]:
        if label != data.display_name:
            renamed = f"{label} (label)"  # where a map has a column of that name itself
            types[renamed if renamed in columns else label] = recorded.get(label)
    return types


def read_points(file: Path, data: DataFolder | None, only: Iterable[str] | None = None) -> pd.DataFrame:
    """One column at a time, so that numbers are never all held as text."""
    with _opened(file) as stored:
        schema = stored.schema_arrow
        types = metadata_types(data, schema.names) if data else {}
        columns = {}
        for name in schema.names if only is None else [name for name in only if name in schema.names]:
            batches = stored.iter_batches(ROWS_AT_ONCE, columns=[name], use_threads=False)
            column = pa.chunked_array([batch[name] for batch in batches], schema.field(name).type)
            columns[name] = as_series(column, types.get(name, TEXT))
            del column
    pa.default_memory_pool().release_unused()
    return pd.DataFrame(columns, copy=False)


def as_series(column: Column, type_: str | None) -> pd.Series:
    column = with_type(column, type_ or infer_type(column))
    if pa.types.is_string(column.type):
        column = column.cast(pa.large_string())
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()  # or Arrow would join the chunks each time that a few rows are taken
    # As Python's own strings, a million names would take several times the memory.
    dtypes = {pa.large_string(): pd.StringDtype("pyarrow")}
    if column.null_count:  # or whole numbers would turn into fractions
        dtypes |= {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return column.to_pandas(use_threads=False, types_mapper=dtypes.get)


def bytes_for_a_point(data: DataFolder, only: Container[str] | None = None) -> int:
    """What each point of a map of this data takes in the kernel.

    The length of a column's texts is taken from the data's sample, or from the size of the whole column if that is
    more. Either alone could be far too low: the sample may lack the long texts, and repeated ones are stored once.
    """
    with _opened(data.sample_table) as sample:
        names = [name for name in sample.schema_arrow.names if only is None or name in only]
        types = metadata_types(data, names)
        texts = [name for name in names if types.get(name) in (TEXT, None)]
        sampled: Counter[str] = Counter()
        for name in texts:
            for batch in sample.iter_batches(ROWS_AT_ONCE, columns=[name], use_threads=False):
                if (types.get(name) or infer_type(batch[name])) == TEXT:
                    sampled[name] += batch.nbytes
        rows = max(1, sample.metadata.num_rows)
    stored = _stored_bytes(data)
    text = sum(max(sampled[name] / rows, stored.get(name, 0) / max(1, data.num_entities)) for name in sampled)
    return BYTES_FOR_A_POINT + BYTES_FOR_A_CELL * len(names) + round(COPIES_OF_TEXT * text)


def _stored_bytes(data: DataFolder) -> dict[str, int]:
    """Of each column of all the data's entities, uncompressed."""
    metadata = pq.read_metadata(checked(data.entities_file))
    sizes: dict[str, int] = {}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = chunk.path_in_schema.removeprefix("label:")
            sizes[name] = sizes.get(name, 0) + chunk.total_uncompressed_size
    return sizes


def _opened(file: Path) -> pq.ParquetFile:
    return pq.ParquetFile(checked(file), buffer_size=BUFFER_BYTES, pre_buffer=False)
