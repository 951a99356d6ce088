"""The snapshot that a view leaves in a saved notebook, where a widget would show "model not found".

It is an output of its own, which the view's style hides while the live view is on the page. The kernel can update an
output only until the page is reloaded, so a widget that is never shown does the same from within the browser.
"""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import anywidget
import ipywidgets as w
import traitlets
from IPython.display import display, update_display

from workbench.display import is_static
from workbench_widgets.core.markup import Markup, tag

REDRAW_SECONDS = 15  # between the snapshots of a view that keeps changing
REDRAW_EMPTY_SECONDS = 2  # the same, while its snapshot has no image yet
# Hides the output just before a snapshot, if no live view is shown in it.
HIDE_DEAD_WIDGET = Markup(
    "<style>.jp-OutputArea-child:not(:has(.wb, [data-mime-type])):has(+ .jp-OutputArea-child .wb-still)"
    " { display: none; }</style>"
)

drawing_lock = threading.RLock()  # matplotlib's fonts and parsers are shared
# matplotlib keeps its font files open once for each thread that has drawn, so all pictures are drawn by one.
_drawing_thread = ThreadPoolExecutor(1, "workbench-pictures")


class _Script(anywidget.AnyWidget):
    """Loads snapshots.js, which copies the snapshot from the `_Updater` with the id `state_id` into the notebook.

    Its own state never changes: anywidget drops all updates to a widget whose script took over 2 seconds to load.
    """

    _esm = Path(__file__).with_name("snapshots.js").read_text(encoding="utf-8")
    state_id = traitlets.Unicode().tag(sync=True)


class _Updater(w.Widget):
    """Carries a snapshot to the browser: its MIME bundle, and the key of the outputs that show it."""

    key = traitlets.Unicode().tag(sync=True)
    bundle = traitlets.Dict().tag(sync=True)

    def __init__(self, **state: object) -> None:
        super().__init__(**state)
        self._script = _Script(state_id=self.model_id)
        self.on_msg(lambda *_: self.send_state())  # the script asks, since a page that is reloading misses updates

    def close(self) -> None:
        if hasattr(self, "_script"):
            self._script.layout.close()
            self._script.close()
        super().close()


class Snapshot:
    """A view's snapshot, which is redrawn when the view's state changes.

    `draw` returns its HTML. `state` returns a value that changes whenever that would, and whether more changes are
    expected soon. `hint` tells the reader how to get the live view.
    """

    def __init__(self, draw: Callable[[], Markup], state: Callable[[], tuple[object, bool]], hint: str) -> None:
        self._draw = draw
        self._state = state
        self._hint = hint
        self._updater = _Updater(key=secrets.token_hex(8), bundle=_mime_bundle(Markup(), hint))
        self._metadata = {"workbench_still": self._updater.key}
        self._drawn_state = object()  # equal to no state, until the first is drawn
        self._not_before = 0.0  # the earliest time at which to redraw a view that keeps changing
        self._is_displayed = False
        self._lock = threading.RLock()

    def display(self) -> None:
        with self._lock:
            self.keep_up()
            display(self._updater.bundle, raw=True, metadata=self._metadata, display_id=self._updater.key)
            self._is_displayed = True

    def keep_up(self) -> None:
        """Redraw the snapshot if the state has changed, but only every few seconds while it keeps changing."""
        with self._lock, suppress(Exception):  # the live view says what is wrong, and the last snapshot stays
            state, is_changing = self._state()
            if state == self._drawn_state or (is_changing and time.monotonic() < self._not_before):
                return
            self._not_before = time.monotonic() + REDRAW_EMPTY_SECONDS
            with drawing_lock:
                html = _drawing_thread.submit(self._draw).result()
            if "<img" in html:
                self._not_before = time.monotonic() + REDRAW_SECONDS
            bundle = _mime_bundle(html, self._hint)
            self._drawn_state = state
            self._updater.bundle = bundle
            if self._is_displayed:
                update_display(self._updater.bundle, raw=True, metadata=self._metadata, display_id=self._updater.key)

    def close(self) -> None:
        self._updater.close()


def _mime_bundle(html: Markup, hint: str) -> dict[str, str]:
    if is_static():
        hint = "Its controls need JupyterLab."
    note = tag("small", f"This is a picture of a live view. {hint}", style="opacity:0.7")
    return {"text/html": tag("div", HIDE_DEAD_WIDGET, html, tag("div", note), cls="wb-still"), "text/plain": ""}
