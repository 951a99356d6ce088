"""Clusters of a neighbour graph, at several levels of detail.

Small groups are merged pair by pair, first those with the most links for their sizes (Paris; Bonald et al. 2018).
The tree is cut where modularity is highest, or at a given number of clusters. Points then move to the cluster that
raises modularity most, as in Louvain's method.
"""

import numpy as np
from scipy import sparse

from workbench.errors import InputError
from workbench.maps.worker.groups import k_means, means, membership, renumbered
from workbench.maps.worker.layout import nearest
from workbench.models.worker.vectors import squares

LEAVES = 600
SMALLEST_SHARE = 0.002  # of the points, in a cluster that was not asked for by number
FINER = (4, 16)  # times as many clusters
FEWEST_IN_FINER = 25  # on average
MOVING_ROUNDS = 6


def find_levels(vectors: np.ndarray, neighbors: np.ndarray, k: int | None) -> list[np.ndarray]:
    """Each point's cluster, the largest being 0; then the same at any finer levels."""
    if k == 1 or len(vectors) == 1:
        return [np.zeros(len(vectors), int)]
    graph = _graph(neighbors)
    leaves = _leaves(vectors, graph, k)
    if (k or 0) > (count := leaves.max() + 1):
        raise InputError(f"k={k} is more groups than these vectors can be told apart into. Pass k={count} or less.")
    merges, strengths = _merges(graph, leaves, means(vectors, leaves))
    top = k or count - np.count_nonzero(strengths > 1)
    levels = [_moved(graph, _cut(merges, top)[leaves], 1, keeps_all=bool(k))]
    if not k:
        levels[0] = _without_crumbs(vectors, levels[0])
        for finer in ((levels[0].max() + 1) * factor for factor in FINER):
            if finer <= min(count, len(vectors) / FEWEST_IN_FINER):
                levels.append(_cut(merges, finer)[leaves])
    return [np.argsort(np.argsort(-np.bincount(level), kind="stable"))[level] for level in levels]


def _graph(neighbors: np.ndarray) -> sparse.csr_array:
    """A link that both ends choose counts twice. Few points get fewer neighbours, or all would be linked."""
    count = len(neighbors)
    others = neighbors[:, 1 : 1 + max(1, round(np.sqrt(count)))]
    starts = np.arange(count + 1) * others.shape[1]
    graph = sparse.csr_array((np.ones(others.size, np.float32), others.ravel(), starts), (count, count))
    return graph + graph.T


def _leaves(vectors: np.ndarray, graph: sparse.csr_array, k: int | None) -> np.ndarray:
    count = max(LEAVES, 2 * (k or 0))
    if len(vectors) <= count:
        return np.unique(vectors, axis=0, return_inverse=True)[1].ravel()
    cells = renumbered(k_means(vectors, count)[1])
    if cells.max() < count / 10:  # the points are mostly copies of a few
        return cells
    return _moved(graph, cells, count / 10, keeps_all=bool(k))


def _merges(graph: sparse.csr_array, leaves: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs (kept, absorbed) in order, and for each its links over those that chance would give."""
    members = membership(leaves)
    links = (members.T @ (graph @ members)).toarray().astype(float)
    links /= links.sum()
    weights = links.sum(axis=1)
    # A trace of a link by closeness orders the merging of parts that no link joins.
    gaps = np.maximum(squares(centres)[:, None] + squares(centres) - 2 * centres @ centres.T, 0)
    strength = links / np.outer(weights, weights) + 1e-6 / (1 + gaps / (gaps.mean() or 1))
    np.fill_diagonal(strength, -np.inf)
    merges, strengths = np.empty((len(links) - 1, 2), int), np.empty(len(links) - 1)
    for step in range(len(merges)):
        merges[step] = kept, absorbed = divmod(int(strength.argmax()), len(links))
        strengths[step], pair = strength[kept, absorbed], [kept, absorbed]
        strength[kept] = strength[:, kept] = np.average(strength[pair], axis=0, weights=weights[pair])
        strength[absorbed] = strength[:, absorbed] = -np.inf
        weights[kept] += weights[absorbed]
    return merges, strengths


def _cut(merges: np.ndarray, count: int) -> np.ndarray:
    """Each leaf's cluster, when `count` are left."""
    clusters = np.arange(len(merges) + 1)
    for kept, absorbed in merges[: len(clusters) - count]:
        clusters[clusters == absorbed] = kept
    return renumbered(clusters)


def _moved(graph: sparse.csr_array, groups: np.ndarray, resolution: float, *, keeps_all: bool) -> np.ndarray:
    """Half the points move at a time, since neighbours that all moved at once would swap for ever."""
    groups, degrees, count = groups.copy(), graph.sum(axis=1), groups.max() + 1
    order = np.random.default_rng(0).permutation(len(groups))
    halves = [(rows, graph[rows]) for rows in map(np.sort, np.array_split(order, 2))]
    for rows, links in halves * MOVING_ROUNDS:
        pull = links @ membership(groups, count)
        own = np.repeat(rows, np.diff(pull.indptr))
        sizes = np.bincount(groups, degrees, count)[pull.indices] - degrees[own] * (groups[own] == pull.indices)
        gains = pull.data - resolution * degrees[own] * sizes / degrees.sum()
        best = gains == np.repeat(np.maximum.reduceat(gains, pull.indptr[:-1]), np.diff(pull.indptr))
        before = groups.copy()
        groups[own[best]] = pull.indices[best]
        while keeps_all and (lost := np.bincount(groups, minlength=count) == 0).any():
            groups = np.where(lost[before], before, groups)
    return renumbered(groups)


def _without_crumbs(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    is_kept = (sizes := np.bincount(clusters)) >= min(SMALLEST_SHARE * len(clusters), sizes.max())
    centres, kept = means(vectors, clusters), np.flatnonzero(is_kept)
    homes = np.where(is_kept, np.arange(len(sizes)), kept[nearest(centres, centres[kept], 1)[0][:, 0]])
    return renumbered(homes[clusters])
