"""Turn a worker's events into the state that a dashboard shows.

    events on disk -> Progress.apply -> widgets

Replaying the same events gives the same state, so a restarted kernel sees what the old one saw. The
state stays small however long the run: curves are thinned as they grow. Unknown kinds of event are
skipped. No I/O.

A row is the metrics of one epoch or step. It is "captured" if it was parsed from what a function printed, and not
reported. The columns in PLACES (epoch, step and seconds) say when a row was printed, and are not metrics.
"""

import time
from bisect import bisect_right
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import TypeGuard

from workbench.jobs.captured import PLACES
from workbench.store.files import Json

MOST_POINTS = 1200  # of a curve
POINTS_IN_ALL = 60_000  # where there are many curves, each has fewer points
FEWEST_POINTS = 40  # but no fewer than this
MOST_MARKS = 100  # the latest are kept
LARGEST_DRAWN = 1e300  # beyond this, the arithmetic of an axis overflows

IN_ORDER = "in order"  # the axis of a curve whose points have no increasing epoch or step

Curve = list[list[float]]  # [x, value] pairs


@dataclass
class Progress:
    phase: str = ""  # what the worker is doing, in words
    work: Json = field(default_factory=dict)  # done, total, unit, and maybe rate, epoch, epochs, seconds_left
    compiling: Json = field(default_factory=dict)  # while code compiles: what, share (the fraction done) and since
    facts: Json = field(default_factory=dict)  # what the worker chose or found, shown beside the settings
    curves: dict[str, Curve] = field(default_factory=dict)  # metric -> [epoch, value] pairs
    last_row: Json = field(default_factory=dict)  # of the history
    best: Json = field(default_factory=dict)  # the history row of the best checkpoint
    criterion: str = ""  # the metric by which the best checkpoint is chosen
    panel: Json = field(default_factory=dict)  # what a model family shows in a view of its own
    active: Json = field(default_factory=dict)  # for that view too: what this attempt is working on right now
    counts_from_zero: bool = False  # the first epoch was reported or printed as 0
    is_captured: bool = False  # the rows are from a function's output; see workbench.jobs.captured
    axes: dict[str, str] = field(default_factory=dict)  # of a captured curve: "epoch", "step" or IN_ORDER
    doubted: dict[str, Curve] = field(default_factory=dict)  # captured curves that may turn out not to be metrics
    returned: dict[str, float] = field(default_factory=dict)  # the numbers in what a function returned
    times: dict[str, list[float | None]] = field(default_factory=dict)  # for each point of a curve, its seconds
    gaps: dict[str, Curve] = field(default_factory=dict)  # metric -> [x, seconds] where it was NaN or infinite
    marks: list[Json] = field(default_factory=list)  # the `text` and `seconds` of events such as a changed rate

    def copy(self) -> "Progress":
        """Return a snapshot that later events cannot change. Points are never altered, so they are shared."""
        long_fields = ("curves", "doubted", "times", "gaps")
        copied = deepcopy(replace(self, curves={}, doubted={}, times={}, gaps={}))
        for name in long_fields:
            setattr(copied, name, {metric: list(points) for metric, points in getattr(self, name).items()})
        return copied

    @property
    def seconds(self) -> float:
        """Working time up to the last row. A function may have reported something else under that name."""
        seconds = self.last_row.get("seconds")
        return seconds if is_drawable(seconds) else 0

    @property
    def compiling_note(self) -> str:
        if not self.compiling:
            return ""
        what, share = self.compiling["what"], self.compiling["share"]
        seconds = max(0, time.time() - self.compiling["since"])
        return f"compiling {what}, which this machine does once ({share:.0%}, {seconds:.0f} s so far)"

    def epochs_done(self, total: float) -> float:
        """Count the finished epochs, also of a function that numbers them from 0."""
        epoch = self.last_row.get("epoch", 0)
        if self.counts_from_zero and isinstance(epoch, int) and epoch < total:
            return epoch + 1
        return epoch

    def apply(self, event: Json) -> None:
        match event["kind"]:
            case "start":
                self._start_attempt()
            case "phase":
                self.phase = event["text"]
            case "compiling":
                self.compiling = event["compiling"]
            case "work":
                self.work = event["work"]
            case "facts":
                self.facts.update(event["facts"])
            case "row":
                self._add_row(event["row"])
            case "captured":
                self._add_captured(event)
            case "forget":
                self._forget_captured()
            case "mark":
                mark = {"text": event["text"], "seconds": event.get("seconds", self.seconds)}
                self.marks = [*self.marks, mark][-MOST_MARKS:]
            case "returned":
                self.returned = event["numbers"]
            case "best":
                self.best = event["row"]
                self.criterion = event["criterion"]
            case "rewind":
                self._rewind(event["epoch"])
            case "panel":
                self.panel = event["panel"]
            case "panel_update":
                self._update_panel(event)
            case "active":
                self.active = {key: value for key, value in event.items() if key != "kind"}

    def _start_attempt(self) -> None:
        """Drop what was true only of the attempt before."""
        self.phase = ""
        self.active = {}
        self.returned = {}
        self.compiling = {}
        self.work = {key: value for key, value in self.work.items() if key not in ("rate", "seconds_left")}
        self.facts.pop("ending", None)
        self.facts.pop("advice", None)

    def _forget_captured(self) -> None:
        self.curves = {}
        self.axes = {}
        self.doubted = {}
        self.times = {}
        self.gaps = {}
        self.last_row = {}
        self.work = {}
        self.is_captured = False

    def _rewind(self, first_epoch: int) -> None:
        """Take back all points from this epoch on, since a resumed attempt trains those epochs again."""
        for name, curve in self.curves.items():
            self._keep(name, curve, [index for index, (x, _) in enumerate(curve) if x < first_epoch])
        for gaps in self.gaps.values():
            gaps[:] = [gap for gap in gaps if gap[0] < first_epoch]
        if self.last_row and self.last_row["epoch"] >= first_epoch:
            last_time = max((times[-1] or 0 for times in self.times.values() if times), default=0)
            self.marks = [mark for mark in self.marks if mark["seconds"] <= last_time]
            last_points = {name: curve[-1] for name, curve in self.curves.items() if curve}
            last_epoch = max((epoch for epoch, _ in last_points.values()), default=0)
            values = {name: value for name, (epoch, value) in last_points.items() if epoch == last_epoch}
            self.last_row = {"epoch": last_epoch, "seconds": self.seconds, **values}

    def _update_panel(self, event: Json) -> None:
        """Change parts of the panel, so that a small change to a large panel takes only a small event."""
        self.panel.update(deepcopy(event.get("put", {})))
        _merge_into(self.panel, event.get("merge", {}))
        for name, amount in event.get("add", {}).items():
            self.panel[name] = self.panel.get(name, 0) + amount

    def _add_row(self, row: Json) -> None:
        if not self.last_row:
            self.counts_from_zero = row["epoch"] == 0
        self.last_row = row
        if not is_drawable(row["epoch"]):
            return
        for name, value in row.items():
            if name in ("epoch", "seconds"):
                continue
            if is_drawable(value):
                self._extend(name, self.curves.setdefault(name, []), [row["epoch"], value], row)
            elif isinstance(value, float):
                self._add_gap(name, row["epoch"], row)

    def _add_captured(self, event: Json) -> None:
        """Add a row that was read from a function's output."""
        row, doubted = event["row"], event.get("doubted", ())
        self.is_captured = True
        if row.get("epoch") == 0:
            self.counts_from_zero = True
        for name, value in row.items():
            if name in PLACES:
                continue
            curve = self._captured_curve(name, is_doubted=name in doubted)
            if is_drawable(value):
                self._extend(name, curve, [self._position(name, curve, event["axis"], event["at"]), value], row)
            elif isinstance(value, float):
                has_place = self.axes.setdefault(name, event["axis"]) == event["axis"] != IN_ORDER
                self._add_gap(name, event["at"] if has_place else (curve[-1][0] if curve else 0) + 0.5, row)
        has_metric = any(name not in PLACES and name not in doubted for name in row)
        if has_metric:
            earlier = {name: value for name, value in self.last_row.items() if name != "step"}
            self.last_row = earlier | {name: value for name, value in row.items() if name not in doubted}

    def _captured_curve(self, name: str, is_doubted: bool) -> Curve:
        """Return the curve to add a point to. Once a name turns out to be a metric, its earlier points count too."""
        if is_doubted:
            return self.doubted.setdefault(name, [])
        if name not in self.curves:
            self.curves[name] = self.doubted.pop(name, [])
        return self.curves[name]

    def _position(self, name: str, curve: Curve, axis: str, at: float) -> float:
        """Return the x of a captured curve's next point, which was reported `at` some epoch or step.

        If its axis changes, or its x decreases or keeps repeating, all its points are numbered 1, 2, 3 and so on.
        """
        curves_axis = self.axes.setdefault(name, axis)
        if curves_axis != IN_ORDER:
            if axis == curves_axis and _moves_on(curve, at):
                return at
            self.axes[name] = IN_ORDER
            if name in self.gaps:
                places = [x for x, _ in curve]
                self.gaps[name] = [[bisect_right(places, x) + 0.5, seconds] for x, seconds in self.gaps[name]]
            curve[:] = [[number, value] for number, (_, value) in enumerate(curve, 1)]
        return curve[-1][0] + 1 if curve else 1

    def times_of(self, name: str, curve: Curve) -> list[float | None]:
        """Return the seconds of each point of a curve. A summary that an earlier release stored has none."""
        times = self.times.get(name, [])
        return times if len(times) == len(curve) else [None] * len(curve)

    def _extend(self, name: str, curve: Curve, point: list[float], row: Json) -> None:
        """Append a point of a row. If the curve then has too many, thin it to about half."""
        times = self.times[name] = self.times_of(name, curve)
        seconds = row.get("seconds")
        times.append(seconds if is_drawable(seconds) else None)
        curve.append(point)
        if len(curve) > FEWEST_POINTS and len(curve) > (most := self._most_points()):
            self._keep(name, curve, extremes(curve, most // 4))

    def _keep(self, name: str, curve: Curve, indices: list[int]) -> None:
        times = self.times_of(name, curve)
        self.times[name] = [times[index] for index in indices]
        curve[:] = [curve[index] for index in indices]

    def _add_gap(self, name: str, x: float, row: Json) -> None:
        gaps = self.gaps.setdefault(name, [])
        seconds = row.get("seconds")
        gaps.append([x, seconds if is_drawable(seconds) else 0])
        if len(gaps) > (most := self._most_points()):
            gaps[:] = [gaps[index] for index in extremes(gaps, most // 4)]

    def _most_points(self) -> int:
        return min(MOST_POINTS, max(FEWEST_POINTS, POINTS_IN_ALL // max(1, len(self.curves))))


def _moves_on(curve: Curve, x: float) -> bool:
    """Return False if `x` is below the curve's last x, or would be the third point in a row with the same x."""
    goes_back = len(curve) > 0 and x < curve[-1][0]
    stays = len(curve) > 1 and x == curve[-2][0]
    return not (goes_back or stays)


def _merge_into(target: Json, changes: Json) -> None:
    """Update a dict, and in the same way every dict within it."""
    for key, value in changes.items():
        if not isinstance(value, dict):
            target[key] = value
            continue
        if not isinstance(target.get(key), dict):
            target[key] = {}
        _merge_into(target[key], value)


def is_drawable(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and abs(value) <= LARGEST_DRAWN


def extremes(curve: Sequence[Sequence[float]], bins: int) -> list[int]:
    """Return the indices of the first and last point, and each bin's lowest and highest, so spikes stay visible."""
    first, last = min(x for x, _ in curve), max(x for x, _ in curve)
    indices_by_bin: dict[int, list[int]] = {}
    for index, (x, _) in enumerate(curve):
        position = (x - first) / (last - first) if last > first else index / len(curve)
        indices_by_bin.setdefault(int(position * bins), []).append(index)
    kept = {0, len(curve) - 1}
    for indices in indices_by_bin.values():
        kept.add(min(indices, key=lambda index: curve[index][1]))
        kept.add(max(indices, key=lambda index: curve[index][1]))
    return sorted(kept)
