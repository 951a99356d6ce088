"""Turn a worker's events into the state that a dashboard shows.

    events on disk -> Progress.apply -> widgets

Replaying the same events gives the same state, so a restarted kernel sees what the old one saw. The
state stays small however long the run: curves are thinned as they grow. Unknown kinds of event are
skipped. No I/O.
"""

import time
from dataclasses import dataclass, field
from typing import TypeGuard

from workbench.jobs.captured import PLACES
from workbench.store.files import Json

MOST_POINTS = 1200  # of a curve
POINTS_IN_ALL, FEWEST_POINTS = 60_000, 40  # where there are many curves, each has fewer
LARGEST_DRAWN = 1e300  # beyond this, the arithmetic of an axis overflows

IN_ORDER = "in order"  # the axis of a curve whose points have no rising epoch or step

Curve = list[list[float]]


@dataclass
class Progress:
    phase: str = ""  # what the worker is doing, in words
    work: Json = field(default_factory=dict)  # done, total, unit, and maybe rate, epoch, epochs, seconds_left
    compiling: Json = field(default_factory=dict)  # what, the share done and since when, while it lasts
    facts: Json = field(default_factory=dict)  # what the worker chose or found, shown beside the settings
    curves: dict[str, Curve] = field(default_factory=dict)  # metric -> [epoch, value] pairs
    last_row: Json = field(default_factory=dict)
    best: Json = field(default_factory=dict)  # the history row of the best checkpoint
    criterion: str = ""  # the column that makes it the best
    layout: Json = field(default_factory=dict)  # edges in each bucket, and entities in each partition
    buckets: dict[str, Json] = field(default_factory=dict)  # "i,j" -> its latest statistics
    active: Json = field(default_factory=dict)  # "i,j" in training -> its worker, and the partitions in memory
    panel: Json = field(default_factory=dict)  # what a model family shows in a view of its own
    swap_seconds: float = 0.0
    train_seconds: float = 0.0
    counts_from_zero: bool = False  # the first epoch was reported or printed as 0
    is_captured: bool = False  # the rows are from a function's output; see workbench.jobs.captured
    axes: dict[str, str] = field(default_factory=dict)  # of a captured curve: "epoch", "step" or IN_ORDER
    doubted: dict[str, Curve] = field(default_factory=dict)  # captured points whose name may be no metric
    returned: dict[str, float] = field(default_factory=dict)  # the numbers in what a function returned

    @property
    def seconds(self) -> float:
        """Working time up to the last row. A function may have reported something else under that name."""
        seconds = self.last_row.get("seconds")
        return seconds if is_drawable(seconds) else 0

    @property
    def compiling_note(self) -> str:
        if not self.compiling:
            return ""
        what, share, since = (self.compiling[key] for key in ("what", "share", "since"))
        return (
            f"compiling {what}, which this machine does once ({share:.0%}, {max(0, time.time() - since):.0f} s so far)"
        )

    def epochs_done(self, total: float) -> float:
        epoch = self.last_row.get("epoch", 0)
        return epoch + 1 if self.counts_from_zero and isinstance(epoch, int) and epoch < total else epoch

    def apply(self, event: Json) -> None:
        match event["kind"]:
            case "start":
                self.phase, self.active, self.returned, self.compiling = "", {}, {}, {}
                self.work = {key: value for key, value in self.work.items() if key not in ("rate", "seconds_left")}
                self.facts.pop("ending", None)
                self.facts.pop("advice", None)
            case "phase":
                self.phase = event["text"]
            case "compiling":
                self.compiling = event["compiling"]
            case "work":
                self.work = event["work"]
            case "facts":
                self.facts.update(event["facts"])
            case "row":
                self._add(event["row"])
            case "captured":
                self._add_captured(event)
            case "forget":
                self.curves, self.axes, self.doubted, self.last_row, self.work = {}, {}, {}, {}, {}
                self.is_captured = False
            case "returned":
                self.returned = event["numbers"]
            case "best":
                self.best, self.criterion = event["row"], event["criterion"]
            case "rewind":
                for curve in self.curves.values():
                    curve[:] = [point for point in curve if point[0] < event["epoch"]]
                if self.last_row and self.last_row["epoch"] >= event["epoch"]:
                    ends = {name: curve[-1] for name, curve in self.curves.items() if curve}
                    epoch = max((end[0] for end in ends.values()), default=0)
                    values = {name: end[1] for name, end in ends.items() if end[0] == epoch}
                    self.last_row = {"epoch": epoch, "seconds": self.seconds, **values}
            case "layout":
                if event["layout"] != self.layout:
                    self.layout, self.buckets = event["layout"], {}
            case "active":
                self.active = {"held": event["held"], "resident": event["resident"]}
            case "buckets":
                for key, statistics in event["buckets"].items():
                    self.buckets.setdefault(key, {}).update(statistics)
            case "panel":
                self.panel = event["panel"]
            case "time":
                self.swap_seconds += event["swap"]
                self.train_seconds += event["train"]

    def _add(self, row: Json) -> None:
        if not self.last_row:
            self.counts_from_zero = row["epoch"] == 0
        self.last_row = row
        if not is_drawable(row["epoch"]):
            return
        most = self._most_points()
        for name, value in row.items():
            if name not in ("epoch", "seconds") and is_drawable(value):
                _extend(self.curves.setdefault(name, []), row["epoch"], value, most)

    def _add_captured(self, event: Json) -> None:
        row, doubted, most = event["row"], event.get("doubted", ()), self._most_points()
        self.is_captured = True
        self.counts_from_zero |= row.get("epoch") == 0
        for name in (name for name in row if name not in PLACES):
            if name not in doubted and name not in self.curves:
                self.curves[name] = self.doubted.pop(name, [])
            curve = self.doubted.setdefault(name, []) if name in doubted else self.curves[name]
            if is_drawable(row[name]):
                _extend(curve, self._position(name, curve, event["axis"], event["at"]), row[name], most)
        if not row.keys() <= {*PLACES, *doubted}:
            latest = {name: value for name, value in self.last_row.items() if name != "step"}
            self.last_row = latest | {name: value for name, value in row.items() if name not in doubted}

    def _position(self, name: str, curve: Curve, axis: str, at: float) -> float:
        """A curve whose points go back, or stay in one place, is drawn in order from then on."""
        stays = len(curve) > 1 and at == curve[-2][0]
        if self.axes.setdefault(name, axis) == axis != IN_ORDER and not (curve and (at < curve[-1][0] or stays)):
            return at
        if self.axes[name] != IN_ORDER:
            self.axes[name], curve[:] = IN_ORDER, [[number, value] for number, (_, value) in enumerate(curve, 1)]
        return curve[-1][0] + 1 if curve else 1

    def _most_points(self) -> int:
        return min(MOST_POINTS, max(FEWEST_POINTS, POINTS_IN_ALL // max(1, len(self.curves))))


def axis_in_words(metric: str, runs: list[Progress]) -> str:
    axes = dict.fromkeys(own.axes.get(metric, "epoch") for own in runs if metric in own.curves)
    return " or ".join(axis if axis == IN_ORDER else f"by {axis}" for axis in axes)


def _extend(curve: Curve, position: float, value: float, most: int) -> None:
    curve.append([position, value])
    if len(curve) > most:
        curve[:] = thin(curve, most // 4)


def is_drawable(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and abs(value) <= LARGEST_DRAWN


def thin(curve: Curve, bins: int) -> Curve:
    """Keep both ends and the lowest and highest point of each stretch, so that spikes stay visible."""
    first, last = min(x for x, _ in curve), max(x for x, _ in curve)
    stretches: dict[int, list[int]] = {}
    for index, (x, _) in enumerate(curve):
        position = (x - first) / (last - first) if last > first else index / len(curve)
        stretches.setdefault(int(position * bins), []).append(index)
    kept = {0, len(curve) - 1}
    for indices in stretches.values():
        kept.update(extreme(indices, key=lambda index: curve[index][1]) for extreme in (min, max))
    return [curve[index] for index in sorted(kept)]
