"""Choose the titles of a frame for the column that colours it. The browser and matplotlib only find room for them.

A class of that column gets a title where its points lie together, and then the clusters that it explains yield to it.
A title has its `text`, the `x` and `y` that it points to, the `size` of its group, the `level` of zoom from which it is
shown, a `color` or None, and some `rows` of its points, with which it is hidden. It may have a `note` in smaller type.
"""

from collections import Counter
from dataclasses import replace
from itertools import groupby

import numpy as np

from workbench.maps import wording
from workbench.maps.shown import Shown
from workbench.store.files import Json
from workbench_widgets.core.colors import Coloring

SAMPLED = 6000  # points
WITNESSES = 12  # the points that stand for a title
LEAST_PURITY = 0.6  # the share of the points around a title that must be of its class
LEAST_GATHERED = 0.4  # the share of a class that must lie where it is in the majority
FEWEST_PARTS = 3  # a class with so many titled clusters shows their titles as well as its own
FAR_SHARE, FAR_MARGIN = 0.01, 0.2  # so few points are outliers, if they lie this far beyond the range of the rest
TITLED_MARGIN = 0.75
CLUSTERS = ("cluster", "cluster (computed)")


def drawn_rows(shown: Shown) -> np.ndarray:
    """Return the rows that are drawn at first: all but those of hidden types, such as genes."""
    if not shown.hidden_types or "type" not in shown.points:
        return np.arange(len(shown.points))
    return np.flatnonzero(~shown.points["type"].isin(list(shown.hidden_types)))


def _bulk_of(places: np.ndarray, titled: np.ndarray) -> np.ndarray:
    """Return the lower and upper corner of the box that a picture shows, which leaves out a few far points.

    `titled` has the places of the clusters' titles. A small cluster may lie farther off than stray points.
    """
    if not len(places):
        return np.zeros((2, 2))
    low, high = np.quantile(places, [FAR_SHARE, 1 - FAR_SHARE], axis=0, method="nearest")
    span = (high - low).max() or np.inf

    def within(some: np.ndarray, margin: float) -> np.ndarray:
        return some[((some >= low - margin * span) & (some <= high + margin * span)).all(axis=1)]

    near = np.vstack([within(places, FAR_MARGIN), within(titled, TITLED_MARGIN)])
    return np.array([near.min(axis=0), near.max(axis=0)], float)


class Titling:
    """The titles of one frame. They rest on a sample of its points, `rows`."""

    def __init__(self, shown: Shown) -> None:
        drawn = drawn_rows(shown)
        titled = [(title["x"], title["y"]) for title in shown.titles if not title["level"]]
        self.box = _bulk_of(shown.places[drawn], np.reshape(titled, (-1, 2)))
        self.rows = drawn if len(drawn) <= SAMPLED else np.random.default_rng(0).choice(drawn, SAMPLED, replace=False)
        self._places = shown.places[self.rows].astype(float)
        self._clusters = [(title, self._nearest((title["x"], title["y"]))) for title in shown.titles]
        self._side = int(np.clip(np.sqrt(len(self.rows)) / 1.2, 4, 56))  # of the grid in which points are counted
        extent = np.ptp(self.box, axis=0).max() or 1
        self._cells = ((self._places - self.box[0]) / extent * self._side).clip(0, self._side - 1).astype(int)

    def titles(self, column: str | None = None, coloring: Coloring | None = None) -> list[Json]:
        """Return the titles for a colouring of all the frame's points, those that matter most first."""
        if coloring is None or coloring.is_ramp or not len(self.rows):
            return self._ordered([self._of_cluster(title, near, None) for title, near in self._clusters])
        coloring = replace(coloring, codes=coloring.codes[self.rows])
        classes = {} if column in CLUSTERS and self._clusters else self._of_classes(column or "", coloring)
        codes = [_majority(coloring.codes[near], coloring.absent) for _, near in self._clusters]
        parts = Counter(
            code
            for (title, _), code in zip(self._clusters, codes, strict=True)
            if code in classes and not title["level"] and title["text"] != classes[code]["text"]
        )
        titles = list(classes.values())
        for (cluster, near), code in zip(self._clusters, codes, strict=True):
            color = None if code is None else coloring.palette[code]
            title = self._of_cluster(cluster, near if code is None else near[coloring.codes[near] == code], color)
            if code in classes:
                if cluster.get("label") == wording.label_text(column or "", [coloring.labels[code]]):
                    classes[code]["note"] = classes[code]["note"] or cluster["markers"]
                if cluster["text"] == wording.plain(wording.label_text(column or "", [coloring.labels[code]])):
                    continue
                title["is_part"] = True
                if parts[code] < FEWEST_PARTS or cluster.get("markers"):
                    title["level"] = max(1, title["level"])
            titles.append(title)
        return self._ordered(titles)

    def _ordered(self, titles: list[Json]) -> list[Json]:
        """Put coarse before fine, and classes before clusters. Of equal texts, keep the first.

        There may be room for only the first few, so each next one is both large and far from those before it.
        """
        by_text: dict[str, Json] = {}
        for title in sorted(titles, key=lambda title: (*_rank(title), -title["size"])):
            by_text.setdefault(title["text"], title)
        ordered: list[Json] = []
        for _, group in groupby(by_text.values(), _rank):
            alike = list(group)
            places = np.array([(title["x"], title["y"]) for title in alike])
            sizes = np.sqrt([title["size"] for title in alike])
            gaps = np.full(len(alike), 0.25 * np.ptp(self.box, axis=0).max() or 1)
            for _ in alike:
                best = int((sizes * gaps).argmax())
                ordered.append(alike[best])
                gaps = np.minimum(gaps, np.linalg.norm(places - places[best], axis=1))
                gaps[best] = -1
        return ordered

    def _nearest(self, place: object, among: np.ndarray | None = None) -> np.ndarray:
        """Return the positions in the sample of the points that are nearest to a place."""
        among = np.arange(len(self.rows)) if among is None else among
        distances = np.square(self._places[among] - np.asarray(place)).sum(axis=1)
        nearest = np.argpartition(distances, min(WITNESSES, len(among) - 1))[:WITNESSES]
        return among[nearest[np.argsort(distances[nearest])]]

    def _of_cluster(self, title: Json, near: np.ndarray, color: str | None) -> Json:
        note = "" if title["text"] == title.get("markers") else title.get("markers", "")
        kept = {key: title[key] for key in ("text", "x", "y", "size", "level")}
        return {**kept, "note": note, "color": color, "rows": self.rows[near].tolist()}

    def _of_classes(self, column: str, coloring: Coloring) -> dict[int, Json]:
        """Return, by its code, a title for each class whose points lie together. `coloring` is of the sample."""
        codes, (across, down) = coloring.codes, self._cells.T
        counts = np.zeros((len(coloring.palette), self._side, self._side))
        np.add.at(counts, (codes, across, down), 1)
        steps = np.arange(self._side)
        near, wide = (np.exp(-0.5 * ((steps[:, None] - steps) / reach) ** 2) for reach in (0.5, 2))
        around = near @ counts @ near
        # For each point: the share of the others around it that are of its class, and how many of those are in reach.
        purity = (around[codes, across, down] - 1) / np.maximum(around.sum(axis=0)[across, down] - 1, 1e-3)
        density = (wide @ counts @ wide)[codes, across, down] * np.sqrt(around[codes, across, down])
        labels = coloring.labels[: coloring.absent]
        prefix = wording.plain(column) if column != "color" and all(map(wording.needs_column, labels)) else ""
        titles = {}
        for code, label in enumerate(labels):
            members = np.flatnonzero(codes == code)
            by_chance = len(members) / len(codes)
            gathered = members[purity[members] > max(LEAST_PURITY, (1 + 2 * by_chance) / 3)]
            if len(gathered) < max(4, (LEAST_GATHERED + by_chance / 2) * len(members)) or wording.are_dates([label]):
                continue
            x, y = self._places[gathered[density[gathered].argmax()]].tolist()
            text = wording.label_text(prefix, [wording.plain(label)])
            title = {"text": text, "x": x, "y": y, "size": len(members), "level": 0}
            title = self._of_cluster(title, self._nearest((x, y), members), coloring.palette[code])
            titles[code] = {**title, "is_class": True}
        return titles


def _majority(codes: np.ndarray, absent: int) -> int | None:
    """Return the class that most of these points have, if there is one."""
    counts = np.bincount(codes)
    code = int(counts.argmax())
    return code if code < absent and counts[code] >= LEAST_PURITY * len(codes) else None


def _rank(title: Json) -> tuple[int, bool]:
    return title["level"], not title.get("is_class")
