"""A baseline that predicts targets from GC content alone. Peaks often differ from other sequences in just that.

Codes are bases as small numbers: 0 to 3 are A, C, G and T, and 4 is unknown.
"""

import numpy as np

from workbench.families.dna.worker.codes import BASES, UNKNOWN, StoredSequences
from workbench.models.worker import metrics

MAX_TRAINING_ROWS = 20_000
ROWS_AT_ONCE = 5000


def gc_content(data: StoredSequences, rows: np.ndarray) -> np.ndarray:
    """Return the share of G and C among each row's known bases."""
    shares = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        codes = data.codes(rows[start : start + ROWS_AT_ONCE])
        is_gc = (codes == BASES.index("C")) | (codes == BASES.index("G"))
        shares.append(is_gc.sum(axis=1) / (codes != UNKNOWN).sum(axis=1).clip(1))
    return np.concatenate(shares)


def measure_gc(training_data: StoredSequences, data: StoredSequences, rows: np.ndarray, is_binary: bool) -> list[float]:
    """Return the AUC or Pearson's r of GC content on these rows of `data`, for each target of `training_data`."""
    signs = _signs_of_correlation(training_data)
    shares = gc_content(data, rows)
    truth = data.targets[rows]
    metric = metrics.auc if is_binary else metrics.pearson
    by_target = []
    for name, sign in zip(training_data.facts["targets"], signs, strict=True):
        column = truth[:, data.facts["targets"].index(name)].astype(np.float32)
        by_target.append(metric(column, sign * shares))
    return by_target


def _signs_of_correlation(data: StoredSequences) -> np.ndarray:
    """Return -1 for each target that falls as GC content rises in the training split, and 1 for each other."""
    rows = data.some_rows("train", MAX_TRAINING_ROWS)
    shares = gc_content(data, rows)
    covariances = (shares - shares.mean()) @ data.targets[rows].astype(np.float32)
    return np.where(covariances < 0, -1, 1)
