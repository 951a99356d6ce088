"""Read the table that a user gives as `metadata=`. Its rows are matched by name if they can be, or else in order."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.io.source import Source
from workbench.io.worker.joins import Known, SideRows, are_labels, is_key_name, numbers_as_names
from workbench.io.worker.tables import Expected
from workbench.store.files import Json

ORDER = "the vectors"


class Metadata(NamedTuple):
    labels: dict[str, pa.Array]  # columns of text, in the order of the vectors
    account: Json  # how the table was read
    warnings: list[str]
    name_column: str | None = None  # the one of `labels` that can name vectors which have no names


def join_metadata(source: Source, names: pa.Array, types: pa.Array | None, scratch: Path) -> Metadata:
    """Return the metadata of vectors that have names. Give `types` if names repeat."""
    side = SideRows(source, Known(names, "vector", types), scratch)
    has_row_for_each = len(side) == len(names)
    key = side.find_key(lambda column: types is not None or not has_row_for_each or _may_name(side, column))
    if key is None and side.is_key_given:
        return _in_order(side)
    if key is not None or not has_row_for_each:
        return _by_key(side, key)
    if _may_name(side, side.first):
        raise side.question(side.mismatch(None), [side.order_offer(ORDER)])
    if side.index is not None and (_steps(side, side.index) < 0).any():
        problem = f"{side.table.label} has no names, and its index shows that its rows were reordered. Add the names."
        raise side.question(problem, [side.order_offer(ORDER)])
    return _in_order(side)


def metadata_of_numbered(source: Source, count: int, former_names: pa.Array | None, scratch: Path) -> Metadata:
    """Return the metadata for `names=False`: in order, unless it has the source's own names, or clearly the numbers."""
    if former_names is not None:
        side = SideRows(source, Known(former_names, "vector"), scratch)
        key = side.find_key(lambda column: 2 * side.num_found(column) > min(len(side), count))
        if key is not None and side.num_found(key) and not side.keys(key).equals(former_names):
            return _by_key(side, key)
    side = _open_numbered(source, count, scratch)
    key = side.find_key(lambda column: column == side.first and is_key_name(side.header[column]))
    if key is None and not side.is_key_given and len(side) != count:
        key = side.used[0]
    return _by_key(side, key) if key is not None and _has_row_numbers(side, key) else _in_order(side)


def metadata_of_unnamed(source: Source, count: int, is_column_chosen: bool, scratch: Path) -> Metadata:
    """Return the metadata of vectors that have no names, with the column that can name them.

    is_column_chosen: whether the call says which column has the names.
    """
    side = _open_numbered(source, count, scratch)
    if side.is_key_given:
        key = side.find_key()
        return _by_key(side, key) if key is not None and _has_row_numbers(side, key) else _in_order(side, key)
    if is_column_chosen:
        return _in_order(side)
    first = side.used[0]
    if first == side.index:
        # A DataFrame's index is often left over from filtering or sorting, while a file has one on purpose.
        is_left_over = "form" in source or (_steps(side, first) == 1).all()
        if side.columns[first].equals(side.known.names) or (is_left_over and not are_labels(side.columns[side.first])):
            first = side.first
    if len(side) == count and _has_row_numbers(side, first) and (_steps(side, first) < 0).any():
        problem = f"In {side.table.label}, {side.describe(first)} has row numbers, shuffled."
        raise side.question(problem, [side.key_offer(first), side.order_offer(ORDER)])
    return _in_order(side, first if _may_name(side, first) else None)


def read_rows(source: Source, count: int, scratch: Path, is_projector: bool) -> dict[str, pa.Array]:
    """Return the columns of a table that came with the vectors, and has a row for each. The first has their names."""
    known = Known(numbers_as_names(count), "vector")
    # The projector's metadata.tsv has no quoting, and a header only if it has several columns.
    expected = Expected(header=False, delimiter="\t", comment="", quotes=False) if is_projector else None
    side = SideRows(source, known, scratch, expected=expected)
    if expected and (side.table.width > 1 or len(side) == count + 1):
        side = SideRows(source, known, scratch, expected=replace(expected, header=True))
    return _in_order(side, side.used[0]).labels


def _open_numbered(source: Source, count: int, scratch: Path) -> SideRows:
    """Open a table whose rows may be in order. Any words may name its columns, if that leaves a row for each vector."""
    known = Known(numbers_as_names(count), "vector")
    usual = Expected(comment="", may_be_one_column=True)
    side = SideRows(source, known, scratch, expected=replace(usual, is_column_name=lambda _: True))
    return side if len(side) == count else SideRows(source, known, scratch, expected=usual)


def _by_key(side: SideRows, key: int | None) -> Metadata:
    names, joined = side.known.names, side.join(key)
    rows = joined.rows_of(names, side.known.types)
    warnings = []
    if rows.null_count:
        example = names.filter(rows.is_null())[0].as_py()
        lacking = f"{rows.null_count:,} of the {len(names):,} vectors, such as {example!r}"
        warnings.append(f"There is no row in {side.table.label} for {lacking}. Their metadata is left empty.")
    return Metadata(joined.labels(rows), joined.account("metadata"), warnings)


def _in_order(side: SideRows, name_column: int | None = None) -> Metadata:
    joined = side.join_in_order(side.known.names)
    name = None
    if name_column is not None:
        others = side.value_columns(name_column)
        name = side.header[name_column] or ("" if "name" in others else "name")
        joined.columns = {name: name_column} | others
    return Metadata(joined.labels(), joined.account("metadata"), [], name)


def _may_name(side: SideRows, column: int) -> bool:
    return is_key_name(side.header[column]) or not are_labels(side.columns[column])


def _has_row_numbers(side: SideRows, column: int) -> bool:
    """Return whether each row has the number of another vector in this column."""
    return side.num_found(column) == len(side)


def _steps(side: SideRows, column: int) -> np.ndarray:
    """Return the differences from each row to the next, in a column of whole numbers."""
    return np.diff(side.columns[column].cast(pa.float64()).to_numpy())
