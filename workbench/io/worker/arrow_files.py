"""Read Parquet and Arrow files a batch at a time, alone or as the shards of one table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.arrow_sizes import FILE_START, declared_sizes
from workbench.io.worker.decompression import plain_path, reporting_damage
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.json_files import DEEPEST_NESTING
from workbench.io.worker.limits import check_expansion
from workbench.units import MB

BLOCK_ROWS = 250_000
BLOCK_BYTES = 8 * MB


@dataclass(frozen=True)
class Shard:
    """One file of a table. `read` yields the columns at the given positions, a batch at a time."""

    label: str
    schema: pa.Schema
    num_rows: int
    read: Callable[[Sequence[int]], Iterator[list[pa.Array]]]

    def columns_of(self, schema: pa.Schema, positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        """As `read`, for positions in the schema of the whole table. A column that this shard lacks is null."""
        if schema.names == self.schema.names:
            yield from self.read(positions)
            return
        wanted = [schema.field(position).name for position in positions]
        present = [name for name in wanted if name in self.schema.names] or self.schema.names[:1]
        for columns in self.read([self.schema.get_field_index(name) for name in present]):
            by_name = dict(zip(present, columns, strict=True))
            yield [by_name.get(name, pa.nulls(len(columns[0]))) for name in wanted]


def open_shards(source: Source, scratch: Path) -> list[Shard]:
    """Return a Shard for each file of the source. Raise InputError unless they all have the same columns."""
    shards: list[Shard] = []
    for file in source.get("shards", [source]):
        path = plain_path(file, scratch)
        with reporting_damage(file["label"]):
            shard = _parquet_shard(file, path) if kind_of(file) is Kind.PARQUET else arrow_shard(file, path)
        if _nesting(shard.schema.types) > DEEPEST_NESTING:
            raise InputError(
                f"{shard.label} has a column that is nested more than {DEEPEST_NESTING} levels deep, which is the "
                "limit. Write it without that column."
            )
        if shards and sorted(shard.schema.names) != sorted(shards[0].schema.names):
            raise InputError(
                f"{shard.label} has the columns {shard.schema.names!r:.200}, and {shards[0].label} has "
                f"{shards[0].schema.names!r:.200}. Give only the shards of one table."
            )
        shards.append(shard)
    return shards


def check_size(source: Source, num_bytes: int) -> None:
    """Refuse a table whose values take more than the limit on expansion."""
    if "form" not in source:  # else it is our own copy of something in memory
        check_expansion(source["label"], source["size"], num_bytes, "load it yourself and give the DataFrame")


def distinct_names(names: list[str]) -> list[str]:
    """Return the column names, with its position from 1 after each that repeats an earlier one."""
    first_places: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        first_places.setdefault(name, place)
    return [name if first_places[name] == place else f"{name} ({place})" for place, name in enumerate(names, 1)]


def _nesting(types: list[pa.DataType]) -> int:
    """Return how many levels of lists and structs the deepest of these types has."""
    depth = 0
    while types := [type_.field(index).type for type_ in types for index in range(type_.num_fields)]:
        depth += 1
    return depth


def _parquet_shard(source: Source, path: Path) -> Shard:
    with pq.ParquetFile(path) as file:
        schema, metadata = file.schema_arrow, file.metadata
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    chunks = [group.column(column) for group in groups for column in range(group.num_columns)]
    num_values = sum(chunk.num_values for chunk in chunks)
    num_bytes = sum(group.total_byte_size for group in groups)
    check_size(source, max(num_values, num_bytes))
    batch_rows = max(1, min(BLOCK_ROWS, BLOCK_BYTES * metadata.num_rows // max(1, 4 * num_values, num_bytes)))
    names = schema.names
    # As a dictionary, repeated texts can be measured before they are copied for each row. Others are slower that way.
    texts = sorted({chunk.path_in_schema for chunk in chunks if _has_repeated_texts(chunk)} & set(names))

    def read(positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        wanted = [names[position] for position in positions]
        with pq.ParquetFile(
            path, metadata=metadata, read_dictionary=texts, buffer_size=2**16, pre_buffer=False
        ) as file:
            for batch in file.iter_batches(batch_rows, columns=list(dict.fromkeys(wanted)), use_threads=False):
                yield [batch.column(name) for name in wanted]

    return Shard(source["label"], schema, metadata.num_rows, read)


def _has_repeated_texts(chunk: pq.ColumnChunkMetaData) -> bool:
    """Return whether a column of text takes, beside its dictionary and some headers, at most a byte for each row."""
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    dictionary_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
    return chunk.total_compressed_size - dictionary_bytes < chunk.num_values + 2**14


def arrow_shard(source: Source, path: Path) -> Shard:
    num_rows, num_bytes = declared_sizes(path)
    check_size(source, max(num_rows, num_bytes))

    def read(positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        with pa.OSFile(str(path)) as file:
            for batch in _open_arrow(file)[1]:
                yield [batch.column(position) for position in positions]

    with pa.OSFile(str(path)) as file:
        return Shard(source["label"], _open_arrow(file)[0], num_rows, read)


def _open_arrow(file: pa.OSFile) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
    """Return the schema and the batches of an Arrow file or stream."""
    is_stream = file.read(len(FILE_START)) != FILE_START
    file.seek(0)
    reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
    return reader.schema, reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
