"""Keep views up to date from threads, whose updates reach the browser even while a cell is busy.

A view has a thread of its own while what it shows is changing, so one that is slow holds up no other. Then it rests,
with no thread, until a control is used, a view inside it wakes, or one of its folders changes.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import ipywidgets as w
from IPython import get_ipython
from IPython.display import display

from workbench.display import in_notebook, is_static
from workbench.errors import WorkbenchError
from workbench_widgets.core import folder_watch, idle_status, markup
from workbench_widgets.core.markup import Markup

if TYPE_CHECKING:
    from workbench_widgets.core.snapshots import Still

FIRST_SECONDS, UNWATCHED_SECONDS = 0.05, 1.0  # before a thread's first refresh; between those that nobody sees
RETRY_SECONDS = 60
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
CANNOT_UPDATE = (
    "This view cannot update by itself, since this kernel sends no messages from threads ({error}). Run "
    '%pip install "ipykernel>=7.4" and restart the kernel. Until then, display it again to see the present state.'
)

_threads_lock = threading.RLock()  # for starting and ending the views' threads


class View(w.VBox):
    """A box with the workbench's style. One that calls `follow` has `refresh` called a few times a second."""

    def __init__(self, *children: w.Widget, head: w.Widget | None = None, refresh_seconds: float = 0.25) -> None:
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
        self._refresh_seconds = refresh_seconds
        self._still: Still | None = None
        self._outer_views: WeakSet[View] = WeakSet()  # resting ones, whose pictures show this view
        self._is_following, self._was_woken = False, False
        self._was_seen = False
        self._failing_since: float | None = None
        self._view_count = 0  # from now on, the browser counts its views of this widget
        self.observe(self._on_view_count, "_view_count")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def refresh(self) -> bool:
        """Show the present state, and say whether it will change by itself. If not, the view rests."""
        return False

    def follow(self) -> None:
        """Refresh now, and from now on whenever there may be something new."""
        self._refresh_safely()
        if error := _error_of_sending_from_threads():
            self._problem.value = markup.alert(CANNOT_UPDATE.format(error=error))
            return
        self._is_following = True
        self._wake()

    def close(self) -> None:
        """End the view, with its updates. What it shows goes on.

        >>> wb.widgets.Curves(run).close()
        """
        if hasattr(self, "_closed"):
            self._closed.set()
            folder_watch.forget(self._wake)
            if self._still:
                self._still.close()
        for child in getattr(self, "children", ()):
            close_all(child)
        super().close()
        if hasattr(self, "_outer_views"):
            self._wake()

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
            if self._still and not self._is_following:
                self._still.keep_up()
            self._wake()

        return handler

    def _display(self, text: str, widget: w.Widget | None = None) -> None:
        """Show the view, or a widget that holds it, and then the picture that takes its place in a saved notebook."""
        from workbench_widgets.core.snapshots import Still

        if _error_of_sending_from_threads():
            for view in _all_views_in(widget or self):
                view._refresh_safely()
        live = {} if is_static() else {WIDGET_VIEW: (widget or self)._repr_mimebundle_()[WIDGET_VIEW]}
        display({"text/plain": text, **live}, raw=True)
        self._still = self._still or Still(self._draw_still, self._still_state, self._way_back())
        self._still.display()
        self._wake()

    def _draw_still(self) -> Markup:
        """What the view shows, as HTML that needs no kernel, script or style sheet."""
        return Markup()

    def _still_state(self) -> tuple[object, bool]:
        """Something that differs when the picture would, and whether it is about to differ again and again."""
        return None, False

    def _way_back(self) -> str:
        """How the reader of its picture gets the live view."""
        return "Run the cell to get its controls."

    def _watched_folders(self) -> list[Path]:
        """A change in one of these ends the view's rest."""
        return []

    def _nested_views(self) -> list["View"]:
        return _all_views_in(self)[1:]

    def _on_view_count(self, change: Any) -> None:
        self._was_seen |= bool(change["new"])
        if change["new"] > change["old"] > 0:  # a page that was reloading may have missed updates
            for part in _parts_of(self):
                if isinstance(part, w.HTML | w.Button):
                    part.send_state()
                    part.layout.send_state("display")
        self._wake()

    def _wake(self) -> None:
        """Give the view a thread if it follows anything, and do so for the views around it."""
        with _threads_lock:
            self._was_woken = True
            if self._is_following and not self._thread and not self._closed.is_set():
                folder_watch.forget(self._wake)
                self._thread = threading.Thread(target=self._keep_up, name="workbench-view", daemon=True)
                self._thread.start()
            outer_views, self._outer_views = self._outer_views, WeakSet()
            for view in outer_views:
                view._wake()

    def _keep_up(self) -> None:
        """The thread's loop. It ends after two quiet refreshes: the first may have seen the end, and not all before."""
        pause, was_busy = FIRST_SECONDS, True
        while not self._closed.wait(pause):
            self._was_woken = False
            is_busy, stamps = False, {}
            with suppress(Exception):  # this thread must never print: its output would land in any cell
                stamps = folder_watch.stamps_of(self._watched_folders())
            with suppress(Exception):
                is_busy = self._refresh_safely() or any(view._thread for view in self._nested_views())
                if self._still:
                    self._still.keep_up()
            if not is_busy and not was_busy and self._rest(stamps):
                return
            was_busy = is_busy
            pause = self._refresh_seconds if self.is_watched else UNWATCHED_SECONDS
        self._thread = None

    def _rest(self, stamps: folder_watch.Stamps) -> bool:
        """Give up the thread, unless something has happened since the last refresh began."""
        with _threads_lock:
            inner_views = self._nested_views()
            if self._was_woken or any(view._thread for view in inner_views):
                return False
            for view in inner_views:
                view._outer_views.add(self)
            folder_watch.watch(stamps, self._wake)
            self._thread = None
            return True

    def _refresh_safely(self) -> bool:
        """After an error that may pass, such as a network disk's, it asks for more refreshes for a while."""
        with self._guard:
            try:
                is_busy = self.refresh()
            except Exception as error:
                text = error if isinstance(error, WorkbenchError) else f"This view could not be updated: {error!r}"
                self._problem.value = markup.alert(text)
                self._failing_since = self._failing_since or time.monotonic()
                return time.monotonic() < self._failing_since + RETRY_SECONDS
            if self._failing_since:
                self._problem.value, self._failing_since = "", None
            return is_busy


@cache
def _error_of_sending_from_threads() -> str:
    """Empty unless the kernel fails to send a widget's message from a thread, as ipykernel 7.0 does."""
    if not in_notebook():
        return ""
    probe = w.Widget()
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(probe.send_state).exception()
    probe.close()
    return type(error).__name__ if error else ""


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
        box.observe(lambda _: self._wake(), "children")
        self.follow()

    def _nested_views(self) -> list[View]:
        return _all_views_in(self._box)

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
    """The outermost views in a widget, which may be one itself."""
    if isinstance(widget, View):
        return [widget]
    return [view for child in getattr(widget, "children", ()) for view in _views_in(child)]


def _parts_of(widget: w.Widget) -> list[w.Widget]:
    """A widget and all that are inside it."""
    return [widget, *(part for child in getattr(widget, "children", ()) for part in _parts_of(child))]


def _all_views_in(widget: w.Widget) -> list[View]:
    return [part for part in _parts_of(widget) if isinstance(part, View)]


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
