"""From counts to levels of expression, as SIMBA prepares them (Chen et al. 2024). The matrix stays sparse."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata.utils import make_index_unique
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.calls import EXPRESSION
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.readers.logarithms import base_of
from workbench.store.checksums import checked
from workbench.store.files import Json
from workbench.units import counted

LIBRARY_SIZE, HEAVIEST = 10_000, 5
LARGEST_LOGGED = 25  # fractions that never exceed this are logarithms
PEAK = re.compile(r"\w+[:_-]\d{2,}[_-]\d{2,}")


class Preparation:
    """Works on `counts` in place. `notes` says what was done."""

    def __init__(self, counts: Counts, options: Json, label: str, origins: Sequence[str] = ()) -> None:
        """`origins` are columns that tell cells of different sources or batches apart, whose scales may differ."""
        self.counts, self._options, self._label, self._origins = counts, options, label, list(origins)
        self.notes: list[str] = []
        shape = counts.matrix.shape
        counts.matrix.sum_duplicates()
        counts.matrix.eliminate_zeros()
        check_values(counts, label)
        counts.cells, counts.genes = self._unique(counts.cells, "barcode"), self._unique(counts.genes, "gene name")
        self._choose_features()
        self._filter_cells()
        self.scaling = self._choose_scaling()
        self._normalize()
        self._filter_genes()
        kept = f"{len(counts.cells):,} of {shape[0]:,} cells and {len(counts.genes):,} of {shape[1]:,} genes"
        self.notes.insert(0, f"Kept {kept}.")
        self.cuts = options["cuts"] if "cuts" in options else cut_points(counts.matrix.data, options["levels"] or 5)
        bounds = ", ".join(f"{bound:.3g}" for bound in (0, *self.cuts, counts.matrix.data.max()))
        levels = counted(len(self.cuts) + 1, "level")
        self.notes.append(f"Values above zero are binned into {levels} with edges {bounds}.")

    def _unique(self, names: list[str], noun: str) -> list[str]:
        if repeats := len(names) - len(set(names)):
            self.notes.append(f"Gave {counted(repeats, f'repeated {noun}')} a suffix, as in NAME-1.")
        return make_index_unique(pd.Index(names, dtype=object)).tolist()

    def _keep_cells(self, kept: np.ndarray, reason: str) -> None:
        if self._drops(kept, "cell", reason):
            self.counts.keep_cells(kept)

    def _keep_genes(self, kept: np.ndarray, reason: str) -> None:
        if self._drops(kept, "gene", reason):
            self.counts.keep_genes(kept)

    def _drops(self, kept: np.ndarray, noun: str, reason: str) -> bool:
        if not kept.any():
            raise InputError(
                f"No {noun} of {self._label} is left after dropping those {reason}. Check the data and the filters."
            )
        if not kept.all():
            self.notes.append(f"Dropped {counted(int((~kept).sum()), noun)} {reason}.")
        return not kept.all()

    def _choose_features(self) -> None:
        kinds = np.array(self.counts.kinds or [])
        if "Gene Expression" in kinds:
            self._keep_genes(kinds == "Gene Expression", "whose feature type is not Gene Expression")

    def _filter_cells(self) -> None:
        least = self._options["min_genes"] or 1
        self._keep_cells(np.diff(self.counts.matrix.indptr) >= least, f"with fewer than min_genes={least} genes")
        if (most := self._options["max_mito"]) is not None:
            is_mito = np.array([gene.upper().startswith("MT-") for gene in self.counts.genes], np.float32)
            if not is_mito.any():
                raise InputError(f"max_mito= needs gene names that start with MT-, and {self._label} has none.")
            matrix = self.counts.matrix
            self._keep_cells(matrix @ is_mito <= most * matrix.sum(axis=1), f"over max_mito={most}")

    def _choose_scaling(self) -> str:
        """What new cells must be given too, to lie on the same scale. "logged" is scaled unless it has been.

        "rescaled" is scaled even so, with the logarithm undone.
        """
        options, values = self._options, self.counts.matrix.data
        if "like" in options:
            return options.get("scaling") or _stored_scaling(Path(options["like"]))
        if options["normalize"] is None:
            if all(map(PEAK.fullmatch, self.counts.genes)) or (values == 1).all():
                return "binary"
            is_logged = self._logged_cells
            return "rescaled" if is_logged.any() and ("sources" in options or not is_logged.all()) else "logged"
        if not options["normalize"] and self._origins and not self._logged_cells.all():
            return "none"
        if options["normalize"]:
            return "always" if _look_logged(values) else "logged"
        return "logged" if _look_logged(values) else "none"

    @cached_property
    def _logged_cells(self) -> np.ndarray:
        """Of the filtered cells, before scaling. Each source and batch is judged by itself."""
        values, starts = self.counts.matrix.data, self.counts.matrix.indptr[:-1]
        if not self._origins:
            return np.full(len(starts), _look_logged(values))
        facts = {"top": np.maximum.reduceat(values, starts), "fraction": np.maximum.reduceat(values % 1, starts)}
        keys = [self.counts.obs[title].to_numpy(object) for title in self._origins]
        most = pd.DataFrame(facts).groupby(keys, dropna=False).transform("max")
        return ((most["top"] < LARGEST_LOGGED) & (most["fraction"] > 0)).to_numpy()

    def _normalize(self) -> None:
        matrix = self.counts.matrix
        is_mixed = self.scaling == "logged" and len(self._origins) and len(set(self._logged_cells)) > 1
        if (is_rescaled := self.scaling == "rescaled" or is_mixed) and self._logged_cells.any():
            self._undo_logarithms()
        if self.scaling == "binary":
            matrix.data[:] = 1
            self.notes.append("The matrix is of peaks or is binary, so each feature counts as present or absent.")
        elif self.scaling == "none":
            self.notes.append("The values were left as they are, by normalize=False.")
            if self._origins and len(set(self._logged_cells)) > 1:
                raise InputError(
                    "Some batches look logged, and others not, so normalize=False would leave them on different "
                    "scales. Leave normalize= out."
                )
            if "like" in self._options and _look_logged(matrix.data):
                raise InputError(
                    f"{self._label} looks logged, and the model's cells were not. Give values on the same scale."
                )
        elif self.scaling == "logged" and not is_rescaled and _look_logged(matrix.data):
            remedy = " Pass normalize=True if they are not." * ("like" not in self._options)
            self.notes.append(f"The values were taken as logged already.{remedy}")
        else:
            matrix.data *= np.repeat(LIBRARY_SIZE / matrix.sum(axis=1), np.diff(matrix.indptr))
            np.log1p(matrix.data, out=matrix.data)
            self.notes.append(f"Scaled each cell to {LIBRARY_SIZE:,} counts, and took log1p.")

    def _undo_logarithms(self) -> None:
        """Each source and batch may have a base of its own. If all are logged alike, any base keeps them alike."""
        matrix, is_logged = self.counts.matrix, self._logged_cells
        keys = [self.counts.obs[title].to_numpy(object) for title in self._origins] or np.zeros(len(is_logged))
        group_of = pd.Series(is_logged).groupby(keys, dropna=False).ngroup().to_numpy()
        groups = [np.flatnonzero(group_of == group) for group in np.unique(group_of[is_logged])]
        bases = [base_of(matrix, cells) for cells in groups]
        if None in bases and not (is_logged.all() and set(bases) <= {None, math.e}):
            raise InputError(
                f"The batch of the cell {self.counts.cells[groups[bases.index(None)][0]]!r} looks logged, but not as "
                "log(1 + counts) in base e, 2 or 10, so it cannot be put on the scale of the others. Give whole counts "
                "for every batch. They may be in a layer, which layer= names."
            )
        to_natural = np.ones(len(is_logged), np.float32)
        for cells, base in zip(groups, bases, strict=True):
            to_natural[cells] = math.log(base or math.e)
        if (to_natural != 1).any():
            matrix.data *= np.repeat(to_natural, np.diff(matrix.indptr))
        np.expm1(matrix.data, out=matrix.data, where=np.repeat(is_logged, np.diff(matrix.indptr)))
        named = " or ".join(sorted({"e" if base in (None, math.e) else str(base) for base in bases}))
        self.notes.append(f"Undid the logarithm, in base {named}, in {counted(int(is_logged.sum()), 'cell')}.")

    def _filter_genes(self) -> None:
        counts, options = self.counts, self._options
        if "genes" in options:
            self._keep_genes(pd.Index(counts.genes).isin(options["genes"]), "that the model does not have")
            if len(counts.genes) < len(options["genes"]) / 2:
                raise InputError(
                    f"{self._label} has only {len(counts.genes):,} of the model's {len(options['genes']):,} genes, too "
                    "few to place its cells. Give all of its counts, with the genes named as the model's are. Or "
                    "train on the genes that both have, by giving wb.read_cells a list of the two sources."
                )
        least = options["min_cells"] or (3 if len(counts.cells) >= 300 else 1)
        self._keep_genes(counts.matrix.count_nonzero(axis=0) >= least, f"seen in fewer than min_cells={least} cells")
        if wanted := options["variable_genes"]:
            ranks = np.argsort(np.argsort(-variability(counts.matrix), kind="stable"))
            self._keep_genes(ranks < wanted, f"outside the {wanted:,} most variable")
        self._keep_cells(np.diff(counts.matrix.indptr) > 0, "with none of the genes that are kept")


def check_values(counts: Counts, label: str) -> None:
    if not np.isfinite(values := counts.matrix.data).all():
        raise InputError(f"{label} holds values that are missing or infinite. Give counts, with 0 for none.")
    if values.min(initial=0) < 0:
        where = " or ".join(f"layer={name!r}" for name in counts.elsewhere)
        remedy = f"They may be in {where}" if where else "Go back to the matrix from before scaling"
        raise InputError(f"{label} has negative values, so it was scaled and does not hold counts. {remedy}.")


def _look_logged(values: np.ndarray) -> bool:
    return bool(values.max() < LARGEST_LOGGED and (values % 1).any())


def _stored_scaling(folder: Path) -> str:
    """Of data that does not record it."""
    with h5py.File(checked(folder / EXPRESSION), "r", locking=False) as file:
        values = file["data"][: 2**22]
    return "binary" if (values == 1).all() else "logged" if _look_logged(values) else "none"


def variability(logged: sparse.csr_array) -> np.ndarray:
    """Seurat's measure: each gene's log dispersion, standardised among the genes of similar mean."""
    sums, squares = np.zeros((2, logged.shape[1]))
    for start in range(0, logged.nnz, 2**22):
        genes = logged.indices[start : start + 2**22]
        values = np.expm1(logged.data[start : start + 2**22].clip(max=40), dtype=float)
        sums, squares = sums + np.bincount(genes, values, len(sums)), squares + np.bincount(genes, values**2, len(sums))
    mean = np.maximum(sums / logged.shape[0], 1e-12)
    dispersion = pd.Series(np.log(np.maximum(squares / logged.shape[0] - mean**2, 1e-12) / mean))
    peers = dispersion.groupby(pd.cut(np.log1p(mean), 20, labels=False))
    return ((dispersion - peers.transform("mean")) / peers.transform("std")).fillna(1).to_numpy()


def level_weights(cuts: list[float]) -> np.ndarray:
    return np.linspace(1, HEAVIEST, len(cuts) + 1, dtype=np.float32)


def cut_points(values: np.ndarray, levels: int) -> list[float]:
    """Midway between the centres that k-means finds in a histogram of the values."""
    heights, edges = np.histogram(values, 100)
    centres = ((edges[:-1] + edges[1:]) / 2)[heights > 0]
    if len(centres) > levels:
        from sklearn.cluster import KMeans

        fitted = KMeans(levels, n_init=10, random_state=2021).fit(centres[:, None], sample_weight=heights[heights > 0])
        centres = np.sort(fitted.cluster_centers_[:, 0])
    return ((centres[:-1] + centres[1:]) / 2).tolist()
