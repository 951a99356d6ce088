"""The job that imports a count matrix. Each level of expression is a relation, and its edges carry its weight."""

from collections.abc import Iterator
from dataclasses import asdict

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import FORMAT, LIVE_POINTS, NEWEST_FORMAT, Partitioning
from workbench.families.cells import calls
from workbench.families.cells.modalities import GENE
from workbench.families.cells.worker.loading import read_and_prepare
from workbench.families.cells.worker.modalities import Prepared, weigh
from workbench.families.cells.worker.preprocessing import variability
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
    num_cells, modalities = len(counts.cells), prepared.modalities
    batches = np.zeros(num_cells, np.int32)
    if len(facts.get("batches", ())) > 1:
        batches[:] = pd.Index(facts["batches"]).get_indexer(counts.column(facts["batch"]))
    if len(modalities) > 1 and "like" not in options:
        job.phase("weighing the modalities")
        report["notes"] += weigh(prepared, batches)
    facts |= {"cuts": modalities[0].cuts, "scaling": prepared.scaling}
    if any(modality.type != GENE or modality.depth or modality.count_weight for modality in modalities):
        facts |= {"modalities": list(map(asdict, modalities)), "lead": modalities[prepared.lead].type}

    # Entities are shuffled within their type. `order` has each entity's position in the user's data.
    rng = np.random.default_rng(0)
    sizes = [num_cells, *(modality.size for modality in modalities)]
    starts = np.cumsum([0, *sizes])
    order = np.concatenate([start + rng.permutation(size) for start, size in zip(starts, sizes, strict=False)])
    cell_ids, feature_ids = np.split(np.argsort(order).astype(np.int32), [num_cells])
    if "batches" in facts:
        from workbench.families.cells.worker.batches import write_batches

        job.phase("matching cells across batches")
        facts["files"] = write_batches(output.staged, prepared, batches, order, options)

    job.phase("writing edges")
    cells_on_live_map = min(num_cells, LIVE_POINTS * 4 // 5)
    features_on_live_map = [
        feature_ids[start + np.argsort(-variability(values))[: max(cells_on_live_map // 4, 20) // len(modalities)]]
        for _, start, values in prepared.split(matrix)
    ]
    parts = GraphParts(
        name=options["name"],
        names=pa.array([*counts.cells, *counts.genes], pa.large_string()).take(order),
        positions=order,
        type_names=["cell", *(modality.type for modality in modalities)],
        partitioning=Partitioning([[size] for size in sizes]),
        relations=[
            {"name": name, "head": 0, "tail": number}
            for number, modality in enumerate(modalities, 1)
            for name in modality.relations
        ],
        splits={"train": lambda: _edges(prepared, cell_ids, feature_ids)},
        weighted=True,
        report=report,
        labels={name: column.take(pa.array(order, mask=order >= num_cells)) for name, column in counts.obs.items()},
        label_types=counts.column_types,
        facts={
            "cells": facts,
            "has_strata": "batches" in facts,
            "format": NEWEST_FORMAT if "modalities" in facts else FORMAT,
        },
        sample=np.concatenate([np.arange(cells_on_live_map), *features_on_live_map]),
    )
    write_graph(output.staged, parts)
    with h5py.File(output.staged / calls.EXPRESSION, "w", locking=False) as file:
        file["data"], file["indices"], file["indptr"] = matrix.data, matrix.indices, matrix.indptr
    publish_once(output.staged, output.target)


def _edges(prepared: Prepared, cell_ids: np.ndarray, feature_ids: np.ndarray) -> Iterator[Edges]:
    """Yield the edges of some cells at a time. The ids are the entities of the matrix's rows and columns."""
    matrix = prepared.counts.matrix
    step = max(1, BLOCK_EDGES * matrix.shape[0] // matrix.nnz)
    for first_row in range(0, matrix.shape[0], step):
        first_relation = 0
        for modality, first_column, values in prepared.split(matrix[first_row : first_row + step]):
            heads = np.repeat(cell_ids[first_row : first_row + step], np.diff(values.indptr))
            weights = modality.edge_weights(values).data * np.float32(modality.weight)
            if values.nnz:
                yield Edges(
                    heads, first_relation + modality.levels(values), feature_ids[first_column + values.indices], weights
                )
            first_relation += len(modality.relations)
