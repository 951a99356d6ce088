"""Store a study's batches with their offsets and, for new cells, what they need of the model that they join."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from workbench.families.cells.calls import EXPRESSION, REFERENCE
from workbench.families.cells.worker.offsets import MOST_CELLS, find_offsets, some_of_each
from workbench.families.cells.worker.preprocessing import Preparation, level_weights
from workbench.families.cells.worker.scores import StoredCells
from workbench.families.embedding.settings import STRATA_FILE
from workbench.graphs.worker.named import NamedGraph
from workbench.store.checksums import checked
from workbench.store.files import Json

REFERENCE_CELLS = 20_000


def write_batches(folder: Path, prepared: Preparation, facts: Json, order: np.ndarray, options: Json) -> list[str]:
    """`order` lists the cells and then the genes as they are stored. Returns the files beyond that of the strata."""
    counts, (cells, genes) = prepared.counts, prepared.counts.matrix.shape
    batches = np.zeros(cells, np.int32)
    if len(facts["batches"]) > 1:
        batches[:] = pd.Index(facts["batches"]).get_indexer(counts.obs[facts["batch"]])
    folder.mkdir(exist_ok=True)
    some = some_of_each(batches, MOST_CELLS // (1 + ("reference" in options)))
    values, sampled, known = counts.matrix[some], batches[some], np.zeros((0, genes))
    if "reference" in options:
        graph = NamedGraph(Path(options["like"]))
        model = StoredCells(graph, Path(options["reference"]["model"]))
        anchors = model.integrated(model.cells[:REFERENCE_CELLS])
        np.savez(folder / REFERENCE, centre=model.reference()["centre"], cells=anchors)
        theirs, their_batches, known = _sample_of(graph, model, counts.genes)
        values, sampled = sparse.vstack([theirs, values], "csr"), np.concatenate([their_batches, len(known) + sampled])
    weights = values.copy()
    weights.data = level_weights(prepared.cuts)[np.searchsorted(prepared.cuts, values.data, side="right")]
    offsets = find_offsets(values, weights, sampled, known)[len(known) :]
    np.savez(folder / STRATA_FILE, of_heads=batches[order[:cells]], offsets=offsets[:, order[cells:] - cells])
    return [REFERENCE] * ("reference" in options)


def _sample_of(
    graph: NamedGraph, model: StoredCells, genes: list[str]
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """For these genes: the values of some of a model's cells, their batches, and the batches' offsets."""
    assert model.batches
    count = len(model.cells)
    positions, wanted = graph.column("position").to_numpy(), graph.find(list(genes), 1)
    some = some_of_each(model.batches.of_heads, MOST_CELLS // 2)
    with h5py.File(checked(graph.path / EXPRESSION), "r", locking=False) as file:
        bounds, stored = file["indptr"][:], (file["data"], file["indices"])
        rows = [slice(bounds[row], bounds[row + 1]) for row in positions[some]]
        data, indices = (np.concatenate([part[row] for row in rows]) for part in stored)
    ends = np.cumsum([0, *(row.stop - row.start for row in rows)])
    values = sparse.csr_array((data, indices, ends), (len(some), len(model.genes)))[:, positions[wanted] - count]
    return values, model.batches.of_heads[some], model.batches.offsets[:, wanted - count]
