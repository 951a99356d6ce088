"""The job that imports a count matrix. Each level of expression is a relation, and its edges carry its weight."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.checksums import publish_once
from workbench.data.calls import Files
from workbench.data.layout import LIVE_POINTS, Partitioning
from workbench.data.worker.graphs.builder import GraphParts, write_graph
from workbench.data.worker.graphs.edges import BLOCK_EDGES, Edges
from workbench.data.worker.tables.keyed import file_account, read_keyed
from workbench.families.cells import calls
from workbench.families.cells.worker.matrices import Counts, read_counts
from workbench.families.cells.worker.preparing import Preparation, variability
from workbench.files import Json
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.units import counted

HEAVIEST = 5


@calls.import_cells.implementation
def import_cells(files: Files, options: Json, output: Output) -> None:
    context, scratch, given = this_job(), this_job().folder.inputs, {role: group[0] for role, group in files.items()}
    context.phase("reading")
    counts, label = read_counts(given, options, scratch), given["matrix"]["label"]
    first = {"cell": counts.cells[0], "gene": counts.genes[0]} if all(counts.matrix.shape) else {}
    account = file_account("cells", label, len(counts.cells), counts.form, counts.notes, first)
    report: Json = {"files": [account], "warnings": []}
    context.phase("filtering and binning")
    prepared = Preparation(counts, options, label)
    labels = _labels(counts, given.get("metadata"), scratch, report)

    context.phase("writing edges")
    rng, (cells, genes) = np.random.default_rng(0), counts.matrix.shape
    order = np.concatenate([rng.permutation(cells), cells + rng.permutation(genes)])
    number, matrix = np.argsort(order).astype(np.int32), counts.matrix
    weights = np.linspace(1, HEAVIEST, len(prepared.cuts) + 1, dtype=np.float32)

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
        report={**report, "notes": prepared.notes},
        labels={title: column.take(pa.array(order, mask=order >= cells)) for title, column in labels.items()},
        facts={"cells": {"cuts": prepared.cuts}},
        sample=np.concatenate([np.arange(shown_cells), shown_genes]),
    )
    write_graph(output.staged, parts)
    with h5py.File(output.staged / calls.EXPRESSION, "w", locking=False) as file:
        file["data"], file["indices"], file["indptr"] = matrix.data, matrix.indices, matrix.indptr
    publish_once(output.staged, output.target)


def _labels(counts: Counts, metadata: Json | None, scratch: Path, report: Json) -> dict[str, pa.Array]:
    """The metadata's columns, and then the AnnData's own."""
    labels = {}
    if metadata:
        names = pa.array(counts.cells, pa.large_string())
        table = read_keyed(metadata, names, "the cells", scratch)
        labels, missing = table.labels(rows := table.rows_of(names)), rows.null_count
        notes = [f"has no row for {counted(missing, 'cell')}"] * bool(missing)
        report["files"].append(table.account("metadata", notes))
        report["warnings"] += table.table.warnings()
    for title, column in counts.obs.items():
        text = column.astype(object).map(str, na_action="ignore").replace("", None)
        labels.setdefault(str(title), pa.array(text, pa.string(), from_pandas=True))
    return labels
