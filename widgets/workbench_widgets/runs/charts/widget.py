"""The widget that shows charts in a grid. Its JavaScript hovers, zooms, scales and smooths with no help from Python.

plotly.js crosses to the browser once for each kernel, in a widget of its own that all grids name. As for the map, the
state is on plain widgets, since anywidget drops the updates to one whose script took over 2 seconds to load.
"""

import gzip
import json
import re
import threading
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import ClassVar

import anywidget
import ipywidgets as w
import traitlets

from workbench.store.files import Json
from workbench_widgets.runs.charts.chart import Chart

FOLDER = Path(__file__).parent
MODULES = ("../../map/dom", "values", "figure", "hover", "panel", "grid", "widget")


def _script() -> str:
    """Join our JavaScript modules into one, which is what anywidget needs."""
    sources = ((FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in MODULES)
    return re.sub(r'^import .* from "[./\w]+\.js";\n', "", "\n".join(sources), flags=re.MULTILINE)


@cache
def _plotly_js() -> bytes:
    path = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return gzip.compress(path.read_bytes(), 3, mtime=0)


class _Library(w.Widget):
    source = traitlets.Bytes().tag(sync=True)  # gzipped
    _shared: ClassVar["_Library | None"] = None
    _lock = threading.Lock()

    @classmethod
    def shared_id(cls, lost_id: str = "") -> str:
        """Return the id of the kernel's library. A new one is sent if it was closed, or if a page never got it."""
        with cls._lock:
            if cls._shared and cls._shared.comm and cls._shared.model_id == lost_id:
                cls._shared.close()
            if not cls._shared or not cls._shared.comm:
                cls._shared = cls(source=_plotly_js())
            return cls._shared.model_id


class _Script(anywidget.AnyWidget):
    _esm = _script()
    _css = (FOLDER / "charts.css").read_text(encoding="utf-8")
    grid_id = traitlets.Unicode().tag(sync=True)


class Charts(w.VBox):
    """An even grid of charts. With `smoothing`, it has the toolbar for metrics: smoothing, the axis and outliers."""

    library_id = traitlets.Unicode().tag(sync=True)  # empty until there is something to draw
    has_toolbar = traitlets.Bool().tag(sync=True)
    packed = traitlets.Unicode("[]").tag(sync=True)  # JSON text, which ipywidgets sends far faster than lists

    def __init__(self, *, smoothing: bool = True) -> None:
        super().__init__(has_toolbar=smoothing)
        self.shown: list[Chart] = []
        self.on_msg(self._receive)
        self.children = [_Script(grid_id=self.model_id)]

    def show(self, charts: list[Chart]) -> None:
        """Show these in place of the present charts. Nothing is sent if they are the same."""
        if charts and not self.library_id:
            self.library_id = _Library.shared_id()
        self.shown = charts
        self.packed = json.dumps([chart.packed() for chart in charts], separators=(",", ":"), allow_nan=False)

    def close(self) -> None:
        for script in self.children:
            script.close()
        super().close()

    def _receive(self, _: object, message: Json, buffers: list[memoryview]) -> None:
        """A page misses what is sent while it reloads, so it asks for the state, and for a lost library."""
        if "lost_library" in message:
            self.library_id = _Library.shared_id(message["lost_library"])
        else:
            self.send_state(["library_id", "packed"])
