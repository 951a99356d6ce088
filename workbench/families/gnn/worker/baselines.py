"""Baselines for a node's label: logistic regression on the features, the majority class, and label propagation.

`labels.truth` is [nodes] class numbers or, for several labels, [nodes, labels] of 0, 1 and NaN for unknown.
"""

import math
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from workbench.families.gnn.worker.features import Features, Rows
from workbench.families.gnn.worker.label_propagation import propagate_labels
from workbench.families.gnn.worker.labels import Labels
from workbench.graphs.worker.named import NamedGraph
from workbench.store.files import Json

REGRESSION = "logistic regression on the features"
MAJORITY = "the majority class"
PROPAGATION = "label propagation"
ROWS_AT_ONCE = 2000

# Limits on the sample of training nodes that the regression learns from. Those on values are for dense features.
MAX_TRAINING_ROWS = 10_000
MIN_TRAINING_ROWS = 1000
MAX_TRAINING_VALUES = 5_000_000


def baseline_methods(features: Features) -> list[str]:
    """List the baselines that these features allow. The first is the one that the dashboard draws."""
    return [REGRESSION, MAJORITY, PROPAGATION] if features.shape[1] else [PROPAGATION, MAJORITY]


def measure_baseline(method: str, graph: NamedGraph, labels: Labels, features: Features, nodes: np.ndarray) -> Json:
    if method == REGRESSION:
        return labels.measure(nodes, _by_regression(labels, features, nodes))
    if method == PROPAGATION:
        return labels.measure(nodes, propagate_labels(graph, labels, nodes))
    return labels.measure(nodes, _by_majority(labels, nodes))


def _by_majority(labels: Labels, nodes: np.ndarray) -> np.ndarray:
    """The majority class is that of these nodes, and not of the training split, which is often balanced."""
    truth = labels.truth[nodes]
    if truth.ndim == 1:
        frequencies = np.bincount(truth, minlength=len(labels.classes)) / len(nodes)
    else:
        frequencies = np.nansum(truth, axis=0) / np.isfinite(truth).sum(axis=0).clip(1)
    return np.broadcast_to(frequencies, (len(nodes), len(frequencies)))


def _by_regression(labels: Labels, features: Features, nodes: np.ndarray) -> np.ndarray:
    train = _sample_training_nodes(labels, features)
    scaled = _ScaledFeatures(features, train)
    truth = labels.truth[train]
    if truth.ndim == 1:
        return _regression(scaled, train, truth, len(labels.classes), nodes)
    by_label = []
    for column in truth.T:
        is_known = ~np.isnan(column)
        by_label.append(_regression(scaled, train[is_known], column[is_known].astype(int), 2, nodes)[:, 1])
    return np.stack(by_label, axis=1)


def _sample_training_nodes(labels: Labels, features: Features) -> np.ndarray:
    train = labels.nodes("train")
    max_rows = MAX_TRAINING_ROWS
    if not features.is_sparse:
        max_rows = max(MIN_TRAINING_ROWS, min(max_rows, MAX_TRAINING_VALUES // features.shape[1]))
    return train[:: math.ceil(len(train) / max_rows)]


class _ScaledFeatures:
    """Features in which dense columns are standardised, and sparse ones are divided by their largest value."""

    def __init__(self, features: Features, sample: np.ndarray) -> None:
        self._features = features
        rows = features[sample]
        if isinstance(rows, np.ndarray):
            self._mean = rows.mean(axis=0)
            scale = rows.std(axis=0)
        else:
            self._mean = 0
            scale = abs(rows).max(axis=0).toarray().ravel()
        self._factors = 1 / np.where(scale > 0, scale, 1)

    def __getitem__(self, nodes: np.ndarray) -> Rows:
        return (self._features[nodes] - self._mean) * self._factors


def _regression(
    features: _ScaledFeatures, train: np.ndarray, train_truth: np.ndarray, num_classes: int, nodes: np.ndarray
) -> np.ndarray:
    """Fit logistic regression on the nodes in `train`, and return [nodes, classes] probabilities for `nodes`."""
    probabilities = np.zeros((len(nodes), num_classes), np.float32)
    seen_classes = np.unique(train_truth)
    if len(seen_classes) < 2:
        probabilities[:, seen_classes] = 1
        return probabilities
    with warnings.catch_warnings(action="ignore"):  # it may stop short of converging
        regression = LogisticRegression().fit(features[train], train_truth)
    for start in range(0, len(nodes), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        probabilities[rows, seen_classes] = regression.predict_proba(features[nodes[rows]])
    return probabilities
