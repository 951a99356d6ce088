"""`display` and `clear_output` for a worker, which store what a notebook would show."""

import base64
import builtins
import io
import json
import sys
from functools import cache
from types import ModuleType
from typing import Any

from workbench.functions import displays
from workbench.functions.worker.curves.streams import unread
from workbench.jobs.context import Context
from workbench.store.files import Json, replacing
from workbench.units import MB

MOST_OUTPUTS, LARGEST_BYTES, BYTES_IN_ALL = 300, 16 * MB, 100 * MB
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Outputs:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._sizes: list[int] = []
        self._next = 1  # after a clearing, outputs take the places of those before
        self._by_id: dict[str, int] = {}
        self._has_warned = False

    def clear(self) -> None:
        self._next = 1

    def add(self, data: Json, metadata: Json, display_id: str | None, *, replaces: bool) -> None:
        data = displays.without_secrets(data)
        content = json.dumps({"data": data, "metadata": metadata}, default=_as_text)
        if len(content) > LARGEST_BYTES:
            data = {"text/plain": f"An output of over {LARGEST_BYTES // MB} MB is left out. Write it to a file."}
            content = json.dumps({"data": data})
        with self._context.lock:
            number = (replaces and self._by_id.get(display_id or "")) or self._take_number()
            if display_id and len(self._by_id) < MOST_OUTPUTS:
                self._by_id[display_id] = number
            self._context.attempt.displays.mkdir(exist_ok=True)
            with replacing(displays.file_of(self._context.attempt, number)) as partial:
                partial.write_text(content, encoding="utf-8")
            is_new = number > len(self._sizes)
            self._sizes[number - 1 : number] = [len(content)]
        if is_new:
            words = " ".join(str(data.get("text/plain", "")).split())
            with unread():
                print(end=displays.mark(number, words if len(words) <= 200 else f"{words[:200]}…"), file=sys.__stdout__)

    def _take_number(self) -> int:
        if self._next <= MOST_OUTPUTS and sum(self._sizes[: self._next - 1]) < BYTES_IN_ALL:
            self._next += 1
        elif not self._has_warned:
            self._has_warned, limits = True, f"{MOST_OUTPUTS} outputs, of {BYTES_IN_ALL // MB} MB in all"
            text = f"A run keeps {limits}, so each new one now replaces the last. Write others to files."
            self._context.emit("facts", facts={"warning": text})
        return self._next - 1


def display(*things: Any, raw: bool = False, metadata: Any = None, display_id: Any = None, **options: Any) -> Any:
    """As IPython's. In a child of the worker, it prints."""
    context, handle = Context.of_this_process(), None
    if display_id:
        from IPython.display import DisplayHandle

        handle = DisplayHandle(None if display_id is True else display_id)
    if options.get("clear"):
        clear_output()
    for thing in things:
        if not context:
            print(thing)
            continue
        data, own = (thing, {}) if raw else _format(thing)
        if data := {kind: value for kind, value in data.items() if kind != WIDGET_VIEW}:
            key, replaces = handle and handle.display_id, bool(options.get("update"))
            _outputs(context).add(data, {**own, **(metadata or {})}, key, replaces=replaces)
    return handle


def clear_output(wait: bool = False) -> None:
    if context := Context.of_this_process():
        _outputs(context).clear()


def install() -> None:
    vars(builtins)["display"] = display


def replace_ipythons(module: ModuleType) -> None:
    """Given `IPython.core.display_functions`, before anything has taken these names from it."""
    vars(module).update(display=display, clear_output=clear_output)


def _format(thing: object) -> tuple[Json, Json]:
    if "matplotlib.figure" in sys.modules and isinstance(thing, sys.modules["matplotlib.figure"].Figure):
        thing.savefig(file := io.BytesIO(), format="png", bbox_inches="tight")
        vars(thing)["_workbench_shown"] = True
        return {"image/png": file.getvalue(), "text/plain": repr(thing)}, {}
    return _formatter().format(thing)


@cache
def _formatter() -> Any:
    from IPython.core.formatters import DisplayFormatter

    return DisplayFormatter()


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_outputs = cache(Outputs)
