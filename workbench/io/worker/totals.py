"""The row or column of totals that spreadsheets, `pandas.crosstab` and R's `addmargins` put at a table's edge."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

_NAME = re.compile(r"(.*[\W_])?(totals?|sums?|summe|gesamt)([\W_].*)?|\W*(all|overall|margins?|(row|col)sums?)\W*")
TOLERANCE = 1e-3  # since totals are often rounded


def is_total_name(name: str) -> bool:
    """Return whether a total may be called so. That is not enough, since "all" and "sum" are also words."""
    return bool(_NAME.fullmatch(name.lower()))


def is_sum(values: np.ndarray, sums_of_the_others: np.ndarray) -> bool:
    """Return whether a row's values are the sums of the other rows."""
    error = np.abs(values - sums_of_the_others).sum()
    return bool(values.any() and error <= TOLERANCE * np.abs(values).sum())


def find_total(names: Sequence[str], matrix: "np.ndarray | sparse.sparray") -> int | None:
    """Return the position of the last or first row if it is the total of the others. For columns, pass `matrix.T`."""
    if len(names) < 3:
        return None
    for position in (len(names) - 1, 0):
        if is_total_name(names[position]):
            values = (np.arange(len(names)) == position).astype(np.float32) @ matrix
            if is_sum(values, matrix.sum(axis=0, dtype=np.float64) - values):
                return position
    return None
