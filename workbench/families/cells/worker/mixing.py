"""How well the cells of different batches mix among each other's neighbours."""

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

NEIGHBORS, JUDGED_IN_A_CLUSTER = 15, 300
MOST_COMPARED, MOST_JUDGED = 20_000, 1000  # in looking for samples that part
ALONE = 0.1  # a cluster is of one batch if the others have under this much of their usual share
APART = 0.5


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _neighbors(points: np.ndarray, judged: np.ndarray) -> np.ndarray:
    return self_first(nearest(points[judged], points, min(NEIGHBORS + 1, len(points)))[0], judged)[:, 1:]


def foreign_shares(points: np.ndarray, batches: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """Of each judged cell's neighbours, the share that is of another batch."""
    return (batches[_neighbors(points, judged)] != batches[judged, None]).mean(axis=1)


@calls.mixing.implementation
def mixing(model: ModelFiles, column: str, clusters: Groups) -> pa.Table:
    named, opened = open_vectors(model)
    batches, titles = named.classes(column, opened.cells)
    if not titles:
        raise InputError(f"No cell has a value in the column {column!r}. Give another.")
    groups = np.empty(len(batches), int)
    groups[named.in_own_order(opened.cells)] = clusters["codes"]
    points = unit(opened.vectors(opened.cells))[is_known := batches >= 0]
    groups, batches, rows = groups[is_known], batches[is_known], []
    for number in np.unique(groups):
        members = np.flatnonzero(groups == number)
        shares = np.bincount(batches[members]) / len(members)
        judged, largest, found = members[:JUDGED_IN_A_CLUSTER], shares.argmax(), np.nan
        if 1 - shares[largest] > ALONE * np.mean(batches != largest):
            found = foreign_shares(points, batches, judged).mean() / max(np.mean(1 - shares[batches[judged]]), 1e-9)
        row = {"cluster": clusters["titles"][number], "cells": len(members), "mixing": float(found)}
        rows.append(row | {"largest_batch": titles[largest], "share": float(shares[largest])})
    return pa.Table.from_pylist(rows)


@calls.advice_on_samples.implementation
def advice_on_samples(model: ModelFiles) -> str:
    named, opened = open_vectors(model)
    return advise(named, opened)


def advise(named: Any, opened: Any) -> str:
    """What to say if the cells part by a column that seems to name their samples."""
    cells, neighbors, parting = opened.cells[:MOST_COMPARED], None, {}
    for title in (title for title in named.manifest["labels"] if may_be_samples(title, 2, len(cells))):
        codes, values = named.classes(title, cells)
        if may_be_samples(title, len(values), len(cells)):
            judged = np.arange(min(MOST_JUDGED, len(cells)))
            neighbors = _neighbors(unit(opened.vectors(cells)), judged) if neighbors is None else neighbors
            chance = 1 - np.sum((np.bincount(codes + 1) / len(codes)) ** 2)
            parting[title] = np.mean(codes[neighbors] != codes[judged, None]), chance
    apart = sorted((found / chance, title) for title, (found, chance) in parting.items() if found < APART * chance)
    if not apart:
        return ""
    (found, chance), title = parting[apart[0][1]], apart[0][1]
    return (
        f"The cells part by {title!r}: {found:.0%} of a cell's neighbours have another value, where chance gives "
        f"{chance:.0%}. So clusters may be samples rather than cell types. To integrate them, pass batch={title!r} to "
        "wb.read_cells, and train again."
    )
