"""Keep views up to date from one thread, whose updates reach the browser even while a cell is busy."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench_widgets import markup

BUSY_SECONDS, IDLE_SECONDS = 0.25, 1.0

_views: dict["View", float] = {}  # when each is next due
_lock = threading.RLock()
_thread: threading.Thread | None = None


class View(w.VBox):
    """A box with the workbench's style. One that calls `follow` has `refresh` called a few times a second."""

    def __init__(self, *children: w.Widget) -> None:
        self._problem = w.HTML()
        style = w.HTML(f"<style>{markup.CSS}</style>").add_class("wb-style")
        super().__init__([style, self._problem, *children])
        self.add_class("wb")
        self._guard = threading.RLock()
        self._was_seen, self._refresh_failed = False, False
        self._view_count = 0  # from now on, the browser counts its views of this widget

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def refresh(self) -> bool:
        """Show the present state, and say whether it is likely to change soon."""
        return False

    def follow(self) -> None:
        global _thread
        self._refresh_safely()
        with _lock:
            _views[self] = 0
            if not (_thread and _thread.is_alive()):
                _thread = threading.Thread(target=_tick, name="workbench-views", daemon=True)
                _thread.start()

    def close(self) -> None:
        with _lock:
            _views.pop(self, None)
        for child in getattr(self, "children", ()):
            close_all(child)
        super().close()

    @property
    def is_watched(self) -> bool:
        """False once a browser has shown this view and then removed it."""
        self._was_seen |= bool(self._view_count)
        return bool(self._view_count) or not self._was_seen

    def act(self, action: Callable[[], object]) -> Callable[..., None]:
        """A handler for a click or a change. What goes wrong is shown in the view."""

        def handler(*_: Any) -> None:
            with self._guard:
                try:
                    self._problem.value = ""
                    action()
                except WorkbenchError as error:
                    self._problem.value = markup.alert(error)

        return handler

    def _refresh_safely(self) -> bool:
        with self._guard:
            try:
                is_busy = self.refresh()
            except Exception as error:  # this thread must never print: its output would land in any cell
                text = error if isinstance(error, WorkbenchError) else f"This view could not be updated: {error!r}"
                self._problem.value, self._refresh_failed = markup.alert(text), True
                return False
            if self._refresh_failed:
                self._problem.value, self._refresh_failed = "", False
            return is_busy


def _tick() -> None:
    global _thread
    while True:
        with _lock:
            if not _views:
                _thread = None
                return
            due = [view for view, when in _views.items() if when <= time.monotonic()]
        for view in due:
            is_busy = False
            with suppress(Exception):
                is_busy = view._refresh_safely() and view.is_watched
            with _lock:
                if view in _views:
                    _views[view] = time.monotonic() + (BUSY_SECONDS if is_busy else IDLE_SECONDS)
        time.sleep(0.05)


def close_all(widget: w.Widget) -> None:
    if not isinstance(widget, View):
        for child in getattr(widget, "children", ()):
            close_all(child)
    widget.close()


def row(*children: w.Widget, cls: str = "controls") -> w.HBox:
    return w.HBox(children).add_class(cls)


def button(label: str, handler: Callable[..., None], style: str = "") -> w.Button:
    made = w.Button(description=label, button_style=style, layout={"width": "auto", "flex": "0 0 auto"})
    made.on_click(handler)
    return made


def show_if(widget: w.Widget, shown: object) -> None:
    widget.layout.display = None if shown else "none"
