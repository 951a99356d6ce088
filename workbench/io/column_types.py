"""The types of metadata columns. An import stores each column as text, and its manifest says what type it had.

A DataFrame, or a Parquet or Arrow file, declares its types. Text declares none, so there a column is numeric only if
every value is a plainly written number: "04751" and "+4930" are text, and so is the rest of their column.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.missing import missing_in

if TYPE_CHECKING:
    import pandas as pd

Column: TypeAlias = pa.Array | pa.ChunkedArray

ARROW_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float32": pa.float32(),
    "float": pa.float64(),
    "datetime": pa.timestamp("ns"),
}
ZONED = "datetime in "  # the prefix of a type with a time zone, as in "datetime in UTC"
TEXT = "text"
PATTERNS = {
    "boolean": r"(?i)^(true|false)$",
    "integer": r"^(0|-?[1-9]\d*)$",
    # A whole number of over 15 digits is an identifier, which a float would round.
    "float": r"^-?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+|[iI]nf)$|^-?\d(\.\d+)?[eE][-+]?\d{1,3}$",
}
PANDAS_TYPES = {
    "boolean": "boolean",
    "integer": "integer",
    "floating": "float",
    "mixed-integer-float": "float",
    "datetime64": "datetime",
    "datetime": "datetime",
    "date": "datetime",
}
FIRST_VALUES = 100  # usually enough to tell that a column is text


def types_of_frame(frame: "pd.DataFrame") -> dict[str, str]:
    """Return the type of each column, by its name. A categorical column has the type of its categories."""
    import pandas as pd

    types = {}
    for name, column in frame.items():
        values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if values.dtype == "float32":
            types[str(name)] = "float32"
        elif isinstance(values.dtype, pd.DatetimeTZDtype):
            types[str(name)] = type_name(pa.array(values[:0]).type)
        else:
            types[str(name)] = PANDAS_TYPES.get(pd.api.types.infer_dtype(values), TEXT)
    return types


def type_name(type_: pa.DataType) -> str:
    """Return the name that a manifest has for an Arrow type."""
    if pa.types.is_dictionary(type_):
        return type_name(type_.value_type)
    if pa.types.is_integer(type_):
        return "integer"
    if pa.types.is_date(type_) or pa.types.is_timestamp(type_):
        return ZONED + type_.tz if getattr(type_, "tz", None) else "datetime"
    if pa.types.is_decimal(type_):
        return "float"
    return next((name for name, known in ARROW_TYPES.items() if known == type_), TEXT)


def settle_types(labels: Mapping[str, Column], declared: Mapping[str, str]) -> dict[str, str]:
    """Return the type of each column, for the manifest: the declared or inferred one if its values fit, else text."""
    types = {name: declared.get(name) or infer_type(column) for name, column in labels.items()}
    return {name: TEXT if _is_text(with_type(labels[name], type_)) else type_ for name, type_ in types.items()}


def infer_type(column: Column) -> str:
    if not _is_text(column):
        return type_name(column.type)
    for name, pattern in PATTERNS.items():
        if _all_match(column[:FIRST_VALUES], pattern) is not False and _all_match(column, pattern):
            return name
    return TEXT


def with_type(column: Column, type_: str) -> Column:
    """Cast a column of text to this type. If a value does not fit, the column stays text."""
    wanted = pa.timestamp("ns", type_.removeprefix(ZONED)) if type_.startswith(ZONED) else ARROW_TYPES.get(type_)
    if wanted and _is_text(column):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(missing_in(column), None, column).cast(wanted)
    return column


def _is_text(column: Column) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def _all_match(column: Column, pattern: str) -> bool | None:
    """Whether all values that are present match the pattern, or None if there are no values."""
    is_present = pc.invert(missing_in(column))
    return pc.all(pc.match_substring_regex(column, pattern).filter(is_present)).as_py()
