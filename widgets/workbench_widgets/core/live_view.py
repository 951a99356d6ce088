"""The base class of all views. It updates them from threads, whose messages reach the browser while a cell is busy.

A view has a thread of its own while what it shows is changing, so one that is slow holds up no other. Then it rests,
with no thread, until a control is used, a view inside it wakes, or one of its folders changes.

A displayed view is followed by its snapshot: static HTML that takes the view's place in a saved notebook.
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
    from workbench_widgets.core.snapshots import Snapshot

FIRST_REFRESH_SECONDS = 0.05  # before a thread's first refresh
UNWATCHED_SECONDS = 1.0  # between the refreshes of a view that no browser shows
RETRY_SECONDS = 60  # for how long a refresh that fails is tried again
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
CANNOT_UPDATE = (
    "This view cannot update by itself, since this kernel sends no messages from threads ({error}). Run "
    '%pip install "ipykernel>=7.4" and restart the kernel. Until then, display it again to see the present state.'
)

_threads_lock = threading.RLock()  # for starting and ending the views' threads


class View(w.VBox):
    """A box with the workbench's style. One that calls `follow` has `refresh` called a few times a second."""

    def __init__(self, *children: w.Widget, head: w.Widget | None = None, refresh_seconds: float = 0.25) -> None:
        """`head` goes above any error message, so that it does not move when one comes or goes."""
        if in_notebook():
            idle_status.publish_during_await()
            get_ipython().display_formatter.ipython_display_formatter.for_type(w.Box, _display_box)
        self._problem = w.HTML()  # the error message, if any
        style = w.HTML(f"<style>{markup.CSS}</style>").add_class("wb-style")
        top = [style, head] if head else [style]
        super().__init__([*top, self._problem, *children])
        self.add_class("wb")
        self._guard = threading.RLock()  # held during a refresh, and while a control is handled
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self._refresh_seconds = refresh_seconds
        self._snapshot: Snapshot | None = None
        self._outer_views: WeakSet[View] = WeakSet()  # resting views that contain this one, and wake when it does
        self._is_following = False
        self._was_woken = False  # since the last refresh began
        self._was_seen = False  # in a browser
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
        if error := _thread_messaging_error():
            self._problem.value = markup.alert(CANNOT_UPDATE.format(error=error))
            return
        self._is_following = True
        self._wake()

    def close(self) -> None:
        """Close the view and stop its updates. A run that it shows goes on.

        >>> wb.widgets.Curves(run).close()
        """
        # ipywidgets also closes a widget whose constructor raised, and which therefore lacks these attributes.
        if hasattr(self, "_closed"):
            self._closed.set()
            folder_watch.forget(self._wake)
            if self._snapshot:
                self._snapshot.close()
        for child in getattr(self, "children", ()):
            close_all(child)
        super().close()
        if hasattr(self, "_outer_views"):
            self._wake()

    @property
    def is_watched(self) -> bool:
        """False once a browser has shown this view and then removed it."""
        if self._view_count:
            self._was_seen = True
            return True
        return not self._was_seen

    def act(self, action: Callable[[], object]) -> Callable[..., None]:
        """Wrap an action as the handler of a click or a change. An error that it raises is shown in the view."""

        def handler(*_: Any) -> None:
            with self._guard:
                try:
                    self._problem.value = ""
                    action()
                except Exception as error:  # the browser would show nothing of it
                    self._problem.value = markup.alert(error if isinstance(error, WorkbenchError) else repr(error))
            if self._snapshot and not self._is_following:
                self._snapshot.keep_up()
            self._wake()

        return handler

    def _display(self, text: str, widget: w.Widget | None = None) -> None:
        """Display the view, or a widget that contains it, and then its snapshot. `text` is the plain-text form."""
        from workbench_widgets.core.snapshots import Snapshot

        widget = widget or self
        if _thread_messaging_error():
            for view in _all_views_in(widget):
                view._refresh_safely()
        bundle = {"text/plain": text}
        if not is_static():
            bundle[WIDGET_MIME_TYPE] = widget._repr_mimebundle_()[WIDGET_MIME_TYPE]
        display(bundle, raw=True)
        if not self._snapshot:
            self._snapshot = Snapshot(self._draw_snapshot, self._snapshot_state, self._snapshot_hint())
        self._snapshot.display()
        self._wake()

    def _draw_snapshot(self) -> Markup:
        """Return the snapshot: what the view shows, as HTML that needs no kernel, script or style sheet."""
        return Markup()

    def _snapshot_state(self) -> tuple[object, bool]:
        """Return a value that changes whenever the snapshot would, and whether more changes are expected soon."""
        return None, False

    def _snapshot_hint(self) -> str:
        """Return the sentence under the snapshot that says how to get the live view."""
        return "Run the cell to get its controls."

    def _watched_folders(self) -> list[Path]:
        """Return the folders in which a change wakes the view."""
        return []

    def _nested_views(self) -> list["View"]:
        return _all_views_in(self)[1:]

    def _on_view_count(self, change: Any) -> None:
        if change["new"]:
            self._was_seen = True
        if change["new"] > change["old"] > 0:  # a page that was reloading may have missed updates
            for widget in _widget_tree(self):
                if isinstance(widget, w.HTML | w.Button):
                    widget.send_state()
                    widget.layout.send_state("display")
        self._wake()

    def _wake(self) -> None:
        """Start the view's thread if it follows anything, and wake the views that contain it."""
        with _threads_lock:
            self._was_woken = True
            if self._is_following and not self._thread and not self._closed.is_set():
                folder_watch.forget(self._wake)
                self._thread = threading.Thread(target=self._refresh_loop, name="workbench-view", daemon=True)
                self._thread.start()
            outer_views = self._outer_views
            self._outer_views = WeakSet()
            for view in outer_views:
                view._wake()

    def _refresh_loop(self) -> None:
        """Refresh until the view is closed, or until two refreshes in a row expect no more changes.

        One is not enough: it may have seen the end of a run, and not everything that came before.
        """
        pause = FIRST_REFRESH_SECONDS
        was_busy = True
        while not self._closed.wait(pause):
            self._was_woken = False
            is_busy = False
            mtimes: folder_watch.Mtimes = {}
            with suppress(Exception):  # this thread must never print: its output would land in any cell
                mtimes = folder_watch.mtimes_of(self._watched_folders())
            with suppress(Exception):
                is_busy = self._refresh_safely() or any(view._thread for view in self._nested_views())
                if self._snapshot:
                    self._snapshot.keep_up()
            if not is_busy and not was_busy and self._try_to_rest(mtimes):
                return
            was_busy = is_busy
            pause = self._refresh_seconds if self.is_watched else UNWATCHED_SECONDS
        self._thread = None

    def _try_to_rest(self, mtimes: folder_watch.Mtimes) -> bool:
        """Give up the thread and return True, unless something has happened since the last refresh began."""
        with _threads_lock:
            nested_views = self._nested_views()
            if self._was_woken or any(view._thread for view in nested_views):
                return False
            for view in nested_views:
                view._outer_views.add(self)
            folder_watch.watch(mtimes, self._wake)
            self._thread = None
            return True

    def _refresh_safely(self) -> bool:
        """Refresh, show any error in the view, and return whether to refresh again.

        An error may be temporary, such as a network disk's, so the answer stays yes for a while after the first.
        """
        with self._guard:
            try:
                is_busy = self.refresh()
            except Exception as error:
                text = error if isinstance(error, WorkbenchError) else f"This view could not be updated: {error!r}"
                self._problem.value = markup.alert(text)
                if not self._failing_since:
                    self._failing_since = time.monotonic()
                return time.monotonic() < self._failing_since + RETRY_SECONDS
            if self._failing_since:
                self._problem.value = ""
                self._failing_since = None
            return is_busy


@cache
def _thread_messaging_error() -> str:
    """Return the name of the error that sending a widget's message from a thread raises, as in ipykernel 7.0, or ""."""
    if not in_notebook():
        return ""
    probe = w.Widget()
    with ThreadPoolExecutor(1) as pool:
        error = pool.submit(probe.send_state).exception()
    probe.close()
    return type(error).__name__ if error else ""


class FixedView(View):
    """A view whose snapshot never changes. The function `snapshot` draws it, when it is first needed."""

    def __init__(self, *children: w.Widget, snapshot: Callable[[], Markup]) -> None:
        super().__init__(*children)
        self._draw_snapshot = snapshot  # type: ignore[method-assign]


class _UserBoxView(View):
    """Keeps one snapshot of all the views in a box that the user has put together. It is never shown itself."""

    def __init__(self, box: w.Box) -> None:
        super().__init__()
        self._box = box
        box.observe(lambda _: self._wake(), "children")
        self.follow()

    def _nested_views(self) -> list[View]:
        return _all_views_in(self._box)

    def refresh(self) -> bool:
        if not any(view.comm for view in _outermost_views_in(self._box)):  # a closed widget has no comm
            self.close()
        return False

    def _draw_snapshot(self) -> Markup:
        return markup.join(*(view._draw_snapshot() for view in _outermost_views_in(self._box)))

    def _snapshot_state(self) -> tuple[object, bool]:
        states = [view._snapshot_state() for view in _outermost_views_in(self._box)]
        return [state for state, _ in states], any(is_changing for _, is_changing in states)


def _outermost_views_in(widget: w.Widget) -> list[View]:
    """Return the widget itself if it is a view, or else the views in it that no other view contains."""
    if isinstance(widget, View):
        return [widget]
    return [view for child in getattr(widget, "children", ()) for view in _outermost_views_in(child)]


def _widget_tree(widget: w.Widget) -> list[w.Widget]:
    """Return the widget and all its descendants."""
    widgets = [widget]
    for child in getattr(widget, "children", ()):
        widgets += _widget_tree(child)
    return widgets


def _all_views_in(widget: w.Widget) -> list[View]:
    return [member for member in _widget_tree(widget) if isinstance(member, View)]


def _display_box(box: w.Box) -> None:
    """Display a view, or a box that contains views, with a snapshot. IPython calls this for every box."""
    if isinstance(box, View):
        box._display(repr(box))
    elif _outermost_views_in(box):
        box_view = vars(box).get("_workbench_box_view")
        if not box_view or not box_view.comm:
            box_view = _UserBoxView(box)
            box._workbench_box_view = box_view
        box_view._display(f"<{type(box).__name__}>", box)
    elif hasattr(box, "_ipython_display_"):
        box._ipython_display_()
    else:
        raise NotImplementedError  # IPython then displays it in the usual way


def close_all(widget: w.Widget) -> None:
    """Close a widget and its descendants."""
    if not isinstance(widget, View):  # a view closes its children itself
        for child in getattr(widget, "children", ()):
            close_all(child)
    widget.close()


def row(*children: w.Widget, cls: str = "controls") -> w.HBox:
    """Return a horizontal box with the CSS class `cls`."""
    return w.HBox(children).add_class(cls)


def button(label: str, handler: Callable[..., None], style: str = "") -> w.Button:
    widget = w.Button(description=label, button_style=style, layout={"width": "auto", "flex": "0 0 auto"})
    widget.on_click(handler)
    return widget


def show_if(widget: w.Widget, condition: object) -> None:
    """Show the widget if the condition is true, and hide it otherwise."""
    widget.layout.display = None if condition else "none"
