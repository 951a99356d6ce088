"""Keep views up to date from threads, whose updates reach the browser even while a cell is busy.

Each view that follows something has a thread of its own, so one that is slow holds up no other.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import ipywidgets as w
from IPython import get_ipython
from IPython.display import display

from workbench.display import in_notebook, is_static
from workbench.errors import WorkbenchError
from workbench_widgets import idle_status, markup
from workbench_widgets.markup import Markup

if TYPE_CHECKING:
    from workbench_widgets.stills import Still

BUSY_SECONDS, IDLE_SECONDS = 0.25, 1.0
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class View(w.VBox):
    """A box with the workbench's style. One that calls `follow` has `refresh` called a few times a second."""

    def __init__(self, *children: w.Widget, head: w.Widget | None = None) -> None:
        """`head` stands above any error, so that it does not move when one comes or goes."""
        if in_notebook():
            idle_status.publish_during_await()
            get_ipython().display_formatter.ipython_display_formatter.for_type(w.Box, _display_box)
        self._problem = w.HTML()
        style = w.HTML(f"<style>{markup.CSS}</style>").add_class("wb-style")
        super().__init__([style, *filter(None, [head]), self._problem, *children])
        self.add_class("wb")
        self._guard, self._closed = threading.RLock(), threading.Event()
        self._thread: threading.Thread | None = None
        self._still: Still | None = None
        self._was_seen, self._refresh_failed = False, False
        self._view_count = 0  # from now on, the browser counts its views of this widget

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def refresh(self) -> bool:
        """Show the present state, and say whether it is likely to change soon."""
        return False

    def follow(self) -> None:
        self._refresh_safely()
        if not self._thread:
            self._thread = threading.Thread(target=self._keep_up, name="workbench-view", daemon=True)
            self._thread.start()

    def close(self) -> None:
        """End the view, with its updates. What it shows goes on.

        >>> wb.widgets.Curves(run).close()
        """
        if hasattr(self, "_closed"):
            self._closed.set()
            if self._still:
                self._still.close()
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
                except Exception as error:  # the browser would show nothing of it
                    self._problem.value = markup.alert(error if isinstance(error, WorkbenchError) else repr(error))
            if self._still and not self._thread:
                self._still.keep_up()

        return handler

    def _display(self, text: str, widget: w.Widget | None = None) -> None:
        """Show the view, or a widget that holds it, and then the picture that takes its place in a saved notebook."""
        from workbench_widgets.stills import Still

        live = {} if is_static() else {WIDGET_VIEW: (widget or self)._repr_mimebundle_()[WIDGET_VIEW]}
        display({"text/plain": text, **live}, raw=True)
        self._still = self._still or Still(self._draw_still, self._still_state)
        self._still.display()

    def _draw_still(self) -> Markup:
        """What the view shows, as HTML that needs no kernel, script or style sheet."""
        return Markup()

    def _still_state(self) -> tuple[object, bool]:
        """Something that differs when the picture would, and whether it is about to differ again and again."""
        return None, False

    def _keep_up(self) -> None:
        pause = 0.05
        while not self._closed.wait(pause):
            pause = IDLE_SECONDS
            with suppress(Exception):  # this thread must never print: its output would land in any cell
                pause = BUSY_SECONDS if self._refresh_safely() and self.is_watched else IDLE_SECONDS
                if self._still:
                    self._still.keep_up()

    def _refresh_safely(self) -> bool:
        with self._guard:
            try:
                is_busy = self.refresh()
            except Exception as error:
                text = error if isinstance(error, WorkbenchError) else f"This view could not be updated: {error!r}"
                self._problem.value, self._refresh_failed = markup.alert(text), True
                return False
            if self._refresh_failed:
                self._problem.value, self._refresh_failed = "", False
            return is_busy


class FixedView(View):
    """A view whose picture never changes."""

    def __init__(self, *children: w.Widget, picture: Callable[[], Markup]) -> None:
        super().__init__(*children)
        self._draw_still = picture  # type: ignore[method-assign]


class _Layout(View):
    """Never shown itself: it keeps one picture of the views in a box that the user has put together."""

    def __init__(self, box: w.Box) -> None:
        super().__init__()
        self._box = box
        self.follow()

    def refresh(self) -> bool:
        if not any(view.comm for view in _views_in(self._box)):
            self.close()
        return False

    def _draw_still(self) -> Markup:
        return markup.join(*(view._draw_still() for view in _views_in(self._box)))

    def _still_state(self) -> tuple[object, bool]:
        states = [view._still_state() for view in _views_in(self._box)]
        return [state for state, _ in states], any(is_changing for _, is_changing in states)


def _views_in(widget: w.Widget) -> list[View]:
    if isinstance(widget, View):
        return [widget]
    return [view for child in getattr(widget, "children", ()) for view in _views_in(child)]


def _display_box(box: w.Box) -> None:
    """How IPython displays a view, or any box. NotImplementedError tells it to do as it otherwise would."""
    if isinstance(box, View):
        box._display(repr(box))
    elif _views_in(box):
        if not (layout := vars(box).get("_workbench_layout")) or not layout.comm:
            layout = box._workbench_layout = _Layout(box)
        layout._display(f"<{type(box).__name__}>", box)
    elif hasattr(box, "_ipython_display_"):
        box._ipython_display_()
    else:
        raise NotImplementedError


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
