"""The picture that a view leaves in a saved notebook, where a widget would show "model not found".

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

CHANGING_SECONDS, EMPTY_SECONDS = 15, 2  # between the pictures of a view that keeps changing; and until it has one
HIDE_DEAD_WIDGET = Markup(
    "<style>.jp-OutputArea-child:not(:has(.wb, [data-mime-type])):has(+ .jp-OutputArea-child .wb-still)"
    " { display: none; }</style>"
)

drawing = threading.RLock()  # matplotlib's fonts and parsers are shared
# matplotlib keeps its font files open once for each thread that has drawn, so all pictures are drawn by one.
_painter = ThreadPoolExecutor(1, "workbench-pictures")


class _Script(anywidget.AnyWidget):
    """It never changes: anywidget drops all updates to a widget whose script took over 2 seconds to load."""

    _esm = Path(__file__).with_name("snapshots.js").read_text(encoding="utf-8")
    state_id = traitlets.Unicode().tag(sync=True)


class _Updater(w.Widget):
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


class Still:
    def __init__(self, draw: Callable[[], Markup], state: Callable[[], tuple[object, bool]], way_back: str) -> None:
        self._draw, self._state, self._way_back = draw, state, way_back
        self._updater = _Updater(key=secrets.token_hex(8), bundle=_bundle(Markup(), way_back))
        self._metadata = {"workbench_still": self._updater.key}
        self._drawn: object = self  # the state that the picture shows
        self._not_before, self._is_displayed = 0.0, False
        self._lock = threading.RLock()

    def display(self) -> None:
        with self._lock:
            self.keep_up()
            display(self._updater.bundle, raw=True, metadata=self._metadata, display_id=self._updater.key)
            self._is_displayed = True

    def keep_up(self) -> None:
        with self._lock, suppress(Exception):  # the live view says what is wrong, and the last picture stays
            state, is_changing = self._state()
            if state == self._drawn or (is_changing and time.monotonic() < self._not_before):
                return
            self._not_before = time.monotonic() + EMPTY_SECONDS
            with drawing:
                picture = _painter.submit(self._draw).result()
            if "<img" in picture:
                self._not_before = time.monotonic() + CHANGING_SECONDS
            self._drawn, self._updater.bundle = state, _bundle(picture, self._way_back)
            if self._is_displayed:
                update_display(self._updater.bundle, raw=True, metadata=self._metadata, display_id=self._updater.key)

    def close(self) -> None:
        self._updater.close()


def _bundle(picture: Markup, way_back: str) -> dict[str, str]:
    words = "Its controls need JupyterLab." if is_static() else way_back
    note = tag("small", f"This is a picture of a live view. {words}", style="opacity:0.7")
    return {"text/html": tag("div", HIDE_DEAD_WIDGET, picture, tag("div", note), cls="wb-still"), "text/plain": ""}
