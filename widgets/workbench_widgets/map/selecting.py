"""Keep a map's selection complete and up to date: set it by names, send its details, and follow new frames.

A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
"""

import secrets
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.maps import lookups
from workbench.maps.map_source import MapSource
from workbench.maps.named import Named
from workbench.maps.selection import Selection
from workbench.maps.shown import Shown
from workbench.store.files import Json
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.selection_details import send_details
from workbench_widgets.map.widget import Plot

SEARCH_AGAIN_SECONDS = 3  # how often points beyond the sample are placed again, while a run moves the others


class Selecting:
    def __init__(self, source: MapSource, plot: Plot, frames: MapFrames) -> None:
        self._source = source
        self._plot = plot
        self._frames = frames
        self._named: Named | None = None  # the selection's points, for as long as it is one that was given as names
        self._request: Json = {}  # what the browser is told with them
        self._details_sent_at = 0.0
        self.problem = ""  # an unknown name, which was selected before there was a frame to check it against

    def select(self, names: list[PlainName], request: Json | None = None) -> None:
        """Select points by name. An unknown name raises InputError, and changes nothing."""
        named = Named.find(names, self._source.data, self._frames.added.vectors)
        shown = self._plot.shown
        if shown:
            named.check(shown)
        self._named = named
        self._request = {"ticket": secrets.token_hex(4), **(request or {}), "is_named": True, "is_exact": True}
        self._request["has_choice"] = bool(names)
        if shown:
            self._plot.select_in(shown, named.rows(shown), self._request)
        else:
            self._source.select(self._before_any_frame(named))

    def send_details(self) -> None:
        selection = self._source.selection
        assert selection
        self.problem = ""
        if not self._plot.request.get("is_named"):
            self._named = None
        try:
            frame = self._frames.stored(selection.shown)
            send_details(self._plot, self._source, frame, self._named, self._frames.added.vectors)
        finally:
            self._details_sent_at = time.monotonic()

    def follow(self) -> None:
        """Bring the selection to the frame on the screen. The browser carries its own selections to other points."""
        selection, shown, named = self._source.selection, self._plot.shown, self._named
        if selection is None or shown is None or shown is selection.shown:
            return
        if shown.table != selection.shown.table:
            if named:
                self._plot.select_in(shown, named.rows(shown), {**self._request, "is_repeat": True})
                try:
                    named.check(shown)
                except InputError as error:
                    self.problem = "" if selection.shown.key else str(error)
        elif selection.added is not None:  # their nearest points have moved
            if time.monotonic() > self._details_sent_at + SEARCH_AGAIN_SECONDS or not self._source.is_growing():
                self._plot.request = {**self._plot.request, "is_repeat": True}
                self._source.select(replace(selection, shown=shown), is_repeat=True)
                self.send_details()
        elif named or shown.labeled or selection.shown.labeled:
            self._source.select(replace(selection, shown=shown), is_repeat=True)

    def _before_any_frame(self, named: Named) -> Selection:
        """Return a selection of points that have no places yet."""
        parts = [lookups.locate(self._source, named.entities, None)] if len(named.entities) else []
        if named.others:
            parts.append(pd.DataFrame({"name": named.others, "x": np.nan, "y": np.nan}))
        nothing = Shown("", "", pd.DataFrame(columns=["name"]), np.zeros((0, 2)))
        return Selection(nothing, np.zeros(0, int), pd.concat(parts, ignore_index=True) if parts else None)
