"""The map of a finished model. A worker projects it once, into the cache.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from workbench.data.dataset import Dataset
from workbench.data.layout import ENTITY
from workbench.errors import InputError, WorkbenchError, suggest
from workbench.jobs.bars import progress_bar
from workbench.jobs.job import Request
from workbench.maps import calls
from workbench.maps.capacity import BYTES_PER_VALUE, bytes_per_point, count_points
from workbench.maps.color_menu import UNCOLORED
from workbench.maps.coloring import color_column
from workbench.maps.map_source import Columns, MapSource
from workbench.maps.projection import Watcher
from workbench.models.clusters import clusters_file
from workbench.models.frames.folder import MapFolder, unused_name
from workbench.models.model import Model
from workbench.store import home
from workbench.store.checksums import checked, find_damage
from workbench.store.files import remove

KINDS = ("pca", "umap")
STEP = 1  # frames are numbered by training step. A model's map has no history, so all its frames have this number
LAYOUT_VERSION = 5  # part of the map's key in the cache


class ModelMap(MapSource):
    """The map of a trained model. It improves in stages: a PCA of a sample, then of all points, then their UMAP."""

    clusters_file: Path

    def __init__(
        self, model: Model, points: int | str | None, columns: pd.DataFrame | None, only: tuple[str, ...] | None = None
    ) -> None:
        """Open the map in the cache. Nothing is projected until `keep_projecting` or `wait` is called.

        points: how many to show, or "all". None is all, up to a million.
        columns: extra ones to colour by, indexed by entity number.
        only: the stored columns to read, if not all.
        """
        self._model = model
        self._extra_columns = {} if columns is None else dict(columns.items())
        data = model.data._folder
        point_bytes = bytes_per_point(data, only) + BYTES_PER_VALUE * len(self._extra_columns)
        self._points = count_points(points, data.num_entities, point_bytes)
        # `_vectors` names the files of the model, and `_written` changes if they are written again at the same path.
        cache_key = model._vectors, model._written, self._points, LAYOUT_VERSION
        folder = MapFolder(home.cached("model-map", *cache_key, size=point_bytes // 2 * self._points))
        super().__init__(folder, model._beside, model._name)  # `_beside` is the folder of its run or export
        self.clusters_file = clusters_file(model._vectors, model._written)
        self._only = only
        folder.path.mkdir(exist_ok=True)
        if any(map(self._is_damaged, KINDS)):
            for kind in KINDS:
                remove(folder.file(kind, STEP))  # so that it is projected again

    def model(self) -> Model:
        return self._model

    def add_color(self, color: Any) -> str:
        if not isinstance(color, str):
            column = color_column(self._model.data._folder, color)
            self._extra_columns[str(column.name)] = column
            return str(column.name)
        known = self._color_names()
        if color not in known:
            values = self._model.data._color_by_name(color)
            if values is None:
                raise InputError(f"There is no column {color!r} to colour by. {suggest(color, known)}")
            self._extra_columns[color] = values
        return color

    def is_growing(self) -> bool:
        return not self.problem and not self._is_complete()

    def keep_projecting(self) -> None:
        self._keep_projecting_for(self._watcher)

    def wait(self) -> None:
        """Wait under a progress bar until the map is complete. An earlier failure is retried, and a new one raised."""
        waiter = Watcher()  # not the view's, which goes on watching after an interrupt
        try:
            with progress_bar("Projecting") as show:
                while not self._keep_projecting_for(waiter) and not waiter.problem:
                    progress = self.progress
                    show(progress.compiling.get("share"), progress.compiling_note or progress.phase)
                    time.sleep(0.1)
                show(1.0, "")
        finally:
            self._projection.leave(waiter)
        self._watcher.problem = waiter.problem
        if waiter.problem:
            raise WorkbenchError(
                f"The map has no UMAP. {waiter.problem} Call this again to retry. "
                "A map of fewer points, from model.map(points=...), takes less memory."
            )

    def _keep_projecting_for(self, watcher: Watcher) -> bool:
        """Start or check the job, and return whether the map is complete. A user waits, so its priority is normal."""
        if not self._is_complete():
            self._projection.keep(watcher, self._request, is_awaited=True)
            return False
        self._projection.stop()
        self._projection.leave(watcher)
        watcher.problem = ""
        return True

    def _is_complete(self) -> bool:
        return bool(self.folder.steps("umap"))

    def _is_damaged(self, kind: str) -> bool:
        if frame := self.folder.read(kind, STEP):
            return bool(find_damage(self.points_file(frame)))
        return self.folder.is_damaged(kind, STEP)

    def _request(self) -> Request:
        self.folder.path.mkdir(exist_ok=True)
        call = calls.project_model(self._model._vectors, self.folder.path, self._points, self.clusters_file)
        return Request(call, needs_process=True)

    def _color_names(self) -> list[str]:
        """List the columns that the complete map can be coloured by."""
        schema = pq.read_schema(checked(self._model.data._folder.sample_table))
        stored = [name for name in schema.names if name not in UNCOLORED]
        # A point's "trust" is the share of its true neighbours that are also its neighbours on the map.
        from_worker = [unused_name(name, stored) for name in ("cluster", "trust")]
        from_data = self._data_class()._computed_map_columns(self._data_path(), self._settings())
        return [*self._extra_columns, *stored, *from_worker, *from_data, *(self.labels.read() if self.labels else ())]

    def _given_columns(self, points: pd.DataFrame) -> Columns:
        columns = {}
        for name, column in self._extra_columns.items():
            if column.dtype.kind in "biu":  # or one point without a value would turn them all into floats
                column = column.convert_dtypes()
            columns[name] = column.reindex(points[ENTITY]).array
        return columns

    def _settings(self) -> Mapping[str, Any]:
        return self._model.settings

    def _data_path(self) -> Path:
        return self._model.data.path

    def _data_class(self) -> type[Dataset]:
        return type(self._model.data)


def places_of(model: Model) -> pd.DataFrame:
    """Return the name, any type, `x` and `y` of all entities on a model's complete map. No metadata is read."""
    source = ModelMap(model, "all", None, only=("name", "type", ENTITY))
    source.wait()
    newest = source.folder.newest()
    if newest is None:
        raise WorkbenchError(f"The map in {source.folder.path} was removed or damaged. Call this again.")
    _, frame = newest
    names = source.table(frame).filter(["name", "type"]).astype(object)
    return names.assign(x=frame.values[:, 0], y=frame.values[:, 1])
