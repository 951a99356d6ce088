"""Read the table that a user gives as `metadata=`. Its rows are matched by name if they can be, or else in order."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.joins import Known, SideRows, are_labels, is_key_name
from workbench.io.worker.tables import Expected, open_table

ORDER = "the vectors"


class Metadata(NamedTuple):
    labels: dict[str, pa.Array]  # columns of text, in the order of the vectors
    notes: list[str]
    warnings: list[str]
    name_column: str | None = None  # the one of `labels` that can name vectors which have no names


def join_metadata(source: Source, names: pa.Array, types: pa.Array | None, scratch: Path) -> Metadata:
    """Return the metadata of vectors that have names. Give `types` if names repeat."""
    side = SideRows(source, Known(names, "vector", types), scratch)
    key = side.find_key()
    if "key" in source["options"]:
        return _in_order(side) if key is None else _by_key(side, key)
    has_row_for_each = len(side) == len(names)
    if key is not None and not (has_row_for_each and types is None and are_labels(side.columns[key])):
        return _by_key(side, key)
    if not has_row_for_each:
        return _by_key(side, None)
    if not are_labels(side.columns[side.first]):
        problem = (
            f"No name in {side.table.label} is that of a vector: it has {side.columns[side.first][0].as_py()!r}, and "
            f"the vectors have names such as {names[0].as_py()!r}. Spell the names alike, if it has them."
        )
        raise side.question(problem, [side.order_offer(ORDER)])
    if side.index is not None and _is_reordered(side.columns[side.index]):
        problem = f"{side.table.label} has no names, and its index shows that its rows were reordered. Add the names."
        raise side.question(problem, [side.order_offer(ORDER)])
    return _in_order(side)


def metadata_of_numbered(source: Source, count: int, former_names: pa.Array | None, scratch: Path) -> Metadata:
    """Return the metadata for `names=False`: in order, unless it has the source's own names, or clearly the numbers."""
    if former_names is not None:
        side = SideRows(source, Known(former_names, "vector"), scratch)
        key = side.find_key()
        is_key = key is not None and key != side.index and not are_labels(side.columns[key])
        if is_key and not side.keys(key).equals(former_names) and side.known.count_in(side.keys(key)):
            return _by_key(side, key)
    side = SideRows(source, Known(_row_numbers(count), "vector"), scratch)
    first = side.used[0]
    if "key" in source["options"]:
        key = side.find_key()
        return _by_key(side, key) if key is not None and _has_row_numbers(side, key) else _in_order(side)
    is_key = is_key_name(side.header[first]) or len(side) != count
    return _by_key(side, first) if is_key and _has_row_numbers(side, first) else _in_order(side)


def metadata_of_unnamed(source: Source, count: int, is_column_chosen: bool, scratch: Path) -> Metadata:
    """Return the metadata of vectors that have no names, with the column that can name them.

    is_column_chosen: whether the call says which column has the names.
    """
    side = SideRows(source, Known(_row_numbers(count), "vector"), scratch)
    if "key" in source["options"]:
        key = side.find_key()
        if key is not None and _has_row_numbers(side, key):
            return _by_key(side, key)
        return _in_order(side, key)
    if is_column_chosen:
        return _in_order(side)
    first = side.used[0]
    if first == side.index and not (_is_reordered(side.columns[first]) or _has_gaps(side.columns[first])):
        first = side.first
    column = side.columns[first]
    if len(side) == count and _has_row_numbers(side, first) and _is_reordered(column):
        problem = f"In {side.table.label}, {side.describe(first)} has row numbers, shuffled."
        raise side.question(problem, [side.key_offer(first), side.order_offer(ORDER)])
    has_names = is_key_name(side.header[first]) or not are_labels(column)
    return _in_order(side, first if has_names else None)


def read_rows(source: Source, count: int, scratch: Path) -> dict[str, pa.Array]:
    """Return the columns of a table that came with the vectors, and has a row for each. The first has their names."""
    expected = None
    if source.get("is_projector"):  # its metadata.tsv has no quoting, and a header only if it has several columns
        source = source | {"options": source["options"] | {"comment": "", "quotes": False}}
        expected = Expected(delimiter="\t", header=False)
        if open_table(source, scratch, expected).width > 1:
            expected = Expected(delimiter="\t", header=True)
    side = SideRows(source, Known(_row_numbers(count), "vector"), scratch, expected=expected)
    if not side.table.header and len(side) == count + 1 and is_key_name(side.table.sample[0][0]):
        return {"name": side.columns[0][1:]}
    return _in_order(side, 0).labels


def _by_key(side: SideRows, key: int | None) -> Metadata:
    names, joined = side.known.names, side.join(key)
    rows = joined.rows_of(names, side.known.types)
    warnings = side.table.warnings()
    if rows.null_count:
        example = names.filter(rows.is_null())[0].as_py()
        lacking = f"{rows.null_count:,} of the {len(names):,} vectors, such as {example!r}"
        warnings = [*warnings, f"There is no row in {side.table.label} for {lacking}. Their metadata is left empty."]
    return Metadata(joined.labels(rows), joined.notes(), warnings)


def _in_order(side: SideRows, name_column: int | None = None) -> Metadata:
    count, label = len(side.known.names), side.table.label
    if len(side) != count:
        raise InputError(
            f"There are {count:,} vectors, and {len(side):,} rows in {label}, {side.table.reading}. Give a row for "
            "each vector, in order; or give the vectors names, so that rows can be matched by name."
        )
    columns = side.value_columns(name_column)
    name = None
    if name_column is not None:
        name = side.header[name_column] or ("" if "name" in columns else "name")
        columns = {name: name_column} | columns
    labels = {column_name: side.columns[index] for column_name, index in columns.items()}
    return Metadata(labels, [f"took the rows of {label} in order"], side.table.warnings(), name)


def _row_numbers(count: int) -> pa.Array:
    return pa.array(np.arange(count)).cast(pa.string())


def _has_row_numbers(side: SideRows, index: int) -> bool:
    """Whether each row has the number of another vector in this column."""
    return side.known.count_in(side.keys(index)) == len(side)


def _is_reordered(numbers: pa.Array) -> bool:
    return bool((np.diff(pc.cast(numbers, pa.float64()).to_numpy()) < 0).any())


def _has_gaps(numbers: pa.Array) -> bool:
    return bool((np.diff(pc.cast(numbers, pa.float64()).to_numpy()) > 1).any())
