"""The widget that draws a map. Its script, in `map/`, searches, colours, replays and selects with no help from Python.

Plots with the same `link` share their selection and hover, by name.

The browser speaks only in custom messages, which are not held back while a cell awaits.

anywidget gives a widget's script 2 seconds to load, and drops all later updates to a widget that took longer, as one
does on a busy machine. So the state is on a plain box, which has no such limit, and the anywidget in it never changes.
"""

import secrets
import threading
from collections.abc import Callable, Iterable
from typing import Any

import anywidget
import ipywidgets as w
import numpy as np
import pandas as pd
import traitlets

from workbench.data.layout import ENTITY
from workbench.store.files import Json
from workbench_widgets.map import front_end
from workbench_widgets.map.scene import Scene, Shown

HEIGHT = 520
SLOTS = [f"part{number}" for number in range(192)]  # a trait for each part, so that only new ones are sent

_Slots: Any = type("_Slots", (w.VBox,), {slot: traitlets.Dict().tag(sync=True) for slot in SLOTS})


class _Script(anywidget.AnyWidget):
    _esm = front_end.script("widget")
    _css = front_end.STYLE
    plot_id = traitlets.Unicode().tag(sync=True)


class Plot(_Slots):
    library = traitlets.Bytes().tag(sync=True)
    options = traitlets.Dict().tag(sync=True)
    outline = traitlets.Dict().tag(sync=True)
    note = traitlets.Unicode().tag(sync=True)  # follows the caption
    choices = traitlets.Dict().tag(sync=True)  # the reader's track, step and colour, which a reload takes up again
    answer = traitlets.Dict().tag(sync=True)  # what Python adds about a selection; see details.js
    selected = traitlets.Dict().tag(sync=True)  # the selection as Python has it, which every view of this plot shows

    def __init__(self, scene: Scene, *, link: str = "", height: int = HEIGHT) -> None:
        super().__init__(library=front_end.library(), options={"link": link, "height": height, "slots": len(SLOTS)})
        self.scene = scene
        self.picked: tuple[Shown, np.ndarray] | None = None  # the frame of the last selection, and its rows
        self.added: pd.DataFrame | None = None  # hits of a search that the frame lacks
        self.request: Json = {}  # its `ticket`, which an answer repeats, and the `search` that made it
        self._slots: dict[str, str] = {}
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
        parts = self.scene.parts
        with self._sending, self.hold_sync():
            for key in self._slots.keys() - parts.keys():
                setattr(self, self._slots.pop(key), {})
            free = (slot for slot in SLOTS if slot not in self._slots.values())
            for key in parts.keys() - self._slots.keys():
                self._slots[key] = next(free)
                setattr(self, self._slots[key], {"key": key, "data": parts[key]})
            self.outline = self.scene.outline()

    @property
    def shown(self) -> Shown | None:
        """The frame on the screen, as far as Python has heard."""
        tracks, step = self.scene.tracks, self.choices.get("step")
        if not (frames := tracks.get(self.choices.get("track", "")) or next(iter(tracks.values()), None)):
            return None
        return frames[-1] if step is None else min(frames, key=lambda shown: abs(shown.step - step))

    @property
    def color(self) -> str | None:
        """The column that colours it."""
        menu = self.scene.menu(shown) if (shown := self.shown) else []
        return next((name for name in (self.choices.get("color"), self.scene.color, *menu) if name in menu), None)

    @property
    def selection(self) -> pd.DataFrame:
        """The rows that are selected, with their `x` and `y`."""
        if not self.picked:
            return self.no_rows()
        rows = self.picked[0].rows(self.picked[1])
        if self.added is not None:
            added = self.added.astype(dict.fromkeys(self.added.select_dtypes("string"), object))
            rows = pd.concat([added, rows], ignore_index=True) if len(rows) else added
        return rows.drop(columns=ENTITY, errors="ignore")

    def no_rows(self) -> pd.DataFrame:
        """An empty selection, with the columns that any other would have."""
        if not (shown := self.shown):
            return pd.DataFrame(columns=["name", "x", "y"])
        return shown.rows(np.zeros(0, int)).drop(columns=ENTITY, errors="ignore")

    def on_select(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    def select(self, rows: Iterable[int], *, is_echo: bool = False) -> None:
        """An echo repeats the selection of a linked plot."""
        if shown := self.shown:
            chosen = np.unique(np.fromiter(rows, np.uint32))
            self._pick(shown, chosen, {"ticket": secrets.token_hex(4), "is_echo": is_echo})

    def _receive(self, _: object, message: Json, buffers: list[memoryview]) -> None:
        if "choices" in message:
            self.choices = message["choices"]
        elif "resend" in message:
            self._resend(message["resend"])
        elif "carry_to" in message:
            self._carry_selection(message["carry_to"])
        elif shown := self.scene.frames.get(message["frame"]) or self.shown:
            rows = np.frombuffer(buffers[0] if buffers else b"", np.uint32)
            if shown.table == message["table"] or not len(rows):  # or else the browser repeats it for the new table
                self._pick(shown, rows, message)

    def _resend(self, keys: list[str]) -> None:
        """Send again the parts with these keys, and all that is small. A page misses updates while it reloads."""
        with self._sending:
            slots = [self._slots[key] for key in keys if key in self._slots]
            self.send_state(["outline", "note", "answer", "selected", *slots])

    def _carry_selection(self, key: str) -> None:
        """Select the same entities in the frame `key`, whose points came while no page was open to do so."""
        shown = self.scene.frames.get(key) or self.shown
        if shown and self.picked and self.picked[0].table != shown.table:
            request = {"ticket": secrets.token_hex(4), "is_echo": True, "is_repeat": True}
            self._pick(shown, shown.matching(*self.picked), request)

    def _pick(self, shown: Shown, rows: np.ndarray, request: Json) -> None:
        self.selected = {**request, "table": shown.table, "rows": rows.astype(np.uint32).tobytes()}
        self.picked, self.added, self.request = (shown, np.sort(rows).astype(int)), None, request
        for listener in self._listeners:
            listener()
