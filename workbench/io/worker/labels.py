"""Whole columns of text, as names and labels are kept."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from workbench.io.worker.table import Table

if TYPE_CHECKING:
    import pandas as pd

Labels = dict[str, pa.Array]  # columns of text by their names, in which a missing value is null


def read_columns(table: Table, wanted: Sequence[int]) -> list[pa.Array]:
    blocks = [block.columns for block in table.blocks(wanted)]
    return [pa.chunked_array([block[i] for block in blocks], pa.string()).combine_chunks() for i in range(len(wanted))]


def as_labels(columns: Mapping[str, pa.Array | list[str]]) -> Labels:
    """Return the columns with null for an empty text."""
    arrays = {name: pa.array(one, pa.string()) if isinstance(one, list) else one for name, one in columns.items()}
    return {name: pc.if_else(pc.equal(column, ""), None, column) for name, column in arrays.items()}


def frame_as_text(frame: "pd.DataFrame") -> dict[str, pa.Array]:
    """Return a DataFrame's index, under the name "", and then its columns."""
    return {
        str(name): pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
        for name, column in [("", frame.index.to_series()), *frame.items()]
    }
