"""Write the files that training needs to integrate the batches of a study.

The strata file has each cell's batch, and each batch's offset for each gene: the log ratio by which it detects more
of the gene than others do. Its `of_heads` is the cells' batches, since cells are the heads of the edges.
New cells that `embed` places among those of a trained model, the reference, also get some of that model's integrated
vectors to move towards.

A study is data whose cells come in batches, such as donors.
"""

from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from workbench.families.cells.calls import EXPRESSION, REFERENCE
from workbench.families.cells.worker.offsets import MAX_CELLS, find_offsets, sample_each_batch
from workbench.families.cells.worker.preprocessing import Preparation, level_weights
from workbench.families.cells.worker.scores import GENE, StoredCells
from workbench.families.embedding.settings import STRATA_FILE
from workbench.graphs.worker.named import NamedGraph
from workbench.store.checksums import checked
from workbench.store.files import Json

MAX_REFERENCE_CELLS = 20_000


class CellSample(NamedTuple):
    """The cells from which offsets are estimated."""

    values: sparse.csr_array  # [cells, genes]
    batches: np.ndarray  # [cells]: the number of each cell's batch
    known_offsets: np.ndarray  # [batches, genes], for the first batches, which are the reference's


def write_batches(folder: Path, prepared: Preparation, facts: Json, order: np.ndarray, options: Json) -> list[str]:
    """Write the strata file, and return the names of any other files that were written.

    facts: what the manifest will say of the cells, with the `batch` column and the names of its `batches`.
    order: the cells and then the genes, in the order in which they are stored.
    options: the import's. For `embed`, "reference" has the trained model's folder, and "like" that of its data.
    """
    counts = prepared.counts
    num_cells, num_genes = counts.matrix.shape
    batches = np.zeros(num_cells, np.int32)
    if len(facts["batches"]) > 1:
        batches[:] = pd.Index(facts["batches"]).get_indexer(counts.column(facts["batch"]))
    folder.mkdir(exist_ok=True)

    has_reference = "reference" in options
    rows = sample_each_batch(batches, MAX_CELLS // 2 if has_reference else MAX_CELLS)
    sample = CellSample(counts.matrix[rows], batches[rows], np.zeros((0, num_genes)))
    if has_reference:
        graph = NamedGraph(Path(options["like"]))
        model = StoredCells(graph, Path(options["reference"]["model"]))
        anchors = model.integrated(model.cells[:MAX_REFERENCE_CELLS])
        np.savez(folder / REFERENCE, centre=model.reference()["centre"], cells=anchors)
        sample = _join(_sample_reference(graph, model, counts.genes), sample)

    edge_weights = sample.values.copy()
    levels = np.searchsorted(prepared.cuts, sample.values.data, side="right")
    edge_weights.data = level_weights(prepared.cuts)[levels]
    offsets = find_offsets(sample.values, edge_weights, sample.batches, sample.known_offsets)
    new_offsets = offsets[len(sample.known_offsets) :]

    cell_order = order[:num_cells]
    gene_order = order[num_cells:] - num_cells
    np.savez(folder / STRATA_FILE, of_heads=batches[cell_order], offsets=new_offsets[:, gene_order])
    return [REFERENCE] if has_reference else []


def _join(reference: CellSample, new: CellSample) -> CellSample:
    """Stack the two samples, and number the new batches after the reference's."""
    values = sparse.vstack([reference.values, new.values], "csr")
    batches = np.concatenate([reference.batches, len(reference.known_offsets) + new.batches])
    return CellSample(values, batches, reference.known_offsets)


def _sample_reference(graph: NamedGraph, model: StoredCells, genes: list[str]) -> CellSample:
    """Sample a trained model's cells from each of its batches, with a column for each of these genes."""
    assert model.batches
    num_cells = len(model.cells)
    positions = graph.column("position").to_numpy()  # of each entity in the user's order, which the matrix keeps
    gene_entities = graph.find(list(genes), GENE)
    cells = sample_each_batch(model.batches.of_heads, MAX_CELLS // 2)
    values = _read_expression_rows(graph.path, positions[cells], len(model.genes))
    return CellSample(
        values=values[:, positions[gene_entities] - num_cells],
        batches=model.batches.of_heads[cells],
        known_offsets=model.batches.offsets[:, gene_entities - num_cells],
    )


def _read_expression_rows(folder: Path, rows: np.ndarray, num_genes: int) -> sparse.csr_array:
    """Read some rows of a stored CSR matrix, without loading the rest."""
    with h5py.File(checked(folder / EXPRESSION), "r", locking=False) as file:
        stored_indptr = file["indptr"][:]
        stored_data, stored_indices = file["data"], file["indices"]
        spans = [slice(stored_indptr[row], stored_indptr[row + 1]) for row in rows]
        data = np.concatenate([stored_data[span] for span in spans])
        indices = np.concatenate([stored_indices[span] for span in spans])
    indptr = np.cumsum([0, *(span.stop - span.start for span in spans)])
    return sparse.csr_array((data, indices, indptr), (len(rows), num_genes))
