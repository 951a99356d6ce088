"""Turn captured metrics into a run's rows: which names are curves, where each point is drawn, and how many are kept.

Not every printed number is a metric. So a new name is "doubted", and drawn in no curve, until it has come again.
Rows that start with the same metric form a series, which has its own rate limit and its own count of steps.
Besides its metrics, a row has the columns in PLACES: its epoch, step and seconds.
"""

import math
import time
from collections import Counter
from itertools import takewhile

from workbench.functions.final_metrics import FoldCounter
from workbench.jobs.captured import PLACES
from workbench.jobs.context import Context
from workbench.jobs.events import history_events
from workbench.jobs.metric_names import is_metric
from workbench.jobs.progress import IN_ORDER
from workbench.store.files import Json

MOST_CURVES = 200
MOST_DOUBTED = 100
LONGEST_NAME = 100  # characters
GAP_SECONDS = 0.1  # between the rows of a series, once it is throttled


class Rows:
    """Writes each row as a `captured` event."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.folds = FoldCounter()
        # For each name that was doubted: how often it came, its first value, and whether that has changed.
        self._sightings: dict[str, tuple[int, float, bool]] = {}
        self._last_row: Json = {}
        self._has_warned = False
        self._inherited: int | None = None  # how many rows are from earlier attempts; None until this one has a row

        # By series:
        self._row_counts: Counter[str] = Counter()
        self._emitted_at: dict[str, float] = {}
        self._held_back: dict[str, tuple[Json, bool]] = {}  # the latest row that came too soon, and its `is_sure`
        self._steps: dict[str, tuple[int, int, float | None]] = {}  # steps of earlier epochs, the last step, its epoch

    def add(self, metrics: dict[str, float], counters: Json, *, is_sure: bool, throttle_after: int) -> None:
        """Add a row.

        counters: the `epoch` and the `step`, where they are known.
        is_sure: whether every name is a curve at once.
        throttle_after: how many rows of the series are kept however fast they come.
        """
        metrics = {name: value for name, value in metrics.items() if self._accepts(name, is_sure)}
        if not metrics:
            return
        series = next(iter(metrics))
        if series not in self._row_counts:  # a final metric must come after the last row of training
            self.flush()
        row = {**counters, "seconds": self._context.seconds(), **metrics}
        self._row_counts[series] += 1
        is_throttled = self._row_counts[series] > throttle_after
        if is_throttled and time.monotonic() < self._emitted_at.get(series, 0) + GAP_SECONDS:
            self._held_back[series] = row, is_sure
        else:
            self._held_back.pop(series, None)
            self._emit(series, row, is_sure)

    def flush(self) -> None:
        """Write the rows that were held back, so that the last value of a metric is always kept."""
        held_back = self._held_back
        self._held_back = {}
        for series, (row, is_sure) in held_back.items():
            self._emit(series, row, is_sure)

    def start_fold(self) -> None:
        """Count the rows from now on as those of another fit."""
        self.flush()
        self.folds.count += 1

    def remove(self, names: list[str]) -> None:
        """Take back the values that this attempt has added under these names."""
        if not names:
            return
        self.flush()
        work = self._context.progress.work
        events = self._events_so_far()
        inherited = len(events) if self._inherited is None else self._inherited
        kept = events[:inherited]
        starts_row = False  # the event that began the current row is gone
        for event in events[inherited:]:
            row = {name: value for name, value in event["row"].items() if name not in names}
            starts_row = starts_row or not event["joins"]
            if row.keys() - PLACES:
                kept.append(event | {"row": row, "joins": not starts_row})
                starts_row = False
        self._write_again(kept)
        if work:
            self._context.emit("work", work=work)

        self._last_row = {} if starts_row else {key: value for key, value in self._last_row.items() if key not in names}
        for name in names:
            self._sightings.pop(name, None)
            self._steps.pop(name, None)
            self._row_counts.pop(name, None)

    def rename(self, names: dict[str, str]) -> None:
        """Move the values that this attempt has added under each of these names to its new name."""
        if not names or self._inherited is None:
            return
        self.flush()
        work = self._context.progress.work
        events = self._events_so_far()
        for event in events[self._inherited :]:
            event["row"] = {names.get(name, name): value for name, value in event["row"].items()}
            event["doubted"] = [names.get(name, name) for name in event["doubted"]]
        self._write_again(events)
        if work:
            self._context.emit("work", work=work)

        self._last_row = {names.get(name, name): value for name, value in self._last_row.items()}
        by_name: tuple[Json, ...] = self._sightings, self._steps, self._row_counts
        for state in by_name:
            for name in names.keys() & state.keys():
                state[names[name]] = state.pop(name)

    def _accepts(self, name: str, is_sure: bool) -> bool:
        """Accept a known name always, and a new one while the run has room for it."""
        curves = self._context.progress.curves
        if name in curves or name in self._sightings:
            return True
        most_doubted = MOST_DOUBTED * (2 if is_sure or is_metric(name) else 1)
        is_full = len(curves) >= MOST_CURVES or len(self._sightings) >= most_doubted
        return not is_full and len(name) <= LONGEST_NAME and name not in PLACES

    def _emit(self, series: str, row: Json, is_sure: bool) -> None:
        if self._inherited is None:
            is_resumed = self._context.progress.is_captured
            self._inherited = self._rewind_to(row) if is_resumed else 0
        names = [name for name in row if name not in PLACES]
        doubted = [name for name in names if not is_sure and self._is_still_doubted(name, row[name])]

        # Other metrics at the same epoch and step belong in the same row of the history.
        counters = ("step",) if "step" in row and "epoch" not in self._last_row else ("epoch", "step")
        has_same_counters = all(row.get(counter) == self._last_row.get(counter) for counter in counters)
        joins = bool(self._last_row) and has_same_counters and self._last_row.keys().isdisjoint(names)
        self._last_row = self._last_row | row if joins else row
        self._emitted_at[series] = time.monotonic()

        fold = {"fold": self.folds.count} if self.folds.count else {}
        self._context.emit("captured", row=row, joins=joins, doubted=doubted, **self._position(series, row), **fold)
        for name in names:
            if "loss" in name and name not in doubted and not math.isfinite(row[name]):
                self._warn_of_divergence(name, row)

    def _warn_of_divergence(self, name: str, row: Json) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        text = f"{name} became {row[name]}. That does not stop the run."
        counters = [f"{counter} {row[counter]}" for counter in ("epoch", "step") if counter in row]
        if counters:
            text = f"At {', '.join(counters)}, {text}"
        self._context.emit("facts", facts={"warning": text})

    def _is_still_doubted(self, name: str, value: float) -> bool:
        """Count this sighting of a name, and return False if the name is a curve now.

        It must have come three times, and its value must have changed. If it sounds like a metric, either is enough.
        """
        if name in self._context.progress.curves:
            return False
        count, first_value, has_changed = self._sightings.get(name, (0, value, False))
        count += 1
        has_changed = has_changed or value != first_value
        self._sightings[name] = count, first_value, has_changed
        if is_metric(name):
            return count < 3 and not has_changed
        return count < 3 or not has_changed

    def _position(self, series: str, row: Json) -> Json:
        """Return the row's x axis and its place on it. Steps that start again in each epoch are added up."""
        step = row.get("step")
        if step is None:
            return {"axis": "epoch", "at": row["epoch"]} if "epoch" in row else {"axis": IN_ORDER, "at": 0}
        earlier_steps, last_step, last_epoch = self._steps.get(series, (0, -1, None))
        has_restarted = step < last_step or (step == last_step and row.get("epoch") != last_epoch)
        if has_restarted:
            earlier_steps += last_step
            if step == 0:  # the steps count from 0, so the epoch had one more
                earlier_steps += 1
        self._steps[series] = earlier_steps, step, row.get("epoch")
        return {"axis": "step", "at": earlier_steps + step}

    def _events_so_far(self) -> list[Json]:
        """Return the `captured` events that make up the history now."""
        events: list[Json] = []
        for event in history_events(self._context.folder, ("captured", "forget")):
            if event["kind"] == "forget":
                events = []
            else:
                events.append(event)
        return events

    def _write_again(self, events: list[Json]) -> None:
        """Replace the whole history with these events."""
        self._context.emit("forget")
        for event in events:
            self._context.emit(**event)

    def _rewind_to(self, row: Json) -> int:
        """Keep only the earlier attempts' rows before `row`, where the function has resumed. Return their number."""
        earlier = self._events_so_far()
        counter = "epoch" if "epoch" in row else "step"
        kept: list[Json] = []
        if counter in row:
            kept = list(takewhile(lambda event: event["row"].get(counter, -1) < row[counter], earlier))
        while kept and counter not in kept[-1]["row"]:
            kept.pop()

        self._write_again(kept)
        for event in kept:
            old_row = event["row"]
            if "step" in old_row:
                series = next(name for name in old_row if name not in PLACES)
                self._steps[series] = event["at"] - old_row["step"], old_row["step"], old_row.get("epoch")
        return len(kept)
