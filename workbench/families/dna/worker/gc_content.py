"""What a sequence's share of G and C alone says of its targets. Peaks often differ from the rest in just that."""

import numpy as np

from workbench.families.dna.worker.codes import UNKNOWN, StoredSequences
from workbench.models.worker import metrics

MOST_TRAINED, ROWS_AT_ONCE = 20_000, 5000


def gc_shares(data: StoredSequences, rows: np.ndarray) -> np.ndarray:
    """Among the bases that are known."""
    blocks = (data.codes(rows[start : start + ROWS_AT_ONCE]) for start in range(0, len(rows), ROWS_AT_ONCE))
    return np.concatenate([((c == 1) | (c == 2)).sum(axis=1) / (c != UNKNOWN).sum(axis=1).clip(1) for c in blocks])


def measure_gc(trained: StoredSequences, data: StoredSequences, rows: np.ndarray, is_binary: bool) -> list[float]:
    """The AUC or r on these rows, for each target of `trained`. Its training split says which way GC points."""
    train, shares = trained.rows("train"), gc_shares(data, rows)
    train = train[:: -(-len(train) // MOST_TRAINED)]
    known = gc_shares(trained, train)
    signs = np.where((known - known.mean()) @ trained.targets[train].astype(np.float32) < 0, -1, 1)
    truth, measure = data.targets[rows], metrics.auc if is_binary else metrics.pearson
    columns = (truth[:, data.facts["targets"].index(name)].astype(np.float32) for name in trained.facts["targets"])
    return [measure(column, sign * shares) for column, sign in zip(columns, signs, strict=True)]
