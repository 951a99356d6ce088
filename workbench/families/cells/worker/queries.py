"""Queries about models of cells. Cells and genes come in the user's own order."""

from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.cells import calls
from workbench.families.cells.calls import Groups
from workbench.families.cells.worker.scores import softmax
from workbench.graphs.worker.named import NamedGraph, open_graph
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import checked

CELL, GENE = 0, 1


def _chosen(graph: NamedGraph, names: list[str] | None, type_: int) -> np.ndarray:
    return graph.in_own_order(graph.span(type_)) if names is None else graph.find(names, type_)


@calls.is_users_anndata.implementation
def is_users_anndata(file: Path) -> bool:
    """Whether a file is AnnData, and lacks the entry that only our export has."""
    try:
        with h5py.File(file, "r", locking=False) as content:
            return "obs" in content and "var" in content and "varm/workbench_placed" not in content
    except OSError:
        return False


@calls.cell_names.implementation
def cell_names(graph: Path) -> pa.Table:
    named = open_graph(graph)
    return pa.table({"name": named.names.take(_chosen(named, None, CELL))})


@calls.gene_metrics.implementation
def gene_metrics(model: ModelFiles) -> pa.Table:
    named, opened = open_vectors(model)
    genes = _chosen(named, None, GENE)
    metrics = {name: values[genes - opened.genes.start] for name, values in opened.gene_metrics.items()}
    return pa.table({"gene": named.names.take(genes), **metrics, "cells": named.degrees[genes]})


@calls.markers.implementation
def markers(model: ModelFiles, given: Groups | str | list[str], k: int) -> pa.Table:
    """A gene's score is its term in the divergence of a group's shares from those of the other cells."""
    named, opened = open_vectors(model)
    groups, titles = np.full(len(opened.cells), -1), ["selection"]
    if isinstance(given, str):
        groups, titles = named.classes(given, opened.cells)
    elif isinstance(given, list):
        groups[_chosen(named, given, CELL)] = 0
    else:
        groups[_chosen(named, None, CELL)], titles = given["codes"], given["titles"]
    means, sizes = opened.mean_shares(groups), np.bincount(groups % (len(titles) + 1), minlength=len(titles) + 1)
    if sizes[:-1].max(initial=0) in (0, len(groups)):
        raise InputError("Markers set some cells against the others, and this choice has all cells or none.")
    tables, everyone = [], sizes @ means
    for title, size, own in zip(titles, sizes, means, strict=False):
        folds = np.log2(own / np.maximum((everyone - size * own) / (len(groups) - size), 1e-12))
        top = np.argsort(-own * folds)[:k]
        columns = {"group": [title] * len(top), "gene": named.names.take(opened.genes.start + top)}
        columns |= {"score": (own * folds)[top], "log2_fold": folds[top]}
        tables.append(pa.table({**columns, **{name: values[top] for name, values in opened.gene_metrics.items()}}))
    return pa.concat_tables(tables)


@calls.cell_scores.implementation
def cell_scores(model: ModelFiles, cells: list[str] | None, genes: list[str] | None) -> Matrix:
    named, opened = open_vectors(model)
    rows, columns = _chosen(named, cells, CELL), _chosen(named, genes, GENE)
    check_room(4 * len(rows) * len(columns), "These scores", "Name some cells= or genes=")
    shares = np.empty((len(rows), len(columns)), np.float32)
    for part, own in opened.shares(rows):
        shares[part] = own[:, columns - opened.genes.start]
    return Matrix(shares, named.names.take(rows).to_pylist(), named.names.take(columns).to_pylist())


@calls.barcode.implementation
def barcode(model: ModelFiles, gene: str, column: str | None) -> pa.Table:
    named, opened = open_vectors(model)
    ((_, scores),) = opened.scores_against(named.find([gene], GENE), opened.cells)
    labels = {"label": named.label(column)[: len(opened.cells)]} if column else {}
    return pa.table({"share": softmax(scores)[0], **labels}).sort_by([("share", "descending")])


@calls.expression.implementation
def expression(graph: Path, genes: list[str]) -> pa.Table:
    """The prepared values of some genes, with a row for each cell in the order of its number."""
    named = open_graph(graph)
    positions, cells = named.column("position").to_numpy(), named.counts[CELL]
    wanted = positions[named.find(genes, GENE)] - cells
    values = np.zeros((len(genes), cells), np.float32)
    with h5py.File(checked(graph / calls.EXPRESSION), "r", locking=False) as file:
        bounds = file["indptr"][:]
        for start in range(0, bounds[-1], 2**22):
            indices, data = (file[name][start : start + 2**22] for name in ("indices", "data"))
            for own, gene in zip(values, wanted, strict=True):
                found = np.flatnonzero(indices == gene)
                own[np.searchsorted(bounds, start + found, side="right") - 1] = data[found]
    return pa.table(dict(zip(genes, values[:, positions[:cells]], strict=True)))
