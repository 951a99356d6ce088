"""Find a model's cells in what a user gives: an AnnData, a mask, groups, or rows of the metadata."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError, suggest
from workbench.families.cells import calls
from workbench.families.cells.calls import Groups, digest_of
from workbench.families.cells.data import Cells
from workbench.jobs import queries

SELECTION = "selection"


class CellNames:
    """In the user's order. Where barcodes clash between batches, each name ends in a hyphen and its cell's batch."""

    def __init__(self, cells: Cells) -> None:
        self.names = pd.Index(queries.ask_frame(calls.cell_names(cells.path))["name"], dtype=object)
        self._facts = cells._facts
        self._column = self._facts.get("suffixed_by") or self._facts.get("batch")
        self._suffixes = self._facts.get("suffixes", [])

    def places(self, given: Any, table: pd.DataFrame | None = None, batch: object = None) -> np.ndarray:
        """That of each given name, or -1. `table` or `batch` may say which batch they are from."""
        names = pd.Index(list(map(str, given)), dtype=object)
        batches = self._stated_batches(len(names), table, batch)
        if names.isin(self.names).any():
            return self.names.get_indexer(self._told_apart(names))
        batches = batches or ([self._likeliest_batch(names)] * len(names) if self._suffixes else [])
        if not batches:
            return np.full(len(names), -1)
        pairs = zip(names, batches, strict=True)
        bare = pd.Index([re.sub(f"[-_.:]{re.escape(own)}$", "", name) for name, own in pairs], dtype=object)
        endings = pd.Index([f"-{own}" * bool(self._suffixes) for own in batches], dtype=object)
        places = self.names.get_indexer(self._told_apart(bare + endings))
        if self._suffixes:  # anndata's obs_names_make_unique numbers the barcodes that clash
            others = self.names.get_indexer(bare.str.replace(r"-\d+$", "", regex=True) + endings)
            places = np.where((places < 0) & ~np.isin(others, places), others, places)
        return places

    def _stated_batches(self, count: int, table: pd.DataFrame | None, batch: object) -> list[str]:
        known = self._suffixes or self._facts.get("batches", [])
        if batch is not None and str(batch) not in known:
            raise InputError(f"The model has no batch {batch!r}. {suggest(str(batch), known)}")
        own = list(map(str, table[self._column])) if table is not None and self._column in table else []
        if set(own).isdisjoint(known):
            return [] if batch is None else [str(batch)] * count
        if batch is not None and set(own) != {str(batch)}:
            raise InputError(f"batch={batch!r} is not what the column {self._column!r} says. Leave batch= out.")
        return own

    def _likeliest_batch(self, names: pd.Index) -> str:
        matches = ((int((names + f"-{key}").isin(self.names).sum()), key) for key in self._suffixes)
        (most, key), (second, _), *_ = sorted(matches, reverse=True)
        if most and (not names.is_unique or second > 0.5 * most):
            raise InputError(
                f"Several batches have these barcodes, so the model's names end in the batch, as in "
                f"'{names[0]}-{key}'. For an AnnData, add the column {self._column!r} to its obs; or, if it has one "
                f"batch only, call annotate(adata, batch={key!r}). A Series needs such names, which for one batch "
                f"series.add_suffix('-{key}') gives."
            )
        return key

    def _told_apart(self, names: pd.Index) -> pd.Index:
        """The reader numbers repeated barcodes in their order, so that holds only for the very same list."""
        counts, numbered = names.to_series().groupby(level=0).cumcount().to_numpy(), names + "-1"
        repeats = self._facts.get("repeats")
        is_in_doubt = names[counts > 0].isin(self.names).any()
        if not is_in_doubt and not (repeats and (numbered.isin(self.names) & ~numbered.isin(names)).any()):
            return names
        if repeats != digest_of(names) and "repeats" in self._facts:
            remedy = "Give all the cells that were read, in their order; or call obs_names_make_unique() on those first"
            if not repeats:
                remedy = f"Say whose they are in the column {self._column!r}" if self._suffixes else "Keep one of each"
            raise InputError(f"Some of these cells share a barcode, and cannot be told apart. {remedy}.")
        return pd.Index([f"{name}-{n}" if n else name for name, n in zip(names, counts, strict=True)], dtype=object)

    def groups(self, given: Any) -> Groups | list[str]:
        """What `markers` was given, unless that is a column. A list of names stays one."""
        given = pd.Series(given) if isinstance(given, Mapping) else getattr(given, "obs", given)
        if isinstance(given, pd.DataFrame):
            return self._of_rows(given)
        if isinstance(given, pd.Series):
            return self._of_series(given)
        if not hasattr(given, "__iter__") or getattr(given, "ndim", 1) != 1:
            raise InputError("markers takes a column's title, a list of cells, a mask, or a Series of groups by cell.")
        values = pd.Series(list(given))
        is_mask = pd.api.types.is_bool_dtype(values)
        if len(values) == len(self.names) and (is_mask or not values.astype(str).isin(self.names).any()):
            return as_groups(values)
        if is_mask:
            raise InputError(
                f"The mask has {len(values):,} values, and the model has {len(self.names):,} cells after filtering. "
                "Give it their names, as in pd.Series(mask, index=adata.obs_names)."
            )
        return list(dict.fromkeys(map(str, values)))

    def _of_rows(self, rows: pd.DataFrame) -> Groups | list[str]:
        if {"name", "type"} <= set(rows) and rows["type"].isin(("cell", "gene")).all():  # from a map
            return list(dict.fromkeys(map(str, rows["name"][rows["type"] == "cell"])))
        titles = sorted(range(rows.shape[1]), key=lambda place: rows.columns[place] != "name")
        options = [rows.iloc[:, place] for place in titles]
        options.insert(len(options) if rows.index.dtype.kind in "iu" else 0, rows.index.get_level_values(-1))
        places = next((found for names in options if (found := self.places(names, rows)).max(initial=-1) >= 0), None)
        return self._by_place(pd.Series(np.ones(len(rows), bool)), np.full(len(rows), -1) if places is None else places)

    def _of_series(self, series: pd.Series) -> Groups | list[str]:
        are_names = series.astype(str).isin(self.names).all()
        if are_names and (series.is_unique or series.dtype.kind not in "iub"):
            return list(dict.fromkeys(map(str, series)))
        if series.index.nlevels == 2:
            series = series[series.index.get_level_values(0) == "cell"].droplevel(0)
        return self._by_place(series, self.places(series.index))

    def _by_place(self, values: pd.Series, places: np.ndarray) -> Groups:
        if not (is_known := places >= 0).any():
            raise InputError(
                f"This has none of the model's cells, which are named like {self.names[0]!r}. Give a Series or rows "
                "whose index has those names, as table.set_index(its column of names) makes it."
            )
        if is_known.sum() < min(len(values), len(self.names)) / 2:
            lacking = f"{(~is_known).sum():,} of these {len(values):,} names"
            warnings.warn(f"The model has no cell for {lacking}. They were left out.", stacklevel=5)
        own, codes = as_groups(values[is_known]), np.full(len(self.names), -1)
        codes[places[is_known]] = own["codes"]
        return {"titles": own["titles"], "codes": codes.tolist()}


def as_groups(values: pd.Series) -> Groups:
    if pd.api.types.is_bool_dtype(values):
        return {"titles": [SELECTION], "codes": (values.fillna(False).astype(int) - 1).tolist()}
    groups = values.astype("category").cat.remove_unused_categories()
    if len(groups.cat.categories) > max(50, len(values) / 2):
        raise InputError(
            f"These {len(values):,} cells have {len(groups.cat.categories):,} distinct values, which are no groups. "
            "For a measure, give a mask, such as values > 1."
        )
    return {"titles": list(map(str, groups.cat.categories)), "codes": groups.cat.codes.tolist()}
