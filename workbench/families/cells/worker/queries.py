"""Answers to queries about models of cells. Each is a table, with cells and genes in the user's own order."""

from typing import cast

import h5py
import numpy as np
import pyarrow as pa

from workbench.checksums import checked
from workbench.errors import InputError
from workbench.worker.answers import cached_graph, cached_model
from workbench.worker.cells.scores import StoredCells, softmax
from workbench.worker.graphs.named import NamedGraph
from workbench.worker.room import check_room

CELL, GENE = 0, 1


def _open(graph: str, model: str) -> tuple[NamedGraph, StoredCells]:
    return cached_graph(graph), cast(StoredCells, cached_model(graph, model))


def _chosen(graph: NamedGraph, names: list[str] | None, type_: int) -> np.ndarray:
    return graph.in_own_order(graph.span(type_)) if names is None else graph.find(names, type_)


def gene_metrics(graph: str, model: str) -> pa.Table:
    named, opened = _open(graph, model)
    genes = _chosen(named, None, GENE)
    metrics = {name: values[genes - opened.genes.start] for name, values in opened.gene_metrics.items()}
    return pa.table({"gene": named.names.take(genes), **metrics, "cells": named.degrees[genes]})


def markers(graph: str, model: str, column: str | None, cells: list[str] | None, k: int) -> pa.Table:
    """A gene's score is its term in the divergence of a group's shares from those of the other cells."""
    named, opened = _open(graph, model)
    if column is None:
        groups, titles = np.full(len(opened.cells), -1), ["selection"]
        groups[_chosen(named, cells, CELL)] = 0
    else:
        groups, titles = named.classes(column, opened.cells)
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


def cell_scores(graph: str, model: str, cells: list[str] | None, genes: list[str] | None) -> tuple[dict, memoryview]:
    named, opened = _open(graph, model)
    rows, columns = _chosen(named, cells, CELL), _chosen(named, genes, GENE)
    check_room(4 * len(rows) * len(columns), "These scores", "Name some cells= or genes=")
    shares = np.empty((len(rows), len(columns)), np.float32)
    for part, scores in opened.scores_against(rows, opened.genes):
        shares[part] = softmax(scores)[:, columns - opened.genes.start]
    return {
        "index": named.names.take(rows).to_pylist(),
        "columns": named.names.take(columns).to_pylist(),
    }, shares.reshape(-1).data


def barcode(graph: str, model: str, gene: str, column: str | None) -> pa.Table:
    named, opened = _open(graph, model)
    ((_, scores),) = opened.scores_against(named.find([gene], GENE), opened.cells)
    labels = {"label": named.label(column)[: len(opened.cells)]} if column else {}
    return pa.table({"share": softmax(scores)[0], **labels}).sort_by([("share", "descending")])


def expression(graph: str, genes: list[str]) -> pa.Table:
    """The prepared values of some genes, with a row for each cell in the order of its number."""
    named = cached_graph(graph)
    positions, cells = named.column("position").to_numpy(), named.counts[CELL]
    wanted = positions[named.find(genes, GENE)] - cells
    values = np.zeros((len(genes), cells), np.float32)
    with h5py.File(checked(named.expression_file), "r", locking=False) as file:
        bounds = file["indptr"][:]
        for start in range(0, bounds[-1], 2**22):
            indices, data = (file[name][start : start + 2**22] for name in ("indices", "data"))
            for own, gene in zip(values, wanted, strict=True):
                found = np.flatnonzero(indices == gene)
                own[np.searchsorted(bounds, start + found, side="right") - 1] = data[found]
    return pa.table(dict(zip(genes, values[:, positions[:cells]], strict=True)))
