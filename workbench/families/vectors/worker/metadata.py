"""Match the rows of `metadata=` to the vectors: by name if they can be, or else in order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.io.source import Source
from workbench.io.worker.joins import KEY_NAMES, Join, Known, SideRows, are_labels, is_key_name
from workbench.io.worker.numbers import rough_values
from workbench.io.worker.tables import Expected

ORDER = "the vectors"


def join_named(source: Source, known: Known, scratch: Path) -> Join:
    """Join the metadata of vectors that have names."""
    side = SideRows(source, known, scratch)
    has_row_for_each = len(side) == len(known.names)
    key = side.find_key(lambda column: known.types is not None or not has_row_for_each or _may_name(side, column))
    if key is None and side.is_key_given:
        return side.join_in_order(known.names)
    if key is not None or not has_row_for_each:
        return side.join(key)
    if _may_name(side, side.first):
        raise side.question(side.mismatch(None), [side.order_offer(ORDER)])
    if side.index is not None and (_steps(side, side.index) < 0).any():
        problem = f"{side.table.label} has no names, and its index shows that its rows were reordered. Add the names."
        raise side.question(problem, [side.order_offer(ORDER)])
    return side.join_in_order(known.names)


def join_numbered(source: Source, numbers: Known, former_names: pa.Array | None, scratch: Path) -> Join:
    """Join for `names=False`: in order, unless the table has the source's own names, or clearly the numbers."""
    if former_names is not None:
        side = SideRows(source, Known(former_names, "vector"), scratch)
        key = side.find_key(lambda column: 2 * side.num_found(column) > min(len(side), len(former_names)))
        if key is not None and side.num_found(key) and not side.keys(key).equals(former_names):
            return side.join(key)
    side = open_numbered(source, numbers, scratch)
    key = side.find_key(lambda column: column == side.first and is_key_name(side.header[column]))
    if key is None and not side.is_key_given and len(side) != len(numbers.names):
        key = side.used[0]
    return side.join(key) if key is not None and _has_row_numbers(side, key) else side.join_in_order(numbers.names)


def join_unnamed(side: SideRows, needs_names: bool) -> tuple[Join, str | None]:
    """Join the metadata of vectors that have no names. Also return the column that can name them, if one can."""
    if side.is_key_given:
        key = side.find_key()
        return (side.join(key), None) if key is not None and _has_row_numbers(side, key) else in_order(side, key)
    if not needs_names:
        return in_order(side, None)
    first = side.used[0]
    if first == side.index:
        # A DataFrame's index is often left over from filtering or sorting, while a file has one on purpose.
        is_left_over = "form" in side.source or (_steps(side, first) == 1).all()
        if side.columns[first].equals(side.known.names) or (is_left_over and not are_labels(side.columns[side.first])):
            first = side.first
    if len(side) == len(side.known.names) and _has_row_numbers(side, first) and (_steps(side, first) < 0).any():
        problem = f"In {side.table.label}, {side.describe(first)} has row numbers, shuffled."
        raise side.question(problem, [side.key_offer(first), side.order_offer(ORDER)])
    if not side.is_text(first) and not is_key_name(side.header[first]):  # it may well hold measurements
        first = next((column for column in side.used if side.header[column].lower() in KEY_NAMES), first)
    return in_order(side, first if _may_name(side, first) else None)


def open_numbered(source: Source, numbers: Known, scratch: Path) -> SideRows:
    """Open a table whose rows may be in order. Any words may name its columns, if that leaves a row for each vector."""
    usual = Expected(comment="", may_be_one_column=True)
    side = SideRows(source, numbers, scratch, expected=replace(usual, is_column_name=lambda _: True))
    return side if len(side) == len(numbers.names) else SideRows(source, numbers, scratch, expected=usual)


def in_order(side: SideRows, name_column: int | None) -> tuple[Join, str | None]:
    """Take the rows in order. Also return the name that `name_column` has among the join's columns."""
    joined = side.join_in_order(side.known.names)
    if name_column is None:
        return joined, None
    others = side.value_columns(name_column)
    name = side.header[name_column] or ("" if "name" in others else "name")
    joined.columns = {name: name_column} | others
    return joined, name


def _may_name(side: SideRows, column: int) -> bool:
    has_fractions = not side.is_text(column) and (rough_values([row[column] for row in side.table.sample]) % 1).any()
    return is_key_name(side.header[column]) or not (has_fractions or are_labels(side.columns[column]))


def _has_row_numbers(side: SideRows, column: int) -> bool:
    """Return whether each row has the number of another vector in this column."""
    return side.num_found(column) == len(side)


def _steps(side: SideRows, column: int) -> np.ndarray:
    """Return the differences from each row to the next, in a column of whole numbers."""
    return np.diff(side.columns[column].cast(pa.float64()).to_numpy())
