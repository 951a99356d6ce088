"""The job that imports a count matrix. Each level of expression is a relation, and its edges carry its weight."""

from collections.abc import Iterator

import h5py
import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import LIVE_POINTS, Partitioning
from workbench.families.cells import calls
from workbench.families.cells.worker.loading import read_and_prepare
from workbench.families.cells.worker.preprocessing import level_weights, variability
from workbench.graphs.worker.builder import GraphParts, write_graph
from workbench.graphs.worker.edges import BLOCK_EDGES, Edges
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.store.checksums import publish_once
from workbench.store.files import Json


@calls.import_cells.implementation
def import_cells(files: Files, options: Json, output: Output) -> None:
    job = this_job()
    by_role = {role: group[0] for role, group in files.items()}
    prepared, report, facts = read_and_prepare(by_role, options, job.folder.inputs, job.phase)
    counts, matrix = prepared.counts, prepared.counts.matrix
    num_cells, num_genes = matrix.shape
    weights = level_weights(prepared.cuts)
    facts |= {"cuts": prepared.cuts, "scaling": prepared.scaling}

    # Entities are shuffled within their type. `order` has each entity's position in the user's data.
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(num_cells), num_cells + rng.permutation(num_genes)])
    cell_ids, gene_ids = np.split(np.argsort(order).astype(np.int32), [num_cells])
    if "batches" in facts:
        from workbench.families.cells.worker.batches import write_batches

        job.phase("matching cells across batches")
        facts["files"] = write_batches(output.staged, prepared, facts, order, options)

    def edges() -> Iterator[Edges]:
        for start in range(0, matrix.nnz, BLOCK_EDGES):
            stop = min(start + BLOCK_EDGES, matrix.nnz)
            rows = np.searchsorted(matrix.indptr, np.arange(start, stop), side="right") - 1
            levels = np.searchsorted(prepared.cuts, matrix.data[start:stop], side="right")
            yield Edges(cell_ids[rows], levels, gene_ids[matrix.indices[start:stop]], weights[levels])

    job.phase("writing edges")
    cells_on_live_map = min(num_cells, LIVE_POINTS * 4 // 5)
    genes_on_live_map = gene_ids[np.argsort(-variability(matrix))[: max(cells_on_live_map // 4, 20)]]
    parts = GraphParts(
        name=options["name"],
        names=pa.array([*counts.cells, *counts.genes], pa.large_string()).take(order),
        positions=order,
        type_names=["cell", "gene"],
        partitioning=Partitioning([[num_cells], [num_genes]]),
        relations=[{"name": f"level {level + 1}", "head": 0, "tail": 1} for level in range(len(weights))],
        splits={"train": edges},
        weighted=True,
        report=report,
        labels={name: column.take(pa.array(order, mask=order >= num_cells)) for name, column in counts.obs.items()},
        label_types=counts.column_types,
        facts={"cells": facts, "has_strata": "batches" in facts},
        sample=np.concatenate([np.arange(cells_on_live_map), genes_on_live_map]),
    )
    write_graph(output.staged, parts)
    with h5py.File(output.staged / calls.EXPRESSION, "w", locking=False) as file:
        file["data"], file["indices"], file["indptr"] = matrix.data, matrix.indices, matrix.indptr
    publish_once(output.staged, output.target)
