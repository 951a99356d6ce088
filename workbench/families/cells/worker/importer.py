"""The job that imports a count matrix. Each level of expression is a relation, and its edges carry its weight."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.checksums import publish_once
from workbench.files import Json
from workbench.graphs.layout import GraphFolder, Partitioning
from workbench.jobs.context import Context
from workbench.maps.folder import LIVE_POINTS
from workbench.units import counted
from workbench.worker.cells.matrices import Counts, read_counts
from workbench.worker.cells.preparing import Preparation, variability
from workbench.worker.graphs.builder import GraphParts, write_graph
from workbench.worker.graphs.edges import BLOCK_EDGES, Edges
from workbench.worker.tables.keyed import file_account, read_keyed

HEAVIEST = 5


def work(context: Context) -> Json:
    files, options, scratch = context.params["files"], context.params["options"], context.folder.inputs
    scratch.mkdir(exist_ok=True)
    context.phase("reading")
    counts, label = read_counts(files, options, scratch), files["matrix"]["label"]
    first = {"cell": counts.cells[0], "gene": counts.genes[0]} if all(counts.matrix.shape) else {}
    report: Json = {
        "files": [file_account("cells", label, len(counts.cells), counts.form, counts.notes, first)],
        "doubts": [],
    }
    context.phase("filtering and binning")
    prepared = Preparation(counts, options, label)
    labels = _labels(counts, files.get("metadata"), scratch, report)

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
        partitions_given=False,
        relations=[{"name": f"level {level + 1}", "head": 0, "tail": 1} for level in range(len(weights))],
        splits={"train": edges},
        weighted=True,
        report={**report, "notes": prepared.notes},
        labels={title: column.take(pa.array(order, mask=order >= cells)) for title, column in labels.items()},
        facts={"cells": {"cuts": prepared.cuts}},
        sample=np.concatenate([np.arange(shown_cells), shown_genes]),
    )
    (staged := Path(context.params["staged"])).mkdir()
    write_graph(staged, parts)
    with h5py.File(GraphFolder(staged).expression_file, "w", locking=False) as file:  # in the user's own order
        file["data"], file["indices"], file["indptr"] = matrix.data, matrix.indices, matrix.indptr
    publish_once(staged, Path(context.params["target"]))
    return {}


def _labels(counts: Counts, metadata: Json | None, scratch: Path, report: Json) -> dict[str, pa.Array]:
    """The metadata's columns, and then the AnnData's own."""
    labels = {}
    if metadata:
        names = pa.array(counts.cells, pa.large_string())
        table = read_keyed(metadata, names, "the cells", scratch)
        labels, missing = table.labels(rows := table.rows_of(names)), rows.null_count
        report["files"].append(
            table.account("metadata", [f"has no row for {counted(missing, 'cell')}"] * bool(missing))
        )
        report["doubts"] += table.table.doubts()
    for title, column in counts.obs.items():
        text = column.astype(object).map(str, na_action="ignore").replace("", None)
        labels.setdefault(str(title), pa.array(text, pa.string(), from_pandas=True))
    return labels
