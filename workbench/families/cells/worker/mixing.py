"""Measure how well the cells of different batches mix among each other's nearest neighbours."""

from typing import Any

import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.cells import calls
from workbench.families.cells.calls import Groups
from workbench.families.cells.worker.samples import may_be_samples
from workbench.maps.worker.landmarks import self_first
from workbench.maps.worker.layout import nearest
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

NUM_NEIGHBORS = 15
MAX_MEASURED_PER_CLUSTER = 300
# A cluster counts as one batch if the other batches' share of it is at most this fraction of their share of all cells.
MIN_OTHER_BATCHES = 0.1

# For the advice on cells that cluster by sample.
MAX_COMPARED_CELLS = 20_000
MAX_MEASURED_CELLS = 1000
POOR_MIXING = 0.5  # 1 is as well mixed as by chance


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def neighbors_of(points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return [cells, k]: the nearest rows of `points` to each of the rows `cells`, without the cell itself."""
    with_itself = nearest(points[cells], points, min(NUM_NEIGHBORS + 1, len(points)))[0]
    return self_first(with_itself, cells)[:, 1:]


def other_batch_shares(points: np.ndarray, batches: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return, for each of these cells, the share of its neighbours that is of another batch."""
    return (batches[neighbors_of(points, cells)] != batches[cells, None]).mean(axis=1)


@calls.mixing.implementation
def mixing(model: ModelFiles, column: str, clusters: Groups) -> pa.Table:
    """Return a row for each cluster, with its mixing and its largest batch. Cells without a batch do not count."""
    graph, stored = open_vectors(model)
    batches, batch_names = graph.classes(column, stored.cells)
    if not batch_names:
        raise InputError(f"No cell has a value in the column {column!r}. Give another.")
    cluster_codes = np.empty(len(batches), int)
    cluster_codes[graph.in_source_order(stored.cells)] = clusters["codes"]

    has_batch = batches >= 0
    points = unit_vectors(stored.vectors(stored.cells))[has_batch]
    cluster_codes = cluster_codes[has_batch]
    batches = batches[has_batch]

    rows = []
    for cluster in np.unique(cluster_codes):
        members = np.flatnonzero(cluster_codes == cluster)
        batch_shares = np.bincount(batches[members]) / len(members)
        largest = batch_shares.argmax()
        rows.append(
            {
                "cluster": clusters["names"][cluster],
                "cells": len(members),
                "mixing": _mixing_in_cluster(points, batches, members, batch_shares),
                "largest_batch": batch_names[largest],
                "share": float(batch_shares[largest]),
            }
        )
    return pa.Table.from_pylist(rows)


def _mixing_in_cluster(points: np.ndarray, batches: np.ndarray, members: np.ndarray, batch_shares: np.ndarray) -> float:
    """Return the share of neighbours from other batches, over what chance gives. NaN if it has only one batch."""
    largest = batch_shares.argmax()
    if 1 - batch_shares[largest] <= MIN_OTHER_BATCHES * np.mean(batches != largest):
        return float("nan")
    measured = members[:MAX_MEASURED_PER_CLUSTER]
    observed = other_batch_shares(points, batches, measured).mean()
    by_chance = np.mean(1 - batch_shares[batches[measured]])
    return float(observed / max(by_chance, 1e-9))


@calls.advice_on_samples.implementation
def advice_on_samples(model: ModelFiles) -> str:
    graph, stored = open_vectors(model)
    return advise(graph, stored)


def advise(graph: Any, stored: Any) -> str:
    """Advise integration if the cells cluster by a column that seems to name their samples. Otherwise return "".

    `graph` is the imported data, with its metadata, and `stored` reads the trained model's vectors.
    """
    cells = stored.cells[:MAX_COMPARED_CELLS]
    measured = np.arange(min(MAX_MEASURED_CELLS, len(cells)))
    neighbors = None  # found only if some column needs them
    poorly_mixed = []
    for column in graph.manifest["labels"]:
        if not may_be_samples(column, 2, len(cells)):  # go by the name first, to save reading the column
            continue
        codes, values = graph.classes(column, cells)
        if not may_be_samples(column, len(values), len(cells)):
            continue
        if neighbors is None:
            neighbors = neighbors_of(unit_vectors(stored.vectors(cells)), measured)
        observed = np.mean(codes[neighbors] != codes[measured, None])
        by_chance = 1 - np.sum((np.bincount(codes + 1) / len(codes)) ** 2)
        if observed < POOR_MIXING * by_chance:
            poorly_mixed.append((observed / by_chance, column, observed, by_chance))
    if not poorly_mixed:
        return ""
    _, column, observed, by_chance = min(poorly_mixed)
    return (
        f"The cells part by {column!r}: {observed:.0%} of a cell's neighbours have another value, where chance gives "
        f"{by_chance:.0%}. So clusters may be samples rather than cell types. To integrate them, pass batch={column!r} "
        "to wb.read_cells, and train again."
    )
