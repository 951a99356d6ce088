"""Write the files that training needs to integrate the batches of a study.

The strata file has each cell's batch, and each batch's offset for each gene: the log ratio by which it detects more
of the gene than others do. Its `of_heads` is the cells' batches, since cells are the heads of the edges.
New cells that `embed` places among those of a trained model, the reference, also get some of that model's integrated
vectors to move towards.

A study is data whose cells come in batches, such as donors.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.families.cells.calls import REFERENCE
from workbench.families.cells.worker.components import correspondence_components
from workbench.families.cells.worker.expression import read_rows
from workbench.families.cells.worker.modalities import Prepared
from workbench.families.cells.worker.offsets import (
    MAX_CELLS,
    find_offsets,
    mutual_neighbors,
    principal_components,
    sample_each_batch,
)
from workbench.families.cells.worker.scores import StoredCells
from workbench.families.embedding.settings import STRATA_FILE
from workbench.graphs.worker.named import NamedGraph
from workbench.store.files import Json

MAX_REFERENCE_CELLS = 20_000
NUM_COMPONENTS = 30  # by which cells are matched across batches


class CellSample(NamedTuple):
    """The cells from which offsets are estimated."""

    values: sparse.csr_array  # [cells, genes]
    batches: np.ndarray  # [cells]: the number of each cell's batch
    known_offsets: np.ndarray  # [batches, genes], for the first batches, which are the reference's


def write_batches(folder: Path, prepared: Prepared, batches: np.ndarray, order: np.ndarray, options: Json) -> list[str]:
    """Write the strata file, and return the names of any other files that were written.

    batches: the number of each cell's batch.
    order: the cells and then the genes, in the order in which they are stored.
    options: the import's. For `embed`, "reference" has the trained model's folder, and "like" that of its data.
    """
    counts = prepared.counts
    num_cells, num_genes = counts.matrix.shape
    folder.mkdir(exist_ok=True)

    has_reference = "reference" in options
    rows = sample_each_batch(batches, MAX_CELLS // 2 if has_reference else MAX_CELLS)
    sample = CellSample(counts.matrix[rows], batches[rows], np.zeros((0, num_genes)))
    if has_reference:
        graph = NamedGraph(Path(options["like"]))
        model = StoredCells(graph, Path(options["reference"]["model"]))
        anchors = model.integrated(model.cells[:MAX_REFERENCE_CELLS])
        np.savez(folder / REFERENCE, centre=model.reference()["centre"], cells=anchors)
        sample = _join(_sample_reference(graph, model, prepared), sample)

    parts = list(prepared.split(sample.values))
    lead, _, values = parts[prepared.lead]
    components = correspondence_components if lead.depth and lead.size > 1 else principal_components
    pairs = mutual_neighbors(components(values, NUM_COMPONENTS), sample.batches)
    offsets = np.hstack(
        [
            find_offsets(
                pairs, one.edge_weights(part), sample.batches, sample.known_offsets[:, start : start + one.size]
            )
            for one, start, part in parts
        ]
    )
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


def _sample_reference(graph: NamedGraph, model: StoredCells, prepared: Prepared) -> CellSample:
    """Sample a trained model's cells from each of its batches, with a column for each of the new cells' features."""
    assert model.batches
    num_cells = len(model.cells)
    positions = graph.column("position").to_numpy()  # of each entity in the user's order, which the matrix keeps
    types = np.repeat(
        [graph.type_number(one.type) for one in prepared.modalities], [one.size for one in prepared.modalities]
    )
    gene_entities = graph.find(prepared.counts.genes, types)
    cells = sample_each_batch(model.batches.of_heads, MAX_CELLS // 2)
    values = read_rows(graph, cells)
    return CellSample(
        values=values[:, positions[gene_entities] - num_cells],
        batches=model.batches.of_heads[cells],
        known_offsets=model.batches.offsets[:, gene_entities - num_cells],
    )
