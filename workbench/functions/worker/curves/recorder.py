"""Follow a function's loop from what its lines, bars and hooks say: which epoch it is in, and how far it has come."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, wraps
from typing import Any, Concatenate, ParamSpec

from workbench.functions.metric_names import as_column, is_metric
from workbench.functions.worker.curves.backlog import Backlog
from workbench.functions.worker.curves.lines import Reading, is_wanted
from workbench.functions.worker.curves.rows import FREE_LINES, FREE_REDRAWS, Rows
from workbench.jobs.context import WORK_EVENT_SECONDS, Context

P = ParamSpec("P")


class Recorder:
    def __init__(self, context: Context) -> None:
        self._context, self.rows = context, Rows(context)
        self.is_hooked = False  # a framework is training, and its bars only repeat what its hook gives
        self.has_bar = False  # one that tells the progress
        self._hooked_names: set[str] = set()
        self._epoch: float | None = None
        self._first_epoch: float | None = None
        self._epochs: int | None = None
        self._is_open = False  # the epoch was announced, and has not been summed up
        self._leading: set[str] = set()  # names that are printed ahead of the line that names their epoch
        self._work_at = 0.0

    def printed(self, reading: Reading, *, is_redraw: bool) -> None:
        metrics = {name: value for name, value in reading.metrics.items() if name not in self._hooked_names}
        if reading.is_keras:
            if not self._is_open:  # an evaluation or a prediction, which is part of no epoch
                return
            if is_redraw:
                metrics = {}
            else:
                reading = Reading(metrics, self._epoch, ends_epoch=True)
        if not self.is_hooked:
            self._follow(reading)
            if not self._epochs and not self.has_bar and reading.step is not None and reading.steps and metrics:
                self.advance(reading.step, reading.steps, "steps")
        is_in_first_epoch = self._epoch is not None and self._epoch == self._first_epoch
        is_sure = (reading.is_counted or is_in_first_epoch) and any(map(is_metric, metrics))
        free = FREE_REDRAWS if is_redraw else FREE_LINES
        self.rows.add(metrics, self._place(reading, metrics), is_sure=is_sure, free=free)

    def drawn(self, reading: Reading) -> None:
        """What a bar shows."""
        self._follow(reading)
        self.rows.add(reading.metrics, self._place(reading, reading.metrics), is_sure=True, free=FREE_REDRAWS)

    def logged(self, metrics: dict[str, float], *, is_sure: bool = True, **place: float | None) -> None:
        """What a framework's hook gives."""
        self._hooked_names |= set(map(as_column, metrics))
        known = {part: value for part, value in place.items() if value is not None}
        self.rows.add(metrics, known, is_sure=is_sure, free=FREE_REDRAWS)

    def advance_bar(self, done: float, total: float, unit: str) -> None:
        if not self._epochs:
            self.advance(done, total, unit)

    def advance(self, done: float, total: float, unit: str, **more: object) -> None:
        if (now := time.monotonic()) >= self._work_at + WORK_EVENT_SECONDS or (
            done >= total and self._context.progress.work.get("done") != done
        ):
            self._work_at = now
            self._context.advance(min(done, total), total, unit, **more)

    def _follow(self, reading: Reading) -> None:
        if reading.epoch is not None:
            self._first_epoch = reading.epoch if self._first_epoch is None else self._first_epoch
            self._epoch, self._epochs = reading.epoch, reading.epochs or self._epochs
            self._is_open = not reading.ends_epoch
        if self._epochs and self._epoch is not None and (reading.epoch is not None or self._is_open):
            number = min(self._epoch + (self._first_epoch == 0), self._epochs)
            share = min(1, reading.step / reading.steps) if reading.step and reading.steps else 0
            done = number - 1 + (share if self._is_open else 1)
            work = self._context.progress.work
            if work.get("epoch") != number or done > work["done"]:  # a validation's bar starts from 0 again
                self.advance(done, self._epochs, "epochs", epoch=number, epochs=self._epochs)

    def _place(self, reading: Reading, metrics: dict[str, float]) -> dict[str, float]:
        epoch = reading.epoch
        if epoch is None and self._epoch is None and len(self._leading) < 1000:
            self._leading |= metrics.keys()
        elif epoch is None and (self._is_open or (reading.step is None and self._leading.isdisjoint(metrics))):
            epoch = self._epoch
        return {part: value for part, value in (("epoch", epoch), ("step", reading.step)) if value is not None}


def is_listening() -> bool:
    """True in a function's worker, until the function calls `wb.report`."""
    context = Context.of_this_process()
    return bool(
        context and not context.has_reported and (context.progress.is_captured or not context.progress.last_row)
    )


def recording(action: Callable[Concatenate[Recorder, P], None]) -> Callable[P, None]:
    """Do this only while `is_listening`. It never raises into the user's code."""

    @wraps(action)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        if context := Context.of_this_process():
            with context.lock, suppress(Exception):
                if is_listening():
                    recorder = _recorder(context)
                    while backlog.items:
                        with suppress(Exception):
                            backlog.items.popleft()(recorder)
                    action(recorder, *args, **kwargs)

    return guarded


@recording
def flush(recorder: Recorder) -> None:
    recorder.rows.flush()


def numbers_in(values: Mapping[Any, Any]) -> dict[str, float]:
    """Those of the values that are one number, or the text of one."""
    found = {}
    for name, value in values.items():
        with suppress(TypeError, ValueError, RuntimeError):
            if not isinstance(value, bool) and math.prod(getattr(value, "shape", ())) == 1:
                number = value.item() if hasattr(value, "item") else value
                found[str(name)] = float(number.removesuffix("%") if isinstance(number, str) else number)
    return found


def metrics_in(values: Mapping[Any, Any]) -> dict[str, float]:
    return {name: value for name, value in numbers_in(values).items() if is_wanted(name.lower())}


_recorder = cache(Recorder)
backlog = Backlog[Callable[[Recorder], None]](recording(lambda _: None))  # it comes ahead of whatever else is recorded
