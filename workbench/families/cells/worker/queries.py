"""Queries about models of cells. Cells and genes come in the order of the user's data, unless a query says not.

"Stored order" is that of the entities' numbers, which the import shuffles. A cell's "shares" are the softmax of its
scores over all genes: the share of its expression that the model expects of each.
"""

from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.cells import calls
from workbench.families.cells.calls import SELECTION, Groups
from workbench.families.cells.modalities import GENE
from workbench.families.cells.worker.expression import feature_labels, find_features
from workbench.families.cells.worker.scores import CELL, softmax
from workbench.graphs.worker.named import NamedGraph, open_graph
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked

VALUES_AT_ONCE = 2**22


def _cells(graph: NamedGraph, names: list[str] | None = None) -> np.ndarray:
    """Return the cells with these names, or all in the user's order."""
    return graph.in_source_order(graph.span(CELL)) if names is None else graph.find(names, CELL)


def _named(graph: NamedGraph, features: np.ndarray) -> dict[str, pa.Array]:
    """Return the column `gene`, with the features' labels, and their `type` unless the model has only genes."""
    names = {"gene": pa.array(feature_labels(graph, features), pa.string())}
    return names if graph.type_names[1:] == [GENE] else {"type": graph.type_column(features), **names}


@calls.is_users_anndata.implementation
def is_users_anndata(file: Path) -> bool:
    """Return whether a file is AnnData, and lacks the entry that only our export has."""
    try:
        with h5py.File(file, "r", locking=False) as content:
            return "obs" in content and "var" in content and "varm/workbench_placed" not in content
    except OSError:
        return False


@calls.cell_names.implementation
def cell_names(data: Path) -> pa.Table:
    graph = open_graph(data)
    return pa.table({"name": graph.names.take(_cells(graph))})


@calls.features.implementation
def features(data: Path, names: list[str]) -> list[list[str]]:
    graph = open_graph(data)
    found = find_features(graph, names)
    return list(map(list, zip(graph.type_column(found).to_pylist(), graph.names.take(found).to_pylist(), strict=True)))


@calls.gene_metrics.implementation
def gene_metrics(model: ModelFiles) -> pa.Table:
    graph, stored = open_vectors(model)
    genes = graph.in_source_order(stored.features)
    metrics = {name: values[genes - stored.features.start] for name, values in stored.gene_metrics.items()}
    return pa.table({**_named(graph, genes), **metrics, "cells": graph.degrees[genes]})


@calls.markers.implementation
def markers(model: ModelFiles, given: Groups | str | list[str], k: int) -> pa.Table:
    """Return the top k features of each group, in each modality.

    A gene's score is its term in the KL divergence of the group's expected gene shares from those of the other cells.
    """
    graph, stored = open_vectors(model)
    groups, group_names = _group_of_each_cell(graph, stored.cells, given)
    # Both have a last row for the cells that are in no group.
    means = stored.mean_shares(groups)
    sizes = np.bincount(groups % (len(group_names) + 1), minlength=len(group_names) + 1)
    if sizes[:-1].max(initial=0) in (0, len(groups)):
        raise InputError("Markers set some cells against the others, and this choice has all cells or none.")

    totals = sizes @ means
    tables = []
    for group_name, size, inside in zip(group_names, sizes, means, strict=False):
        outside = (totals - size * inside) / (len(groups) - size)
        log2_folds = np.log2(inside / np.maximum(outside, 1e-12))
        scores = inside * log2_folds
        top_k = np.concatenate(
            [span.start + np.argsort(-scores[span])[:k] for span in map(stored.columns, stored.modalities)]
        )
        columns = {
            "group": [group_name] * len(top_k),
            **_named(graph, stored.features.start + top_k),
            "score": scores[top_k],
            "log2_fold": log2_folds[top_k],
            **stored.metrics_of(stored.features.start + top_k),
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def _group_of_each_cell(
    graph: NamedGraph, cells: range, given: Groups | str | list[str]
) -> tuple[np.ndarray, list[str]]:
    """Return each cell's group or -1, in stored order, and the groups' names.

    `given` is a column name, a list of the cells that form one group, or `Groups` with a code for each cell.
    """
    if isinstance(given, str):
        return graph.classes(given, cells)
    groups = np.full(len(cells), -1)
    if isinstance(given, list):
        groups[_cells(graph, given)] = 0
        return groups, [SELECTION]
    groups[_cells(graph)] = given["codes"]
    return groups, given["names"]


@calls.cell_scores.implementation
def cell_scores(model: ModelFiles, cells: list[str] | None, genes: list[str] | None) -> Matrix:
    graph, stored = open_vectors(model)
    rows = _cells(graph, cells)
    columns = graph.in_source_order(stored.features) if genes is None else find_features(graph, genes)
    check_room(4 * len(rows) * len(columns), "These scores", "Name some cells= or genes=")
    shares = np.empty((len(rows), len(columns)), np.float32)
    for block, shares_of_all_genes in stored.shares(rows):
        shares[block] = shares_of_all_genes[:, columns - stored.features.start]
    return Matrix(shares, graph.names.take(rows).to_pylist(), feature_labels(graph, columns))


@calls.barcode.implementation
def barcode(model: ModelFiles, gene: str, column: str | None) -> pa.Table:
    """Return a gene's softmax over the cells, from the highest down, for SIMBA's barcode plot."""
    graph, stored = open_vectors(model)
    _, scores = next(stored.scores_against(find_features(graph, [gene]), stored.cells))
    columns = {"share": softmax(scores)[0]}
    if column:
        columns["label"] = graph.label(column)[: len(stored.cells)]
    return pa.table(columns).sort_by([("share", "descending")])


@calls.expression.implementation
def expression(data: Path, genes: list[str]) -> pa.Table:
    """Return the preprocessed expression of some genes, with a row for each cell in stored order."""
    graph = open_graph(data)
    num_cells = graph.counts[CELL]
    positions = graph.column("position").to_numpy()  # of each entity in the user's order, which the matrix keeps
    wanted_columns = positions[find_features(graph, genes)] - num_cells
    values = np.zeros((len(genes), num_cells), np.float32)
    with h5py.File(checked(data / calls.EXPRESSION), "r", locking=False) as file:
        indptr = file["indptr"][:]  # a CSR matrix of [cells, genes]
        for start in range(0, indptr[-1], VALUES_AT_ONCE):
            block_columns = file["indices"][start : start + VALUES_AT_ONCE]
            block_values = file["data"][start : start + VALUES_AT_ONCE]
            for gene_values, column in zip(values, wanted_columns, strict=True):
                entries = np.flatnonzero(block_columns == column)
                rows = np.searchsorted(indptr, start + entries, side="right") - 1
                gene_values[rows] = block_values[entries]
    return pa.table(dict(zip(genes, values[:, positions[:num_cells]], strict=True)))
