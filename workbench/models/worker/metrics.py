"""Metrics of classification and of ranking against given negatives, with OGB's rules for ties and missing labels."""

import numpy as np


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the area under the ROC curve, in which ties count half. NaN if `truth`, less its NaNs, has one class."""
    negatives = np.sort(scores[truth == 0])
    positives = scores[truth == 1]
    if not len(negatives) or not len(positives):
        return float("nan")
    mean_below = np.searchsorted(negatives, positives, "left").mean()
    mean_below_or_tied = np.searchsorted(negatives, positives, "right").mean()
    return float((mean_below + mean_below_or_tied) / 2 / len(negatives))


def mean_known(values: list[float]) -> float:
    """Return the mean over the targets for which a metric is not NaN."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else float("nan")


def mean_auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean AUC of the columns of [rows, labels] arrays."""
    return mean_known([auc(*columns) for columns in zip(truth.T, scores.T, strict=True)])


def hits(positives: np.ndarray, negatives: np.ndarray, k: int) -> float:
    """Return the share of positives that score strictly above the k-th best of the shared negatives."""
    if len(negatives) < k:
        return 1.0
    return float(np.mean(positives > np.sort(negatives)[-k]))


def ranks_among(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    """Return the rank of each positive among its own row of negatives. Ties count half."""
    above = (negatives > positives[:, None]).sum(axis=1)
    above_or_tied = (negatives >= positives[:, None]).sum(axis=1)
    return 1 + (above + above_or_tied) / 2


def pearson(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return Pearson's correlation, or NaN if either array is constant."""
    if not np.ptp(truth) or not np.ptp(scores):
        return float("nan")
    return float(np.corrcoef(truth, scores)[0, 1])
