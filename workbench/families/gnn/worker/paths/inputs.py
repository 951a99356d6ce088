"""What is averaged along paths: each type's features or, for want of them, its edges; and the training labels."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from workbench.families.gnn.worker.encoding import Encoding, encode, fit_projection
from workbench.families.gnn.worker.features import Features
from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.paths.steps import Step
from workbench.graphs.layout import GraphFolder

MOST_LABEL_COLUMNS = 32  # more classes are projected to so many
FOLDS = 8
COUNTS_WEIGHT = 0.5  # of a node's numbers of edges, beside 1 for who its neighbours are


def fit_encoding(graph: GraphFolder, features: Features, steps: list[Step], width: int) -> Encoding:
    encoding = {}
    for type_, name in enumerate(graph.type_names):
        rows = features.of_type(type_)
        if rows is None:
            own_steps = [step for step in steps if step.start == type_]
            encoding[f"vectors/{name}"] = _from_edges(own_steps, graph.counts[type_], width)
        else:
            encoding |= fit_projection(rows, width, name)
    return encoding


def _from_edges(steps: list[Step], count: int, width: int) -> np.ndarray:
    """Describe nodes by who their neighbours are, and by how many they have in each of the largest relations."""
    if not steps:
        return np.zeros((count, 1), np.float32)
    neighbors = sparse.hstack([step.means.sign() for step in steps if step.relation is None], format="csr")
    counts = np.log1p(np.stack([np.diff(step.means.indptr) for step in steps[: 1 + width // 2]], axis=1), dtype="f4")
    by_counts, by_neighbors = (
        encode(fit_projection(rows, max(1, width // 2), ""), rows, "") for rows in (counts, sparse.csr_array(neighbors))
    )
    return np.hstack([COUNTS_WEIGHT * by_counts, by_neighbors])


def training_labels(labels: Labels) -> np.ndarray:
    """Return [nodes, columns] labels, less their mean. They are zero for any node outside the training split."""
    train = labels.nodes("train")
    truth = labels.truth[train]
    num_classes = len(labels.classes)
    codes = np.eye(num_classes, dtype=np.float32)
    if num_classes > MOST_LABEL_COLUMNS:
        codes = np.random.default_rng(0).standard_normal((num_classes, MOST_LABEL_COLUMNS), np.float32)
    values = codes[truth] if truth.ndim == 1 else np.nan_to_num(truth) @ codes
    centred = np.zeros((len(labels.truth), values.shape[1]), np.float32)
    centred[train] = values - values.mean(axis=0)
    return centred


def mean_labels(average: Callable[[np.ndarray], np.ndarray], labels: np.ndarray, may_return: bool) -> np.ndarray:
    """Return each node's mean of the training labels that reach it when they are passed through `average`.

    may_return: whether a node's own label may come back to it. The training nodes are then cut into folds, each of
    which is given the labels of the others only.
    """
    is_train = labels.any(axis=1)
    values = np.column_stack([labels, is_train.astype(np.float32)])
    sums = average(values)
    if may_return:
        folds = np.where(is_train, np.cumsum(is_train) % FOLDS, -1)  # nodes are numbered in a shuffled order
        for fold in range(FOLDS):
            in_fold = folds == fold
            sums[in_fold] = average(values * ~in_fold[:, None])[in_fold]
    return sums[:, :-1] / sums[:, -1:].clip(1e-20)


def zeros_and_ones(labels: Labels, nodes: np.ndarray) -> np.ndarray:
    """Return these nodes' labels as a [nodes, classes or labels] matrix."""
    truth = labels.truth[nodes]
    return (truth[:, None] == np.arange(len(labels.classes)) if truth.ndim == 1 else truth == 1).astype(np.float32)
