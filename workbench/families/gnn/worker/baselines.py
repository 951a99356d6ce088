"""What is known of a node's label without the graph. No torch."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from workbench.families.gnn.worker.features import Features, Rows
from workbench.families.gnn.worker.labels import Labels
from workbench.store.files import Json

FEATURES_ALONE, MAJORITY = "logistic regression on the features", "the majority class"
MOST_ROWS, MOST_FLOATS = 10_000, 5_000_000  # of the training nodes that the regression learns from
ROWS_AT_ONCE = 2000


def measure_baselines(labels: Labels, features: Features, nodes: np.ndarray) -> dict[str, Json]:
    """The metrics of each method on these nodes. The majority is theirs, since a training split is often balanced."""
    train, classes = labels.nodes("train"), len(labels.classes)
    most = MOST_ROWS if features.is_sparse else max(1000, min(MOST_ROWS, MOST_FLOATS // features.shape[1]))
    some = train[:: -(-len(train) // most)]
    rows, truth, judged = _Scaled(features, some), labels.truth[some], labels.truth[nodes]
    if truth.ndim == 1:
        usual = np.bincount(judged, minlength=classes) / len(nodes)
        learnt = _regression(rows, some, truth, classes, nodes)
    else:
        usual = np.nansum(judged, axis=0) / np.isfinite(judged).sum(axis=0).clip(1)
        columns = ((some[known := ~np.isnan(own)], own[known].astype(int)) for own in truth.T)
        learnt = np.stack([_regression(rows, *column, 2, nodes)[:, 1] for column in columns], axis=1)
    constant = np.broadcast_to(usual, learnt.shape)
    return {FEATURES_ALONE: labels.measure(nodes, learnt), MAJORITY: labels.measure(nodes, constant)}


class _Scaled:
    """Dense columns are standardised, and sparse ones are divided by their largest value."""

    def __init__(self, features: Features, sample: np.ndarray) -> None:
        self._features, rows = features, features[sample]
        self._mean = 0 if features.is_sparse else rows.mean(axis=0)
        spread = rows.std(axis=0) if isinstance(rows, np.ndarray) else abs(rows).max(axis=0).toarray().ravel()
        self._factors = 1 / np.where(spread > 0, spread, 1)

    def __getitem__(self, nodes: np.ndarray) -> Rows:
        return (self._features[nodes] - self._mean) * self._factors


def _regression(rows: _Scaled, train: np.ndarray, truth: np.ndarray, classes: int, nodes: np.ndarray) -> np.ndarray:
    """[nodes, classes] probabilities."""
    found = np.zeros((len(nodes), classes), np.float32)
    if len(seen := np.unique(truth)) < 2:
        found[:, seen] = 1
        return found
    with warnings.catch_warnings(action="ignore"):  # it may stop short of converging
        fitted = LogisticRegression().fit(rows[train], truth)
    for start in range(0, len(nodes), ROWS_AT_ONCE):
        found[start : start + ROWS_AT_ONCE, seen] = fitted.predict_proba(rows[nodes[start : start + ROWS_AT_ONCE]])
    return found
