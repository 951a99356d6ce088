"""Turn what a user asks for, in Python or on a map, into one change to the labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data import calls
from workbench.data.layout import DataFolder
from workbench.errors import InputError, suggest
from workbench.io.column_types import TEXT, infer_type, types_of_frame
from workbench.jobs import queries
from workbench.models.labels import TEXTS, Labels, OwnColumn, corrected, keys_of
from workbench.models.metadata import Metadata


def label_names(labels: Labels, column: str, given: "Mapping[Any, Any] | pd.Series") -> None:
    """Store labels by name. Nothing is stored unless every name is known."""
    labels.check_name(column)
    if isinstance(given, Mapping):
        names, values = list(given), pd.Series(list(given.values()), dtype=object)
    else:
        _refuse_row_numbers(labels, given.index)
        names, values = list(given.index), given
    if not names:
        return
    texts, type_ = _as_text(values)
    keys = _find_keys(labels, names)
    first = pc.index_in(keys, keys)
    clashes = pc.indices_nonzero(pc.not_equal(texts.fill_null(""), texts.take(first).fill_null("")))
    if len(clashes):
        raise InputError(f"The name {names[clashes[0].as_py()]!r} is given two labels. Keep one for each name.")
    labels.change(column, OwnColumn(keys, texts, type_))


def label_points(labels: Labels, column: str, points: pd.DataFrame, label: str | None) -> str:
    """Give one label, or none, to some rows of a map's table. Return the column that was changed.

    For an imported column that is the user's copy of it, which the first correction makes.
    """
    data = DataFolder(labels.data)
    keys = keys_of_points(data, points)
    change = OwnColumn(keys, pa.repeat(pa.scalar((label or "").strip() or None, TEXTS), len(keys)), TEXT)
    imported = data.manifest["labels"]
    original = column if column in imported else column.removesuffix(" (label)")  # as a map may have renamed it
    if original in imported:
        column, metadata = corrected(original), Metadata(labels)
        if column not in metadata.own:
            texts = pa.concat_arrays([metadata.text(original).cast(TEXTS), change.texts])
            type_ = metadata.type_of(original)
            fits = change.texts.null_count or infer_type(change.texts) == type_
            change = OwnColumn(pa.concat_arrays([metadata.keys(), keys]), texts, type_ if fits else TEXT)
    labels.change(column, change)
    return column


def remove_column(labels: Labels, column: str) -> None:
    labels.check_name(column)
    own = labels.read()
    if column not in own:
        raise InputError(f"You have no column {column!r} to remove. {suggest(column, own) if own else ''}".strip())
    keys = own[column].keys
    labels.change(column, OwnColumn(keys, pa.nulls(len(keys), TEXTS), TEXT))


def keys_of_points(data: DataFolder, points: pd.DataFrame) -> pa.Array:
    """Return what the labels of these rows of a map's table are filed under."""

    def text(name: str) -> pa.Array:
        return pa.chunked_array(pa.array(points[name].astype("string[pyarrow]"))).combine_chunks()

    return keys_of(text("name"), text("type") if data.is_typed else None)


def _refuse_row_numbers(labels: Labels, index: pd.Index) -> None:
    """Refuse an index that may count the rows of some table, unless its names and the model's order say the same."""
    if index.name is not None or index.dtype.kind not in "iu" or not len(index):
        return
    metadata = Metadata(labels)
    keys = metadata.index()
    names = keys["name"].take(metadata.source_order())
    if len(index) == len(names):
        is_doubtful = not pa.array(index.to_numpy()).cast(names.type).equals(names) and index.max() < len(names)
    else:
        is_doubtful = isinstance(index, pd.RangeIndex)
    if is_doubtful:
        raise InputError(
            "The index of these labels may be row numbers, and not names. For a column of a table that has the "
            f"names, such as a selection, pass table.set_index({list(keys)})[column]. If the numbers are names, pass "
            "labels.rename_axis('name'). For a label in each row of model.metadata, in order, pass "
            "labels.set_axis(model.metadata.index)."
        )


def _as_text(values: pd.Series) -> tuple[pa.Array, str]:
    """Return the labels as text, with null for a missing or empty one, and the name of their type."""
    if values.dtype == object:  # it may hold NumPy's scalars or tensors of one number
        values = pd.Series([_plain(value) for value in values], dtype=object)
    present = values.dropna()
    if any(getattr(value, "tzinfo", None) for value in present[:1]):
        present = present.infer_objects()
    texts = pa.array(values.astype(object).map(str, na_action="ignore"), TEXTS, from_pandas=True)
    return pc.if_else(pc.equal(texts, ""), None, texts), types_of_frame(present.to_frame("label"))["label"]


def _plain(value: Any) -> Any:
    if getattr(value, "ndim", 0) or isinstance(value, list | tuple | set | dict):
        raise InputError(f"{value!r:.80} is not a label. Give each name one text, number, truth value or date.")
    if isinstance(value, np.datetime64):
        return pd.Timestamp(value)
    return value.item() if hasattr(value, "item") else value


def _find_keys(labels: Labels, names: list[Any]) -> pa.Array:
    """Look the names up. Only a display name, a name without its type or an unknown name needs a worker."""
    is_typed = DataFolder(labels.data).is_typed
    plain = [
        [str(part) for part in name] if isinstance(name, tuple) and len(name) == 2 else str(name) for name in names
    ]
    if all(isinstance(name, list) == is_typed for name in plain):
        keys = pa.array(["\t".join(name) for name in plain] if is_typed else plain, TEXTS)
        wanted = keys.unique()
        if pc.is_in(Metadata(labels).keys(), wanted).true_count == len(wanted):
            return keys
    found = queries.ask_frame(calls.find_names(labels.data, plain))
    return keys_of_points(DataFolder(labels.data), found)
