"""Turn counts into levels of expression, as SIMBA prepares them (Chen et al. 2024). The matrix stays sparse.

    make names unique -> filter cells -> normalise -> filter genes -> bin the values into levels

How the values were normalised is stored as the data's "scaling", so that new cells can be put on the same scale:

    binary      every value above zero becomes 1
    none        the values are left as they are
    logged      cells are scaled to one library size and logged, unless they look logged already
    rescaled    the same, but cells that look logged have the logarithm undone, and are then scaled with the rest
    centred     each count is divided by the geometric mean of its cell's, and logged: the CLR, for proteins
    always      cells are scaled and logged, however they look
"""

import math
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
from workbench.families.cells.modalities import GENE, PEAK, PROTEIN
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.logarithms import base_of
from workbench.store.checksums import checked
from workbench.store.files import Json
from workbench.units import counted

LIBRARY_SIZE = 10_000
DEFAULT_LEVELS = 5
TOP_LEVEL_WEIGHT = 5
LARGEST_LOGGED = 25  # fractional values that never reach this are taken for logarithms
VALUES_AT_ONCE = 2**22


class Preparation:
    """Filters and normalises `counts` in place, as it is constructed.

    options: the arguments of `read_cells`. New cells for a trained model also have its "genes", "cuts" and "scaling",
        and under "like" the folder of its data.
    label: what messages call the source.
    origins: the columns of `counts.obs` that tell sources or batches apart, whose scales may differ.
    modality: that of all the features.

    Afterwards `scaling` says how it was normalised, `cuts` are the values between levels, and `notes` tell the user.
    `kept_rows` are the rows that the cells had before.
    """

    def __init__(self, counts: Counts, options: Json, label: str, origins: Sequence[str], modality: str) -> None:
        self.counts = counts
        self._options = options
        self._label = label
        self._origins = list(origins)
        self._is_for_trained_model = "like" in options
        self._modality = modality
        self.notes: list[str] = []
        self.kept_rows = np.arange(len(counts.cells))

        cells_read, genes_read = counts.matrix.shape
        counts.matrix.sum_duplicates()
        counts.matrix.eliminate_zeros()
        check_values(counts, label)
        counts.cells = self._make_unique(counts.cells, "barcode")
        counts.genes = self._make_unique(counts.genes, f"{modality} name")
        self._filter_cells()
        self.scaling = self._choose_scaling()
        self._normalize()
        self._filter_genes()
        kept = f"{len(counts.cells):,} of {cells_read:,} cells and {len(counts.genes):,} of {genes_read:,} {modality}s"
        self.notes.insert(0, f"Kept {kept}.")
        self.cuts = self._choose_cuts()

    def _make_unique(self, names: list[str], noun: str) -> list[str]:
        repeats = len(names) - len(set(names))
        if repeats:
            self.notes.append(f"Gave {counted(repeats, f'repeated {noun}')} a suffix, as in NAME-1.")
        return make_index_unique(pd.Index(names, dtype=object)).tolist()

    def _keep_cells(self, is_kept: np.ndarray, reason: str) -> None:
        self._report_dropped(is_kept, "cell", reason)
        if not is_kept.all():
            self.counts.keep_cells(is_kept)
            self.kept_rows = self.kept_rows[is_kept]

    def _keep_genes(self, is_kept: np.ndarray, reason: str) -> None:
        self._report_dropped(is_kept, self._modality, reason)
        if not is_kept.all():
            self.counts.keep_genes(is_kept)

    def _report_dropped(self, is_kept: np.ndarray, noun: str, reason: str) -> None:
        if not is_kept.any():
            raise InputError(
                f"No {noun} of {self._label} is left after dropping those {reason}. Check the data and the filters."
            )
        if not is_kept.all():
            self.notes.append(f"Dropped {counted(int((~is_kept).sum()), noun)} {reason}.")

    def _filter_cells(self) -> None:
        min_genes = self._options["min_genes"] or 1
        reason = f"with fewer than min_genes={min_genes} {self._modality}s"
        self._keep_cells(self._genes_per_cell() >= min_genes, reason)
        max_mito = self._options["max_mito"]
        if max_mito is not None:
            is_mito = np.array([gene.upper().startswith("MT-") for gene in self.counts.genes], np.float32)
            if not is_mito.any():
                raise InputError(f"max_mito= needs gene names that start with MT-, and {self._label} has none.")
            matrix = self.counts.matrix
            self._keep_cells(matrix @ is_mito <= max_mito * matrix.sum(axis=1), f"over max_mito={max_mito}")

    def _genes_per_cell(self) -> np.ndarray:
        return np.diff(self.counts.matrix.indptr)

    def _for_each_value(self, by_cell: np.ndarray) -> np.ndarray:
        """Repeat each cell's entry once for each of its stored values, to line up with `matrix.data`."""
        return np.repeat(by_cell, self._genes_per_cell())

    def _choose_scaling(self) -> str:
        """Return one of the scalings that this module's docstring lists."""
        options = self._options
        values = self.counts.matrix.data
        if self._is_for_trained_model:
            return options.get("scaling") or _infer_stored_scaling(Path(options["like"]))
        if options["normalize"] is None:
            if self._modality == PEAK or (values == 1).all():
                return "binary"
            if self._modality == PROTEIN and not self._is_cell_logged.any():
                return "centred"
            may_differ_in_scale = "sources" in options or not self._is_cell_logged.all()
            return "rescaled" if self._is_cell_logged.any() and may_differ_in_scale else "logged"
        if options["normalize"]:
            return "always" if _look_logged(values) else "logged"
        if self._origins and not self._is_cell_logged.all():
            return "none"
        return "logged" if _look_logged(values) else "none"

    @cached_property
    def _is_cell_logged(self) -> np.ndarray:
        """A mask of the filtered cells that looked logged before scaling. A source or batch is judged as one."""
        values = self.counts.matrix.data
        starts = self.counts.matrix.indptr[:-1]
        if not self._origins:
            return np.full(len(starts), _look_logged(values))
        cell_maxima = pd.DataFrame(
            {"value": np.maximum.reduceat(values, starts), "fraction": np.maximum.reduceat(values % 1, starts)}
        )
        origin_maxima = cell_maxima.groupby(self._origin_columns(), dropna=False).transform("max")
        return ((origin_maxima["value"] < LARGEST_LOGGED) & (origin_maxima["fraction"] > 0)).to_numpy()

    def _origin_columns(self) -> list[np.ndarray]:
        return [self.counts.column(column) for column in self._origins]

    def _is_partly_logged(self) -> bool:
        """Return whether some sources or batches look logged, and others do not."""
        return bool(self._origins) and len(set(self._is_cell_logged)) > 1

    def _normalize(self) -> None:
        matrix = self.counts.matrix
        must_rescale = self.scaling == "rescaled" or (self.scaling == "logged" and self._is_partly_logged())
        if must_rescale and self._is_cell_logged.any():
            self._undo_logarithms()
        if self.scaling == "binary":
            matrix.data[:] = 1
            self.notes.append("The matrix is of peaks or is binary, so each feature counts as present or absent.")
        elif self.scaling == "centred":
            self._centre_log_ratios()
        elif self.scaling == "none":
            self.notes.append("The values were left as they are, by normalize=False.")
            self._check_scales_agree()
        elif self.scaling == "logged" and not must_rescale and _look_logged(matrix.data):
            note = "The values were taken as logged already."
            if not self._is_for_trained_model:
                note += " Pass normalize=True if they are not."
            self.notes.append(note)
        else:
            matrix.data *= self._for_each_value(LIBRARY_SIZE / matrix.sum(axis=1))
            np.log1p(matrix.data, out=matrix.data)
            self.notes.append(f"Scaled each cell to {LIBRARY_SIZE:,} counts, and took log1p.")

    def _centre_log_ratios(self) -> None:
        """Take Seurat's centred log ratio within each cell, under which zeros stay zeros."""
        matrix = self.counts.matrix
        if _look_logged(matrix.data):
            raise InputError(f"The proteins of {self._label} look logged, and the model's were not. Give their counts.")
        matrix.data /= self._for_each_value(np.exp(matrix.log1p().sum(axis=1) / matrix.shape[1]))
        np.log1p(matrix.data, out=matrix.data)
        self.notes.append("Took centred log ratios within each cell.")

    def _check_scales_agree(self) -> None:
        """Refuse to leave values as they are if that would mix logged ones with others."""
        if self._is_partly_logged():
            raise InputError(
                "Some batches look logged, and others not, so normalize=False would leave them on different "
                "scales. Leave normalize= out."
            )
        if self._is_for_trained_model and _look_logged(self.counts.matrix.data):
            raise InputError(
                f"{self._label} looks logged, and the model's cells were not. Give values on the same scale."
            )

    def _undo_logarithms(self) -> None:
        """Take the logged cells back to counts. Each source and batch may have used a different base."""
        matrix = self.counts.matrix
        is_logged = self._is_cell_logged
        groups = self._logged_cells_by_origin()
        bases = [base_of(matrix, cells) for cells in groups]  # None where it cannot be told
        # If all cells are logged alike, undoing that in any base keeps them alike.
        may_be_logged_alike = is_logged.all() and set(bases) <= {None, math.e}
        if None in bases and not may_be_logged_alike:
            example = self.counts.cells[groups[bases.index(None)][0]]
            raise InputError(
                f"The batch of the cell {example!r} looks logged, but not as log(1 + counts) in base e, 2 or 10, so it "
                "cannot be put on the scale of the others. Give whole counts for every batch. They may be in a layer, "
                "which layer= names."
            )

        to_natural_log = np.ones(len(is_logged), np.float32)
        for cells, base in zip(groups, bases, strict=True):
            to_natural_log[cells] = math.log(base or math.e)
        if (to_natural_log != 1).any():
            matrix.data *= self._for_each_value(to_natural_log)
        np.expm1(matrix.data, out=matrix.data, where=self._for_each_value(is_logged))

        base_names = " or ".join(sorted({"e" if base in (None, math.e) else str(base) for base in bases}))
        self.notes.append(f"Undid the logarithm, in base {base_names}, in {counted(int(is_logged.sum()), 'cell')}.")

    def _logged_cells_by_origin(self) -> list[np.ndarray]:
        """Return the indices of the cells of each source and batch that looks logged."""
        is_logged = self._is_cell_logged
        keys = self._origin_columns() if self._origins else np.zeros(len(is_logged))
        origins = pd.Series(is_logged).groupby(keys, dropna=False).ngroup().to_numpy()
        return [np.flatnonzero(origins == origin) for origin in np.unique(origins[is_logged])]

    def _filter_genes(self) -> None:
        counts = self.counts
        if "genes" in self._options:
            self._keep_genes_of_model(self._options["genes"])
        min_cells = self._options["min_cells"] or self._default_min_cells()
        cells_per_gene = counts.matrix.count_nonzero(axis=0)
        self._keep_genes(cells_per_gene >= min_cells, f"seen in fewer than min_cells={min_cells} cells")
        if num_variable := self._options["variable_genes"]:
            ranks = np.argsort(np.argsort(-variability(counts.matrix), kind="stable"))
            self._keep_genes(ranks < num_variable, f"outside the {num_variable:,} most variable")
        self._keep_cells(self._genes_per_cell() > 0, f"with none of the {self._modality}s that are kept")

    def _default_min_cells(self) -> int:
        """Peaks are many and sparse, so more cells bring more that occur a few times by chance."""
        num_cells = len(self.counts.cells)
        if num_cells < 300:
            return 1
        return min(max(num_cells // 1000, 3), 10) if self._modality == PEAK else 3

    def _keep_genes_of_model(self, model_genes: list[str]) -> None:
        is_known = pd.Index(self.counts.genes).isin(model_genes)
        if is_known.sum() < len(model_genes) / 2:
            noun = f"{self._modality}s"
            remedy = f"Or train on the {noun} that both have, by giving wb.read_cells a list of the two sources"
            if self._modality != GENE:
                remedy = "Or leave them out of modalities=, if the model has others"
            raise InputError(
                f"{self._label} has only {is_known.sum():,} of the model's {len(model_genes):,} {noun}, too few to "
                f"place its cells. Give all of its counts, with the {noun} named as the model's are, such as "
                f"{model_genes[0]!r}. {remedy}."
            )
        self._keep_genes(is_known, "that the model does not have")

    def _choose_cuts(self) -> list[float]:
        values = self.counts.matrix.data
        if "cuts" in self._options:  # a trained model's
            cuts = self._options["cuts"]
        else:
            cuts = cut_points(values, self._options["levels"] or DEFAULT_LEVELS)
        edges = ", ".join(f"{edge:.3g}" for edge in (0, *cuts, values.max()))
        if self.scaling != "binary":
            self.notes.append(
                f"Values above zero are binned into {counted(len(cuts) + 1, 'level')} with edges {edges}."
            )
        return cuts


def check_values(counts: Counts, label: str, key: str | None = None) -> None:
    """Refuse a matrix with missing, infinite or negative values. `key` is the source's, if it is one of a study."""
    values = counts.matrix.data
    if not np.isfinite(values).all():
        raise InputError(f"{label} holds values that are missing or infinite. Give counts, with 0 for none.")
    if values.min(initial=0) < 0:
        layers = " or ".join(f"layer={ ({key: name} if key else name)!r}" for name in counts.elsewhere)
        remedy = f"They may be in {layers}" if layers else "Go back to the matrix from before scaling"
        raise InputError(f"{label} has negative values, so it was scaled and does not hold counts. {remedy}.")


def _look_logged(values: np.ndarray) -> bool:
    return bool(values.max() < LARGEST_LOGGED and (values % 1).any())


def _infer_stored_scaling(folder: Path) -> str:
    """Tell the scaling of imported data from its first values, for data whose manifest does not record it."""
    with h5py.File(checked(folder / EXPRESSION), "r", locking=False) as file:
        values = file["data"][:VALUES_AT_ONCE]
    if (values == 1).all():
        return "binary"
    return "logged" if _look_logged(values) else "none"


def variability(logged: sparse.csr_array) -> np.ndarray:
    """Return Seurat's measure for each gene: its log dispersion, standardised among the genes of similar mean."""
    num_cells, num_genes = logged.shape
    sums = np.zeros(num_genes)
    sums_of_squares = np.zeros(num_genes)
    for start in range(0, logged.nnz, VALUES_AT_ONCE):
        genes = logged.indices[start : start + VALUES_AT_ONCE]
        values = np.expm1(logged.data[start : start + VALUES_AT_ONCE].clip(max=40), dtype=float)
        sums += np.bincount(genes, values, num_genes)
        sums_of_squares += np.bincount(genes, values**2, num_genes)
    mean = np.maximum(sums / num_cells, 1e-12)
    variance = np.maximum(sums_of_squares / num_cells - mean**2, 1e-12)
    dispersion = pd.Series(np.log(variance / mean))
    bins = dispersion.groupby(pd.cut(np.log1p(mean), 20, labels=False))
    return ((dispersion - bins.transform("mean")) / bins.transform("std")).fillna(1).to_numpy()


def level_weights(cuts: list[float]) -> np.ndarray:
    """Return the weight of an edge at each level of expression."""
    return np.linspace(1, TOP_LEVEL_WEIGHT, len(cuts) + 1, dtype=np.float32)


def cut_points(values: np.ndarray, levels: int) -> list[float]:
    """Return the values between levels: midway between the centres that k-means finds in a histogram of `values`."""
    heights, edges = np.histogram(values, 100)
    is_occupied = heights > 0
    centres = ((edges[:-1] + edges[1:]) / 2)[is_occupied]
    if len(centres) > levels:
        from sklearn.cluster import KMeans

        kmeans = KMeans(levels, n_init=10, random_state=2021).fit(centres[:, None], sample_weight=heights[is_occupied])
        centres = np.sort(kmeans.cluster_centers_[:, 0])
    return ((centres[:-1] + centres[1:]) / 2).tolist()
