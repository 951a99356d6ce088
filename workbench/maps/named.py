"""The points that a user names in `map.selection = names`, which may be beyond a sample or not yet on the map.

A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.calls import PlainName
from workbench.data.layout import ENTITY, DataFolder
from workbench.errors import InputError, suggest
from workbench.jobs import queries
from workbench.maps import calls
from workbench.maps.shown import Shown
from workbench.models.model import plain_name

MOST_COMPARED = 60_000  # names that a misspelt one is compared with


@dataclass(frozen=True)
class Named:
    entities: np.ndarray  # of the map's data, in the user's order
    others: list[str]  # the names of added points; or of any, if the map has no data

    @classmethod
    def find(cls, names: list[PlainName], data: DataFolder | None, added: Collection[str]) -> "Named":
        """Look the names up in the data, and raise InputError for an unknown one."""
        if data is None:
            return cls(np.zeros(0, int), [name if isinstance(name, str) else name[1] for name in names])
        others = [name for name in names if isinstance(name, str) and name in added]
        own = [name for name in names if not (isinstance(name, str) and name in added)]
        found = queries.ask_frame(calls.find_entities(data.path, own))[ENTITY].unique() if own else []
        return cls(np.asarray(found, int), others)

    def check(self, shown: Shown) -> None:
        """Raise InputError if the frame lacks a name that only it could have."""
        known = shown.points["name"]
        for name in pd.Index(self.others).difference(known[known.isin(self.others)], sort=False):
            hint = suggest(name, known[:MOST_COMPARED].tolist())
            raise InputError(f"This map has no point named {name!r}. {hint}")

    def rows(self, shown: Shown) -> np.ndarray:
        """Return the rows of those that the frame has, in the user's order."""
        rows = _rows_in_order(shown.points[ENTITY], self.entities) if len(self.entities) else np.zeros(0, int)
        return np.concatenate([rows, _rows_in_order(shown.points["name"], self.others)])

    def beyond(self, shown: Shown) -> np.ndarray:
        """Return the entities that the frame lacks."""
        return self.entities[~np.isin(self.entities, shown.points[ENTITY])] if len(self.entities) else self.entities


def _rows_in_order(column: pd.Series, wanted: Any) -> np.ndarray:
    rows = np.flatnonzero(column.isin(wanted))
    return rows[np.argsort(pd.Index(wanted).unique().get_indexer(column.iloc[rows]), kind="stable")]


def names_in(given: Any, data: DataFolder | None) -> list[PlainName]:
    """Return the names in what a user has assigned to a selection."""
    types = data.type_names if data and data.is_typed else []
    if given is None:
        return []
    if isinstance(given, pd.DataFrame):
        given = _names_of_rows(given, is_typed=bool(types))
    elif isinstance(given, pd.Series):
        given = _names_of_series(given)
    is_typed_name = isinstance(given, tuple) and len(given) == 2 and given[0] in types
    if is_typed_name or isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    names = given.tolist() if hasattr(given, "tolist") else list(given)
    if any(isinstance(name, bool | np.bool_) for name in names):
        raise InputError("A selection is made of names, and this has True or False. Give model.metadata[mask].")
    return [plain_name(name) for name in names]


def _names_of_rows(table: pd.DataFrame, *, is_typed: bool) -> pd.Index:
    if "name" in table.index.names:
        return table.index
    if "name" in table:
        has_types = is_typed and "type" in table
        pairs = zip(table["type"] if has_types else [None] * len(table), table["name"], strict=True)
        return pd.Index([name if pd.isna(type_) else (type_, name) for type_, name in pairs], tupleize_cols=False)
    if table.index.dtype.kind in "iu" and len(table):
        raise InputError(
            "This DataFrame has neither an index nor a column called 'name', and its index may be row numbers. "
            "Give the column that has the names, or its .index."
        )
    return table.index


def _names_of_series(series: pd.Series) -> Any:
    """A Series by name stands for its index, or for the part of it that is True. Any other holds the names."""
    if pd.api.types.is_bool_dtype(series):
        chosen = series.index[series.fillna(False).to_numpy(bool)]
        if chosen.dtype.kind in "iu" and chosen.name != "name" and len(chosen):
            raise InputError(
                "The index of these truth values may be row numbers. Give table[mask]['name'] of the table that "
                "they come from, or mask.rename_axis('name') if the numbers are names."
            )
        return chosen
    return series.index if "name" in series.index.names and series.name != "name" else series
