"""The features that a run's nodes have, and those among them that are the label itself. No torch."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.families.gnn.worker.labels import Labels
from workbench.graphs.layout import GraphFolder
from workbench.graphs.worker.readers.features import open_features

Rows: TypeAlias = np.ndarray | sparse.csr_array

LEAST_EVIDENCE = 3  # nodes; with fewer, a feature may match the label by chance
FLOATS_AT_ONCE = 2**18


class Features:
    """The nodes' rows, without the columns in `left_out`.

    `inputs` is the run's folder of that name. Any vectors that it has from `init=` take the place of the graph's.
    """

    def __init__(self, graph: GraphFolder, inputs: Path, left_out: list[int]) -> None:
        if (embedding := inputs / "features").exists():
            self._stored = open_features(embedding, 0)
        elif "features" in graph.manifest:
            self._stored = open_features(graph.features_folder, graph.manifest["features"]["dim"])
        else:
            raise InputError("This graph has no node features, and the model needs them.")
        count, width = self._stored.shape
        self._kept = np.setdiff1d(np.arange(width), left_out) if left_out else None
        self.shape = count, width - len(left_out)
        self.is_sparse: bool = sparse.issparse(self._stored)

    def __getitem__(self, nodes: np.ndarray | slice) -> Rows:
        rows = self._stored[nodes]
        return rows if self._kept is None else rows[:, self._kept]


def copies_of_labels(features: Features, labels: Labels) -> list[int]:
    """The columns that are a label in any coding: one with a value for each class, or one-hot columns."""
    found: set[int] = set()
    for truth in np.atleast_2d(labels.truth.T):
        nodes = np.flatnonzero(truth >= 0)
        _, classes, sizes = np.unique(truth[nodes], return_inverse=True, return_counts=True)
        outside_the_commonest, repeats = len(nodes) - sizes.max(initial=0), len(nodes) - len(sizes)
        if min(outside_the_commonest, repeats) >= LEAST_EVIDENCE:
            found.update(_columns_that_spell(features, nodes, classes), _one_hot_columns(features, nodes, classes))
    return sorted(found)


def _columns_that_spell(features: Features, nodes: np.ndarray, classes: np.ndarray) -> list[int]:
    _, firsts = np.unique(classes, return_index=True)
    examples = features[nodes[firsts]]
    # All but one class must have a value other than 0, which rules out most sparse columns before they are made dense.
    columns = np.flatnonzero((examples != 0).sum(axis=0) >= len(firsts) - 1)
    codes = _dense(examples[:, columns])
    are_distinct = np.diff(np.sort(codes, axis=0), axis=0).all(axis=0)
    return _constant_in_each_class(features, nodes, classes, columns[are_distinct], codes[:, are_distinct]).tolist()


def _one_hot_columns(features: Features, nodes: np.ndarray, classes: np.ndarray) -> list[int]:
    """Each is 0 outside one class. They must cover all classes but one, since a true feature may mark one class."""
    _, firsts = np.unique(classes, return_index=True)
    examples = features[nodes[firsts]]
    columns = np.flatnonzero((examples != 0).sum(axis=0) == 1)
    columns = _constant_in_each_class(features, nodes, classes, columns, _dense(examples[:, columns]))
    marked_classes = np.count_nonzero(_dense(examples[:, columns]).any(axis=1))
    return columns.tolist() if marked_classes >= len(firsts) - 1 else []


def _constant_in_each_class(
    features: Features, nodes: np.ndarray, classes: np.ndarray, columns: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Those of the columns in which every node has its class's value, as `codes` gives it by class and column."""
    start = 0
    while len(columns) and start < len(nodes):
        block = slice(start, start + 1 + FLOATS_AT_ONCE // (len(columns) if features.is_sparse else features.shape[1]))
        agree = (_dense(features[nodes[block]][:, columns]) == codes[classes[block]]).all(axis=0)
        columns, codes, start = columns[agree], codes[:, agree], block.stop
    return columns


def _dense(rows: Rows) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()
