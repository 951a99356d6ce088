"""Take out of the cells' vectors what the offsets left of their batches, with Harmony (Korsunsky et al. 2019).

Each round of it mixes the batches more, and blurs like cell types more. So it gets as few rounds as will do, and no
penalty on clusters of one batch, which would force a type that only one batch has onto another.
"""

import warnings

import numpy as np
from harmonypy import run_harmony
from scipy.cluster.vq import kmeans2

from workbench.families.cells.worker.mixing import foreign_shares, unit
from workbench.maps.worker.layout import nearest

ENOUGH_MIXING, MOST_ROUNDS = 0.87, 6
COARSE_CLUSTERS, MOST_CLUSTERED, MOST_JUDGED = (6, 8, 10), 5000, 1500
CELLS_IN_A_CLUSTER, MOST_CLUSTERS = 30, 100  # Harmony's own
ANCHORS = 15


def integrate(vectors: np.ndarray, batches: np.ndarray, threads: int, reference: np.ndarray | None) -> np.ndarray:
    """Vectors of length one, from centred ones. Any `reference` is integrated already, and they move to it."""
    fixed = np.zeros((0, vectors.shape[1]), np.float32) if reference is None else reference
    points, batches = np.vstack([fixed, unit(vectors)]), np.concatenate([np.full(len(fixed), -1), batches])
    clusters = min(MOST_CLUSTERS, max(2, round(len(points) / CELLS_IN_A_CLUSTER)))
    for number in range(MOST_ROUNDS if len(points) > 2 * ANCHORS else 0):
        options = {"theta": 0, "max_iter_harmony": 1, "nclust": clusters, "random_state": number, "ncores": threads}
        moved = np.asarray(run_harmony(points.T, {"batch": batches}, "batch", verbose=False, **options).Z_corr, "f4")
        if not np.isfinite(moved).all():  # as when all cells are alike
            break
        if count := len(fixed):
            anchors = nearest(moved[count:], moved[:count], min(ANCHORS, count))[0]
            moved[count:] += sum((fixed - moved[:count])[column] for column in anchors.T) / anchors.shape[1]
            moved[:count] = fixed
        if _mixing(points := unit(moved), batches, len(fixed)) >= ENOUGH_MIXING:
            break
    return points[len(fixed) :]


def _mixing(points: np.ndarray, batches: np.ndarray, first: int) -> float:
    """Of the cells from `first` on, against chance within coarse clusters, which stand in for the cell types."""
    judged = np.arange(first, len(points))[:: 1 + (len(points) - first) // MOST_JUDGED]
    codes, expected = batches - batches.min(), []
    for count in COARSE_CLUSTERS:
        with warnings.catch_warnings(action="ignore"):  # of empty clusters
            centres = kmeans2(points[:: 1 + len(points) // MOST_CLUSTERED], count, minit="++", rng=0)[0]
        clusters = nearest(points, centres, 1)[0][:, 0]
        sizes = np.zeros((count, codes.max() + 1))
        np.add.at(sizes, (clusters, codes), 1)
        expected.append(np.mean(1 - (sizes[clusters, codes] / sizes.sum(axis=1)[clusters])[judged]))
    return float(foreign_shares(points, batches, judged).mean() / max(np.mean(expected), 1e-9))
