"""Metrics of classification and of ranking against given negatives, with OGB's rules for ties and gaps."""

import numpy as np


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The area under the ROC curve, in which ties count half. NaN if `truth`, less its NaNs, has one class."""
    negatives, positives = np.sort(scores[truth == 0]), scores[truth == 1]
    if not len(negatives) or not len(positives):
        return float("nan")
    below = sum(np.searchsorted(negatives, positives, side).mean() for side in ("left", "right"))
    return float(below / 2 / len(negatives))


def mean_known(values: list[float]) -> float:
    """The mean over the targets for which a metric is defined."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else float("nan")


def mean_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    return mean_known([auc(*columns) for columns in zip(truth.T, scores.T, strict=True)])


def hits(positives: np.ndarray, negatives: np.ndarray, k: int) -> float:
    """The share of positives strictly above the k-th best of the shared negatives."""
    return float(np.mean(positives > np.sort(negatives)[-k])) if len(negatives) >= k else 1.0


def ranks_among(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """The rank of each positive among its own row of negatives. Ties count half."""
    return 1 + ((negatives > positives[:, None]).sum(axis=1) + (negatives >= positives[:, None]).sum(axis=1)) / 2


def pearson(truth: np.ndarray, scores: np.ndarray) -> float:
    """NaN if either never varies."""
    return float(np.corrcoef(truth, scores)[0, 1]) if np.ptp(truth) and np.ptp(scores) else float("nan")
