"""Find a model's cells in what a user gives: an AnnData, a mask, groups, or rows of the metadata."""

import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import InputError, suggest
from workbench.families.cells import calls
from workbench.families.cells.calls import SELECTION, Groups, digest_of
from workbench.families.cells.data import Cells
from workbench.families.cells.modalities import FEATURE_TYPES
from workbench.jobs import queries


class CellNames:
    """The names of a model's cells, in the order of the user's data.

    The import makes barcodes unique in two ways, which must be repeated on a user's names to match them:

    - If batches have barcodes in common, every name gets its batch as a suffix, as in AAACCT-donor2.
    - A barcode that still repeats is numbered in order of appearance: AAACCT, AAACCT-1, AAACCT-2.
    """

    def __init__(self, cells: Cells) -> None:
        self.names = pd.Index(queries.ask_frame(calls.cell_names(cells.path))["name"], dtype=object)
        self._import_record = cells._facts
        self._batch_column = self._import_record.get("suffixed_by") or self._import_record.get("batch")
        self._suffixes = self._import_record.get("suffixes", [])

    def indices(self, given: Any, table: pd.DataFrame | None = None, batch: object = None) -> np.ndarray:
        """Return the index in `names` of each given name, or -1 if the model lacks it.

        `table`, with a row for each name, or `batch` may say which batch they are from.
        """
        names = pd.Index(list(map(str, given)), dtype=object)
        batches = self._stated_batches(len(names), table, batch)
        if names.isin(self.names).any():
            return self.names.get_indexer(self._number_repeats(names))
        if not batches and self._suffixes:
            batches = [self._guess_batch(names)] * len(names)
        if not batches:
            return np.full(len(names), -1)
        return self._indices_within_batches(names, batches)

    def _indices_within_batches(self, names: pd.Index, batches: list[str]) -> np.ndarray:
        """Match names that differ from the model's in their suffix: they lack it, or have one of the user's."""
        pairs = zip(names, batches, strict=True)
        barcodes = pd.Index([re.sub(f"[-_.:]{re.escape(batch)}$", "", name) for name, batch in pairs], dtype=object)
        if not self._suffixes:
            return self.names.get_indexer(self._number_repeats(barcodes))
        suffixes = pd.Index([f"-{batch}" for batch in batches], dtype=object)
        indices = self.names.get_indexer(self._number_repeats(barcodes + suffixes))
        # anndata's obs_names_make_unique numbers the barcodes that clash, so try without such a number too.
        unnumbered = self.names.get_indexer(barcodes.str.replace(r"-\d+$", "", regex=True) + suffixes)
        return np.where((indices < 0) & ~np.isin(unnumbered, indices), unnumbered, indices)

    def _stated_batches(self, count: int, table: pd.DataFrame | None, batch: object) -> list[str]:
        """Return the batch of each of `count` cells, or an empty list if neither `table` nor `batch` says."""
        known = self._suffixes or self._import_record.get("batches", [])
        if batch is not None and str(batch) not in known:
            raise InputError(f"The model has no batch {batch!r}. {suggest(str(batch), known)}")
        in_table = []
        if table is not None and self._batch_column in table:
            in_table = list(map(str, table[self._batch_column]))
        if set(in_table).isdisjoint(known):
            return [] if batch is None else [str(batch)] * count
        if batch is not None and set(in_table) != {str(batch)}:
            raise InputError(f"batch={batch!r} is not what the column {self._batch_column!r} says. Leave batch= out.")
        return in_table

    def _guess_batch(self, names: pd.Index) -> str:
        """Return the batch that has most of these barcodes. Raise InputError if another batch is plausible too."""
        matches = [(int((names + f"-{batch}").isin(self.names).sum()), batch) for batch in self._suffixes]
        matches.sort(reverse=True)
        most, batch = matches[0]
        second_most, _ = matches[1]
        if most and (not names.is_unique or second_most > 0.5 * most):
            raise InputError(
                f"Several batches have these barcodes, so the model's names end in the batch, as in "
                f"'{names[0]}-{batch}'. For an AnnData, add the column {self._batch_column!r} to its obs; or, if it "
                f"has one batch only, call annotate(adata, batch={batch!r}). A Series needs such names, which for one "
                f"batch series.add_suffix('-{batch}') gives."
            )
        return batch

    def _number_repeats(self, names: pd.Index) -> pd.Index:
        """Number repeated barcodes as the import did. That goes by their order, so it needs the very same list."""
        earlier_copies = names.to_series().groupby(level=0).cumcount().to_numpy()
        imported_digest = self._import_record.get("repeats")  # of all the barcodes that were read, if any repeated
        is_ambiguous = names[earlier_copies > 0].isin(self.names).any()
        if imported_digest and not is_ambiguous:
            # A name that is given once may be either of two cells that the import numbered.
            numbered = names + "-1"
            is_ambiguous = (numbered.isin(self.names) & ~numbered.isin(names)).any()
        if not is_ambiguous:
            return names

        if imported_digest != digest_of(names) and "repeats" in self._import_record:
            if imported_digest:
                remedy = (
                    "Give all the cells that were read, in their order; or call obs_names_make_unique() on those first"
                )
            elif self._suffixes:
                remedy = f"Say whose they are in the column {self._batch_column!r}"
            else:
                remedy = "Keep one of each"
            raise InputError(f"Some of these cells share a barcode, and cannot be told apart. {remedy}.")
        pairs = zip(names, earlier_copies, strict=True)
        return pd.Index([f"{name}-{number}" if number else name for name, number in pairs], dtype=object)

    def groups(self, given: Any) -> Groups | list[str]:
        """Turn any argument of `markers` but a column name into groups of cells, or into one list of their names."""
        if isinstance(given, Mapping):
            given = pd.Series(given)
        elif hasattr(given, "obs"):  # an AnnData stands for its table of cells
            given = given.obs
        if isinstance(given, pd.DataFrame):
            return self._groups_of_rows(given)
        if isinstance(given, pd.Series):
            return self._groups_of_series(given)
        if not hasattr(given, "__iter__") or getattr(given, "ndim", 1) != 1:
            raise InputError("markers takes a column's name, a list of cells, a mask, or a Series of groups by cell.")

        values = pd.Series(list(given))
        is_mask = pd.api.types.is_bool_dtype(values)
        has_value_for_each_cell = len(values) == len(self.names)
        if has_value_for_each_cell and (is_mask or not values.astype(str).isin(self.names).any()):
            return as_groups(values)
        if is_mask:
            raise InputError(
                f"The mask has {len(values):,} values, and the model has {len(self.names):,} cells after filtering. "
                "Give it their names, as in pd.Series(mask, index=adata.obs_names)."
            )
        return _distinct_names(values)

    def _groups_of_rows(self, rows: pd.DataFrame) -> Groups | list[str]:
        """Make one group of the cells that these rows name."""
        is_map_selection = {"name", "type"} <= set(rows) and rows["type"].isin(("cell", *FEATURE_TYPES)).all()
        if is_map_selection:
            return _distinct_names(rows["name"][rows["type"] == "cell"])
        mask = pd.Series(np.ones(len(rows), bool))
        return self._groups_at(mask, self._indices_of_rows(rows))

    def _indices_of_rows(self, rows: pd.DataFrame) -> np.ndarray:
        """Look for the cells' names in the index, then in a column `name`, then in the other columns.

        An index of integers is tried last, since it may only be counting the rows.
        """
        name_first = sorted(range(rows.shape[1]), key=lambda position: rows.columns[position] != "name")
        columns = [rows.iloc[:, position] for position in name_first]
        index = rows.index.get_level_values(-1)
        candidates = [*columns, index] if rows.index.dtype.kind in "iu" else [index, *columns]
        for names in candidates:
            indices = self.indices(names, rows)
            if (indices >= 0).any():
                return indices
        return np.full(len(rows), -1)

    def _groups_of_series(self, series: pd.Series) -> Groups | list[str]:
        """Read a Series either as a list of cells, or as the group of each cell in its index."""
        values_are_names = series.astype(str).isin(self.names).all()
        may_be_group_numbers = not series.is_unique and series.dtype.kind in "iub"
        if values_are_names and not may_be_group_numbers:
            return _distinct_names(series)
        if series.index.nlevels == 2:  # by type and name, as from clusters()
            series = series[series.index.get_level_values(0) == "cell"].droplevel(0)
        return self._groups_at(series, self.indices(series.index))

    def _groups_at(self, values: pd.Series, indices: np.ndarray) -> Groups:
        """Put the cell at each index into the group that its value names. Other cells are in no group."""
        is_known = indices >= 0
        if not is_known.any():
            raise InputError(
                f"This has none of the model's cells, which are named like {self.names[0]!r}. Give a Series or rows "
                "whose index has those names, as table.set_index(its column of names) makes it."
            )
        if is_known.sum() < min(len(values), len(self.names)) / 2:
            unknown = f"{(~is_known).sum():,} of these {len(values):,} names"
            warnings.warn(f"The model has no cell for {unknown}. They were left out.", stacklevel=5)
        groups = as_groups(values[is_known])
        codes = np.full(len(self.names), -1)
        codes[indices[is_known]] = groups["codes"]
        return {"names": groups["names"], "codes": codes.tolist()}


def as_groups(values: pd.Series) -> Groups:
    """Make a group for each distinct value, or one group of the true values of a mask."""
    if pd.api.types.is_bool_dtype(values):
        return {"names": [SELECTION], "codes": np.where(values.fillna(False).astype(bool), 0, -1).tolist()}
    groups = values.astype("category").cat.remove_unused_categories()
    if len(groups.cat.categories) > max(50, len(values) / 2):
        raise InputError(
            f"These {len(values):,} cells have {len(groups.cat.categories):,} distinct values, which are no groups. "
            "For a measure, give a mask, such as values > 1."
        )
    return {"names": list(map(str, groups.cat.categories)), "codes": groups.cat.codes.tolist()}


def _distinct_names(values: Iterable[object]) -> list[str]:
    return list(dict.fromkeys(map(str, values)))
