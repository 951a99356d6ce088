"""From skip-gram's table to the model's vectors.

Walks see few of a node's neighbours, so its vector is noisy. It is replaced with the mean over all its neighbours.
Partial whitening then scales up the directions that this averaging has shrunk.
"""

import numpy as np
from scipy import sparse

from workbench.models.worker.vectors import squares

HIGH_MEAN_DEGREES = (100, 300)  # past each, one round of averaging fewer: more would blur the whole graph into one
SPREAD_KEPT = 0.25  # the power to which the singular values are raised
NORM_POWER = 0.3  # a vector's norm is this power of its degree, so that dot products know that hubs gain more links
SMALLEST_SPREAD = 1e-3  # a floor on singular values, relative to the largest; below it is only rounding error


def smoothed(table: np.ndarray, chances: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    """Return the [nodes, dim] vectors, which rotate little from one epoch to the next. A node without edges gets zeros.

    `table` holds the centre vectors and then the context vectors. `chances` is the walk's transition matrix.
    """
    centres, contexts = np.split(table, 2)
    vectors = centres + contexts
    for _ in range(_rounds_of_averaging(chances, degrees)):
        vectors = chances @ vectors
    is_linked = (degrees > 0)[:, None]
    vectors -= vectors.mean(axis=0, where=is_linked, dtype=np.float64)
    vectors *= is_linked
    _normalize(vectors)
    vectors = vectors @ _partial_whitening(vectors)
    _normalize(vectors)
    vectors *= (degrees / degrees.mean())[:, None] ** NORM_POWER
    return vectors


def _rounds_of_averaging(chances: sparse.csr_array, degrees: np.ndarray) -> int:
    linked_nodes = np.count_nonzero(degrees)
    return 1 + sum(chances.nnz < mean_degree * linked_nodes for mean_degree in HIGH_MEAN_DEGREES)


def _partial_whitening(vectors: np.ndarray) -> np.ndarray:
    """Return the matrix that raises the vectors' singular values to the power SPREAD_KEPT, without rotating them."""
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    spreads = np.sqrt(np.maximum(variances / max(variances[-1], 1e-30), SMALLEST_SPREAD**2))
    return ((axes * spreads ** (SPREAD_KEPT - 1)) @ axes.T).astype(np.float32)


def _normalize(vectors: np.ndarray) -> None:
    vectors /= np.sqrt(squares(vectors) + np.float32(1e-30))[:, None]
