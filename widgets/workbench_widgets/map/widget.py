"""The widget that draws a map. Its JavaScript searches, colours, replays and selects with no help from Python.

Plots with the same `link` share their selection and hover, by name.

The browser speaks only in custom messages, which are not held back while a cell awaits.

anywidget gives a widget's script 2 seconds to load, and drops all later updates to a widget that took longer, as one
does on a busy machine. So the state is on a plain box, which has no such limit, and the anywidget in it never changes.

A scene is all that a map shows, packed for the browser: an outline in JSON, and gzipped parts that hold the points.
It has tracks, such as UMAP and PCA, each a list of frames. A frame, or `Shown`, is the points at one `step` of the
replay, and its `table` is a key that frames with the same entities share.
"""

import secrets
import threading
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import anywidget
import ipywidgets as w
import numpy as np
import traitlets

from workbench.maps.selection import Selection
from workbench.maps.shown import Shown
from workbench.store.files import Json
from workbench_widgets.map import front_end
from workbench_widgets.map.scene import Scene

HEIGHT = 580  # pixels
SLOTS = [f"part{number}" for number in range(192)]  # a trait for each part of a scene, so that only new ones are sent

_BoxWithSlots: Any = type("_BoxWithSlots", (w.VBox,), {slot: traitlets.Dict().tag(sync=True) for slot in SLOTS})


class SelectionOwner(Protocol):
    """What a plot needs of its map's source."""

    @property
    def selection(self) -> Selection | None: ...

    def select(self, selection: Selection, *, is_repeat: bool = False) -> None: ...


class _Script(anywidget.AnyWidget):
    _esm = front_end.script("widget")
    _css = front_end.STYLE
    plot_id = traitlets.Unicode().tag(sync=True)


class Plot(_BoxWithSlots):
    library = traitlets.Bytes().tag(sync=True)  # the gzipped WebGL library
    options = traitlets.Dict().tag(sync=True)
    outline = traitlets.Dict().tag(sync=True)  # the scene's tracks and frames, without their data
    note = traitlets.Unicode().tag(sync=True)  # follows the caption
    choices = traitlets.Dict().tag(sync=True)  # the user's track, step and colour, which a reloaded page restores
    answer = traitlets.Dict().tag(sync=True)  # what Python adds about a selection; see details.js
    selected = traitlets.Dict().tag(sync=True)  # the selection, packed for every view of this plot to show
    offers = traitlets.Dict().tag(sync=True)  # the queries and labels that the browser may ask for; see reviews.py
    review = traitlets.Dict().tag(sync=True)  # a list to step through; see review.js
    labeling = traitlets.Dict().tag(sync=True)  # what became of the labels that were given; see labeler.js

    def __init__(self, scene: Scene, source: SelectionOwner, *, link: str = "", height: int = HEIGHT) -> None:
        super().__init__(library=front_end.library(), options={"link": link, "height": height, "slots": len(SLOTS)})
        self.scene = scene
        # The message that made the selection. It has a `ticket`, an id that its answer repeats, and may have:
        #   search, is_entered   the text in the search box, and whether Enter was pressed
        #   is_echo              it copies the selection of a linked plot
        #   is_repeat            it carries an earlier selection over to new points
        #   filters              the state of each active filter, which only the browser reads
        #   is_named             it was given as names, some of which the frame may lack
        self.request: Json = {}
        self.handlers: dict[
            str, Callable[[Json, np.ndarray], object]
        ] = {}  # of other messages, by a key that they have
        self._source = source
        self._slot_of_part: dict[str, str] = {}
        self._listeners: list[Callable[[], object]] = []
        self._sending = threading.Lock()
        self.on_msg(self._receive)
        self.children = [_Script(plot_id=self.model_id)]

    def close(self) -> None:
        for script in self.children:
            script.close()
        super().close()

    def publish(self) -> None:
        """Bring the browser up to date with the scene."""
        parts, slot_of_part = self.scene.parts, self._slot_of_part
        with self._sending, self.hold_sync():
            for key in slot_of_part.keys() - parts.keys():
                setattr(self, slot_of_part.pop(key), {})
            free_slots = (slot for slot in SLOTS if slot not in slot_of_part.values())
            for key in parts.keys() - slot_of_part.keys():
                slot_of_part[key] = next(free_slots)
                setattr(self, slot_of_part[key], {"key": key, "data": parts[key]})
            self.outline = self.scene.outline()

    @property
    def shown(self) -> Shown | None:
        """The frame on the screen, as far as Python has heard."""
        tracks, step = self.scene.tracks, self.choices.get("step")
        frames = tracks.get(self.choices.get("track", "")) or next(iter(tracks.values()), None)
        if not frames:
            return None
        if step is None:
            return frames[-1]
        return min(frames, key=lambda shown: abs(shown.step - step))

    @property
    def color(self) -> str | None:
        """The column that colours the map: the user's choice, else the scene's, else the first in the menu."""
        shown = self.shown
        menu = self.scene.menu(shown) if shown else []
        for name in (self.choices.get("color"), self.scene.color, *menu):
            if name in menu:
                return name
        return None

    @property
    def is_repeat(self) -> bool:
        """Whether the selection only carries an earlier one over to new points."""
        return bool(self.request.get("is_repeat"))

    def on_select(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def select(self, rows: Iterable[int], *, is_echo: bool = False) -> None:
        """Select rows of the frame on the screen. An echo copies the selection of a linked plot."""
        if shown := self.shown:
            distinct = np.unique(np.fromiter(rows, np.uint32))
            self.select_in(shown, distinct, {"ticket": secrets.token_hex(4), "is_echo": is_echo})

    def _receive(self, _: object, message: Json, buffers: list[memoryview]) -> None:
        rows = np.frombuffer(buffers[0] if buffers else b"", np.uint32)
        if handler := next((handler for key, handler in self.handlers.items() if key in message), None):
            handler(message, rows)
        elif "choices" in message:
            self.scene.switched = set(message["choices"].get("switched", ()))
            self.choices = message["choices"]
        elif "resend" in message:
            self._resend(message["resend"])
        elif "carry_to" in message:
            self._carry_selection(message["carry_to"])
        else:
            self._receive_selection(message, rows)

    def _receive_selection(self, message: Json, rows: np.ndarray) -> None:
        shown = self.scene.frames.get(message["frame"]) or self.shown
        if shown is None:
            return
        # Rows of a table that has been replaced are ignored: the browser repeats the selection for the new table.
        if shown.table == message["table"] or not len(rows):
            self.select_in(shown, rows, message)

    def _resend(self, keys: list[str]) -> None:
        """Send again the parts with these keys, and all small traits. A page misses updates while it reloads."""
        with self._sending:
            slots = [self._slot_of_part[key] for key in keys if key in self._slot_of_part]
            self.send_state(["outline", "note", "answer", "selected", "offers", "review", "labeling", *slots])

    def _carry_selection(self, key: str) -> None:
        """Select the same entities in the frame `key`, whose points came while no page was open to do so."""
        shown = self.scene.frames.get(key) or self.shown
        selection = self._source.selection
        if shown and selection and selection.shown.table != shown.table:
            request: Json = {"ticket": secrets.token_hex(4), "is_echo": True, "is_repeat": True}
            request["filters"] = self.request.get("filters", [])
            self.select_in(shown, shown.matching(selection.shown, selection.rows), request)

    def select_in(self, shown: Shown, rows: np.ndarray, request: Json) -> None:
        """Hand a new selection to the browser's views, to the source and to the listeners."""
        self.selected = {**request, "table": shown.table, "rows": rows.astype(np.uint32).tobytes()}
        self.request = request
        self._source.select(Selection(shown, np.sort(rows).astype(int)), is_repeat=self.is_repeat)
        for listener in self._listeners:
            listener()
