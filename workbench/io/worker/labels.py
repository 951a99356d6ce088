"""Whole columns of text, as names and labels are kept."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.missing import missing_in
from workbench.io.worker.joins import Join, empty_as_null
from workbench.io.worker.numbers import Places, as_numbers
from workbench.io.worker.table import Table

if TYPE_CHECKING:
    import pandas as pd

NUMBER = r"^-?\d+([.,]\d+)?([eE][-+]?\d\d?)?$"


def read_columns(table: Table, wanted: Sequence[int]) -> list[pa.Array]:
    blocks = [block.columns for block in table.blocks(wanted)]
    return [pa.chunked_array([block[i] for block in blocks], pa.string()).combine_chunks() for i in range(len(wanted))]


def as_labels(columns: Mapping[str, pa.Array | list[str]]) -> dict[str, pa.Array]:
    """Return the columns with null for an empty text."""
    arrays = {name: pa.array(one, pa.string()) if isinstance(one, list) else one for name, one in columns.items()}
    return {name: empty_as_null(column) for name, column in arrays.items()}


def labels_of(joined: Join, rows: pa.Array | None) -> dict[str, pa.Array]:
    """Return these rows, or all, of a side table's labels, with decimal commas understood."""
    side = joined.side
    labels = {name: with_decimal_points(side.table, column, side.places) for name, column in joined.labels().items()}
    return labels if rows is None else {name: column.take(rows) for name, column in labels.items()}


def with_decimal_points(table: Table, column: pa.Array, places: Places) -> pa.Array:
    """Return a column of fractions with points for its decimal commas, and any other column as it is."""
    if not table.decimal_comma:
        return column
    is_present = pc.invert(missing_in(column.fill_null("")))
    cells = column.filter(is_present)
    if pc.all(pc.utf8_is_decimal(cells)).as_py() or not pc.all(pc.match_substring_regex(cells, NUMBER)).as_py():
        return column
    as_numbers(table, cells, np.asarray(places)[np.asarray(is_present)], "the value")  # refuses an unclear 1.234
    return pc.replace_substring(column, ",", ".")


def frame_as_text(frame: "pd.DataFrame") -> dict[str, pa.Array]:
    """Return a DataFrame's index, under the name "", and then its columns."""
    return {
        str(name): pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
        for name, column in [("", frame.index.to_series()), *frame.items()]
    }
