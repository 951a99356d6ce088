"""Follow a training loop through its printed lines, progress bars, framework hooks and loggers.

The recorder works out which epoch each metric belongs to, and how far training has come. A row's counters are its epoch
and step. With `is_sure`, a new name becomes a curve at once; otherwise it must first come again.
"""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec

from workbench.functions.worker.curves.backlog import Backlog
from workbench.functions.worker.curves.duplicates import Duplicates
from workbench.functions.worker.curves.lines import Reading, could_be_metric
from workbench.functions.worker.curves.rows import Rows
from workbench.functions.worker.curves.tags import Tags
from workbench.jobs.context import WORK_EVENT_SECONDS, Context
from workbench.jobs.metric_names import is_metric

P = ParamSpec("P")

# How many rows of one metric are kept before a rate limit applies: from printed lines, and from bars and hooks.
UNTHROTTLED_LINES = 20_000
UNTHROTTLED_REDRAWS = 2000
MOST_EARLY_NAMES = 1000


class Recorder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.rows = Rows(context)
        self.is_hooked = False  # a framework is training, and its bars only repeat what its hook gives
        self.has_bar = False  # a progress bar is open, and the run's progress comes from it
        self._duplicates = Duplicates()
        self._tags = Tags()
        self._first_logged: dict[str, tuple[float, dict[str, float]]] = {}  # held back, with its counters; see `_log`
        self._last_bare_count: tuple[int, int] | None = None  # the step and total of the last line with no metric
        self._epoch: float | None = None
        self._first_epoch: float | None = None
        self._epochs: int | None = None  # the total
        self._is_in_epoch = False  # the epoch was announced, and has not been summed up
        self._early_names: set[str] = set()  # these are printed before the line that names their epoch
        self._advanced_at = 0.0

    def add_printed(self, reading: Reading, *, is_redraw: bool) -> None:
        """Record a printed line. A redraw is one that ends in a carriage return."""
        metrics = reading.metrics
        if reading.is_keras:
            if not self._is_in_epoch:  # an evaluation or a prediction, which is part of no epoch
                return
            if is_redraw:
                metrics = {}
            else:
                reading = Reading(metrics, self._epoch, ends_epoch=True)
        if not self.is_hooked:
            self._follow_epochs(reading)
            self._follow_steps(reading)
        metrics, renamed = self._tags.tell_apart(metrics, reading)
        self.rows.rename({old: new for old, new in renamed.items() if not self._duplicates.is_logged(old)})
        self._early_names |= {new for old, new in renamed.items() if old in self._early_names}
        metrics = self._not_logged(metrics)
        is_in_first_epoch = self._epoch is not None and self._epoch == self._first_epoch
        is_sure = (reading.has_counter or is_in_first_epoch) and any(map(is_metric, metrics))
        throttle_after = UNTHROTTLED_REDRAWS if is_redraw else UNTHROTTLED_LINES
        self.rows.add(metrics, self._counters(reading, metrics), is_sure=is_sure, throttle_after=throttle_after)

    def add_from_bar(self, reading: Reading) -> None:
        """Record what a progress bar shows."""
        self._follow_epochs(reading)
        metrics = self._not_logged(reading.metrics)
        self.rows.add(metrics, self._counters(reading, metrics), is_sure=True, throttle_after=UNTHROTTLED_REDRAWS)

    def add_logged(self, metrics: dict[str, float], *, is_sure: bool = True, **counters: float | None) -> None:
        """Record what a framework's hook gives."""
        self._log("framework", metrics, counters, is_sure=is_sure)

    def add_from_logger(
        self, library: str, metrics: dict[str, float], *, step: float | None, epoch: float | None = None
    ) -> None:
        """Record what the user's code gave to a logger. With only a step, it belongs to the epoch that was printed."""
        if epoch is None and step is not None:
            epoch = self._counters(Reading(), metrics).get("epoch")
        self._log(library, metrics, {"epoch": epoch, "step": step}, is_sure=True)

    def advance_bar(self, done: float, total: float, unit: str) -> None:
        """Report a bar's progress as the run's, unless the number of epochs is known."""
        if not self._epochs:
            self.advance(done, total, unit)

    def advance(self, done: float, total: float, unit: str, **details: object) -> None:
        """Report the run's progress. Calls that follow each other closely are dropped, except at the end."""
        now = time.monotonic()
        is_due = now >= self._advanced_at + WORK_EVENT_SECONDS
        has_just_finished = done >= total and self._context.progress.work.get("done") != done
        if is_due or has_just_finished:
            self._advanced_at = now
            self._context.advance(min(done, total), total, unit, **details)

    def _log(
        self, source: str, metrics: dict[str, float], counters: Mapping[str, float | None], *, is_sure: bool
    ) -> None:
        """Add logged metrics. One replaces a printed curve only with its second value, as the first may be the last."""
        known = {name: value for name, value in counters.items() if value is not None and math.isfinite(value)}
        metrics = dict(metrics)
        first_values = []
        for name in list(metrics):
            if name in self._first_logged:
                first_values.append((name, *self._first_logged.pop(name)))
            elif self._duplicates.is_printed_curve(name):
                self._first_logged[name] = metrics.pop(name), known
        metrics = self._duplicates.keep_logged(source, metrics)
        self.rows.remove(self._duplicates.take_replaced())
        for name, value, first_counters in first_values:
            if name in metrics:
                self.rows.add({name: value}, first_counters, is_sure=is_sure, throttle_after=UNTHROTTLED_REDRAWS)
        self.rows.add(metrics, known, is_sure=is_sure, throttle_after=UNTHROTTLED_REDRAWS)

    def _not_logged(self, printed: dict[str, float]) -> dict[str, float]:
        """Return the printed metrics that are not logged too, and remove the earlier rows of those that are."""
        metrics = self._duplicates.keep_printed(printed)
        self.rows.remove(self._duplicates.take_replaced())
        return metrics

    def _follow_steps(self, reading: Reading) -> None:
        """Report progress in steps, if nothing else gives it. Lines with no metric must first be seen to count up."""
        if self._epochs or self.has_bar or reading.step is None or not reading.steps:
            return
        if reading.metrics:
            self.advance(reading.step, reading.steps, "steps")
            return
        last_step, last_total = self._last_bare_count or (0, 0)
        self._last_bare_count = reading.step, reading.steps
        if reading.steps == last_total and last_step < reading.step <= reading.steps:
            self.advance(reading.step, reading.steps, "steps")

    def _follow_epochs(self, reading: Reading) -> None:
        """Update the current epoch, and report progress in epochs if their total is known."""
        if reading.epoch is not None:
            if self._first_epoch is None:
                self._first_epoch = reading.epoch
            self._epoch = reading.epoch
            self._epochs = reading.epochs or self._epochs
            self._is_in_epoch = not reading.ends_epoch
        elif not self._is_in_epoch:
            return
        if not self._epochs or self._epoch is None:
            return

        counted_from_one = self._epoch + 1 if self._first_epoch == 0 else self._epoch
        epoch = min(counted_from_one, self._epochs)
        share_of_steps = min(1, reading.step / reading.steps) if reading.step and reading.steps else 0
        done = epoch - 1 + (share_of_steps if self._is_in_epoch else 1)
        work = self._context.progress.work
        if work.get("epoch") != epoch or done > work["done"]:  # a validation's bar starts from 0 again
            self.advance(done, self._epochs, "epochs", epoch=epoch, epochs=self._epochs)

    def _counters(self, reading: Reading, metrics: dict[str, float]) -> dict[str, float]:
        """Return the epoch and step of a row. A line that names no epoch may belong to the current one."""
        epoch = reading.epoch
        if epoch is None:
            if self._epoch is None and len(self._early_names) < MOST_EARLY_NAMES:
                self._early_names |= metrics.keys()
            elif self._is_in_epoch or (reading.step is None and self._early_names.isdisjoint(metrics)):
                epoch = self._epoch
        counters = {}
        if epoch is not None:
            counters["epoch"] = epoch
        if reading.step is not None:
            counters["step"] = reading.step
        return counters


def is_listening() -> bool:
    """Return True in a function's worker, until the function calls `wb.report`."""
    context = Context.of_this_process()
    if not context or context.has_reported:
        return False
    return bool(context.progress.is_captured or not context.progress.last_row)  # an earlier attempt may have reported


def with_recorder(action: Callable[Concatenate[Recorder, P], None]) -> Callable[P, None]:
    """Decorate a function so that it gets the worker's recorder as its first argument.

    It then runs only while `is_listening`, after the lines in the backlog, and never raises into the user's code.
    """

    @wraps(action)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        if context := Context.of_this_process():
            with context.lock, suppress(Exception):
                if is_listening():
                    recorder = _recorder_of(context)
                    while backlog.items:
                        with suppress(Exception):
                            parse_lines = backlog.items.popleft()
                            parse_lines(recorder)
                    action(recorder, *args, **kwargs)

    return guarded


@with_recorder
def flush(recorder: Recorder) -> None:
    """Write the rows that were held back because they came too fast."""
    recorder.rows.flush()


@with_recorder
def set_hooked(recorder: Recorder, is_hooked: bool) -> None:
    """Say whether a framework whose hook we have is training now."""
    recorder.is_hooked = is_hooked


@with_recorder
def _drain_backlog(recorder: Recorder) -> None:
    """Do nothing more than the decorator does, which is to parse the lines in the backlog."""


def numbers_in(values: Mapping[Any, Any]) -> dict[str, float]:
    """Return, as floats, the values that are a single number or the text of one."""
    numbers = {}
    for name, value in values.items():
        with suppress(TypeError, ValueError, RuntimeError):
            if not isinstance(value, bool) and math.prod(getattr(value, "shape", ())) == 1:
                number = value.item() if hasattr(value, "item") else value
                numbers[str(name)] = float(number.removesuffix("%") if isinstance(number, str) else number)
    return numbers


def metrics_in(values: Mapping[Any, Any]) -> dict[str, float]:
    """Return the numbers among the values, without times, sizes and the like."""
    return {name: value for name, value in numbers_in(values).items() if could_be_metric(name.lower())}


_recorder_of = cache(Recorder)  # one for each context
backlog = Backlog[Callable[[Recorder], None]](_drain_backlog)  # printed text that waits to be parsed
