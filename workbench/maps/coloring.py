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

RESERVED = ("name", "display_name", "type", "x", "y", ENTITY)  # column names that a map needs for itself
USERS_STACK_LEVEL = 7  # from `_check_unmatched` up to the line that called `model.map`


def color_column(data: DataFolder, color: Any) -> pd.Series:
    """Turn values by name, or a value for each row of `model.vectors()`, into a Series by entity number."""
    if isinstance(color, Mapping):
        color = pd.Series(color)
    if not hasattr(color, "__len__") or getattr(color, "ndim", 1) != 1 or isinstance(color, set | frozenset):
        raise InputError("color= must be the name of one column, or a Series of values by name.")
    name = "color" if getattr(color, "name", None) is None else str(color.name)
    if name in RESERVED:
        name += " (given)"
    if isinstance(color, pd.Series):
        names = _read_text(data, "name")
        rows, given = _match_names(data, names, color.index)
        _check_unmatched(rows, names, given, color.index)
        return color.iloc[rows[rows >= 0]].set_axis(np.flatnonzero(rows >= 0)).rename(name)
    if len(color) != data.num_entities:
        raise InputError(
            f"color= has {len(color):,} values for {data.num_entities:,} points. "
            "Give one for each row of model.vectors(), or a Series by name."
        )
    values = color.tolist() if type(color).__module__ == "torch" else color
    entities_in_users_order = np.argsort(_read_column(data, "position").to_numpy())
    return pd.Series(values, entities_in_users_order, name=name)


def _read_column(data: DataFolder, name: str) -> pa.ChunkedArray:
    with pq.ParquetFile(checked(data.entities_file)) as file:
        return file.read([name], use_threads=False)[name]


def _read_text(data: DataFolder, name: str) -> pa.Array:
    return _read_column(data, name).cast(pa.string()).combine_chunks()


def _match_names(data: DataFolder, names: pa.Array, index: pd.Index) -> tuple[np.ndarray, pa.Array]:
    """Return each entity's row of the index, or -1, and the index's keys as text.

    An index of two levels has types and names. Otherwise a key is matched with the names, and then the display names.
    """
    levels = [pa.array(index.get_level_values(level).astype(str), pa.string()) for level in range(index.nlevels)]
    if data.is_typed and index.nlevels == 2:
        types = pa.array(data.type_names).take(np.repeat(range(len(data.counts)), data.counts))
        known_keys = [pc.binary_join_element_wise(types, names, ":")]
        given = pc.binary_join_element_wise(*levels, ":")
    else:
        known_keys = [names]
        if data.display_name is not None:
            known_keys.append(_read_text(data, f"label:{data.display_name}"))
        given = levels[-1]
    repeated = np.flatnonzero(pc.index_in(given, given).to_numpy() != np.arange(len(given)))
    if len(repeated):
        raise InputError(f"color= has the name {index[repeated[0]]!r} twice. Keep one value for each name.")
    rows = pc.coalesce(*(pc.index_in(keys, given) for keys in known_keys)).fill_null(-1).to_numpy()
    if data.is_typed and index.nlevels == 1:
        _refuse_names_of_two_types(data, rows, index)
    return rows, given


def _check_unmatched(rows: np.ndarray, names: pa.Array, given: pa.Array, index: pd.Index) -> None:
    """Warn of keys that match no entity. Refuse the index if none matches, or if it may be row numbers."""
    unmatched = np.flatnonzero(np.bincount(rows[rows >= 0], minlength=len(index)) == 0)
    has_all_rows = len(index) == len(names)
    hint = " If it has a value for each row of model.vectors(), in order, pass its .array." if has_all_rows else ""
    if len(unmatched) == len(index):
        raise InputError(f"The index of color= has none of the model's names, such as {names[0].as_py()!r}.{hint}")
    if not len(unmatched):
        return
    if has_all_rows and index.dtype.kind in "iu" and index.name is None:
        raise InputError(
            f"The index of color= may be row numbers: {index[unmatched[0]]} is not among the model's names.{hint} "
            'If the numbers are names, pass its .rename_axis("name").'
        )
    example = given[unmatched[0]].as_py()
    message = f"The model lacks {len(unmatched):,} of the names in color=, such as {example!r}."
    warnings.warn(message, stacklevel=USERS_STACK_LEVEL)


def _refuse_names_of_two_types(data: DataFolder, rows: np.ndarray, index: pd.Index) -> None:
    """Refuse a key that matches entities of two types, such as user 7 and item 7. `rows` is from `_match_names`."""
    type_of_row = np.full(len(index), -1)
    for type_, type_name in enumerate(data.type_names):
        span = data.span(type_)
        matched = rows[span.start : span.stop]
        matched = matched[matched >= 0]
        ambiguous = matched[type_of_row[matched] >= 0]
        if len(ambiguous):
            row = ambiguous[0]
            other = data.type_names[type_of_row[row]]
            raise InputError(
                f"The types {other!r} and {type_name!r} both have the name {str(index[row])!r}, which is in color=. "
                f"Say which type its values are of, as in color=pd.concat({{{type_name!r}: pd.Series(values)}})."
            )
        type_of_row[matched] = type_
