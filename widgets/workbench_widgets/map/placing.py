"""Find room for a figure's titles beside its points, as placing.js does in the browser.

All lengths are in printer's points, and a box is [left, bottom, right, top].
"""

from itertools import product

import numpy as np

CELL, DIRECTIONS, STRIDE = 3, 32, 7
COST_OF_COVERING = 8000  # a title goes 80 farther off rather than cover points with a hundredth of its box
MOST_COVERED = 0.03  # of a title's box, or it is left out


class Room:
    def __init__(self, size: np.ndarray, spots: np.ndarray) -> None:
        """`size` is the width and height of the picture, and `spots` are where its points are drawn."""
        self._size = size
        edges = [np.arange(0, length + CELL, CELL) for length in size]
        has_points = np.histogram2d(spots[:, 0], spots[:, 1], edges)[0] > 0
        self._sums = np.pad(has_points.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        self._taken: list[np.ndarray] = []
        self._leaders: list[np.ndarray] = []

    def take(self, spot: np.ndarray, size: np.ndarray, *, must: bool = False) -> tuple[np.ndarray, np.ndarray] | None:
        """Take the best free box of this size. Return its centre, and where the line to `spot` leaves it.

        With `must`, the box may lie on points.
        """
        angles = np.linspace(0, 2 * np.pi, DIRECTIONS, endpoint=False)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        distances = np.arange(STRIDE, 0.25 * self._size.max(), STRIDE)
        centres = (spot + directions * (distances[:, None, None] + size / 2)).reshape(-1, 2)
        boxes = np.hstack([centres - size / 2, centres + size / 2])
        boxes = boxes[(boxes[:, :2] >= 0).all(axis=1) & (boxes[:, 2:] <= self._size).all(axis=1)]
        starts, covered = spot.clip(boxes[:, :2], boxes[:, 2:]), self._covered(boxes)
        is_free = np.ones(len(boxes), bool) if must else covered <= MOST_COVERED
        for other, (start, end) in zip(self._taken, self._leaders, strict=True):
            is_free &= (boxes[:, :2] >= other[2:]).any(axis=1) | (boxes[:, 2:] <= other[:2]).any(axis=1)
            is_free &= ~(_meets(starts, spot, other) | _meets(start, end, boxes) | _cross(starts, spot, start, end))
        if not is_free.any():
            return None
        costs = np.linalg.norm(starts - spot, axis=1) + COST_OF_COVERING * covered
        best = np.where(is_free, costs, np.inf).argmin()
        self._taken.append(boxes[best])
        self._leaders.append(np.array([starts[best], spot]))
        return boxes[best, :2] + size / 2, starts[best]

    def _covered(self, boxes: np.ndarray) -> np.ndarray:
        """Return the share of each box that has points under it."""
        (left, bottom), (right, top) = (
            np.floor(boxes[:, :2].T / CELL).astype(int),
            np.ceil(boxes[:, 2:].T / CELL).astype(int),
        )
        sums = self._sums
        cells = sums[right, top] - sums[left, top] - sums[right, bottom] + sums[left, bottom]
        return cells / ((right - left) * (top - bottom))


def _cross(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Return whether the line from a to b crosses that from c to d."""

    def turn(p: np.ndarray, q: np.ndarray, r: np.ndarray) -> np.ndarray:
        return (q - p)[..., 0] * (r - p)[..., 1] - (q - p)[..., 1] * (r - p)[..., 0]

    return (turn(a, b, c) * turn(a, b, d) < 0) & (turn(c, d, a) * turn(c, d, b) < 0)


def _meets(start: np.ndarray, end: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return whether a line crosses a diagonal of a box."""
    corners = [box[..., list(sides)] for sides in product((0, 2), (1, 3))]
    return _cross(start, end, corners[0], corners[3]) | _cross(start, end, corners[1], corners[2])
