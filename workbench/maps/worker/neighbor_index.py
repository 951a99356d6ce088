"""Approximate neighbours among many points: k-means cuts them into cells, and a query looks in the nearest few.

Nearly all the work is matrix multiplication, which makes this several times quicker than nearest-neighbour descent.

Points are ranked by a cost, |point|² / 2 − query · point. That is half the squared distance, less a constant of the
query, so it gives the same order as the distance.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.jit.portable_numba import announce, numba
from workbench.maps.worker.groups import k_means, members_by_group
from workbench.maps.worker.layout import nearest
from workbench.models.worker.vectors import squares

announce("the search for neighbours", 1, __name__)

CELL_SIZE = 150  # points, on average
POINTS_AT_ONCE = 1024
DOT_PRODUCTS_AT_ONCE = 2**18  # so that they stay in the CPU's cache


class CellIndex:
    def __init__(self, points: np.ndarray, threads: int) -> None:
        self._points = points
        self._threads = threads
        self._half_squares = squares(points) / 2
        self._centres, cells = k_means(points, max(1, len(points) // CELL_SIZE))
        self._members = members_by_group(cells, len(self._centres))

    def nearest(self, queries: np.ndarray, count: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's `count` nearest points and their distances, looking in its `probes` nearest cells."""
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(self._threads) as pool:
            parts = pool.map(lambda part: self._search(part, count, probes), np.array_split(queries, self._threads))
            indices, costs = map(np.concatenate, zip(*parts, strict=True))
        distances = np.sqrt(np.maximum(2 * costs + squares(queries)[:, None], 0))
        unfilled = np.flatnonzero(indices[:, -1] < 0)  # queries whose cells had too few points
        if len(unfilled):
            indices[unfilled], distances[unfilled] = nearest(queries[unfilled], self._points, count)
        return indices, distances

    def _search(self, queries: np.ndarray, count: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
        num_cells = len(self._centres)
        cells = exactly_nearest(queries, self._centres, min(probes, num_cells))
        indices, costs = _empty_top_k(len(queries), count)
        # A query's own cell goes first, since after that it rejects most candidates at once.
        for probed in (cells[:, :1], cells[:, 1:]):
            for members, visits in zip(self._members, members_by_group(probed.ravel(), num_cells), strict=True):
                if len(members) and len(visits):
                    rows = visits // probed.shape[1]
                    _offer(queries, rows, self._points[members], self._half_squares[members], members, indices, costs)
        return indices, costs


def exactly_nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of each query's `count` nearest points, nearest first."""
    indices, costs = _empty_top_k(len(queries), count)
    for start in range(0, len(points), POINTS_AT_ONCE):
        block = points[start : start + POINTS_AT_ONCE]
        block_indices = start + np.arange(len(block))
        _offer(queries, np.arange(len(queries)), block, squares(block) / 2, block_indices, indices, costs)
    return indices


def _empty_top_k(rows: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `indices` and `costs` of queries that have no neighbours yet."""
    return np.full((rows, count), -1, np.int32), np.full((rows, count), np.inf, np.float32)


def _offer(
    queries: np.ndarray,
    rows: np.ndarray,
    points: np.ndarray,
    half_squares: np.ndarray,
    point_indices: np.ndarray,
    indices: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Offer points as neighbours to these rows of the queries, and update their `indices` and `costs` in place."""
    step = max(16, DOT_PRODUCTS_AT_ONCE // max(points.shape))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        _keep_nearest(queries[block] @ points.T, half_squares, block, point_indices, indices, costs)


@numba.njit(cache=True, nogil=True)
def _keep_nearest(
    dot_products: np.ndarray,
    half_squares: np.ndarray,
    rows: np.ndarray,
    point_indices: np.ndarray,
    indices: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Insert each point that beats a row's worst neighbour into that row's sorted top-k."""
    last = costs.shape[1] - 1
    for position in range(len(rows)):
        row = rows[position]
        worst = costs[row, last]
        for column in range(len(point_indices)):
            cost = half_squares[column] - dot_products[position, column]
            if cost < worst:
                place = last
                while place > 0 and costs[row, place - 1] > cost:
                    costs[row, place] = costs[row, place - 1]
                    indices[row, place] = indices[row, place - 1]
                    place -= 1
                costs[row, place] = cost
                indices[row, place] = point_indices[column]
                worst = costs[row, last]
