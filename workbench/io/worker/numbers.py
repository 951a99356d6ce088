"""Numbers in a table's text. What is not plainly a number is named by its line."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.worker.table import Table


def as_numbers(
    table: Table, column: pa.Array, places: Sequence[int] | np.ndarray, what: str, remedy: str = "Mend it"
) -> np.ndarray:
    """Finite float32 values. `what` names one of them, as in "the weight"."""

    def refuse(flags: pa.Array, problem: str) -> None:
        if (index := pc.index(flags, True).as_py()) >= 0:
            raise table.fault(places[index], f"{what} {column[index].as_py()!r} {problem}")

    text, has_comma = column, pc.match_substring(column, ",")
    if (has_commas := pc.any(has_comma).as_py()) or not table.decimal_point:
        grouped = pc.match_substring_regex(column, r"^\+?[1-9]\d{0,2}[.,]\d{3}$")
        table.decimal_comma |= bool(pc.any(pc.and_not(has_comma, grouped)).as_py())
        table.decimal_point |= bool(pc.any(pc.and_not(pc.match_substring(column, "."), grouped)).as_py())
        is_point_known = table.decimal_point and not (has_commas and table.decimal_comma)
        unclear = pc.and_not(grouped, pc.if_else(has_comma, table.decimal_comma, is_point_known))
        refuse(unclear, "may be a fraction or thousands. Write numbers with a decimal point and no grouping.")
        text = pc.replace_substring(column, ",", ".")
    try:
        numbers = text.cast(pa.float32())
    except pa.ArrowInvalid:
        is_plain = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        refuse(pc.invert(is_plain), f"is not a plain number. {remedy}.")
        raise
    refuse(pc.invert(pc.is_finite(numbers)), f"is not a plain number, or is too large. {remedy}.")
    return numbers.to_numpy()
