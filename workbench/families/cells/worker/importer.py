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
    context, given = this_job(), {role: group[0] for role, group in files.items()}
    prepared, labels, report, facts = read_and_prepare(given, options, context.folder.inputs, context.phase)
    counts = prepared.counts

    rng, (cells, genes) = np.random.default_rng(0), counts.matrix.shape
    order = np.concatenate([rng.permutation(cells), cells + rng.permutation(genes)])
    number, matrix = np.argsort(order).astype(np.int32), counts.matrix
    weights, facts = level_weights(prepared.cuts), {"cuts": prepared.cuts, "scaling": prepared.scaling, **facts}
    if "batches" in facts:
        from workbench.families.cells.worker.batches import write_batches

        context.phase("matching cells across batches")
        facts["files"] = write_batches(output.staged, prepared, facts, order, options)
    context.phase("writing edges")

    def edges() -> Iterator[Edges]:
        for start in range(0, matrix.nnz, BLOCK_EDGES):
            part = slice(start, min(start + BLOCK_EDGES, matrix.nnz))
            rows = np.searchsorted(matrix.indptr, np.arange(part.start, part.stop), side="right") - 1
            level = np.searchsorted(prepared.cuts, matrix.data[part], side="right")
            yield Edges(number[rows], level, number[cells + matrix.indices[part]], weights[level])

    shown_cells = min(cells, LIVE_POINTS * 4 // 5)
    shown_genes = number[cells + np.argsort(-variability(matrix))[: max(shown_cells // 4, 20)]]
    parts = GraphParts(
        name=options["name"],
        names=pa.array([*counts.cells, *counts.genes], pa.large_string()).take(order),
        positions=order,
        type_names=["cell", "gene"],
        partitioning=Partitioning([[cells], [genes]]),
        relations=[{"name": f"level {level + 1}", "head": 0, "tail": 1} for level in range(len(weights))],
        splits={"train": edges},
        weighted=True,
        report=report,
        labels={title: column.take(pa.array(order, mask=order >= cells)) for title, column in labels.items()},
        label_types=counts.column_types,
        facts={"cells": facts, "has_strata": "batches" in facts},
        sample=np.concatenate([np.arange(shown_cells), shown_genes]),
    )
    write_graph(output.staged, parts)
    with h5py.File(output.staged / calls.EXPRESSION, "w", locking=False) as file:
        file["data"], file["indices"], file["indptr"] = matrix.data, matrix.indices, matrix.indptr
    publish_once(output.staged, output.target)
