"""Tables whose columns have types: Parquet and Arrow files, their shards, JSON, and whatever was in memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.column_types import type_name
from workbench.io.source import Source
from workbench.io.staging import INDEX_WIDTH
from workbench.io.worker.arrow_files import BLOCK_BYTES, BLOCK_ROWS, Shard, check_size, distinct_names, open_shards
from workbench.io.worker.decompression import reporting_damage
from workbench.io.worker.file_kinds import Kind, kind_of
from workbench.io.worker.json_tables import read_json_table
from workbench.io.worker.table import SAMPLE_ROWS, Block, Expected, Row, Table

TYPED_KINDS = {Kind.PARQUET: "Parquet", Kind.ARROW: "Arrow", Kind.JSON: "JSON"}
PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.float16(): pa.float32()}
TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
SAMPLE_CELLS = SAMPLE_ROWS**2
MANY_COLUMNS = 20
UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # as pandas stores it


def open_typed_table(
    source: Source, scratch: Path, expected: Expected | None = None, *, with_index: bool = False
) -> Table:
    """Open a source of one of the TYPED_KINDS. That gives a TypedTable, unless it is JSON whose rows are lists.

    With `with_index`, and in any side table, the index that pandas stored comes first, even if it is unnamed numbers.
    """
    kind = kind_of(source)
    shards = (
        read_json_table(source, scratch, expected or Expected()) if kind is Kind.JSON else open_shards(source, scratch)
    )
    if isinstance(shards, Table):
        return shards
    form = TYPED_KINDS[kind] + (f" in {len(shards):,} shards" if "shards" in source else "")
    return TypedTable(source, shards, source.get("form", form), with_index)


def declared_types(sources: Iterable[Source], scratch: Path) -> dict[str, str]:
    """Return the column types that these sources declare (see `column_types`). Later ones take precedence."""
    types: dict[str, str] = {}
    for source in sources:
        if "column_types" in source:
            types |= source["column_types"]
        elif kind_of(source) in (Kind.PARQUET, Kind.ARROW):
            types |= TypedTable(source, open_shards(source, scratch), "", with_index=True).column_types
    return types


class TypedTable(Table):
    """Beside the text that every Table gives, this gives the columns as they are stored."""

    unit = "row"

    def __init__(self, source: Source, shards: list[Shard], form: str, with_index: bool) -> None:
        self.source, self.label, self.form = source, source["label"], form
        self.num_rows = sum(shard.num_rows for shard in shards)
        self._shards = [shard for shard in shards if shard.num_rows] or shards[:1]
        self._rows_read = 0
        self._schema = _common_schema(self._shards)
        self._stored, index = _column_order(self._schema, with_index or "argument" in source)
        self.index_columns = [column for column, position in enumerate(self._stored) if position in index]
        self.types = [_plain_type(self._schema.field(position).type) for position in self._stored]
        names = distinct_names([UNNAMED_INDEX.sub("", self._schema.field(position).name) for position in self._stored])
        self.header = names
        declared = dict(zip(names, map(type_name, self.types), strict=True))
        self.column_types = source.get("column_types", declared)
        self.typed_sample = self._first_rows()

    @cached_property
    def sample(self) -> list[Row]:  # type: ignore[override]
        return _as_rows(self.typed_sample)

    @property
    def width(self) -> int:
        return len(self.types)

    @property
    def reading(self) -> str:
        return self.form

    def spread(self) -> list[Row]:
        if self.num_rows == len(self.sample):
            return self.sample
        block = next(self._batches(range(self.width)))
        further = np.arange(len(self.sample), len(block[0]), 1 + len(block[0]) // len(self.sample))
        return self.sample + _as_rows([column.take(further) for column in block])

    def blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        for block in self.typed_blocks(wanted):
            yield Block(_as_texts(block.columns), block.places)

    def typed_blocks(self, wanted: Sequence[int]) -> Iterator[Block]:
        """As `blocks`, with columns of the `types`, in which a missing value is null."""
        self._rows_read = 0
        for columns in self._batches(wanted or [0]) if self.width else ():
            first_row = self._rows_read + 1
            self._rows_read += len(columns[0])
            yield Block(columns[: len(wanted)], range(first_row, self._rows_read + 1))

    def share_read(self) -> float:
        return self._rows_read / max(1, self.num_rows)

    def _first_rows(self) -> list[pa.Array]:
        parts: list[list[pa.Array]] = [[pa.nulls(0, type_) for type_ in self.types]]
        if not self.width:
            return []
        rows_left = min(SAMPLE_ROWS, 1 + SAMPLE_CELLS // self.width)
        bytes_left = 4 * BLOCK_BYTES
        for columns in self._batches(range(self.width)):
            parts.append([column[:rows_left] for column in columns])
            rows_left -= len(columns[0])
            bytes_left -= sum(column.nbytes for column in parts[-1])
            if rows_left <= 0 or bytes_left <= 0:
                break
        return [pa.concat_arrays(pieces) for pieces in zip(*parts, strict=True)]

    def _batches(self, wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
        """Yield the wanted columns of all shards, decoded, in batches that are not empty and fit in memory."""
        decoded_bytes = 0
        for shard in self._shards:
            with reporting_damage(shard.label):
                for columns in shard.columns_of(self._schema, [self._stored[column] for column in wanted]):
                    num_bytes = sum(map(_decoded_bytes, columns))
                    decoded_bytes += num_bytes
                    check_size(self.source, decoded_bytes)
                    num_rows = len(columns[0])
                    step = max(1, min(BLOCK_ROWS, num_rows * 4 * BLOCK_BYTES // max(1, num_bytes)))
                    for start in range(0, num_rows, step):
                        pairs = zip(columns, wanted, strict=True)
                        yield [_as_type(column[start : start + step], self.types[index]) for column, index in pairs]


def as_text(column: pa.Array) -> pa.Array:
    """Return a column as a CSV file would have it. A missing value is empty."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Whole numbers turn into floats beside a missing value, and are still the same names.
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))
        whole = pc.if_else(is_whole, column, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(whole, column.cast(pa.string())).fill_null("")
    if _is_list(column.type) and pa.types.is_floating(column.type.value_type):
        items = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", items, "]", "").fill_null("")
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()], pa.string())


def _as_texts(columns: list[pa.Array]) -> list[pa.Array]:
    """Return each column as text. If there are many, those of one type are converted together, which is quicker."""
    if len(columns) < MANY_COLUMNS:
        return list(map(as_text, columns))
    texts, length = list(columns), len(columns[0])
    for type_ in {column.type for column in columns}:
        positions = [position for position, column in enumerate(columns) if column.type == type_]
        joined = as_text(pa.concat_arrays([columns[position] for position in positions]))
        for number, position in enumerate(positions):
            texts[position] = joined.slice(number * length, length)
    return texts


def _as_rows(columns: list[pa.Array]) -> list[Row]:
    return [list(row) for row in zip(*(column.to_pylist() for column in _as_texts(columns)), strict=True)]


def _is_list(type_: pa.DataType) -> bool:
    return pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_fixed_size_list(type_)


def _plain_type(type_: pa.DataType) -> pa.DataType:
    """Return the type without its encoding, in a form that all of Arrow's functions take."""
    if pa.types.is_dictionary(type_):
        return _plain_type(type_.value_type)
    if isinstance(type_, pa.BaseExtensionType):
        return _plain_type(type_.storage_type)
    return PLAIN_TYPES.get(type_, type_)


def _as_type(column: pa.Array, type_: pa.DataType) -> pa.Array:
    if column.type == type_:
        return column
    if isinstance(column, pa.DictionaryArray):
        return _as_type(column.dictionary, type_).take(column.indices)
    return as_text(column) if type_ == pa.string() else column.cast(type_)


def _decoded_bytes(column: pa.Array) -> int:
    """Return how large a column is once each index into a dictionary is replaced by its text."""
    if isinstance(column, pa.DictionaryArray) and _plain_type(column.type) in TEXT_TYPES:
        lengths = pc.binary_length(_as_type(column.dictionary, _plain_type(column.type)))
        return pc.sum(lengths.take(column.indices)).as_py() or 0
    return column.nbytes // 4  # as text, a number may take that little


def _column_order(schema: pa.Schema, with_index: bool) -> tuple[list[int], list[int]]:
    """Return the positions of the stored columns in the order in which they are shown, and those of the index."""
    if index_width := int((schema.metadata or {}).get(INDEX_WIDTH, 0)):
        return list(range(len(schema))), list(range(index_width))
    listed = (schema.pandas_metadata or {}).get("index_columns", ())
    index = [position for position, name in enumerate(schema.names) if name in listed or UNNAMED_INDEX.fullmatch(name)]
    front, dropped = [], []
    for position in index:
        field = schema.field(position)
        is_unnamed = UNNAMED_INDEX.fullmatch(field.name)
        if is_unnamed and pa.types.is_integer(field.type) and not with_index:  # row numbers, left from a filter
            dropped.append(position)
        elif is_unnamed or with_index:
            front.append(position)
    return front + [position for position in range(len(schema)) if position not in front + dropped], index


def _common_schema(shards: list[Shard]) -> pa.Schema:
    """Return the columns of all shards. Each has a type that is wide enough for all, which is text at worst."""
    first = shards[0].schema
    if all(shard.schema == first for shard in shards):
        return first
    types_by_name = defaultdict(list)
    for shard in shards:
        for field in shard.schema:
            types_by_name[field.name].append(_plain_type(field.type))
    return pa.schema([(name, _common_type(types)) for name, types in types_by_name.items()], first.metadata)


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema({"": type_}) for type_ in types], promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()
