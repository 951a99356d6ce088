"""Turn a worker's events into the state that a dashboard shows.

    events on disk -> Progress.apply -> widgets

Replaying the same events gives the same state, so a restarted kernel sees what the old one saw. The
state stays small however long the run: curves are thinned as they grow. Unknown kinds of event are
skipped. No I/O.
"""

import math
from dataclasses import dataclass, field

from workbench.files import Json

MOST_POINTS = 1200
THINNED_BINS = 300

Curve = list[list[float]]


@dataclass
class Progress:
    phase: str = ""  # what the worker is doing, in words
    work: Json = field(default_factory=dict)  # done, total, unit, and maybe rate, epoch, epochs, seconds_left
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

    def apply(self, event: Json) -> None:
        match event["kind"]:
            case "start":
                self.phase, self.active = "", {}
                self.work = {key: value for key, value in self.work.items() if key not in ("rate", "seconds_left")}
                self.facts.pop("ending", None)
            case "phase":
                self.phase = event["text"]
            case "work":
                self.work = event["work"]
            case "facts":
                self.facts.update(event["facts"])
            case "row":
                self._add(event["row"])
            case "best":
                self.best, self.criterion = event["row"], event["criterion"]
            case "rewind":
                for curve in self.curves.values():
                    curve[:] = [point for point in curve if point[0] < event["epoch"]]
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
        self.last_row = row
        for name, value in row.items():
            if name not in ("epoch", "seconds") and isinstance(value, int | float) and math.isfinite(value):
                curve = self.curves.setdefault(name, [])
                curve.append([row["epoch"], value])
                if len(curve) > MOST_POINTS:
                    curve[:] = thin(curve)


def thin(curve: Curve) -> Curve:
    """Keep both ends and the lowest and highest point of each stretch, so that spikes stay visible."""
    first, last = min(x for x, _ in curve), max(x for x, _ in curve)
    stretches: dict[int, list[int]] = {}
    for index, (x, _) in enumerate(curve):
        position = (x - first) / (last - first) if last > first else index / len(curve)
        stretches.setdefault(int(position * THINNED_BINS), []).append(index)
    kept = {0, len(curve) - 1}
    for indices in stretches.values():
        kept.update(extreme(indices, key=lambda index: curve[index][1]) for extreme in (min, max))
    return [curve[index] for index in sorted(kept)]
