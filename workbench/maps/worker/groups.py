"""Sums and means over groups of points, and k-means."""

import numpy as np
from scipy import sparse

from workbench.maps.worker.layout import nearest

ROUNDS = 4
POINTS_FOR_A_CENTRE = 30


def membership(groups: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """[points, groups], with a 1 at each point's group."""
    shape = len(groups), count or groups.max() + 1
    return sparse.csr_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)), shape)


def means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return (membership(groups).T @ points) / np.bincount(groups).clip(1)[:, None].astype(np.float32)


def renumbered(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_inverse=True)[1]


def k_means(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` rough centres, from a few rounds on a sample, and each point's nearest."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: POINTS_FOR_A_CENTRE * count]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        centres = means(sample, renumbered(nearest(sample, centres, 1)[0][:, 0]))
    return centres, nearest(points, centres, 1)[0][:, 0]
