"""What a view needs of any map: its frames, its table of points, the job that projects it, and its selection.

Each view has a source of its own. `RunMap` is that of a run, and `ModelMap` that of a finished model.

A frame is the 2-D coordinates of the points of a map at one moment.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
"""

import hashlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.dataset import Dataset
from workbench.data.layout import ENTITY, DataFolder
from workbench.errors import InputError, WorkbenchError
from workbench.io.column_types import TEXT
from workbench.jobs import latest_selection
from workbench.jobs.progress import Progress
from workbench.maps.images import MapImages
from workbench.maps.points import as_series, metadata_types, read_points
from workbench.maps.projection import Watcher, projection_of
from workbench.maps.selection import Selection, empty_table
from workbench.maps.shown import Shown
from workbench.models.frames.folder import Frame, MapFolder, unused_name
from workbench.models.labeling import keys_of_points
from workbench.models.labels import Labels
from workbench.models.model import Model
from workbench.store.checksums import checked

UNWATCHED_SECONDS = 10  # a job outlasts its last view by this, so that reloading a page loses no work

Columns = dict[Any, Any]  # by name. Tables are built anew from such a dict, since that copies no column

# Views of the same map share its table, for as long as one of their sources refers to it.
_shared_tables: WeakValueDictionary[tuple[object, ...], pd.DataFrame] = WeakValueDictionary()


class MapSource(ABC):
    def __init__(self, folder: MapFolder, run_folder: Path, name: str) -> None:
        """`run_folder` is what a run's map and those of its models have in common. An exported model has its own."""
        self.folder = folder
        self.name = name
        self.clusters_file: Path | None = None
        self._run_folder = run_folder
        self._selection: Selection | None = None
        self._projection = projection_of(folder)
        self._watcher = Watcher()
        self._last_watched = 0.0
        self._only: tuple[str, ...] | None = None  # the columns to read, if not all
        self._last_table: pd.DataFrame | None = None  # this reference keeps it in `_shared_tables`

    # What is mapped

    @abstractmethod
    def model(self) -> Model | None:
        """Return the model that has the points' vectors, or None if only the frames have them."""

    @abstractmethod
    def _settings(self) -> Mapping[str, Any]:
        """Return the settings of training, which are empty for a user's own code."""

    @abstractmethod
    def _data_path(self) -> Path | None:
        """Return the folder of the data whose entities are the points, or None for a user's own vectors."""

    @abstractmethod
    def _data_class(self) -> type[Dataset] | None:
        """Return the class of that data, or None if it is unknown."""

    @property
    def data(self) -> DataFolder | None:
        """The data whose entities are the points, if it can be read. A run keeps its map even if its data is gone."""
        with suppress(WorkbenchError, OSError):
            if path := self._data_path():
                data = DataFolder(path)
                if data.manifest:
                    return data
        return None

    @cached_property
    def labels(self) -> Labels | None:
        """The user's labels of that data, or None if the points are a user's own vectors or the data is gone."""
        data = self.data
        return Labels.of(data.path) if data else None

    @property
    def stamp(self) -> int:
        """A number that changes when `labeled` would return other labels. It is cheap enough for each refresh."""
        return self.labels.stamp() if self.labels else 0

    @property
    def kept_epoch(self) -> int | None:
        """The epoch whose model was kept, if this is the map of a run that is over."""
        return None

    # The selection

    @property
    def selection(self) -> Selection | None:
        """What is selected on this map, or None if nothing ever was."""
        return self._selection

    def select(self, selection: Selection, *, is_repeat: bool = False) -> None:
        """Replace this map's selection, and make it that of the run and its model too.

        Clearing a selection, or repeating it on new points, does not displace a later one on another of their maps.
        """
        self._selection = selection
        is_new = not is_repeat and not selection.is_empty
        latest_selection.record(self._run_folder, self, selection, is_new=is_new)

    def register_display(self, shown: Shown | None) -> None:
        """Note that a view shows this frame, or waits for one, so that `run.selection` is empty and does not raise."""
        latest_selection.register_map(self._run_folder, empty_table(shown), has_points=shown is not None)

    # The job that projects it

    @abstractmethod
    def is_growing(self) -> bool:
        """Return whether more frames are to be expected."""

    @abstractmethod
    def keep_projecting(self) -> None:
        """Start or check the job. Call this often while someone watches. A failure is reported, and not retried."""

    @property
    def problem(self) -> str:
        """Why there will be no more UMAP frames, or "" if nothing has failed."""
        return self._watcher.problem

    @property
    def is_busy(self) -> bool:
        """Whether its view must go on calling `project_while`."""
        return self._watcher in self._projection.watchers

    @property
    def progress(self) -> Progress:
        """The progress of the projection job."""
        return self._projection.progress

    @property
    def can_project(self) -> bool:
        return not self.problem and os.access(self.folder.path, os.W_OK)

    def project_while(self, is_watched: bool) -> None:
        """Keep the job going while the view is watched, and a little longer. A view calls this on each refresh."""
        if is_watched:
            self._last_watched = time.monotonic()
            self.keep_projecting()
        elif time.monotonic() > self._last_watched + UNWATCHED_SECONDS:
            self.release()

    def release(self) -> None:
        """Stop watching. The job goes on if another view or call needs it."""
        self._projection.leave(self._watcher)

    # The table of points

    def points_file(self, frame: Frame) -> Path:
        return self.folder.points_file(frame.facts["points"])

    def stored_table(self, frame: Frame) -> pd.DataFrame:
        """Return the frame's points as their file has them."""
        file = checked(self.points_file(frame))
        key = file, file.stat().st_mtime_ns, self._only
        table = _shared_tables.get(key)
        if table is None:
            table = read_points(file, self.data, self._only)
            _shared_tables[key] = table
        self._last_table = table
        return table

    def table(self, frame: Frame) -> pd.DataFrame:
        """Return the names and metadata of the frame's points. All frames of the same points can share this."""
        return self.complete(self.stored_table(frame))

    def points(self, frame: Frame, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return the table with the columns that change from frame to frame: the user's, `predicted` and `trust`."""
        if table is None:
            table = self.table(frame)
        columns: Columns = dict(table.items())
        if frame.columns:
            own = pq.read_table(pa.BufferReader(frame.columns), use_threads=False)
            columns |= {name: as_series(own[name], TEXT) for name in own.column_names}
        if "predicted" in frame.facts:
            columns["predicted"] = self._typed_predictions(frame.facts["predicted"], table)
        if frame.trust is not None:
            columns[unused_name("trust", columns)] = frame.trust
        return pd.DataFrame(columns, copy=False)

    def images(self, frame: Frame, table: pd.DataFrame) -> MapImages | None:
        """Return the thumbnails of the frame's points, which are in `table`, or None if they have none."""
        if key := frame.facts.get("images"):
            return MapImages(f"images {key}", self.folder.images_file(key), np.arange(len(frame.values)))
        data = self.data
        if data and data.manifest["images"] and ENTITY in table:
            entities = table[ENTITY].to_numpy()
            return MapImages(
                f"images {hashlib.sha256(entities.tobytes()).hexdigest()[:16]}", data.images_file, entities
            )
        return None

    def complete(self, stored: pd.DataFrame) -> pd.DataFrame:
        """Add the columns that are not stored, and put first those that should colour the map.

        Those are any that the user gave, and then the labels that a network was trained on.
        """
        columns = self._columns_from_data(stored)
        labels = [name for name in self._label_columns if name in columns]
        given = self._given_columns(stored)
        order = ["name", *given, *labels, *columns]
        columns |= given
        return pd.DataFrame({name: columns[name] for name in order}, copy=False)

    def labeled(self, points: pd.DataFrame) -> Columns:
        """Return the user's labels of these points, by column. They change at any time, so `table` has none."""
        own = self.labels.read() if self.labels else {}
        if not own or not self.data:
            return {}
        keys = keys_of_points(self.data, points)
        return {name: as_series(column.at(keys), column.type).array for name, column in own.items()}

    def add_color(self, color: Any) -> str:
        """Return the name of the column that a user's `color=` stands for, and add that column if it is new."""
        if not isinstance(color, str):
            raise InputError("A run's map is coloured by its own columns. Call run.result().map(color=...).")
        return color

    @property
    def _label_columns(self) -> list[str]:
        """The columns that a network learns to predict."""
        labels = self._settings().get("label")
        return labels if isinstance(labels, list) else []

    def _columns_from_data(self, stored: pd.DataFrame) -> Columns:
        """Return the stored columns, less those that mean nothing for this kind of data, plus those it computes."""
        data_class, path = self._data_class(), self._data_path()
        if data_class is None or path is None:
            return dict(stored.items())
        columns = {name: column for name, column in stored.items() if name not in data_class._unmapped_columns}
        for name, compute in data_class._computed_map_columns(path, self._settings()).items():
            columns[name] = compute(stored[ENTITY].to_numpy())
        return columns

    def _given_columns(self, points: pd.DataFrame) -> Columns:
        """Return these points' values of the columns that the user has added to the map."""
        return {}

    def _typed_predictions(self, classes: list[str], points: pd.DataFrame) -> Any:
        """Give predicted classes the type of the label that was trained on, so that the two columns can be compared."""
        label = next(iter(self._label_columns), "")
        if label not in points or points[label].dtype == "string":
            return classes
        data = self.data
        if data is None:
            return classes
        return as_series(pa.array(classes), metadata_types(data, points.columns).get(label)).array
