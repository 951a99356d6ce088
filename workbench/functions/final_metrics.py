"""Sum up the history of a user's own code: the metrics of its best and last epochs, and each metric's last value.

    events on disk -> HistoryReader -> Tally -> FinalMetrics -> the table of runs, and the ranking of a sweep

Curves are downsampled, so they cannot say what one metric was when another was at its best. This reads the rows
themselves, each only once in a process. A fold is one of several separate fits in a run, as in cross-validation.
"""

import math
import threading
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from workbench.jobs.captured import PLACES
from workbench.jobs.events import read_events
from workbench.jobs.folder import JobFolder
from workbench.jobs.metric_names import FOLD_WORDS, is_result, validation_direction
from workbench.store.files import Json, retrying

Metrics = dict[str, float]


@dataclass(frozen=True)
class FinalMetrics:
    last_epoch: Metrics
    best_epochs: dict[str, Metrics]  # for each validation metric, all the metrics of the epoch in which it was best
    last_values: Metrics  # each metric's latest value, from whichever epoch
    after_training: Metrics  # given just once, after the last validation
    in_several_folds: frozenset[str]  # names that have values in several numbered folds
    restarts: Counter[str]  # how often each name's epochs began again


class FoldCounter:
    """Counts how often the number of a fold has changed. A seed or a fold that is named only once changes nothing."""

    def __init__(self) -> None:
        self.count = 0
        self._last_numbers: dict[str, float] = {}

    def see(self, word: str, number: float) -> None:
        """Take note of a mention such as "fold 2" or "seed 0"."""
        if self._last_numbers.get(word, number) != number:
            self.count += 1
        self._last_numbers[word] = number


@dataclass
class Tally:
    """Takes a run's rows in order, gathers them into epochs, and keeps what FinalMetrics needs."""

    epoch: float | None = None
    current: Metrics = field(default_factory=dict)  # the metrics of that epoch so far
    best_epochs: dict[str, Metrics] = field(default_factory=dict)
    last_values: Metrics = field(default_factory=dict)
    after_training: Metrics = field(default_factory=dict)
    last_validated_epoch: float | None = None  # that of the latest row with a validation metric
    folds: FoldCounter = field(default_factory=FoldCounter)
    last_seen_at: dict[str, tuple[int, float | None]] = field(default_factory=dict)  # each name's fold and epoch
    in_several_folds: set[str] = field(default_factory=set)
    restarts: Counter[str] = field(default_factory=Counter)

    def add_reported(self, row: Json) -> None:
        """Add a row from `wb.report`."""
        for word in FOLD_WORDS:
            if isinstance(row.get(word), int):
                self.folds.see(word, row[word])
        metrics = _metrics_in(row)
        epoch = row["epoch"]
        self._update_after_training(metrics, epoch)
        # `report` numbers its calls when it is given no epoch, so another number alone does not start another epoch.
        is_new_epoch = epoch != self.epoch and self._repeats_a_name(metrics)
        self._add(metrics, epoch, self.folds.count, is_new_epoch=is_new_epoch)

    def add_printed(self, row: Json, fold: int, doubted: list[str]) -> None:
        """Add a row that was captured from the run's output. The `doubted` names have no curve so far."""
        metrics = _metrics_in(row)
        epoch = row.get("epoch")
        self._update_after_printed_training(row, doubted)
        if epoch is not None and self.epoch is not None:
            is_new_epoch = epoch != self.epoch
        else:
            is_new_epoch = self._repeats_a_name(metrics)
        self._add(metrics, epoch, fold, is_new_epoch=is_new_epoch)

    def final_metrics(self) -> FinalMetrics:
        """Return a snapshot, as if the run ended here."""
        return FinalMetrics(
            last_epoch=dict(self.current),
            best_epochs=self.best_epochs | {name: dict(self.current) for name in self._improved()},
            last_values=dict(self.last_values),
            after_training=dict(self.after_training),
            in_several_folds=frozenset(self.in_several_folds),
            restarts=self.restarts.copy(),
        )

    def _update_after_training(self, metrics: Metrics, epoch: float) -> None:
        if any(map(validation_direction, metrics)):
            self.after_training = {}
            self.last_validated_epoch = epoch
        elif epoch != self.last_validated_epoch:
            for name, value in metrics.items():
                if name in self.last_values:
                    self.after_training.pop(name, None)
                else:
                    self.after_training[name] = value

    def _update_after_printed_training(self, row: Json, doubted: list[str]) -> None:
        """Keep the metrics that are new in this row, until a curve goes on. Those of a named epoch stay with it."""
        metrics = _metrics_in(row)
        if any(name in self.last_values and name not in doubted for name in metrics):
            self.after_training = {}
            return
        is_of_an_epoch = "epoch" in row and "step" not in row
        for name, value in metrics.items():
            if name not in self.last_values and is_result(name) and (name in doubted or not is_of_an_epoch):
                self.after_training[name] = value

    def _add(self, metrics: Metrics, epoch: float | None, fold: int, *, is_new_epoch: bool) -> None:
        if is_new_epoch:
            self.best_epochs |= dict.fromkeys(self._improved(), self.current)
            self.current = {}
            self.epoch = None
        if epoch is not None:
            self.epoch = epoch
        self.current |= metrics
        self.last_values |= metrics
        for name in metrics:
            last_fold, last_epoch = self.last_seen_at.get(name, (fold, epoch))
            self.last_seen_at[name] = fold, epoch
            if fold != last_fold:
                self.in_several_folds.add(name)
            if epoch is not None and last_epoch is not None and epoch < last_epoch:
                self.restarts[name] += 1

    def _repeats_a_name(self, metrics: Metrics) -> bool:
        return not self.current.keys().isdisjoint(metrics)

    def _improved(self) -> list[str]:
        """Return the validation metrics that are better in the current epoch than in any before."""
        improved = []
        for name, value in self.current.items():
            sign = validation_direction(name)
            if sign and math.isfinite(value):
                best = self.best_epochs.get(name)
                if best is None or sign * value > sign * best[name]:
                    improved.append(name)
        return improved


def _metrics_in(row: Json) -> Metrics:
    """Return the row's numbers, except its epoch, step and seconds."""
    return {name: float(value) for name, value in row.items() if name not in PLACES and isinstance(value, int | float)}


class HistoryReader:
    """Keeps the tally of one run up to date, by reading only its new events."""

    def __init__(self, path: Path) -> None:
        self._folder = JobFolder(path)
        self._lock = threading.Lock()
        self._rewinds: dict[int, float] = {}  # by attempt, the epoch from which it replaced the earlier attempts' rows
        self._tally = Tally()
        self._offsets: dict[int, int] = {}  # by attempt, how far its events have been read

    def final_metrics(self) -> FinalMetrics:
        with self._lock:
            while not retrying(self._catch_up):
                self._tally = Tally()
                self._offsets = {}
            return self._tally.final_metrics()

    def _catch_up(self) -> bool:
        """Read the new events. Return False if a resumed attempt has replaced rows that are counted already."""
        for attempt in self._folder.attempts():
            number = attempt.number
            later_rewinds = [epoch for other, epoch in self._rewinds.items() if other > number]
            replaced_from = min(later_rewinds, default=math.inf)
            for events, offset in read_events(attempt.events, self._offsets.get(number, 0)):
                for event in events:
                    match event["kind"]:
                        case "row" if event["row"]["epoch"] < replaced_from:
                            self._tally.add_reported(event["row"])
                        case "captured":
                            self._tally.add_printed(event["row"], event.get("fold", 0), event.get("doubted", []))
                        case "forget":  # the rows captured so far are discarded
                            self._tally = Tally()
                        case "rewind" if number not in self._rewinds:
                            self._rewinds[number] = event["epoch"]
                            return False
                self._offsets[number] = offset
        return True


_reader_of = lru_cache(4096)(HistoryReader)


def final_metrics_of(run_folder: Path) -> FinalMetrics:
    return _reader_of(run_folder).final_metrics()
