"""From skip-gram's table to the model's vectors.

A walk sees few of a node's neighbours, so its vector is noisy. The mean over all of them is not, and after that
the directions that averaging has shrunk are scaled up again.
"""

import numpy as np
from scipy import sparse

from workbench.models.worker.vectors import squares

MANY_NEIGHBOURS = (100, 300)  # past each mean number, one round fewer: more would blur the whole graph into one
SPREAD_KEPT = 0.25  # the power to which the singular values are raised
LENGTH_POWER = 0.3  # of the degree, so that a product of two vectors knows that hubs gain more links
SMALLEST_SPREAD = 1e-3  # beside the largest; below it a direction holds rounding errors, or nothing


def smoothed(table: np.ndarray, chances: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """Vectors that turn little from one epoch to the next. A node without edges gets zeros."""
    own, contexts = np.split(table, 2)
    vectors, is_linked = own + contexts, (degrees > 0)[:, None]
    for _ in range(1 + sum(chances.nnz < many * np.count_nonzero(degrees) for many in MANY_NEIGHBOURS)):
        vectors = chances @ vectors
    vectors -= vectors.mean(axis=0, where=is_linked, dtype=np.float64)
    vectors *= is_linked
    _to_unit_length(vectors)
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    spreads = np.sqrt(np.maximum(variances / max(variances[-1], 1e-30), SMALLEST_SPREAD**2))
    vectors = vectors @ ((axes * spreads ** (SPREAD_KEPT - 1)) @ axes.T).astype(np.float32)
    _to_unit_length(vectors)
    vectors *= (degrees / degrees.mean())[:, None] ** LENGTH_POWER
    return vectors


def _to_unit_length(vectors: np.ndarray) -> None:
    vectors /= np.sqrt(squares(vectors) + np.float32(1e-30))[:, None]
