"""Store the labels that a user gives on a map, take them back, and tell the browser what became of them.

A label's message may wait behind a cell while the map moves on to other points. So the names of each table that was
ever sent are kept, and its rows still mean the same entities.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench.data.calls import PlainName
from workbench.errors import InputError, WorkbenchError
from workbench.maps.map_source import MapSource
from workbench.models import labeling
from workbench.models.labels import Labels
from workbench.store.files import Json
from workbench.units import counted
from workbench_widgets.map.widget import Plot


class _Change(NamedTuple):
    words: str
    column: str
    keys: list[PlainName]  # of a suggestion that was accepted
    label: str | None


class HandLabels:
    def __init__(self, source: MapSource, plot: Plot) -> None:
        self._source = source
        self._plot = plot
        self._names: dict[str, pd.DataFrame] = {}  # by the key of a table, without the added points
        self._beyond: dict[str, pd.DataFrame] = {}  # by a selection's ticket, its points that a sampled map lacks
        self._changes: dict[Path, _Change] = {}
        self._done: dict[str, int] = {}  # by page, how many of its messages have been handled
        self._problem = ""
        self._column = ""
        self._earlier = source.labels and source.labels.latest  # a change from before this map, which it leaves alone

    def update(self) -> None:
        """Remember the points that the browser is sent, and show the latest change, which may be from Python."""
        labels = self._source.labels
        if labels is None:
            return
        for shown in self._plot.scene.frames.values():
            if shown.table not in self._names:
                self._names[shown.table] = shown.own_points.filter(["name", "type"])
        latest = self._latest(labels)
        words = self._changes[latest].words if latest in self._changes else "Labels were set elsewhere in this kernel."
        self._changes = {file: change for file, change in self._changes.items() if file.exists()}
        self._plot.labeling = {
            "done": dict(self._done),
            "undo": words if latest else "",
            "column": self._column,
            "problem": self._problem,
            "accepted": [
                [change.column, change.keys, change.label] for change in self._changes.values() if change.keys
            ],
        }

    def remember_selection(self) -> None:
        selection = self._source.selection
        if selection and selection.added is not None:
            self._beyond[self._plot.request["ticket"]] = selection.added.filter(["name", "type"])

    def receive(self, message: Json, rows: np.ndarray) -> None:
        """Give a label, or undo one."""
        labels = self._source.labels
        assert labels
        self._problem = self._column = ""
        try:
            if "undo" not in message:
                self._give(labels, message, self._points(message, rows))
            elif latest := self._latest(labels):
                labels.undo(latest)
        except WorkbenchError as error:
            self._problem = str(error)
        finally:
            self._done[message["page"]] = message["number"]
            self.update()

    def _latest(self, labels: Labels) -> Path | None:
        return None if labels.latest == self._earlier else labels.latest

    def _points(self, message: Json, rows: np.ndarray) -> pd.DataFrame:
        """Return the `name`, and any `type`, of the points that a message is about."""
        if keys := message.get("keys"):
            return pd.DataFrame(keys, columns=["name"] if isinstance(keys[0], str) else ["type", "name"])
        names = self._names[message["table"]]
        points = names.iloc[rows[rows < len(names)]]
        if ticket := message.get("beyond"):
            return pd.concat([points.astype(object), self._beyond[ticket].astype(object)])
        return points

    def _give(self, labels: Labels, message: Json, points: pd.DataFrame) -> None:
        if points.empty:
            raise InputError("Added points take no labels, since they are not part of the data.")
        label = message["label"]
        self._column = labeling.label_points(labels, message["column"], points, label)
        what = points["name"].iloc[0] if len(points) == 1 else counted(len(points), "point")
        words = f"{self._column} is now “{label}” for {what}" if label else f"{self._column} is now empty for {what}"
        assert labels.latest
        change = _Change(words, self._column, message.get("keys", []), label)
        self._changes[labels.latest] = change
