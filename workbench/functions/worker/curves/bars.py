"""Record metrics and progress from tqdm's bars, with the exact values that a bar would round.

A bar shows text in two parts: its description, on the left, and its postfix, on the right. Bars are ignored while
`recorder.is_hooked`, since a framework's callback then gives the same metrics.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

import wrapt

from workbench.functions.worker.curves.lines import Reading, last_split_in, read_line
from workbench.functions.worker.curves.log_patterns import HAS_SPLIT
from workbench.functions.worker.curves.recorder import Recorder, flush, metrics_in, numbers_in, with_recorder
from workbench.functions.worker.curves.streams import parsing_paused

EPOCH_WORD = re.compile(r"(?i)\bepochs?\b")

_open_bars: "WeakValueDictionary[int, Any]" = WeakValueDictionary()  # by id, the outermost first
_read_text = lru_cache(16)(read_line)


@dataclass
class Notes:
    """What we remember about one bar. It is stored on the bar."""

    turn: int | None = None  # the current iteration of a loop over the bar, whose own count lags between redraws
    postfix: object = None  # the postfix whose exact values are already recorded
    shown: dict[str, dict[str, float]] = field(default_factory=dict)  # the last metrics, by "title" or "postfix"


def watch(module: ModuleType) -> None:
    """Wrap the methods of tqdm's bars. `module` is `tqdm.std`."""
    wrappers: dict[str, Any] = {"__iter__": _iterate, "set_postfix": _set_postfix, "display": _display, "close": _close}
    for name, wrapper in wrappers.items():
        wrapt.wrap_function_wrapper(module.tqdm, name, wrapper)
    module.tqdm.moveto = lambda bar, _: bar.fp.write("\r")  # a log has no cursor, so nested bars share a line


def draw_as_text(module: ModuleType) -> None:
    """Replace the widgets of `module`, which is `tqdm.notebook`, with text bars: a worker has no browser."""
    from tqdm.std import tqdm

    vars(module).update(tqdm=tqdm, tqdm_notebook=tqdm)


def _notes(bar: Any) -> Notes:
    return vars(bar).setdefault("_workbench", Notes())


def _iterate(original: Any, bar: Any, *_: object) -> Iterator[Any]:
    notes = _notes(bar)
    for iteration, item in enumerate(original(), int(bar.n) + 1):
        notes.turn = iteration
        yield item


def _set_postfix(original: Any, bar: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    def call(ordered_dict: Any = None, refresh: bool = True, **values: Any) -> None:  # tqdm's own signature
        values = {**dict(ordered_dict or {}), **values}
        original(values, refresh=False)
        _notes(bar).postfix = bar.postfix
        _record_postfix_values(bar, values)
        if refresh:
            bar.refresh()

    call(*args, **kwargs)


def _display(original: Any, bar: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _record_redraw(bar)
    with parsing_paused():
        return original(*args, **kwargs)


def _close(original: Any, bar: Any, *_: object) -> None:
    with parsing_paused():
        original()
    if _open_bars.pop(id(bar), None) is not None:
        _record_closing()
        flush()


@with_recorder
def _record_closing(recorder: Recorder) -> None:
    recorder.has_bar = bool(_open_bars)


@with_recorder
def _record_postfix_values(recorder: Recorder, bar: Any, values: Mapping[Any, Any]) -> None:
    epoch = next((int(number) for name, number in numbers_in(values).items() if name.lower() == "epoch"), None)
    _record_metrics(recorder, bar, "postfix", Reading(metrics_in(values), epoch))


@with_recorder
def _record_redraw(recorder: Recorder, bar: Any) -> None:
    """Record the metrics in the bar's text. The outermost bar that has a total also gives the run's progress."""
    if recorder.is_hooked:
        return
    _open_bars.setdefault(id(bar), bar)
    _record_metrics(recorder, bar, "title", _read_text(_description(bar)))
    if isinstance(bar.postfix, str) and bar.postfix != _notes(bar).postfix:
        _record_metrics(recorder, bar, "postfix", _read_text(bar.postfix))
    if bar.total and bar is next(other for other in _open_bars.values() if other.total):
        recorder.has_bar = True
        recorder.advance_bar(float(bar.n), float(bar.total), _unit(bar))


def _record_metrics(recorder: Recorder, bar: Any, part: str, reading: Reading) -> None:
    """Record what one part of the bar shows. Metrics that it showed last time too are left out."""
    if recorder.is_hooked:
        return
    notes = _notes(bar)
    is_unchanged = repr(reading.metrics) == repr(notes.shown.get(part))  # as text, so that NaN equals NaN
    metrics = {} if is_unchanged else reading.metrics
    notes.shown[part] = reading.metrics

    description = _description(bar)
    split = last_split_in(description)
    if split and not split.startswith("train") and not _read_text(description).metrics:
        # On a bar called "val", `loss` means `val_loss`.
        metrics = {name if HAS_SPLIT.search(name) else f"{split}_{name}": value for name, value in metrics.items()}

    counters = _counters(bar)
    epoch = counters.epoch if reading.epoch is None else reading.epoch
    recorder.add_from_bar(replace(counters, metrics=metrics, epoch=epoch))


def _counters(bar: Any) -> Reading:
    """Return the epoch and step that the bar is at. A bar over steps may get its epoch from a bar around it."""
    if _counts_epochs(bar):
        return Reading(epoch=_iteration(bar) or None)
    counters = Reading(step=_iteration(bar), steps=int(bar.total) if bar.total else None)
    for candidate in (bar, *reversed(list(_open_bars.values()))):
        described = _read_text(_description(candidate))
        if described.epoch is not None:
            return replace(counters, epoch=described.epoch, epochs=described.epochs)
        if _counts_epochs(candidate):
            return replace(counters, epoch=_iteration(candidate) or None)
    return counters


def _description(bar: Any) -> str:
    return str(getattr(bar, "desc", "") or "")[:500]  # a disabled bar has none


def _iteration(bar: Any) -> int:
    return _notes(bar).turn or int(bar.n)


def _unit(bar: Any) -> str:
    if _counts_epochs(bar):
        return "epochs"
    return "steps" if bar.unit == "it" else str(bar.unit)


def _counts_epochs(bar: Any) -> bool:
    """Tell a bar over epochs, such as "Epochs", from one over the steps of an epoch, such as "Epoch 3"."""
    description = _description(bar)
    mentions_epochs = bool(EPOCH_WORD.search(f"{description} {getattr(bar, 'unit', '')}"))
    return mentions_epochs and _read_text(description).epoch is None
