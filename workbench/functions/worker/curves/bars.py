"""Take rows and progress from tqdm's bars, with the exact values that a bar would round."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

import wrapt

from workbench.functions.worker.curves.lines import HAS_SPLIT, Reading, read_line, split_in
from workbench.functions.worker.curves.recorder import Recorder, flush, metrics_in, numbers_in, recording
from workbench.functions.worker.curves.streams import unread

OF_EPOCHS = re.compile(r"(?i)\bepochs?\b")

_open: "WeakValueDictionary[int, Any]" = WeakValueDictionary()  # the outermost first
_read_text = lru_cache(16)(read_line)


@dataclass
class Notes:
    """What we know of one bar."""

    turn: int | None = None  # of a loop over it. Its own count lags between redraws
    postfix: object = None  # the text whose values have been taken
    shown: dict[str, dict[str, float]] = field(default_factory=dict)  # the last metrics, by where they stood


def watch(module: ModuleType) -> None:
    """Given `tqdm.std`."""
    wrappers: dict[str, Any] = {"__iter__": _iterate, "set_postfix": _set_postfix, "display": _display, "close": _close}
    for name, wrapper in wrappers.items():
        wrapt.wrap_function_wrapper(module.tqdm, name, wrapper)
    module.tqdm.moveto = lambda bar, _: bar.fp.write("\r")  # a log has no cursor, so nested bars share a line


def draw_as_text(module: ModuleType) -> None:
    """Given `tqdm.notebook`, whose widgets have no browser here."""
    from tqdm.std import tqdm

    vars(module).update(tqdm=tqdm, tqdm_notebook=tqdm)


def _notes(bar: Any) -> Notes:
    return vars(bar).setdefault("_workbench", Notes())


def _iterate(original: Any, bar: Any, *_: object) -> Iterator[Any]:
    notes = _notes(bar)
    for notes.turn, item in enumerate(original(), int(bar.n) + 1):
        yield item


def _set_postfix(original: Any, bar: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    def call(ordered_dict: Any = None, refresh: bool = True, **values: Any) -> None:
        values = {**dict(ordered_dict or {}), **values}
        original(values, refresh=False)
        _notes(bar).postfix = bar.postfix
        _take_values(bar, values)
        if refresh:
            bar.refresh()

    call(*args, **kwargs)


def _display(original: Any, bar: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    _take_texts(bar)
    with unread():
        return original(*args, **kwargs)


def _close(original: Any, bar: Any, *_: object) -> None:
    with unread():
        original()
    if _open.pop(id(bar), None) is not None:
        _closed()
        flush()


@recording
def _closed(recorder: Recorder) -> None:
    recorder.has_bar = bool(_open)


@recording
def _take_values(recorder: Recorder, bar: Any, values: Mapping[Any, Any]) -> None:
    epoch = next((int(number) for name, number in numbers_in(values).items() if name.lower() == "epoch"), None)
    _take(recorder, bar, "postfix", Reading(metrics_in(values), epoch))


@recording
def _take_texts(recorder: Recorder, bar: Any) -> None:
    if recorder.is_hooked:
        return
    _open.setdefault(id(bar), bar)
    _take(recorder, bar, "title", _read_text(_title(bar)))
    if isinstance(bar.postfix, str) and bar.postfix != _notes(bar).postfix:
        _take(recorder, bar, "postfix", _read_text(bar.postfix))
    if bar.total and bar is next(own for own in _open.values() if own.total):
        recorder.has_bar = True
        unit = "epochs" if _counts_epochs(bar) else "steps" if bar.unit == "it" else str(bar.unit)
        recorder.advance_bar(float(bar.n), float(bar.total), unit)


def _take(recorder: Recorder, bar: Any, part: str, reading: Reading) -> None:
    if recorder.is_hooked:
        return
    notes, metrics = _notes(bar), reading.metrics
    if repr(metrics) == repr(notes.shown.get(part)):  # as text, so that NaN equals NaN
        metrics = {}
    notes.shown[part] = reading.metrics
    if (split := split_in(_title(bar))) and not split.startswith("train") and not _read_text(_title(bar)).metrics:
        metrics = {name if HAS_SPLIT.search(name) else f"{split}_{name}": value for name, value in metrics.items()}
    place = _place(bar)
    recorder.drawn(replace(place, metrics=metrics, epoch=place.epoch if reading.epoch is None else reading.epoch))


def _place(bar: Any) -> Reading:
    if _counts_epochs(bar):
        return Reading(epoch=_turn(bar) or None)
    place = Reading(step=_turn(bar), steps=int(bar.total) if bar.total else None)
    for own in (bar, *reversed(list(_open.values()))):
        if (title := _read_text(_title(own))).epoch is not None:
            return replace(place, epoch=title.epoch, epochs=title.epochs)
        if _counts_epochs(own):
            return replace(place, epoch=_turn(own) or None)
    return place


def _title(bar: Any) -> str:
    return str(getattr(bar, "desc", "") or "")[:500]  # a disabled bar has none


def _turn(bar: Any) -> int:
    return _notes(bar).turn or int(bar.n)


def _counts_epochs(bar: Any) -> bool:
    return bool(OF_EPOCHS.search(f"{_title(bar)} {getattr(bar, 'unit', '')}")) and _read_text(_title(bar)).epoch is None
