"""Read the features of a run's nodes, and find the columns that leak the label. This does not import torch."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.families.gnn.worker.labels import Labels
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.readers.features import open_features

Rows: TypeAlias = np.ndarray | sparse.csr_array

MIN_EVIDENCE = 3  # nodes outside the largest class, and beyond one of each class; fewer may match by chance
VALUES_AT_ONCE = 2**18


class Features:
    """The nodes' rows of features, without the columns in `left_out`.

    `inputs` is the run's folder of that name. If it has vectors from `init=`, they replace the graph's features.
    """

    def __init__(self, graph: GraphFolder, inputs: Path, left_out: list[int]) -> None:
        embedding = inputs / "features"
        if embedding.exists():
            self._stored = open_features(embedding, 0)
        elif "features" in graph.manifest:
            self._stored = open_features(graph.features_folder, graph.manifest["features"]["dim"])
        else:
            raise InputError("This graph has no node features, and the model needs them.")
        num_nodes, num_columns = self._stored.shape
        self._kept_columns = np.setdiff1d(np.arange(num_columns), left_out) if left_out else None
        self.shape = (num_nodes, num_columns - len(left_out))
        self.is_sparse: bool = sparse.issparse(self._stored)

    def __getitem__(self, nodes: np.ndarray | slice) -> Rows:
        rows = self._stored[nodes]
        return rows if self._kept_columns is None else rows[:, self._kept_columns]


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
