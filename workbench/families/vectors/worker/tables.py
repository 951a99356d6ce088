"""Vectors in a table: a column for each dimension, or one column with a list in each cell."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker.columns import Column, Columns, is_vector_name
from workbench.io.missing import is_missing
from workbench.io.source import Source
from workbench.io.worker.file_kinds import kind_of
from workbench.io.worker.joins import is_key_name
from workbench.io.worker.number_lists import BRACKETED, as_lists, holds_lists, is_list, is_numeric_type, lists_as_matrix
from workbench.io.worker.numbers import as_matrix, resembles_number
from workbench.io.worker.table import Block, Expected, Table
from workbench.io.worker.tables import open_table
from workbench.io.worker.typed_tables import TYPED_KINDS, TypedTable, as_text, open_typed_table
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream

ROWS_SEEN = 200
LISTS_SEEN = 10


def read_table(source: Source, options: VectorOptions, scratch: Path) -> VectorStream:
    is_projector = "is_projector" in options
    expected = Expected(
        header=False if is_projector else None,
        comment="",
        is_column_name=lambda name: is_key_name(name) or is_vector_name(name),
        is_value=is_list,
    )
    if kind_of(source) in TYPED_KINDS:
        table: Table = open_typed_table(source, scratch, expected, with_index=True)
    else:
        table = open_table(source, scratch, expected)
    columns = Columns(table.label, _describe_columns(source, table))
    vector, named = (columns.all, None) if is_projector else columns.choose(options)
    labels = columns.labels_beside(vector)
    first, last = vector[0].key, vector[-1].key
    span = f"in the column {first!r}" if first == last else f"columns {first!r} to {last!r}"
    return VectorStream(
        table.label,
        f"{table.reading}; the vectors are {span}",
        _blocks(source, table, vector, labels),
        table.unit,
        name_column=named.name if named else None,
        is_table=True,
        column_types=table.column_types if isinstance(table, TypedTable) else {},
        notes=table.notes,
    )


def _describe_columns(source: Source, table: Table) -> list[Column]:
    """Return the columns, each with what its first cells hold."""
    if isinstance(table, TypedTable):
        samples = [column[:ROWS_SEEN] for column in table.typed_sample]
    else:
        samples = [pa.array(cells) for cells in zip(*table.sample[:ROWS_SEEN], strict=True)]
    if not samples or not len(samples[0]):
        raise InputError(f"There are no vectors in {table.label}. Give a row of numbers for each.")
    columns, names = [], set()
    for position, sample in enumerate(samples):
        name = table.header[position] if table.header else str(position)
        name = f"{name} ({position + 1})" if name in names else name
        names.add(name)
        cells = ["[…]"] * len(sample) if holds_lists(sample.type) else as_text(sample).to_pylist()
        column = Column(position, name, name if table.header else position, cells)
        column.is_index = isinstance(table, TypedTable) and position in table.index_columns
        _describe_cells(source, column, sample, isinstance(table, TypedTable))
        columns.append(column)
    return columns


def _describe_cells(source: Source, column: Column, sample: pa.Array, is_typed: bool) -> None:
    """Set what the column holds. It goes by most cells, so that a faulty one is reported and not passed over."""
    filled = [cell for cell in column.cells if not is_missing(cell)]
    first_cells = filled[:LISTS_SEEN]
    if is_numeric_type(sample.type):
        column.holds = "numbers"
        column.has_fractions = pa.types.is_floating(sample.type) or pa.types.is_decimal(sample.type)
    elif holds_lists(sample.type) or 2 * sum(map(is_list, first_cells)) > len(first_cells):
        lists = as_lists(source, sample[:LISTS_SEEN] if holds_lists(sample.type) else pa.array(first_cells))
        items = lists.flatten()[:1000]
        column.holds, column.length = "lists", pc.max(pc.list_value_length(lists)).as_py() or 0
        column.has_fractions = pa.types.is_floating(items.type) or "." in "".join(as_text(items).to_pylist())
        column.may_be_text = not column.length or not any(map(BRACKETED.fullmatch, first_cells))
    elif not is_typed:
        numbers = list(filter(resembles_number, filled))
        column.holds = "numbers" if numbers and 2 * len(numbers) >= len(filled) else "text"
        column.has_fractions = not all(cell.lstrip("+-").isdecimal() for cell in numbers)


def _blocks(source: Source, table: Table, vector: list[Column], labels: list[Column]) -> Iterator[VectorBlock]:
    wanted = [column.position for column in vector + labels]
    label_names = [column.name for column in labels]
    for block in table.typed_blocks(wanted) if isinstance(table, TypedTable) else table.blocks(wanted):
        if len(block.places):
            values = _values(source, table, vector, Block(block.columns[: len(vector)], block.places))
            texts = dict(zip(label_names, map(as_text, block.columns[len(vector) :]), strict=True))
            yield VectorBlock(values, block.places, table.share_read(), texts)


def _values(source: Source, table: Table, vector: list[Column], block: Block) -> np.ndarray:
    """Return a block of the vector's columns as a matrix."""

    def place(row: int) -> str:
        return f"{table.label}, {table.unit} {block.places[row]:,}"

    if len(vector) == 1 and vector[0].holds == "lists":
        return lists_as_matrix(source, block.columns[0], place)
    if not isinstance(table, TypedTable) and all(column.holds != "lists" for column in vector):
        return as_matrix(table, block.columns, block.places, "the value")
    parts = []
    for column, cells in zip(vector, block.columns, strict=True):
        if column.holds == "lists":
            parts.append(lists_as_matrix(source, cells, place).T)
        elif is_numeric_type(cells.type):
            parts.append(cells.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False))
        else:
            parts.append(as_matrix(table, [as_text(cells)], block.places, f"in the column {column.key!r}, the value").T)
    return np.vstack(parts).T
