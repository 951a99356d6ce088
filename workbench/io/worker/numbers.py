"""What counts as a number in a table's text. A cell that should be one, and is not, is named by its line."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.worker.table import Table

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)*|[.,]\d+)([eE][-+]?\d+)?")  # with a decimal comma or grouping too
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_FRACTION_OR_THOUSANDS = r"^\+?[1-9]\d{0,2}[.,]\d{3}$"
_WHOLE_FLOAT = r"^(-?\d+)\.0$"
_DATE = re.compile(r"(\d{4}-\d\d-[\d#]{2}|\d{1,4}[/.]\d\d?[/.]\d{2,4})([T ]\d\d?:.*)?")

Places = Sequence[int] | np.ndarray


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def resembles_number(text: str) -> bool:
    """Return whether this is a number, perhaps as a spreadsheet shows it: "1 234", "(0.5)", "12%" or "0.5-"."""
    return is_number(text) or is_number(re.sub(r"[−()%' \xa0\u202f]|-$", "", text))


def rough_values(cells: Sequence[str]) -> np.ndarray:
    """Return a sample's cells as numbers, to judge their size by. Any that is no finite number is 0."""
    values = np.zeros(len(cells))
    for row, cell in enumerate(cells):
        with suppress(ValueError):
            values[row] = float(cell.replace(",", "."))
    return np.nan_to_num(values, posinf=0, neginf=0)


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def without_point_zero(column: pa.Array) -> pa.Array:
    """Return the column with "7" for "7.0", as pandas writes whole numbers once their column has had a gap."""
    return pc.replace_substring_regex(column, _WHOLE_FLOAT, r"\1")


def as_matrix(
    table: Table, columns: Sequence[pa.Array], places: Places, what: str, remedy: str = "Fix it"
) -> np.ndarray:
    """Return the columns of a block as a float32 matrix, with a row for each of the `places`."""
    values = as_numbers(table, pa.concat_arrays(list(columns)), np.tile(places, len(columns)), what, remedy)
    return values.reshape(len(columns), len(places)).T


def as_numbers(
    table: Table, column: pa.Array, places: Places, what: str, remedy: str = "Fix it", dtype: type = np.float32
) -> np.ndarray:
    """Return a column as finite floats. `what` names one of them in an error, as in "the weight"."""

    def refuse(is_wrong: pa.Array, problem: str) -> None:
        index = pc.index(is_wrong, True).as_py()
        if index >= 0:
            text = column[index].as_py()
            raise table.fault(places[index], f"{what} {repr(text) if text else 'is missing, so it'} {problem}.")

    numbers = _cast(column, dtype) if table.decimal_point else None
    if numbers is None:
        advice = "Write numbers with a decimal point and no grouping"
        refuse(_ambiguous_in(table, column), f"may be a fraction or thousands. {advice}")
        text = pc.replace_substring(column, ",", ".")
        numbers = _cast(text, dtype)
        if numbers is None:
            refuse(pc.invert(pc.match_substring_regex(text, _PLAIN_NUMBER)), f"is not a plain number. {remedy}")
    refuse(pc.invert(pc.is_finite(numbers)), f"is not a plain number, or is too large. {remedy}")
    return np.asarray(numbers)


def _cast(column: pa.Array, dtype: type) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.from_numpy_dtype(dtype))
    return None


def _ambiguous_in(table: Table, column: pa.Array) -> pa.Array:
    """Return which cells are like "1,234" while no other number has shown what that mark means in this table."""
    has_comma, has_point = pc.match_substring(column, ","), pc.match_substring(column, ".")
    may_be_grouped = pc.match_substring_regex(column, _FRACTION_OR_THOUSANDS)
    table.decimal_comma |= bool(pc.any(pc.and_not(has_comma, may_be_grouped)).as_py())
    table.decimal_point |= bool(pc.any(pc.and_not(has_point, may_be_grouped)).as_py())
    uses_commas = table.decimal_comma and pc.any(has_comma).as_py()
    is_decimal = pc.if_else(has_comma, table.decimal_comma, table.decimal_point and not uses_commas)
    return pc.and_not(may_be_grouped, is_decimal)
