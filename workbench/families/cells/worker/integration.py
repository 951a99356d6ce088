"""Remove the batch effects that remain in the cells' trained vectors, with Harmony (Korsunsky et al. 2019).

Each round of Harmony mixes the batches more, but also blurs similar cell types more. So it gets as few rounds as will
do, and no diversity penalty (theta), which would force a cell type that only one batch has onto another type.
"""

import warnings

import numpy as np
from harmonypy import run_harmony
from scipy.cluster.vq import kmeans2

from workbench.families.cells.worker.mixing import other_batch_shares, unit_vectors
from workbench.maps.worker.layout import nearest

MAX_ROUNDS = 6
ENOUGH_MIXING = 0.87  # 1 is as well mixed as by chance
NUM_ANCHORS = 15  # the nearest reference cells, whose mean shift by Harmony is undone for each new cell

# Harmony's own rule for its number of clusters.
CELLS_PER_CLUSTER = 30
MAX_CLUSTERS = 100

# For measuring the mixing after each round.
COARSE_CLUSTER_COUNTS = (6, 8, 10)
MAX_CLUSTERED_CELLS = 5000
MAX_MEASURED_CELLS = 1500


def integrate(vectors: np.ndarray, batches: np.ndarray, threads: int, reference: np.ndarray | None) -> np.ndarray:
    """Return integrated unit vectors, [cells, dim], from centred `vectors` and the number of each cell's batch.

    reference: vectors that are integrated already. They stay where they are, and the others move towards them.
    """
    if reference is None:
        reference = np.zeros((0, vectors.shape[1]), np.float32)
    points = np.vstack([reference, unit_vectors(vectors)])
    batches = np.concatenate([np.full(len(reference), -1), batches])
    if len(points) <= 2 * NUM_ANCHORS:
        return points[len(reference) :]

    for round_number in range(MAX_ROUNDS):
        moved = _harmony_round(points, batches, round_number, threads)
        if not np.isfinite(moved).all():  # as when all cells are alike
            break
        if len(reference):
            _restore_reference(moved, reference)
        points = unit_vectors(moved)
        if _measure_mixing(points, batches, len(reference)) >= ENOUGH_MIXING:
            break
    return points[len(reference) :]


def _harmony_round(points: np.ndarray, batches: np.ndarray, seed: int, threads: int) -> np.ndarray:
    num_clusters = min(MAX_CLUSTERS, max(2, round(len(points) / CELLS_PER_CLUSTER)))
    harmony = run_harmony(
        points.T,
        {"batch": batches},
        "batch",
        theta=0,
        max_iter_harmony=1,
        nclust=num_clusters,
        random_state=seed,
        ncores=threads,
        verbose=False,
    )
    return np.asarray(harmony.Z_corr, np.float32)


def _restore_reference(moved: np.ndarray, reference: np.ndarray) -> None:
    """Reset the first rows of `moved` to `reference`, and shift each other row by its nearest ones' mean shift."""
    count = len(reference)
    anchors = nearest(moved[count:], moved[:count], min(NUM_ANCHORS, count))[0]
    way_back = reference - moved[:count]
    moved[count:] += sum(way_back[column] for column in anchors.T) / anchors.shape[1]
    moved[:count] = reference


def _measure_mixing(points: np.ndarray, batches: np.ndarray, first: int) -> float:
    """Return the share of neighbours from other batches, over what chance gives, for the cells from `first` on.

    Chance is taken within coarse clusters, which stand in for the cell types.
    """
    step = 1 + (len(points) - first) // MAX_MEASURED_CELLS
    measured = np.arange(first, len(points))[::step]
    clustered = points[:: 1 + len(points) // MAX_CLUSTERED_CELLS]
    batch_codes = batches - batches.min()
    by_chance = []
    for num_clusters in COARSE_CLUSTER_COUNTS:
        with warnings.catch_warnings(action="ignore"):  # it warns of empty clusters
            centres, _ = kmeans2(clustered, num_clusters, minit="++", rng=0)
        clusters = nearest(points, centres, 1)[0][:, 0]
        sizes = np.zeros((num_clusters, batch_codes.max() + 1))
        np.add.at(sizes, (clusters, batch_codes), 1)
        same_batch_shares = sizes[clusters, batch_codes] / sizes.sum(axis=1)[clusters]
        by_chance.append(np.mean(1 - same_batch_shares[measured]))
    observed = other_batch_shares(points, batches, measured).mean()
    return float(observed / max(np.mean(by_chance), 1e-9))
