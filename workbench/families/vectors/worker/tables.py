"""Vectors in a table: a column for each dimension, or one column with a list in each cell."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker.columns import Column, Columns, is_column_name
from workbench.io.source import Source
from workbench.io.worker.file_kinds import kind_of
from workbench.io.worker.formulas import without_guards
from workbench.io.worker.labels import with_decimal_points
from workbench.io.worker.number_lists import is_list, is_numeric_type, lists_as_matrix
from workbench.io.worker.numbers import as_matrix
from workbench.io.worker.table import Block, Expected, Table
from workbench.io.worker.tables import open_table
from workbench.io.worker.typed_tables import TYPED_KINDS, TypedTable, as_text, open_typed_table
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream


def read_table(source: Source, options: VectorOptions, scratch: Path) -> VectorStream:
    expected = Expected(comment="", is_column_name=is_column_name, is_value=is_list)
    if kind_of(source) in TYPED_KINDS:
        table: Table = open_typed_table(source, scratch, expected, with_index=True)
    else:
        table = open_table(source, scratch, expected)
    columns = Columns(source, table)
    vector, named = columns.choose(options)
    blocks = _blocks(source, table, vector, columns.labels_beside(vector))
    if options["key"] is None:
        blocks = columns.checked_for_classes(vector, blocks)
    first, last = vector[0].key, vector[-1].key
    span = f"in the column {first!r}" if first == last else f"columns {first!r} to {last!r}"
    return VectorStream(
        table.label,
        f"{table.reading}; the vectors are {span}",
        blocks,
        table.unit,
        name_column=named.name if named else None,
        is_table=True,
        column_types=table.column_types if isinstance(table, TypedTable) else {},
        notes=table.notes,
    )


def _blocks(source: Source, table: Table, vector: list[Column], labels: list[Column]) -> Iterator[VectorBlock]:
    wanted = [column.position for column in vector + labels]
    is_tsv = table.delimiter == "\t"
    for block in table.typed_blocks(wanted) if isinstance(table, TypedTable) else table.blocks(wanted):
        if len(block.places):
            values = _values(source, table, vector, Block(block.columns[: len(vector)], block.places))
            texts = {}
            for column, cells in zip(labels, map(as_text, block.columns[len(vector) :]), strict=True):
                if column.holds == "numbers":
                    cells = with_decimal_points(table, cells, block.places)
                texts[column.name] = without_guards(cells) if is_tsv else cells
            yield VectorBlock(values, block.places, table.share_read(), texts)


def _values(source: Source, table: Table, vector: list[Column], block: Block) -> np.ndarray:
    """Return a block of the vector's columns as a matrix."""

    def part(column: Column, cells: pa.Array) -> np.ndarray:
        if column.holds == "lists":
            return lists_as_matrix(source, cells, lambda row: f"{table.label}, {table.unit} {block.places[row]:,}").T
        if is_numeric_type(cells.type):
            return cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
        return as_matrix(table, [as_text(cells)], block.places, f"in the column {column.key!r}, the value").T

    if not isinstance(table, TypedTable) and all(column.holds != "lists" for column in vector):
        return as_matrix(table, block.columns, block.places, "the value")
    parts = list(map(part, vector, block.columns))
    return (np.vstack(parts) if len(parts) > 1 else np.atleast_2d(parts[0])).T
