"""Tell which new points are like none of the labelled ones, the reference.

A point's offset is how it differs from the mean of its nearest reference points of one class. It is unknown if

- its offset is far longer than those of the reference points there; or
- the new points around it all have much the same offset. Those of a known class point every way, and cancel. This finds
  a new class that lies so close to a known one that no single point of it stands out.

How long is too long is learnt by holding each half of the reference against the other.
"""

from typing import NamedTuple

import numpy as np

from workbench.maps.worker.groups import members_by_group
from workbench.maps.worker.layout import nearest
from workbench.models.worker.vectors import squares

NEIGHBORS = 25  # a new point's company is the new ones among this many nearest points, new or not
FEWEST_OF_CLASS = 10  # new points of a class that may keep company, however small the class is in the reference
SAME_POINT = 0.5  # of the usual offset. Points that are closer than this are not two pieces of evidence


class Test(NamedTuple):
    quantile: float  # of the reference's own scores, above which a point is unknown
    least: float  # times their median. A score below this is never unknown, however alike the reference's are
    most_drift: float  # times by which the limit is raised if most classes score higher, as in another batch


ALONE = Test(quantile=0.99, least=1.5, most_drift=1.25)
TOGETHER = Test(quantile=0.97, least=1.4, most_drift=3)


class Scores(NamedTuple):
    alone: np.ndarray
    together: np.ndarray
    classes: np.ndarray  # that the points were compared with


class Novelty:
    def __init__(self, points: np.ndarray, classes: np.ndarray) -> None:
        distinct = np.sort(np.unique(points, axis=0, return_index=True)[1])
        points, classes = points[distinct], classes[distinct]
        self._reference = _Reference(points, classes)
        is_odd = np.argsort(np.argsort(classes, kind="stable")) % 2 == 1
        halves = [(is_odd, ~is_odd), (~is_odd, is_odd)] if len(points) > 1 else [(~is_odd, ~is_odd)]
        parts = [_Reference(points[own], classes[own]).scores(points[other]) for own, other in halves]
        self._known = Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def is_unknown(self, points: np.ndarray) -> np.ndarray:
        new, known = self._reference.scores(points), self._known
        is_unknown = np.zeros(len(points), bool)
        for test, scores, usual in ((ALONE, new.alone, known.alone), (TOGETHER, new.together, known.together)):
            usual_by_class = _medians(usual, known.classes)
            by_class = _medians(scores, new.classes)
            drifts = [by_class.get(number, 0) / median for number, median in usual_by_class.items() if median]
            drift = np.quantile([1, *drifts], 0.5, method="lower").clip(1, test.most_drift)
            usual = usual[usual > 0] if usual.any() else np.ones(1)
            is_unknown |= scores > drift * max(np.quantile(usual, test.quantile), test.least * np.median(usual))
        return is_unknown


def _medians(scores: np.ndarray, classes: np.ndarray) -> dict[int, float]:
    groups = enumerate(members_by_group(classes, 0))
    return {number: float(np.median(scores[members])) for number, members in groups if len(members)}


class _Reference:
    def __init__(self, points: np.ndarray, classes: np.ndarray) -> None:
        self._points, self._classes = points, classes
        others = nearest(points, points, min(NEIGHBORS + 1, len(points)))[0][:, 1:]
        is_alike = classes[others] == classes[:, None]
        means = _sums(points, others, is_alike) / is_alike.sum(axis=1, keepdims=True).clip(1)
        self._lengths = np.sqrt(squares(points - means))  # of each point's own offset
        has_alike = is_alike.any(axis=1)
        self._lengths[~has_alike] = np.median(self._lengths[has_alike]) if has_alike.any() else 0

    def scores(self, points: np.ndarray) -> Scores:
        """Score new points. Offsets are measured in those of the reference points around them."""
        neighbors, distances = nearest(points, self._points, min(NEIGHBORS, len(self._points)))
        classes = _favourites(self._classes[neighbors])
        is_alike = self._classes[neighbors] == classes[:, None]
        num_alike = is_alike.sum(axis=1)
        offsets = points - _sums(self._points, neighbors, is_alike) / num_alike[:, None].astype(np.float32)
        usual = ((self._lengths[neighbors] * is_alike).sum(axis=1) / num_alike).clip(1e-20)

        company, apart = self._nearest_new(points, classes, SAME_POINT * usual)
        edge = np.sort(np.hstack([distances, apart]), axis=1)[:, :NEIGHBORS][:, -1]
        is_company = apart <= np.minimum(edge, (distances * is_alike).max(axis=1))[:, None]
        sizes = 1 + is_company.sum(axis=1)
        shared = np.sqrt(squares(offsets + _sums(offsets, company, is_company))) / sizes
        # What chance gives the mean of the company, and that of a class too small to supply all the neighbours.
        by_chance = np.sqrt(1 / sizes + (1 / np.bincount(self._classes)[classes] - 1 / NEIGHBORS).clip(0))
        together = shared / (usual * by_chance)
        together = np.nanmedian(np.column_stack([together, np.where(is_company, together[company], np.nan)]), axis=1)

        is_new = np.sqrt(squares(points - self._points[neighbors[:, 0]])) > SAME_POINT * usual
        return Scores(is_new * np.sqrt(squares(offsets)) / usual, is_new * together, classes)

    def _nearest_new(self, points: np.ndarray, classes: np.ndarray, too_near: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the rows of the new points that are nearest to each, and their distances, or inf for a repeat.

        A class keeps no more new points than it has in the reference, or its company would be closer than the
        reference's own, and so more alike.
        """
        sizes = np.bincount(self._classes).clip(FEWEST_OF_CLASS)
        shuffled = np.random.default_rng(0).permutation(len(points))
        by_class = zip(members_by_group(classes[shuffled], len(sizes)), sizes, strict=True)
        kept = np.sort(shuffled[np.concatenate([members[:size] for members, size in by_class])])
        rows, distances = nearest(points, points[kept], min(NEIGHBORS + 1, len(kept)))
        is_same = distances <= too_near[:, None]  # as each point is to itself
        is_repeat = (is_same & (kept[rows] < np.arange(len(points))[:, None])).any(axis=1)
        return kept[rows], np.where(is_same | is_repeat[kept[rows]], np.inf, distances)


def _favourites(classes: np.ndarray) -> np.ndarray:
    """Return the class that wins each row's vote, in which the nth neighbour has the weight 1 / n."""
    weights = 1 / np.arange(1, classes.shape[1] + 1)
    support = (classes[:, :, None] == classes[:, None, :]) @ weights
    return classes[np.arange(len(classes)), support.argmax(axis=1)]


def _sums(points: np.ndarray, rows: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Return, for each row of `rows`, the sum of the points that it lists and that are counted."""
    sums = np.zeros((len(rows), points.shape[1]), np.float32)
    for column, counted in zip(rows.T, is_counted.T, strict=True):
        sums[counted] += points[column[counted]]
    return sums
