"""Cells that each hold a whole list of numbers: as text such as `[0.1, 0.2]` or `0.1 0.2`, or typed, perhaps nested."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.limits import check_declared
from workbench.units import counted

FLOAT = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
BARE_LIST = re.compile("|".join(f"{FLOAT}(?:{between}{FLOAT})+" for between in (", ?", "; ?", r"\|", r"\s+")))
GROUPED_NUMBER = re.compile(r"[-+]?(\d+|\d{1,3}([ ,.]\d{3})+)([.,]\d+)?([eE][-+]?\d+)?")  # such as 1 234,5
BRACKETED = re.compile(r"(?s)\[.*\]|\{.*\}|\w*\(.*\)")
CALLS = r"[a-zA-Z][\w.]*\(|,\s*\w+=(?s:.*)|\)"  # as in np.float32(0.1) and array([0.1], dtype=float32)
SPARK_FIELDS = ["type", "size", "indices", "values"]

Place = Callable[[int], str]  # says where a row of a block came from, as in "words.txt, line 7"


def is_list(cell: str) -> bool:
    """Return whether this text is a list of numbers. One in brackets may have faults, which come out as it is read."""
    if not BRACKETED.fullmatch(cell):
        return bool(BARE_LIST.fullmatch(cell)) and not GROUPED_NUMBER.fullmatch(cell)
    items = re.split(r"[\s,;]+", re.sub(CALLS, "", cell).strip("[]({} \n"), maxsplit=20)
    return len(items) > 1 and 2 * sum(bool(re.match(FLOAT, item)) for item in items) > len(items)


def is_numeric_type(type_: pa.DataType) -> bool:
    tests = pa.types.is_floating, pa.types.is_decimal, pa.types.is_integer, pa.types.is_boolean
    return any(test(type_) for test in tests)


def holds_lists(type_: pa.DataType) -> bool:
    """Return whether this is a list of numbers, Spark's vector, or a list or struct around one of those."""
    if pa.types.is_struct(type_):
        return type_.names == SPARK_FIELDS or sum(holds_lists(field.type) for field in type_) == 1
    is_list_type = pa.types.is_list(type_) or pa.types.is_large_list(type_) or pa.types.is_fixed_size_list(type_)
    return is_list_type and (is_numeric_type(type_.value_type) or holds_lists(type_.value_type))


def as_lists(source: Source, column: pa.Array) -> pa.Array:
    """Return the list in each cell: of numbers, or of their text. It is null for a cell with no list, or several."""
    type_ = column.type
    if pa.types.is_struct(type_):
        if type_.names == SPARK_FIELDS:
            return _spark_lists(source, column)
        return as_lists(source, next(field for field in column.flatten() if holds_lists(field.type)))
    if not holds_lists(type_):
        return _split(column)
    if is_numeric_type(type_.value_type):
        return column
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return as_lists(source, column.flatten()).take(pa.array(np.cumsum(lengths) - 1, mask=lengths != 1))


def lists_as_matrix(source: Source, column: pa.Array, place: Place) -> np.ndarray:
    """Return a float32 row for each cell. Raise InputError unless all are lists of numbers, and equally long."""
    lists = as_lists(source, column)
    if lists.null_count:
        row = pc.index(lists.is_null(), True).as_py()
        raise InputError(f"{place(row)} has no vector, or several. Give one vector in each row.")
    lengths = pc.list_value_length(lists).to_numpy()
    dim = max(1, int(np.bincount(lengths).argmax()))
    if (lengths != dim).any():
        row = int(np.argmax(lengths != dim))
        raise InputError(
            f"{place(row)} has {counted(lengths[row], 'value')} where others have {dim}. Fix or remove it."
        )
    return as_floats(lists.flatten(), dim, place)


def as_floats(items: pa.Array, dim: int, place: Place) -> np.ndarray:
    """Return numbers, or their text, as float32 rows of `dim` values. A missing number is NaN."""
    try:
        return items.cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False).reshape(-1, dim)
    except pa.ArrowInvalid:
        index = max(0, pc.index(pc.match_substring_regex(items, f"^{FLOAT}$"), False).as_py())
    item = items[index].as_py()
    if item == "...":
        raise InputError(
            f"{place(index // dim)} has '...' in place of most of its numbers, which were lost when the array was "
            "saved as text. Save the vectors again, with to_parquet or numpy.save."
        )
    raise InputError(f"{place(index // dim)}: {item[:40]!r} is not a number with a decimal point. Fix or remove it.")


def _split(cells: pa.Array) -> pa.Array:
    """Split each text into its items. Between semicolons, a comma is a decimal comma."""
    cells = pc.if_else(pc.starts_with(cells, "[{"), None, cells)  # JSON's objects, which may each hold a list
    if pc.any(pc.ends_with(cells, ")")).as_py() or pc.any(pc.ends_with(cells, ")]")).as_py():
        cells = pc.replace_substring_regex(cells, CALLS, "")
    if pc.any(pc.match_substring(cells[:10], ";")).as_py():
        cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), ";", " ")
    else:
        cells = pc.replace_substring(cells, "|" if pc.any(pc.match_substring(cells[:10], "|")).as_py() else ",", " ")
    cells = pc.ascii_trim(cells, "[]({} \t\n")
    return pc.ascii_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))


def _spark_lists(source: Source, column: pa.Array) -> pa.Array:
    """Return Spark's vectors as lists. A sparse one has a size, and the indices of its values."""
    _, sizes, indices, values = column.flatten()
    if sizes.null_count == len(sizes):
        return values
    lengths = pc.coalesce(sizes, pc.list_value_length(values)).fill_null(0).to_numpy().clip(0).astype(np.int64)
    check_declared(source, 4 * int(lengths.sum()), f"sparse vectors of {lengths.max():,} dimensions")
    offsets = np.r_[0, np.cumsum(lengths)]
    dense = np.zeros(offsets[-1], np.float32)
    for row, (positions, numbers) in enumerate(zip(indices.to_pylist(), values.to_pylist(), strict=True)):
        try:
            dense[offsets[row] : offsets[row + 1]][slice(None) if positions is None else positions] = numbers
        except (IndexError, ValueError):
            raise InputError(
                f"{source['label']} has a sparse vector whose indices do not fit. Write it again."
            ) from None
    return pa.LargeListArray.from_arrays(offsets, dense)
