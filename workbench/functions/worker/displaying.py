"""Replace IPython's `display` and `clear_output` in a worker with versions that store what a notebook would show."""

import base64
import builtins
import io
import json
import sys
from functools import cache
from types import ModuleType
from typing import Any

from workbench.functions import displays
from workbench.functions.worker.curves.streams import parsing_paused
from workbench.jobs.context import Context
from workbench.loaded import is_instance
from workbench.store.files import Json, replacing
from workbench.units import MB

MOST_OUTPUTS = 300
LARGEST_BYTES = 16 * MB  # of one output
BYTES_IN_ALL = 100 * MB
LONGEST_CAPTION = 200  # characters
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class OutputWriter:
    """Writes each output to a numbered file, counting from 1."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._sizes: list[int] = []  # of each file
        self._next_number = 1
        self._numbers_by_id: dict[str, int] = {}
        self._has_warned = False

    def clear(self) -> None:
        """Let the next outputs overwrite those so far."""
        self._next_number = 1

    def add(self, data: Json, metadata: Json, display_id: str | None, *, is_update: bool) -> None:
        """Store an output, whose `data` is keyed by media type. An update overwrites the output with the same id."""
        data = displays.without_secrets(data)
        content = json.dumps({"data": data, "metadata": metadata}, default=_as_text)
        if len(content) > LARGEST_BYTES:
            data = {"text/plain": f"An output of over {LARGEST_BYTES // MB} MB is left out. Write it to a file."}
            content = json.dumps({"data": data})
        with self._context.lock:
            if is_update and display_id is not None and display_id in self._numbers_by_id:
                number = self._numbers_by_id[display_id]
            else:
                number = self._take_number()
            if display_id and len(self._numbers_by_id) < MOST_OUTPUTS:
                self._numbers_by_id[display_id] = number
            self._context.attempt.displays.mkdir(exist_ok=True)
            with replacing(displays.file_of(self._context.attempt, number)) as partial:
                partial.write_text(content, encoding="utf-8")
            is_new = number > len(self._sizes)
            if is_new:
                self._sizes.append(len(content))
            else:
                self._sizes[number - 1] = len(content)
        if is_new:
            _print_marker(number, data)

    def _take_number(self) -> int:
        """Return the next number, or the last one again once the limits are reached."""
        if self._next_number <= MOST_OUTPUTS and sum(self._sizes[: self._next_number - 1]) < BYTES_IN_ALL:
            self._next_number += 1
        elif not self._has_warned:
            self._has_warned = True
            limits = f"{MOST_OUTPUTS} outputs, of {BYTES_IN_ALL // MB} MB in all"
            text = f"A run keeps {limits}, so each new one now replaces the last. Write others to files."
            self._context.emit("facts", facts={"warning": text})
        return self._next_number - 1


def _print_marker(number: int, data: Json) -> None:
    """Print the line that stands for an output in the log."""
    caption = " ".join(str(data.get("text/plain", "")).split())
    if len(caption) > LONGEST_CAPTION:
        caption = f"{caption[:LONGEST_CAPTION]}…"
    with parsing_paused():
        print(end=displays.marker(number, caption), file=sys.__stdout__)


def display(*things: Any, raw: bool = False, metadata: Any = None, display_id: Any = None, **options: Any) -> Any:
    """Store each thing as an output, with the arguments of IPython's `display`. In a child of the worker, print it."""
    context = Context.of_this_process()
    handle = None
    if display_id:
        from IPython.display import DisplayHandle

        handle = DisplayHandle(None if display_id is True else display_id)
    if options.get("clear"):
        clear_output()
    for thing in things:
        if not context:
            print(thing)
            continue
        data, its_metadata = (thing, {}) if raw else _format(thing)
        data = {media_type: value for media_type, value in data.items() if media_type != WIDGET_VIEW}
        if data:
            _writer_of(context).add(
                data,
                {**its_metadata, **(metadata or {})},
                handle.display_id if handle else None,
                is_update=bool(options.get("update")),
            )
    return handle


def clear_output(wait: bool = False) -> None:
    if context := Context.of_this_process():
        _writer_of(context).clear()


def install() -> None:
    """Make `display` a built-in name, as it is in a notebook."""
    vars(builtins)["display"] = display


def patch_ipython(module: ModuleType) -> None:
    """Put our functions into `IPython.core.display_functions`, before anything has imported them from there."""
    vars(module).update(display=display, clear_output=clear_output)


def _format(thing: Any) -> tuple[Json, Json]:
    """Return the thing's data, by media type, and its metadata."""
    if is_instance(thing, "matplotlib.figure", "Figure"):
        file = io.BytesIO()
        thing.savefig(file, format="png", bbox_inches="tight")
        vars(thing)["_workbench_shown"] = True
        return {"image/png": file.getvalue(), "text/plain": repr(thing)}, {}
    return _formatter().format(thing)


@cache
def _formatter() -> Any:
    from IPython.core.formatters import DisplayFormatter

    return DisplayFormatter()


def _as_text(value: object) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_writer_of = cache(OutputWriter)  # one for each context
