"""Read the features of a run's nodes, and find the columns that leak the label. This does not import torch."""

from itertools import pairwise, starmap
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse

from workbench.families.gnn.worker.labels import Labels
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.readers.features import features_by_type, open_features

Rows: TypeAlias = np.ndarray | sparse.csr_array

MIN_EVIDENCE = 3  # nodes outside the largest class, and beyond one of each class; fewer may match by chance
VALUES_AT_ONCE = 2**18


class Features:
    """The nodes' rows of features, without the columns in `left_out`.

    `inputs` is the run's folder of that name. If it has vectors from `init=`, they replace the graph's features.
    Features that were given by type lie side by side, and a node has zeros in the columns of other types.
    """

    _stored: "Rows | _SideBySide"

    def __init__(self, graph: GraphFolder, inputs: Path, left_out: list[int]) -> None:
        self._graph = graph
        self._left_out = left_out
        embedding = inputs / "features"
        if embedding.exists():
            self._stored = open_features(embedding, 0)
        elif "features" in graph.manifest:
            self._stored = open_features(graph.features_folder, graph.manifest["features"]["dim"])
        else:
            self._stored = _SideBySide(graph)
        num_nodes, num_columns = self._stored.shape
        self._kept_columns = np.setdiff1d(np.arange(num_columns), left_out) if left_out else None
        self.shape = (num_nodes, num_columns - len(left_out))
        self.is_sparse: bool = sparse.issparse(self._stored[:1])

    def __getitem__(self, nodes: np.ndarray | slice) -> Rows:
        rows = self._stored[nodes]
        return rows if self._kept_columns is None else rows[:, self._kept_columns]

    def of_type(self, type_: int) -> Rows | None:
        """Return a type's own features, or None if it has none. Nothing but zeros is padding, and counts as none."""
        if isinstance(self._stored, _SideBySide):
            if type_ not in self._stored.tables:
                return None
            rows, columns = self._stored.tables[type_], self._stored.columns[type_]
            is_kept = ~np.isin(columns, self._left_out)
            rows = rows if is_kept.all() else rows[:, np.flatnonzero(is_kept)]
        else:
            rows = self[self._graph.starts[type_] : self._graph.starts[type_ + 1]]
        return rows if (rows if isinstance(rows, np.ndarray) else rows.data).any() else None


class _SideBySide:
    """The `tables` of the types that have features, as one matrix. `columns` says where each lies in it."""

    def __init__(self, graph: GraphFolder) -> None:
        self._starts = graph.starts
        self.tables = features_by_type(graph)
        bounds = np.cumsum([0, *(table.shape[1] for table in self.tables.values())]).tolist()
        self.columns = dict(zip(self.tables, starmap(range, pairwise(bounds)), strict=True))
        self.shape = (graph.num_entities, bounds[-1])

    def __getitem__(self, nodes: np.ndarray | slice) -> Rows:
        if isinstance(nodes, slice):
            nodes = np.arange(*nodes.indices(self.shape[0]))
        parts = [sparse.csr_array((len(nodes), 0), dtype=np.float32)]
        for type_, table in self.tables.items():
            rows = np.flatnonzero((nodes >= self._starts[type_]) & (nodes < self._starts[type_ + 1]))
            own = sparse.coo_array(table[nodes[rows] - self._starts[type_]])
            parts.append(sparse.csr_array((own.data, (rows[own.row], own.col)), (len(nodes), table.shape[1])))
        joined = sparse.hstack(parts, format="csr")
        return joined if any(map(sparse.issparse, self.tables.values())) else joined.toarray()


def copies_of_labels(features: Features, labels: Labels) -> list[int]:
    """Return the feature columns that encode a label: as one column with a value for each class, or one-hot."""
    copies: set[int] = set()
    for truth in np.atleast_2d(labels.truth.T):
        nodes = np.flatnonzero(truth >= 0)
        _, classes, class_sizes = np.unique(truth[nodes], return_inverse=True, return_counts=True)
        outside_largest_class = len(nodes) - class_sizes.max(initial=0)
        beyond_first_of_class = len(nodes) - len(class_sizes)
        if min(outside_largest_class, beyond_first_of_class) >= MIN_EVIDENCE:
            _, first_of_each_class = np.unique(classes, return_index=True)
            examples = features[nodes[first_of_each_class]]
            copies.update(_class_code_columns(features, nodes, classes, examples))
            copies.update(_one_hot_columns(features, nodes, classes, examples))
    return sorted(copies)


def _class_code_columns(features: Features, nodes: np.ndarray, classes: np.ndarray, examples: Rows) -> list[int]:
    """Return the columns that have one value in each class, and another in every other class.

    examples: [classes, columns], the features of one node of each class.
    """
    num_classes = examples.shape[0]
    # All but one class must have a value other than 0, which rules out most sparse columns before they are made dense.
    columns = np.flatnonzero((examples != 0).sum(axis=0) >= num_classes - 1)
    values = to_dense(examples[:, columns])
    are_distinct = np.diff(np.sort(values, axis=0), axis=0).all(axis=0)
    return _constant_in_each_class(features, nodes, classes, columns[are_distinct], values[:, are_distinct]).tolist()


def _one_hot_columns(features: Features, nodes: np.ndarray, classes: np.ndarray, examples: Rows) -> list[int]:
    """Return the columns that have one value in one class, and 0 in the others.

    Together they must cover all classes but one, since a real feature may happen to mark a class.
    """
    num_classes = examples.shape[0]
    columns = np.flatnonzero((examples != 0).sum(axis=0) == 1)
    columns = _constant_in_each_class(features, nodes, classes, columns, to_dense(examples[:, columns]))
    num_marked_classes = np.count_nonzero(to_dense(examples[:, columns]).any(axis=1))
    return columns.tolist() if num_marked_classes >= num_classes - 1 else []


def _constant_in_each_class(
    features: Features, nodes: np.ndarray, classes: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return those of the columns in which every node has its class's value.

    `classes[i]` is the class of `nodes[i]`, and `values` is [classes, columns].
    """
    start = 0
    while len(columns) and start < len(nodes):
        dense_width = len(columns) if features.is_sparse else features.shape[1]
        block = slice(start, start + 1 + VALUES_AT_ONCE // dense_width)
        all_agree = (to_dense(features[nodes[block]][:, columns]) == values[classes[block]]).all(axis=0)
        columns = columns[all_agree]
        values = values[:, all_agree]
        start = block.stop
    return columns


def to_dense(rows: Rows) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()
