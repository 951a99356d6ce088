"""Turn readings into the run's rows: which names are curves, where each point is drawn, and how many are kept."""

import math
import time
from collections import Counter
from itertools import takewhile

from workbench.functions.final_metrics import FoldCounter
from workbench.functions.metric_names import is_metric
from workbench.jobs.captured import PLACES
from workbench.jobs.context import Context
from workbench.jobs.events import history_events
from workbench.jobs.progress import IN_ORDER
from workbench.store.files import Json

MOST_CURVES, MOST_DOUBTED, LONGEST_NAME = 200, 100, 100
FREE_LINES, FREE_REDRAWS = 20_000, 2000  # rows of one metric that are kept however fast they come
GAP_SECONDS = 0.1  # between further rows


class Rows:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.folds = FoldCounter()
        self._sightings: dict[str, tuple[int, float, bool]] = {}  # of a doubted name: count, first value, changed
        self._counts: Counter[str] = Counter()
        self._kept_at: dict[str, float] = {}
        self._held: dict[str, tuple[Json, bool]] = {}  # the latest row that came too soon
        self._steps: dict[str, tuple[int, int, float | None]] = {}  # those of earlier passes, the last, its epoch
        self._last: Json = {}
        self._has_warned = False

    def add(self, metrics: dict[str, float], place: Json, *, is_sure: bool, free: int) -> None:
        """`place` has the `epoch` and the `step`, where they are known. If `is_sure`, every name is a curve."""
        if not (metrics := {name: value for name, value in metrics.items() if self._has_room(name, is_sure)}):
            return
        key, row = next(iter(metrics)), {**place, "seconds": self._context.seconds(), **metrics}
        self._counts[key] += 1
        if self._counts[key] > free and time.monotonic() < self._kept_at.get(key, 0) + GAP_SECONDS:
            self._held[key] = row, is_sure
        else:
            self._held.pop(key, None)
            self._emit(key, row, is_sure)

    def flush(self) -> None:
        """The last value of a metric is always kept."""
        held, self._held = self._held, {}
        for key, (row, is_sure) in held.items():
            self._emit(key, row, is_sure)

    def _has_room(self, name: str, is_sure: bool) -> bool:
        curves = self._context.progress.curves
        if name in curves or name in self._sightings:
            return True
        most_doubted = MOST_DOUBTED * (2 if is_sure or is_metric(name) else 1)
        is_full = len(curves) >= MOST_CURVES or len(self._sightings) >= most_doubted
        return not is_full and len(name) <= LONGEST_NAME and name not in PLACES

    def _emit(self, key: str, row: Json, is_sure: bool) -> None:
        if not self._last and self._context.progress.is_captured:
            self._go_back_to(row)
        names = [name for name in row if name not in PLACES]
        doubted = [name for name in names if not is_sure and self._is_doubted(name, row[name])]
        is_same_place = all(row.get(part) == self._last.get(part) for part in ("epoch", "step"))
        joins = bool(self._last) and is_same_place and self._last.keys().isdisjoint(names)
        self._last, self._kept_at[key] = self._last | row if joins else row, time.monotonic()
        fold = {"fold": self.folds.count} if self.folds.count else {}
        self._context.emit("captured", row=row, joins=joins, doubted=doubted, **self._position(key, row), **fold)
        for name in names:
            if "loss" in name and name not in doubted and not math.isfinite(row[name]) and not self._has_warned:
                where = "".join(f" {part} {row[part]}," for part in ("epoch", "step") if part in row)
                self._has_warned, text = True, f"{f'At{where} ' * bool(where)}{name} became {row[name]}."
                self._context.emit("facts", facts={"warning": f"{text} That does not stop the run."})

    def _is_doubted(self, name: str, value: float) -> bool:
        """A name becomes a curve by coming again, and sooner if it sounds like a metric and its value changes."""
        if name in self._context.progress.curves:
            return False
        count, first, has_changed = self._sightings.get(name, (0, value, False))
        self._sightings[name] = count, _, has_changed = count + 1, first, has_changed or value != first
        return not ((count >= 3 or has_changed) if is_metric(name) else (count >= 3 and has_changed))

    def _position(self, key: str, row: Json) -> Json:
        """Steps that start again in each epoch are counted on."""
        if (step := row.get("step")) is None:
            return {"axis": "epoch", "at": row["epoch"]} if "epoch" in row else {"axis": IN_ORDER, "at": 0}
        earlier, last, epoch = self._steps.get(key, (0, -1, None))
        if step < last or (step == last and row.get("epoch") != epoch):
            earlier += last + (not step)
        self._steps[key] = earlier, step, row.get("epoch")
        return {"axis": "step", "at": earlier + step}

    def _go_back_to(self, row: Json) -> None:
        """A resumed function keeps the rows from before the place at which it takes up again."""
        earlier: list[Json] = []
        for event in history_events(self._context.folder, ("captured", "forget")):
            if event["kind"] == "forget":
                earlier = []
            else:
                earlier.append(event)
        part = "epoch" if "epoch" in row else "step"
        kept = list(takewhile(lambda event: part in row and event["row"].get(part, -1) < row[part], earlier))
        while kept and part not in kept[-1]["row"]:
            kept.pop()
        self._context.emit("forget")
        for event in kept:
            self._context.emit(**event)
            if "step" in (old := event["row"]):
                key = next(name for name in old if name not in PLACES)
                self._steps[key] = event["at"] - old["step"], old["step"], old.get("epoch")
