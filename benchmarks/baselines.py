"""The cheap classical methods that our defaults are set against, and the measures that they share with us."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd


def matrix(edges: pd.DataFrame, heads: pd.Index, tails: pd.Index) -> sparse.csr_array:
    """Ones where the first two columns name a row and a column."""
    places = heads.get_indexer(edges.iloc[:, 0]), tails.get_indexer(edges.iloc[:, 1])
    return sparse.csr_array((np.ones(len(edges), np.float32), places), shape=(len(heads), len(tails))).minimum(1)


def netmf(adjacency: sparse.csr_array, dim: int = 128, window: int = 10, rank: int = 256) -> np.ndarray:
    """Qiu et al. 2018, in its form for large windows, with one negative."""
    degrees = adjacency.sum(axis=1, dtype=np.float64)
    scale = sparse.diags_array(degrees**-0.5)
    values, vectors = eigsh(scale @ adjacency @ scale, rank, which="LA")
    filtered = np.maximum(np.mean([values**power for power in range(1, window + 1)], axis=0), 0)
    factor = (scale @ vectors * np.sqrt(filtered * degrees.sum())).astype(np.float32)
    left, spreads, _ = randomized_svd(np.log(np.maximum(factor @ factor.T, 1)), dim, n_oversamples=64, random_state=0)
    return left * np.sqrt(spreads)


def micro_f1(vectors: np.ndarray, labels: np.ndarray, seed: int) -> float:
    """Half of the labelled nodes train a logistic regression for each label. The others get as many as they have."""
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(labels.any(axis=1)))
    (train, test), unit = np.array_split(nodes, 2), normalize(vectors)
    scores = np.full(labels[test].shape, -np.inf)
    for label in np.flatnonzero(labels[train].any(axis=0)):
        fitted = LogisticRegression(C=10, max_iter=500).fit(unit[train], labels[train, label])
        scores[:, label] = fitted.decision_function(unit[test])
    is_given = (-scores).argsort(axis=1).argsort(axis=1) < labels[test].sum(axis=1, keepdims=True)
    return float((is_given & labels[test]).sum() / labels[test].sum())


def ease(known: sparse.csr_array, penalty: float) -> np.ndarray:
    """Steck 2019: each user's score for each item."""
    inverse = np.linalg.inv((known.T @ known).toarray() + penalty * np.eye(known.shape[1], dtype=np.float32))
    return known @ (np.eye(len(inverse), dtype=np.float32) - inverse / np.diag(inverse))


def recall(scores: np.ndarray, known: sparse.csr_array, wanted: sparse.csr_array, k: int = 20) -> float:
    best = np.argpartition(np.where(known.toarray() > 0, np.inf, -scores), k, axis=1)[:, :k]
    found, counts = np.take_along_axis(wanted.toarray(), best, axis=1).sum(axis=1), wanted.sum(axis=1)
    return float(np.mean(found[counts > 0] / counts[counts > 0]))
