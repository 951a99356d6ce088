"""Where a map's frames come from, a run or a finished model, and the job that projects them."""

import os
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench import home
from workbench.checksums import checked, find_damage
from workbench.data.layout import ENTITY, LIVE_POINTS, DataFolder, GraphFolder
from workbench.errors import InputError, WorkbenchError, suggest
from workbench.files import remove
from workbench.jobs import queries, tasks
from workbench.jobs.job import Job, Request, new_job
from workbench.jobs.progress import Progress
from workbench.jobs.run import Run
from workbench.models import calls
from workbench.models.clusters import clusters_file
from workbench.models.maps import contrast, geometry
from workbench.models.maps.coloring import color_column
from workbench.models.maps.folder import Frame, MapFolder, own_title
from workbench.models.model import Model
from workbench.models.run import ModelRun
from workbench.units import whole_number

NEIGHBORS = 10
MOST_POINTS = 1_000_000
BYTES_FOR_A_POINT = 400  # in the kernel
RETRY_SECONDS = 5
UNCOLORED = ("name", "display_name", ENTITY)
LINGER_SECONDS = 30  # a projector stays this long after its last frame, as starting one takes seconds


class MapSource(ABC):
    def __init__(self, folder: MapFolder, subject: Path, name: str) -> None:
        self.folder, self.name = folder, name
        self.subject = subject  # what a run's map and those of its models have in common
        self.problem = ""  # why there will be no more UMAP frames
        self._job: Job | None = None
        self._not_before = 0.0
        self._clusters: Path | None = None

    @abstractmethod
    def is_growing(self) -> bool: ...

    @abstractmethod
    def _needs_job(self) -> bool: ...

    @abstractmethod
    def _start_job(self) -> Job: ...

    @abstractmethod
    def _model(self) -> Model | None: ...

    @abstractmethod
    def _partitions(self) -> tuple[Path, int] | None:
        """The data that the points are entities of, and the number of partitions that it was trained in."""

    @property
    def is_projecting(self) -> bool:
        return self._job is not None

    @property
    def progress(self) -> Progress:
        """That of the projection."""
        return job.progress() if (job := self._job) else Progress()

    @property
    def can_project(self) -> bool:
        return not self.problem and os.access(self.folder.path, os.W_OK)

    def keep_projecting(self) -> None:
        """Call this often while someone watches. A projection that fails is reported, and not tried again."""
        is_needed = not self.problem and self._needs_job()
        if self._job and (state := self._job.state()).is_over:
            if state.status == "failed":
                self.problem = str(tasks.failure(self._job, state, "The run is not affected.")).partition("\n")[0]
            self.release()
        elif not self._job and is_needed and time.monotonic() >= self._not_before:
            self._job = self._start_job()

    def release(self) -> None:
        job, self._job, self._not_before = self._job, None, time.monotonic() + RETRY_SECONDS
        if job:
            tasks.discard(job)

    def table(self, frame: Frame) -> pd.DataFrame:
        """Its points' names and labels, which all frames with the same key of `points` share."""
        with pq.ParquetFile(checked(self._points_file(frame))) as file:
            table = file.read(use_threads=False)
        # As Python's own strings, a million names would take several times the memory.
        kinds = dict.fromkeys((pa.string(), pa.large_string()), pd.StringDtype("pyarrow"))
        return self._completed(table.to_pandas(use_threads=False, split_blocks=True, types_mapper=kinds.get))

    def points(self, frame: Frame, table: pd.DataFrame | None = None) -> pd.DataFrame:
        """Its table, with the columns that are the frame's own."""
        points = (self.table(frame) if table is None else table).copy(deep=False)
        if "predicted" in frame.facts:
            points["predicted"] = frame.facts["predicted"]
        if frame.trust is not None:
            points[own_title("trust", points)] = frame.trust
        return points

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
        model = self._model()
        return [*(model._sets_apart(points.iloc[chosen]) if model else ()), *contrast.sets_apart(points, chosen)]

    def find(self, text: str, frame: Frame) -> pd.DataFrame:
        """Up to 50 entities with the text in their name or display name that the frame lacks, the closest match first.

        They have the columns of its points, and `x` and `y`, beside the points that are nearest in the full space.
        """
        file, found = self._points_file(frame), pd.DataFrame()
        if text.strip() and len(frame.values) < frame.facts["total"] and (model := self._model()):
            found = queries.ask_frame(calls.find_unmapped(model._vectors, file, text.strip(), self._clusters))
        columns = [*pq.read_schema(checked(file)).names, *["predicted"] * ("predicted" in frame.facts)]
        places = np.zeros((0, 2))
        if len(found):
            places = geometry.beside(frame.values[np.stack(found["__rows"])], np.stack(found["__distances"]))
        return self._completed(found.reindex(columns=columns)).assign(x=places[:, 0], y=places[:, 1])

    def _completed(self, points: pd.DataFrame) -> pd.DataFrame:
        """With the columns that are not stored."""
        if (origin := self._partitions()) and origin[1] > 1:
            points["partition"] = GraphFolder(origin[0]).cut_into(origin[1]).partitions_of(points[ENTITY].to_numpy())
        return points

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
    def kept_epoch(self) -> int | None:
        is_over = isinstance(self._run, ModelRun) and self._run.path.exists() and not self.is_growing()
        return self._run.progress.best.get("epoch") if is_over else None

    def _points_file(self, frame: Frame) -> Path:
        own = super()._points_file(frame)  # of a run that trains, it is a copy of the data's
        if isinstance(self._run, ModelRun) and find_damage(own):
            return DataFolder(self._run._data_path).sample_table
        return own

    def _needs_job(self) -> bool:
        if has_work := bool(self.folder.unprojected()):
            self._last_needed = time.monotonic()
        if has_work or (self._job and self.is_growing() and time.monotonic() < self._last_needed + LINGER_SECONDS):
            with suppress(OSError):
                self.folder.lease.touch()
        return has_work and self.can_project

    def _start_job(self) -> Job:
        with new_job("task", "The UMAP projection") as job:
            job.start(Request(calls.project_run(self.folder.path), threads=1))
        return job

    def _model(self) -> Model | None:
        has_vectors = isinstance(run := self._run, ModelRun) and run.family.has_vectors
        return cast(ModelRun[Any], run)._best_model(pin=False) if has_vectors else None

    def _partitions(self) -> tuple[Path, int] | None:
        run = self._run
        return (run._data_path, run.settings.get("partitions", 1)) if isinstance(run, ModelRun) else None


class ModelMap(MapSource):
    """It has one step, whose frames are replaced as the stages arrive: a sample, then all points, then their UMAP."""

    def __init__(self, model: Model, points: int | str | None, columns: pd.DataFrame | None) -> None:
        """`columns` are more to colour by, indexed by the entities' numbers. No `points` is all, up to a million."""
        self._own, self._columns = model, {} if columns is None else dict(columns.items())
        if isinstance(points, str) and points != "all":
            raise InputError(f'points={points!r} must be a number, or "all".')
        total = model.data._folder.num_entities
        wanted = MOST_POINTS if points is None else total if points == "all" else whole_number("points", points, 1)
        self._points, room = min(total, wanted), queries.room() // BYTES_FOR_A_POINT
        if self._points > room and points is not None:
            raise InputError(f"A map of {self._points:,} points would not fit in the kernel. Ask for fewer points=.")
        if self._points > room:  # the caption says of how many they are a sample
            self._points = min(total, max(LIVE_POINTS, room // 50_000 * 50_000))
        identity = model._vectors, model._written, self._points
        super().__init__(
            MapFolder(home.cached("model-map", *identity, size=200 * self._points)), model._beside, model._name
        )
        self._clusters: Path = clusters_file(model._vectors, model._written)
        tables = (self._points_file(frame).name for kind in ("pca", "umap") if (frame := self.folder.read(kind, 1)))
        if self.folder.steps("pca") and find_damage(self.folder.path, tables):
            remove(self.folder.path)  # it is projected again
        self.folder.path.mkdir(exist_ok=True)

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

    def _completed(self, points: pd.DataFrame) -> pd.DataFrame:
        points = super()._completed(points)
        for position, (title, column) in enumerate(self._columns.items()):
            points = points.drop(columns=title, errors="ignore")
            if column.dtype.kind in "biu":  # or a point without a value would turn them all into fractions
                column = column.convert_dtypes()
            points.insert(1 + position, title, column.reindex(points[ENTITY]).array)
        return points

    def is_growing(self) -> bool:
        return not self.problem and self._needs_job()

    def _needs_job(self) -> bool:
        return not self.folder.steps("umap")

    def _start_job(self) -> Job:
        with new_job("task", "The projection") as job:
            job.start(Request(calls.project_model(self._own._vectors, self.folder.path, self._points, self._clusters)))
        return job

    def _model(self) -> Model:
        return self._own

    def _partitions(self) -> tuple[Path, int]:
        return self._own.data.path, self._own.settings.get("partitions", 1)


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
    some = column.iloc[:: 1 + len(column) // 20_000].dropna()
    shares = some.value_counts(normalize=True)
    is_number = len(some) and pd.to_numeric(some.iloc[:200].astype(object), errors="coerce").notna().all()
    if len(shares) < 2 or (not is_number and (shares.iloc[:50].sum() < 0.6 or len(shares) > max(12, len(some) / 2))):
        return 7
    return 2 if column.name == "split" or (len(shares) > 50 and column.dtype.kind != "f") else 0
