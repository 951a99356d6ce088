"""Cluster the graph of nearest neighbours, at several levels of detail.

The points are first put into small groups, the leaves. Those are merged pair by pair, first the ones with the most
links for their sizes (Paris; Bonald et al. 2018). The tree is cut where modularity is highest, or at a given number of
clusters. Points then move to the cluster that raises modularity most, as in the Louvain method.
"""

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.maps.worker.groups import k_means, means, membership, renumbered
from workbench.maps.worker.layout import nearest
from workbench.models.worker.vectors import squares

LEAVES = 600  # the small groups to start from, unless `k` needs more
SMALLEST_SHARE = 0.002  # without `k`, a cluster with a smaller share of the points is merged into another
FINER = (4, 16)  # the finer levels have this many times as many clusters
FEWEST_IN_FINER = 25  # points in a cluster of a finer level, on average
MOVING_ROUNDS = 6


def find_levels(vectors: np.ndarray, neighbors: np.ndarray, k: int | None) -> list[np.ndarray]:
    """Return each point's cluster at each level, the coarsest first. Cluster 0 is the largest. With `k`, one level.

    `neighbors` has, for each point, itself and then its nearest others.
    """
    if k == 1 or len(vectors) == 1:
        return [np.zeros(len(vectors), int)]
    graph = _neighbor_graph(neighbors)
    leaves = _find_leaves(vectors, graph, k)
    num_leaves = leaves.max() + 1
    if k and k > num_leaves:
        raise InputError(
            f"k={k} is more groups than these vectors can be told apart into. Pass k={num_leaves} or less."
        )
    merges, strengths = _merge_leaves(graph, leaves, means(vectors, leaves))
    # A merge raises modularity if it joins more links than chance would give, so if its strength is over 1.
    num_clusters = k or num_leaves - np.count_nonzero(strengths > 1)
    levels = [_move_points(graph, _cut_tree(merges, num_clusters)[leaves], 1, keeps_all=bool(k))]
    if not k:
        levels[0] = _absorb_tiny_clusters(vectors, levels[0])
        for factor in FINER:
            num_finer = (levels[0].max() + 1) * factor
            if num_finer <= min(num_leaves, len(vectors) / FEWEST_IN_FINER):
                levels.append(_cut_tree(merges, num_finer)[leaves])
    return [_numbered_by_size(level) for level in levels]


def _numbered_by_size(clusters: np.ndarray) -> np.ndarray:
    largest_first = np.argsort(-np.bincount(clusters), kind="stable")
    return np.argsort(largest_first)[clusters]


def _neighbor_graph(neighbors: np.ndarray) -> sparse.csr_array:
    """Link each point with its neighbours. A mutual link counts twice.

    Of n points, each gets at most √n neighbours, or a small graph would link all with all.
    """
    count = len(neighbors)
    others = neighbors[:, 1 : 1 + max(1, round(np.sqrt(count)))]
    starts = np.arange(count + 1) * others.shape[1]
    graph = sparse.csr_array((np.ones(others.size, np.float32), others.ravel(), starts), (count, count))
    return graph + graph.T


def _find_leaves(vectors: np.ndarray, graph: sparse.csr_array, k: int | None) -> np.ndarray:
    """Return each point's leaf: its distinct vector if there are few points, or else a refined cell of k-means."""
    count = max(LEAVES, 2 * (k or 0))
    if len(vectors) <= count:
        return np.unique(vectors, axis=0, return_inverse=True)[1].ravel()
    cells = renumbered(k_means(vectors, count)[1])
    if cells.max() < count / 10:  # the points are mostly copies of a few
        return cells
    return _move_points(graph, cells, count / 10, keeps_all=bool(k))


def _merge_leaves(graph: sparse.csr_array, leaves: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the merges in order, as pairs (kept, absorbed), and their strengths: links over those due to chance."""
    members = membership(leaves)
    links = (members.T @ (graph @ members)).toarray().astype(float)
    links /= links.sum()
    weights = links.sum(axis=1)
    # A tiny bonus for closeness decides the order in which groups that no link joins are merged.
    squared_distances = np.maximum(squares(centres)[:, None] + squares(centres) - 2 * centres @ centres.T, 0)
    strength = links / np.outer(weights, weights) + 1e-6 / (1 + squared_distances / (squared_distances.mean() or 1))
    np.fill_diagonal(strength, -np.inf)
    merges = np.empty((len(links) - 1, 2), int)
    strengths = np.empty(len(links) - 1)
    for step in range(len(merges)):
        kept, absorbed = divmod(int(strength.argmax()), len(links))
        pair = [kept, absorbed]
        merges[step] = pair
        strengths[step] = strength[kept, absorbed]
        strength[kept] = strength[:, kept] = np.average(strength[pair], axis=0, weights=weights[pair])
        strength[absorbed] = strength[:, absorbed] = -np.inf
        weights[kept] += weights[absorbed]
    return merges, strengths


def _cut_tree(merges: np.ndarray, count: int) -> np.ndarray:
    """Apply the merges until `count` clusters are left, and return each leaf's cluster."""
    clusters = np.arange(len(merges) + 1)
    for kept, absorbed in merges[: len(clusters) - count]:
        clusters[clusters == absorbed] = kept
    return renumbered(clusters)


def _move_points(graph: sparse.csr_array, groups: np.ndarray, resolution: float, *, keeps_all: bool) -> np.ndarray:
    """Move each point to the linked group that raises modularity most. With `keeps_all`, no group is emptied.

    Half the points move at a time, since neighbours that all moved at once would swap for ever.
    """
    groups = groups.copy()
    degrees = graph.sum(axis=1)
    count = groups.max() + 1
    order = np.random.default_rng(0).permutation(len(groups))
    halves = [(rows, graph[rows]) for rows in map(np.sort, np.array_split(order, 2))]
    for _ in range(MOVING_ROUNDS):
        for rows, links in halves:
            # There is one possible move for each pair of a point and a group that it has links to.
            moves = links @ membership(groups, count)
            moves_per_point = np.diff(moves.indptr)
            points, targets = np.repeat(rows, moves_per_point), moves.indices
            sizes = np.bincount(groups, degrees, count)[targets] - degrees[points] * (groups[points] == targets)
            gains = moves.data - resolution * degrees[points] * sizes / degrees.sum()
            is_best = gains == np.repeat(np.maximum.reduceat(gains, moves.indptr[:-1]), moves_per_point)
            before = groups.copy()
            groups[points[is_best]] = targets[is_best]
            if keeps_all:
                groups = _restore_emptied(groups, before, count)
    return renumbered(groups)


def _restore_emptied(groups: np.ndarray, before: np.ndarray, count: int) -> np.ndarray:
    """Move back the points of each group that was emptied. That can empty another, so repeat until none is."""
    while True:
        is_empty = np.bincount(groups, minlength=count) == 0
        if not is_empty.any():
            return groups
        groups = np.where(is_empty[before], before, groups)


def _absorb_tiny_clusters(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Merge each cluster that is too small into the remaining one whose centre is nearest."""
    sizes = np.bincount(clusters)
    is_kept = sizes >= min(SMALLEST_SHARE * len(clusters), sizes.max())
    kept = np.flatnonzero(is_kept)
    centres = means(vectors, clusters)
    nearest_kept = kept[nearest(centres, centres[kept], 1)[0][:, 0]]
    return renumbered(np.where(is_kept, np.arange(len(sizes)), nearest_kept)[clusters])
