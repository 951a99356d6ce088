"""Turn what a user gives as `color=` into a column of a model's map."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY, DataFolder
from workbench.errors import InputError
from workbench.store.checksums import checked

RESERVED = ("name", "display_name", "type", "x", "y", ENTITY)


def color_column(data: DataFolder, color: Any) -> pd.Series:
    """Values by name, or a value for each row of `model.vectors()`, as a Series by the entities' numbers."""
    color = pd.Series(color) if isinstance(color, Mapping) else color
    if not hasattr(color, "__len__") or getattr(color, "ndim", 1) != 1 or isinstance(color, set | frozenset):
        raise InputError("color= must be the title of one column, or a Series of values by name.")
    title = "color" if getattr(color, "name", None) is None else str(color.name)
    title += " (given)" * (title in RESERVED)
    if isinstance(color, pd.Series):
        rows = _rows_by_name(data, color.index)
        return color.iloc[rows[rows >= 0]].set_axis(np.flatnonzero(rows >= 0)).rename(title)
    if len(color) != data.num_entities:
        raise InputError(
            f"color= has {len(color):,} values for {data.num_entities:,} points. "
            "Give one for each row of model.vectors(), or a Series by name."
        )
    values = color.tolist() if type(color).__module__ == "torch" else color
    return pd.Series(values, np.argsort(_column(data, "position").to_numpy()), name=title)


def _column(data: DataFolder, title: str) -> pa.ChunkedArray:
    with pq.ParquetFile(checked(data.entities_file)) as file:
        return file.read([title], use_threads=False)[title]


def _rows_by_name(data: DataFolder, index: pd.Index) -> np.ndarray:
    """For each entity, its row of the index, or -1. Two levels are the type and the name."""
    names = _column(data, "name").cast(pa.string()).combine_chunks()
    levels = [pa.array(index.get_level_values(n).astype(str), pa.string()) for n in range(index.nlevels)]
    ours, given = [names], levels[-1]
    if data.is_typed and index.nlevels == 2:
        types = pa.array(data.type_names).take(np.repeat(range(len(data.counts)), data.counts))
        ours, given = [pc.binary_join_element_wise(types, names, ":")], pc.binary_join_element_wise(*levels, ":")
    elif data.display_name is not None:
        ours.append(_column(data, f"label:{data.display_name}").cast(pa.string()).combine_chunks())
    if len(repeated := np.flatnonzero(pc.index_in(given, given).to_numpy() != np.arange(len(given)))):
        raise InputError(f"color= has the name {index[repeated[0]]!r} twice. Keep one value for each name.")
    rows = pc.coalesce(*(pc.index_in(known, given) for known in ours)).fill_null(-1).to_numpy()
    if data.is_typed and index.nlevels == 1:
        _refuse_names_of_two_types(data, rows, index)
    unused = np.flatnonzero(np.bincount(rows[rows >= 0], minlength=len(index)) == 0)
    in_order = " If it has a value for each row of model.vectors(), in order, pass its .array."
    in_order *= len(index) == len(names)
    if len(unused) == len(index):
        raise InputError(f"The index of color= has none of the model's names, such as {names[0].as_py()!r}.{in_order}")
    if len(unused) and in_order and index.dtype.kind in "iu" and index.name is None:
        raise InputError(
            f"The index of color= may be row numbers: {index[unused[0]]} is not among the model's names.{in_order} "
            'If the numbers are names, pass its .rename_axis("name").'
        )
    if len(unused):
        example = given[unused[0]].as_py()
        warnings.warn(f"The model lacks {len(unused):,} of the names in color=, such as {example!r}.", stacklevel=7)
    return rows


def _refuse_names_of_two_types(data: DataFolder, rows: np.ndarray, index: pd.Index) -> None:
    """User 7 is not item 7. `rows` has each entity's row of the index, or -1."""
    type_of_row = np.full(len(index), -1)
    for type_, type_name in enumerate(data.type_names):
        span = data.span(type_)
        matched = rows[span.start : span.stop]
        matched = matched[matched >= 0]
        for row in matched[type_of_row[matched] >= 0][:1]:
            other = data.type_names[type_of_row[row]]
            raise InputError(
                f"The types {other!r} and {type_name!r} both have the name {str(index[row])!r}, which is in color=. "
                f"Say which type its values are of, as in color=pd.concat({{{type_name!r}: pd.Series(values)}})."
            )
        type_of_row[matched] = type_
