"""Where a map's frames come from: a run or a finished model."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY, DataFolder
from workbench.errors import InputError, WorkbenchError, suggest
from workbench.graphs.layout import GraphFolder
from workbench.jobs import queries
from workbench.jobs.bars import progress_bar
from workbench.jobs.job import Request
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench.maps import calls, contrast
from workbench.maps.coloring import color_column
from workbench.maps.points import BYTES_FOR_A_CELL, as_series, bytes_for_a_point, metadata_types, read_points
from workbench.maps.projection import Watcher, projection_of
from workbench.models.clusters import clusters_file
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder, own_title
from workbench.models.model import Model
from workbench.models.run import ModelRun
from workbench.store import home
from workbench.store.checksums import checked, find_damage
from workbench.store.files import remove
from workbench.units import show_bytes, whole_number

NEIGHBORS = 10
MOST_POINTS = 1_000_000
KINDS = ("pca", "umap")
UNCOLORED = ("name", "display_name", ENTITY)
LINGER_SECONDS = 30  # a projector stays this long after its last frame, as starting one takes seconds
UNWATCHED_SECONDS = 10  # a job outlasts its last view by this, so that reloading a page loses no work
LAYOUT_VERSION = 2  # of a model's map in the cache

Columns = dict[Any, Any]  # a table is made of these anew, which copies none of them

_tables: WeakValueDictionary[tuple[object, ...], pd.DataFrame] = WeakValueDictionary()  # which views share


class MapSource(ABC):
    def __init__(self, folder: MapFolder, subject: Path, name: str) -> None:
        self.folder, self.name = folder, name
        self.subject = subject  # what a run's map and those of its models have in common
        self._projection, self._watcher = projection_of(folder), Watcher()
        self._last_watched = 0.0
        self._clusters: Path | None = None
        self._only: tuple[str, ...] | None = None  # the columns to read, if not all
        self._stored: pd.DataFrame | None = None  # the table that was read last, which this keeps in `_tables`

    @abstractmethod
    def is_growing(self) -> bool: ...

    @abstractmethod
    def keep_projecting(self) -> None:
        """Call this often while someone watches. A projection that fails is reported, and not tried again."""

    @abstractmethod
    def _model(self) -> Model | None: ...

    @abstractmethod
    def _settings(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def _partitions(self) -> tuple[Path, int] | None:
        """The data that the points are entities of, and the number of partitions that it was trained in."""

    @property
    def _data(self) -> DataFolder | None:
        """What the points are entities of. A run keeps its map even if that is gone."""
        with suppress(WorkbenchError, OSError):
            if (origin := self._partitions()) and (data := DataFolder(origin[0])).manifest:
                return data
        return None

    @property
    def _trained_on(self) -> list[str]:
        """The columns that a network learns to predict."""
        labels = self._settings().get("label")
        return labels if isinstance(labels, list) else []

    @property
    def problem(self) -> str:
        """Why there will be no more UMAP frames."""
        return self._watcher.problem

    @property
    def is_busy(self) -> bool:
        """Whether its view must go on calling `project_while`."""
        return self._watcher in self._projection.watchers

    @property
    def progress(self) -> Progress:
        """That of the projection."""
        return self._projection.progress

    @property
    def can_project(self) -> bool:
        return not self.problem and os.access(self.folder.path, os.W_OK)

    def project_while(self, is_watched: bool) -> None:
        """For a view to call each time that it refreshes."""
        if is_watched:
            self._last_watched = time.monotonic()
            self.keep_projecting()
        elif time.monotonic() > self._last_watched + UNWATCHED_SECONDS:
            self.release()

    def release(self) -> None:
        """Stop watching. The job goes on if another view or call needs it."""
        self._projection.leave(self._watcher)

    def table(self, frame: Frame) -> pd.DataFrame:
        """Its points' names and labels, which all frames with the same key of `points` share."""
        return self._completed(self._stored_table(frame))

    def _stored_table(self, frame: Frame) -> pd.DataFrame:
        file = checked(self._points_file(frame))
        key = file, file.stat().st_mtime_ns, self._only
        if (table := _tables.get(key)) is None:
            table = _tables[key] = read_points(file, self._data, self._only)
        self._stored = table
        return table

    def points(self, frame: Frame, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Its table, with the columns that are the frame's own."""
        points = self.table(frame) if table is None else table
        columns: Columns = dict(points.items())
        if "predicted" in frame.facts:
            columns["predicted"] = self._predicted(frame.facts["predicted"], points)
        if frame.trust is not None:
            columns[own_title("trust", points)] = frame.trust
        return pd.DataFrame(columns, copy=False)

    def _predicted(self, classes: list[str], points: pd.DataFrame) -> Any:
        """With the type of the label that was trained on, so that the two columns can be compared."""
        label = next(iter(self._trained_on), "")
        if label not in points or points[label].dtype == "string" or not (data := self._data):
            return classes
        return as_series(pa.array(classes), metadata_types(data, points.columns).get(label)).array

    @property
    def kept_epoch(self) -> int | None:
        """That of the model of a run that is over."""
        return None

    def add_color(self, color: Any) -> str:
        """The title of the column that a user's `color=` names, or has now become."""
        if not isinstance(color, str):
            raise InputError("A run's map is coloured by its own columns. Call run.result().map(color=...).")
        return color

    def sets_apart(self, points: pd.DataFrame, chosen: np.ndarray) -> list[str]:
        """Phrases on what distinguishes the chosen rows from the others."""
        model, data = self._model(), self._data
        phrases = model._sets_apart(points.filter(["name", "type"]).iloc[chosen]) if model else []
        return [*phrases, *contrast.sets_apart(points, chosen, is_typed=bool(data and data.is_typed))]

    def find(self, text: str, frame: Frame) -> pd.DataFrame:
        """Up to 50 entities with the text in their name or display name that the frame lacks, the closest match first.

        They have the columns of its points, and `x` and `y`, beside the points that are nearest in the full space.
        """
        file, found = self._points_file(frame), pd.DataFrame()
        if text.strip() and len(frame.values) < frame.facts["total"] and (model := self._model()):
            hits = queries.ask(calls.find_unmapped(model._vectors, file, text.strip(), self._clusters))
            found = self._typed_as(self._stored_table(frame), cast(pa.Table, hits), model.data._folder)
        columns = [*pq.read_schema(checked(file)).names, *["predicted"] * ("predicted" in frame.facts)]
        places = np.zeros((0, 2))
        if len(found):
            places = geometry.beside(frame.values[np.stack(found["__rows"])], np.stack(found["__distances"]))
        return self._completed(found.reindex(columns=columns)).assign(x=places[:, 0], y=places[:, 1])

    @staticmethod
    def _typed_as(table: pd.DataFrame, hits: pa.Table, data: DataFolder) -> pd.DataFrame:
        types, found = metadata_types(data, table.columns), hits.to_pandas()
        typed = [name for name in types if name in found and name in table and table[name].dtype != "string"]
        return pd.DataFrame(dict(found.items()) | {name: as_series(hits[name], types[name]) for name in typed})

    def _completed(self, points: pd.DataFrame) -> pd.DataFrame:
        """With the columns that are not stored. What a network was trained on comes first, and so colours the map."""
        columns: Columns = dict(points.items())
        if (origin := self._partitions()) and origin[1] > 1:
            columns["partition"] = GraphFolder(origin[0]).cut_into(origin[1]).partitions_of(points[ENTITY].to_numpy())
        labels = {title: columns[title] for title in self._trained_on if title in columns}
        given = self._given_columns(points)
        order = ["name", *given, *labels, *columns]
        columns |= given
        return pd.DataFrame({title: columns[title] for title in order}, copy=False)

    def _given_columns(self, points: pd.DataFrame) -> Columns:
        return {}

    def _points_file(self, frame: Frame) -> Path:
        return self.folder.points_file(frame.facts["points"])

    def neighbors(self, points: pd.DataFrame, index: int, step: int) -> tuple[pd.DataFrame, str]:
        """A point's nearest neighbours in the full space, and a phrase on where they were sought."""
        point = points.iloc[index]
        if model := self._model():
            name = (point["type"], point["name"]) if model.data._folder.is_typed else point["name"]
            found = model.neighbors(name, NEIGHBORS)
            return found, "among all entities, in the full space"
        if not (frame := self.folder.read("vectors", step)):
            raise WorkbenchError("The vectors of this frame are no longer kept. Move the slider, and click again.")
        distances = np.linalg.norm(frame.values.astype(np.float32) - frame.values[index], axis=1)
        nearest = [other for other in np.argsort(distances, kind="stable") if other != index][:NEIGHBORS]
        found = points.filter(["name", "display_name"]).iloc[nearest].assign(score=-distances[nearest])
        return found, f"among the points shown, in {frame.values.shape[1]} dimensions"


class RunMap(MapSource):
    def __init__(self, run: Run) -> None:
        super().__init__(MapFolder(run._job.folder.map), run.path, run.name)
        self._run, self._last_needed = run, 0.0

    def is_growing(self) -> bool:
        return self._run.path.exists() and not self._run.state.is_over

    @property
    def is_busy(self) -> bool:
        return super().is_busy or self.is_growing()

    @property
    def kept_epoch(self) -> int | None:
        is_over = isinstance(self._run, ModelRun) and self._run.path.exists() and not self.is_growing()
        return self._run.progress.best.get("epoch") if is_over else None

    def _points_file(self, frame: Frame) -> Path:
        own = super()._points_file(frame)  # of a run that trains, it is a copy of the data's
        if isinstance(self._run, ModelRun) and find_damage(own):
            return DataFolder(self._run._data_path).sample_table
        return own

    def keep_projecting(self) -> None:
        """The projector yields to training, except for the last frame of a run that is over: someone waits for that."""
        pending, is_growing = self.folder.unprojected(), self.is_growing()
        if pending:
            self._last_needed = time.monotonic()
        is_lingering = self._projection.job and is_growing and time.monotonic() < self._last_needed + LINGER_SECONDS
        if pending or is_lingering:
            with suppress(OSError):
                self.folder.lease.touch()
        is_awaited = bool(pending) and not is_growing and pending[-1:] == self.folder.steps("pca")[-1:]
        request = Request(
            calls.project_run(self.folder.path), {"is_awaited": is_awaited}, threads=1, needs_process=True
        )
        has_work = bool(pending) and self.can_project
        self._projection.keep(self._watcher, lambda: request if has_work else None, is_awaited=is_awaited)

    def _settings(self) -> Mapping[str, Any]:
        return self._run.settings if isinstance(self._run, ModelRun) else {}

    def _model(self) -> Model | None:
        has_vectors = isinstance(run := self._run, ModelRun) and run.family.has_vectors
        return cast(ModelRun[Any], run)._best_model(pin=False) if has_vectors else None

    def _partitions(self) -> tuple[Path, int] | None:
        run = self._run
        return (run._data_path, run.settings.get("partitions", 1)) if isinstance(run, ModelRun) else None


class ModelMap(MapSource):
    """It has one step, whose frames are replaced as the stages arrive: a sample, then all points, then their UMAP."""

    def __init__(
        self, model: Model, points: int | str | None, columns: pd.DataFrame | None, only: tuple[str, ...] | None = None
    ) -> None:
        """`columns` are more to colour by, indexed by the entities' numbers. No `points` is all, up to a million."""
        self._own, self._columns = model, {} if columns is None else dict(columns.items())
        each = bytes_for_a_point(model.data._folder, only) + BYTES_FOR_A_CELL * len(self._columns)
        self._points = _count_points(points, model.data._folder.num_entities, each)
        identity = model._vectors, model._written, self._points, LAYOUT_VERSION
        folder = MapFolder(home.cached("model-map", *identity, size=each // 2 * self._points))
        super().__init__(folder, model._beside, model._name)
        self._clusters: Path = clusters_file(model._vectors, model._written)
        self._only = only
        folder.path.mkdir(exist_ok=True)
        if any(map(self._is_damaged, KINDS)):
            for kind in KINDS:
                remove(folder.file(kind, 1))  # it is projected again

    def _is_damaged(self, kind: str) -> bool:
        if frame := self.folder.read(kind, 1):
            return bool(find_damage(self._points_file(frame)))
        return self.folder.is_damaged(kind, 1)

    def add_color(self, color: Any) -> str:
        data = self._own.data._folder
        if not isinstance(color, str):
            column = color_column(data, color)
            self._columns[str(column.name)] = column
            return str(column.name)
        stored = [title for title in pq.read_schema(checked(data.sample_table)).names if title not in UNCOLORED]
        known = [*self._columns, *stored, *(own_title(title, stored) for title in ("cluster", "trust"))]
        if color not in (known := known + ["partition"] * (self._partitions()[1] > 1)):
            raise InputError(f"There is no column {color!r} to colour by. {suggest(color, known)}")
        return color

    def _given_columns(self, points: pd.DataFrame) -> Columns:
        columns = {}
        for title, column in self._columns.items():
            if column.dtype.kind in "biu":  # or a point without a value would turn them all into fractions
                column = column.convert_dtypes()
            columns[title] = column.reindex(points[ENTITY]).array
        return columns

    def is_growing(self) -> bool:
        return not self.problem and not self._is_complete()

    def keep_projecting(self) -> None:
        self._keep(self._watcher)

    def wait(self) -> None:
        """Until the map is complete, under a progress bar. An earlier failure is tried again, and a new one raised."""
        waiter = Watcher()  # not the view's, which goes on watching after an interrupt
        try:
            with progress_bar("Projecting") as show:
                while not self._keep(waiter) and not waiter.problem:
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

    def _keep(self, watcher: Watcher) -> bool:
        """Say whether the map is complete. Its job has normal priority, since whoever asked for it is waiting."""
        if is_complete := self._is_complete():
            self._projection.stop()
            self._projection.leave(watcher)
            watcher.problem = ""
        else:
            self._projection.keep(watcher, self._request, is_awaited=True)
        return is_complete

    def _is_complete(self) -> bool:
        return bool(self.folder.steps("umap"))

    def _request(self) -> Request:
        self.folder.path.mkdir(exist_ok=True)
        return Request(
            calls.project_model(self._own._vectors, self.folder.path, self._points, self._clusters), needs_process=True
        )

    def _settings(self) -> Mapping[str, Any]:
        return self._own.settings

    def _model(self) -> Model:
        return self._own

    def _partitions(self) -> tuple[Path, int]:
        return self._own.data.path, self._own.settings.get("partitions", 1)


def places_of(model: Model) -> pd.DataFrame:
    """The name, any type, `x` and `y` of all entities on a model's complete map. No metadata is read."""
    source = ModelMap(model, "all", None, only=("name", "type", ENTITY))
    source.wait()
    if not (newest := source.folder.newest()):
        raise WorkbenchError(f"The map in {source.folder.path} was removed or damaged. Call this again.")
    frame = newest[1]
    names = source.table(frame).filter(["name", "type"]).astype(object)
    return names.assign(x=frame.values[:, 0], y=frame.values[:, 1])


def _count_points(points: int | str | None, total: int, bytes_each: int) -> int:
    """How many a map gets. If none were asked for, its caption says of how many they are a sample."""
    if isinstance(points, str) and points != "all":
        raise InputError(f'points={points!r} must be a number, or "all".')
    wanted = min(
        total, MOST_POINTS if points is None else total if points == "all" else whole_number("points", points, 1)
    )
    room = queries.room()
    if wanted * bytes_each <= room:
        return wanted
    fitting = room // bytes_each
    unit = 10 ** (len(str(fitting)) - 1)
    fitting -= fitting % unit  # a round number, so that a small change in free memory makes no other map
    if points is None and fitting:
        return fitting
    remedy = f"Ask for points={fitting} or fewer." if fitting else "Free some memory first."
    raise InputError(
        f"A map of {wanted:,} points would not fit in the kernel: with their metadata they take about "
        f"{show_bytes(wanted * bytes_each)}, and there is room for {show_bytes(room)}. {remedy}"
    )


def caption(kind: str, frame: Frame) -> str:
    facts = frame.facts
    text = f"{kind.upper()} of {len(frame.values):,} of {facts['total']:,} points"
    if facts.get("landmarks", len(frame.values)) < len(frame.values):
        text += f" ({facts['landmarks']:,} laid out, the others placed beside their nearest)"
    kept = ", which was kept" * facts.get("is_kept", False)
    return text if facts["epoch"] is None else f"{text}, epoch {facts['epoch']}{kept}"


def trust_caption(frame: Frame) -> str:
    if not (facts := frame.facts).get("neighbors"):
        return ""
    among = f", among {facts['measured']:,} of them" if facts["measured"] < len(frame.values) else ""
    return f"{facts['trust']:.0%} of a point's {facts['neighbors']} true neighbours stay neighbours here{among}"


def color_columns(points: pd.DataFrame) -> list[str]:
    """What a map can be coloured by, the most telling first."""
    last = {"cluster": 1, "type": 3, "degree": 4, "trust": 5, "partition": 6}
    columns = [column for column in points.columns if column not in UNCOLORED]
    if "degree" in columns and points["degree"].dtype.kind == "i" and not points["degree"].any():
        columns.remove("degree")  # the first release stored it for sequences too
    return sorted(columns, key=lambda column: last.get(column) or _awkwardness(points[column]))


def _awkwardness(column: pd.Series) -> int:
    """Text that seldom repeats, or never varies, makes a map of one colour."""
    some = column.iloc[:: 1 + len(column) // 5000].dropna()
    shares = some.value_counts(normalize=True)
    is_number = column.dtype.kind in "iuf"
    if len(shares) < 2 or (not is_number and (shares.iloc[:50].sum() < 0.6 or len(shares) > max(12, len(some) / 2))):
        return 7
    return 2 if column.name == "split" or len(shares) > 50 else 0
