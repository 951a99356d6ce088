"""Near neighbours among many points: they are cut into cells by k-means, and a query looks in the nearest few.

Nearly all the work is matrix products, which makes this several times quicker than nearest-neighbour descent.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.jit.portable_numba import announce, numba
from workbench.maps.worker.groups import k_means
from workbench.maps.worker.layout import nearest
from workbench.models.worker.vectors import squares

announce("the search for neighbours", 1, __name__)

CELL_SIZE, POINTS_AT_ONCE = 150, 1024
PRODUCTS_AT_ONCE = 2**18  # so that they stay in the processor's cache


class CellIndex:
    def __init__(self, points: np.ndarray, threads: int) -> None:
        self._points, self._threads, self._halves = points, threads, squares(points) / 2
        self._centres, cells = k_means(points, max(1, len(points) // CELL_SIZE))
        self._members = _positions(cells, len(self._centres))

    def nearest(self, queries: np.ndarray, count: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
        """As `layout.nearest`, among the points of each query's `probes` nearest cells."""
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(self._threads) as pool:
            parts = pool.map(lambda part: self._search(part, count, probes), np.array_split(queries, self._threads))
            indices, gaps = map(np.concatenate, zip(*parts, strict=True))
        distances = np.sqrt(np.maximum(2 * gaps + squares(queries)[:, None], 0))
        if len(short := np.flatnonzero(indices[:, -1] < 0)):  # their cells had too few points
            indices[short], distances[short] = nearest(queries[short], self._points, count)
        return indices, distances

    def _search(self, queries: np.ndarray, count: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
        cells = exactly_nearest(queries, centres := self._centres, min(probes, len(centres)))
        indices, gaps = _nothing_yet(len(queries), count)
        for some in (cells[:, :1], cells[:, 1:]):  # after its own cell, a query turns most candidates down at once
            for members, asking in zip(self._members, _positions(some.ravel(), len(centres)), strict=True):
                if len(members) and len(asking):
                    rows = asking // some.shape[1]
                    _compare(queries, rows, self._points[members], self._halves[members], members, indices, gaps)
        return indices, gaps


def exactly_nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """The rows of each query's nearest points, nearest first."""
    indices, gaps = _nothing_yet(len(queries), count)
    for start in range(0, len(points), POINTS_AT_ONCE):
        some = points[start : start + POINTS_AT_ONCE]
        _compare(queries, np.arange(len(queries)), some, squares(some) / 2, start + np.arange(len(some)), indices, gaps)
    return indices


def _positions(groups: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=count))[:-1])


def _nothing_yet(rows: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((rows, count), -1, np.int32), np.full((rows, count), np.inf, np.float32)


def _compare(
    queries: np.ndarray,
    rows: np.ndarray,
    points: np.ndarray,
    halves: np.ndarray,
    numbers: np.ndarray,
    indices: np.ndarray,
    gaps: np.ndarray,
) -> None:
    step = max(16, PRODUCTS_AT_ONCE // max(points.shape))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        _keep_nearest(queries[some] @ points.T, halves, some, numbers, indices, gaps)


@numba.njit(cache=True, nogil=True)
def _keep_nearest(
    products: np.ndarray,
    halves: np.ndarray,
    rows: np.ndarray,
    numbers: np.ndarray,
    indices: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Insert candidates into each row's sorted list. A gap is half the squared distance, less a constant of the row."""
    last = gaps.shape[1] - 1
    for position in range(len(rows)):
        row = rows[position]
        worst = gaps[row, last]
        for column in range(len(numbers)):
            gap = halves[column] - products[position, column]
            if gap < worst:
                place = last
                while place > 0 and gaps[row, place - 1] > gap:
                    gaps[row, place], indices[row, place] = gaps[row, place - 1], indices[row, place - 1]
                    place -= 1
                gaps[row, place], indices[row, place] = gap, numbers[column]
                worst = gaps[row, last]
