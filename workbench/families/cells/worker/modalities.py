"""Prepare each modality in its own way, and give the edges of all their weights."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from workbench.families.cells.modalities import GENE
from workbench.families.cells.worker.counts import Counts
from workbench.families.cells.worker.preprocessing import Preparation, level_weights
from workbench.store.files import Json

OF_FIRST_MODALITY = ("min_genes", "max_mito", "normalize", "variable_genes")  # arguments that the others do not take
# Beside other modalities, a gene's edge weighs a power of its count.
COUNT_POWER = 0.7
MOST_COUNTED = 200
MEAN_GENE_WEIGHT = 2.7  # about that of the levels, for which the penalty was chosen
LARGEST_MEDIAN_COUNT = 8  # above this, the values are no counts of molecules


@dataclass
class Modality:
    """How the prepared values of one type of feature become edges. The data's manifest has these fields."""

    type: str
    size: int  # the number of its features
    cuts: list[float]  # the values between its levels
    scaling: str
    depth: float | None = None  # of binary values: the number of them in a cell whose edges have the weight 1
    count_weight: float | None = None  # of logged counts: the weight of one, unless the levels give the weights
    weight: float = 1  # multiplies that of its edges
    share: float = 1  # the total weight of its edges, over that of the lead modality's

    @property
    def relations(self) -> list[str]:
        prefix = "" if self.type == GENE else f"{self.type} "
        return [f"{prefix}level {level + 1}" for level in range(len(self.cuts) + 1)]

    def levels(self, values: sparse.csr_array) -> np.ndarray:
        return np.searchsorted(self.cuts, values.data, side="right")

    def edge_weights(self, values: sparse.csr_array) -> sparse.csr_array:
        """Return the weights of some cells' edges, before `weight` multiplies them."""
        weights = level_weights(self.cuts)[self.levels(values)]
        if self.count_weight:
            weights = self.count_weight * _counts_in(values) ** COUNT_POWER
        if self.depth:  # how many peaks a cell has says mostly how deeply it was sequenced
            depths = np.diff(values.indptr)
            weights = weights * np.sqrt(self.depth / np.repeat(depths, depths), dtype=np.float32)
        return sparse.csr_array((weights, values.indices, values.indptr), values.shape)


def _counts_in(logged: sparse.csr_array) -> np.ndarray:
    """Recover the counts from scaled and logged values, in which a cell's smallest stands for one."""
    scaled, lengths = np.expm1(logged.data), np.diff(logged.indptr)
    smallest = np.minimum.reduceat(scaled, logged.indptr[:-1][lengths > 0]) if logged.nnz else scaled
    return (scaled / np.repeat(smallest, lengths[lengths > 0])).clip(max=MOST_COUNTED)


@dataclass
class Prepared:
    """Filtered and scaled `counts`, whose features are those of one modality after another."""

    counts: Counts
    modalities: list[Modality]
    notes: list[str] = field(default_factory=list)
    lead: int = 0  # the number of the modality that the others are weighed against

    @property
    def scaling(self) -> str:
        return self.modalities[0].scaling

    def split(self, values: sparse.csr_array) -> Iterator[tuple[Modality, int, sparse.csr_array]]:
        """Yield each modality, with its first column and its part of these rows of the matrix."""
        start = 0
        for modality in self.modalities:
            yield modality, start, values[:, start : start + modality.size] if len(self.modalities) > 1 else values
            start += modality.size


def prepare(counts: Counts, options: Json, label: str, origins: Sequence[str]) -> Prepared:
    """Prepare `counts` in place. The first modality decides which cells are kept.

    options: as for `Preparation`. New cells for a model have its "features", and any "of_model": its modalities.
    """
    types = np.array(counts.kinds or [GENE] * len(counts.genes))
    first, *others = dict.fromkeys(types.tolist() or [GENE])
    whole = replace(counts)
    if others:
        counts.keep_genes(types == first)
    preparation, modality = _prepare_one(counts, first, options, label, origins)
    prepared = Prepared(counts, [modality], preparation.notes)
    if not others:
        return prepared

    whole.keep_cells(preparation.kept_rows)
    whole.cells = counts.cells
    matrices = [counts.matrix]
    for type_ in others:
        part = replace(whole)
        part.keep_genes(types == type_)
        preparation, modality = _prepare_one(part, type_, options | dict.fromkeys(OF_FIRST_MODALITY), label, origins)
        prepared.modalities.append(modality)
        notes = [note for note in preparation.notes[1:] if not re.match(r"Dropped \S+ cells? ", note)]
        kept = f"Kept {modality.size:,} of {(types == type_).sum():,} {type_}s, which {len(part.cells):,} cells have."
        prepared.notes.append(" ".join([kept, *notes]))
        # A cell that has none of these features stays, with an empty row.
        lengths = np.zeros(len(counts.cells) + 1, part.matrix.indptr.dtype)
        lengths[preparation.kept_rows + 1] = np.diff(part.matrix.indptr)
        arrays = part.matrix.data, part.matrix.indices, lengths.cumsum(dtype=lengths.dtype)
        matrices.append(sparse.csr_array(arrays, (len(counts.cells), modality.size)))
        counts.genes = counts.genes + part.genes
    counts.matrix, counts.kinds = sparse.hstack(matrices, "csr"), None
    return prepared


def _prepare_one(
    counts: Counts, type_: str, options: Json, label: str, origins: Sequence[str]
) -> tuple[Preparation, Modality]:
    of_model = next((one for one in options.get("of_model", ()) if one["type"] == type_), None)
    if of_model:
        options = options | {"cuts": of_model["cuts"], "scaling": of_model["scaling"]}
    if "features" in options:
        options = options | {"genes": options["features"][type_]}
    preparation = Preparation(counts, options, label, origins, type_)
    if of_model:
        return preparation, Modality(**of_model | {"size": len(counts.genes)})
    modality = Modality(type_, len(counts.genes), preparation.cuts, preparation.scaling)
    if preparation.scaling == "binary" and "like" not in options:
        depths = np.diff(counts.matrix.indptr)
        modality.depth = float(depths.sum() / np.sqrt(depths).sum()) ** 2  # so that the mean weight is 1
    return preparation, modality


def weigh(prepared: Prepared, batches: np.ndarray) -> list[str]:
    """Choose the lead modality and the weights of the others. Return notes that say so."""
    from workbench.families.cells.worker.weights import MAX_CELLS, choose_shares

    rows = np.sort(np.random.default_rng(0).permutation(len(batches))[:MAX_CELLS])
    parts = list(prepared.split(prepared.counts.matrix[rows]))
    first, _, values = parts[0]
    if first.type == GENE and first.scaling not in ("binary", "none"):
        counts = _counts_in(values)
        if np.median(counts) <= LARGEST_MEDIAN_COUNT:
            first.count_weight = MEAN_GENE_WEIGHT / float(np.mean(counts**COUNT_POWER))
    weights = [modality.edge_weights(values) for modality, _, values in parts]
    prepared.lead, shares = choose_shares(weights, batches[rows])
    lead, notes = prepared.modalities[prepared.lead], []
    for modality, matrix, share in zip(prepared.modalities, weights, shares, strict=True):
        modality.share = share
        modality.weight = float(share * weights[prepared.lead].sum() / max(matrix.sum(), 1))
        if modality is not lead:
            notes.append(
                f"In training the {modality.type}s have {share:.0%} of the {lead.type}s' weight. More would be noise, "
                f"or blur what the {lead.type}s show."
                if share < 1
                else f"In training the {modality.type}s weigh as much as the {lead.type}s."
            )
    return notes
