"""Group the points that lie within a limit of each other, in bounded memory.

k-means cuts the points into cells. Each point is a member of its nearest cell, and is compared with the members of its
PROBES nearest. So the search is exact while there are no more cells than that.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from workbench.jobs.context import this_job
from workbench.maps.worker.groups import POINTS_PER_CENTRE, k_means, members_by_group
from workbench.maps.worker.landmarks import fixed_sample
from workbench.maps.worker.layout import nearest
from workbench.maps.worker.queries.space import Space
from workbench.models.worker.vectors import squares
from workbench.units import MB

CELL_SIZE = 1000  # points, on average
LARGEST_PART = 4000  # of a cell
PROBES = 32
HELD_BYTES = 256 * MB  # of the members that are in memory at one time
PAIRS_AT_ONCE = 2**20
ROUNDING = 1e-5  # the most by which float32 misses a squared distance, over the squared lengths of its two ends


class Cells:
    """Cells of these entities. Rows are positions in `entities`."""

    def __init__(self, space: Space, entities: np.ndarray) -> None:
        self._space, self._entities = space, entities
        self._most_held = max(LARGEST_PART, HELD_BYTES // (4 * space.stored.dim))
        count = min(max(1, len(entities) // CELL_SIZE), self._most_held // POINTS_PER_CENTRE, 2**12)
        centres, _ = k_means(space.points(fixed_sample(entities, POINTS_PER_CENTRE * count)), count)
        self._count = len(centres)
        self._probed = np.empty((len(entities), min(PROBES, self._count)), np.int16)
        for rows, points in space.blocks(entities):
            self._probed[rows] = nearest(points, centres, self._probed.shape[1])[0]
        self.parts = [  # each cell's number and its members, with a large cell in several parts
            (cell, part)
            for cell, members in enumerate(members_by_group(self._probed[:, 0], self._count))
            if len(members)
            for part in np.array_split(members, -(-len(members) // LARGEST_PART))
        ]

    def groups(self, limits: np.ndarray) -> np.ndarray:
        """Return each point's group. Two points are joined if their distance is within the `limits` of both."""
        joined = _Joined(len(self._entities))
        done = 0
        for shelf in self._shelves():
            for rows, points in self._space.blocks(self._entities):
                visits = members_by_group(self._probed[rows].ravel(), self._count)
                for cell, members, member_points in shelf:
                    visitors = visits[cell] // self._probed.shape[1]
                    for some in np.array_split(visitors, 1 + len(visitors) * len(members) // PAIRS_AT_ONCE):
                        own = rows.start + some
                        left, right = _close_pairs(points[some], limits[own], member_points, limits[members])
                        joined.join(own[left], members[right])
                done += len(shelf) * len(points)
                this_job().advance(done // len(self.parts), len(self._entities), "points")
        return joined.groups()

    def _shelves(self) -> Iterator[list[tuple[int, np.ndarray, np.ndarray]]]:
        """Yield the parts with their points, as many at a time as may be held."""
        shelf: list[tuple[int, np.ndarray, np.ndarray]] = []
        held = 0
        for cell, members in self.parts:
            if held + len(members) > self._most_held:
                yield shelf
                shelf.clear()
                held = 0
            shelf.append((cell, members, self._space.points(self._entities[members])))
            held += len(members)
        yield shelf


def _close_pairs(
    points: np.ndarray, limits: np.ndarray, others: np.ndarray, other_limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the points and of the others, for the pairs that are within the limits of both."""
    own_squares, other_squares = squares(points), squares(others)
    closeness = points @ others.T  # less half the other's square, this is (|point|² − distance²) / 2
    closeness -= other_squares / 2
    errors = ROUNDING * (own_squares + other_squares.max())
    least = (own_squares - limits**2 - errors) / 2
    with_any = np.flatnonzero(closeness.max(axis=1) >= least)
    left, right = np.nonzero(closeness[with_any] >= least[with_any, None])
    left = with_any[left]

    squared = own_squares[left] - 2 * closeness[left, right]
    allowed = np.minimum(limits[left], other_limits[right]) ** 2
    doubtful = np.flatnonzero(np.abs(squared - allowed) <= errors[left])
    for pairs in np.array_split(doubtful, 1 + len(doubtful) * points.shape[1] // PAIRS_AT_ONCE):
        squared[pairs] = squares(points[left[pairs]] - others[right[pairs]])
    return left[squared <= allowed], right[squared <= allowed]


class _Joined:
    """Groups that grow as pairs are joined. The pairs may be too many to keep, so they are merged in batches."""

    def __init__(self, count: int) -> None:
        self._groups = np.arange(count)
        self._pairs = [np.zeros((2, 0), int)]  # of groups
        self._waiting = 0

    def join(self, left: np.ndarray, right: np.ndarray) -> None:
        pairs = self._groups[np.stack([left, right])]
        pairs = pairs[:, pairs[0] != pairs[1]]
        if pairs.size:
            self._pairs.append(pairs)
            self._waiting += pairs.shape[1]
        if self._waiting > PAIRS_AT_ONCE:
            self.groups()

    def groups(self) -> np.ndarray:
        left, right = np.hstack(self._pairs)
        links = sparse.coo_array((np.ones(len(left), bool), (left, right)), (len(self._groups),) * 2)
        self._groups = connected_components(links, directed=False)[1][self._groups]
        self._pairs, self._waiting = self._pairs[:1], 0
        return self._groups
