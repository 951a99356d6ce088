"""Arithmetic over groups of points, and k-means. `groups` is always an array with each point's group number."""

import numpy as np
from scipy import sparse

from workbench.maps.worker.layout import nearest

ROUNDS = 4
POINTS_PER_CENTRE = 30  # in the sample that k-means is fitted to


def membership(groups: np.ndarray, count: int | None = None) -> sparse.csr_array:
    """Return a [points, groups] matrix with a 1 at each point's group."""
    shape = len(groups), count or groups.max() + 1
    return sparse.csr_array((np.ones(len(groups), np.float32), groups, np.arange(len(groups) + 1)), shape)


def members_by_group(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the positions of each group's members, for at least `count` groups."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=count))[:-1])


def means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the [groups, dimensions] centroids. That of an empty group is zero."""
    return (membership(groups).T @ points) / np.bincount(groups).clip(1)[:, None].astype(np.float32)


def renumbered(groups: np.ndarray) -> np.ndarray:
    """Number the groups from 0, leaving out those that are empty."""
    return np.unique(groups, return_inverse=True)[1]


def k_means(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` rough centres, from a few rounds on a sample, and each point's nearest centre."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: POINTS_PER_CENTRE * count]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        centres = means(sample, renumbered(nearest(sample, centres, 1)[0][:, 0]))
    return centres, nearest(points, centres, 1)[0][:, 0]
