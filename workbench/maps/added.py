"""New points that a user adds to a map. Each lies beside the mapped points that are nearest to its vector.

They become the last rows of each frame, so no other point moves, and the browser treats them like any other.
A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
"""

import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.errors import InputError, WorkbenchError
from workbench.jobs import queries
from workbench.maps import calls
from workbench.maps.map_source import MapSource
from workbench.maps.shown import Shown
from workbench.models.arguments import as_matrix, staged
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame
from workbench.models.model import Model

MOST_PINNED = 20  # with more added points, their names show only on hover


@dataclass
class _Batch:
    names: list[str]
    vectors: np.ndarray
    # By the file of a table of points: each vector's nearest rows in it, and the distances to those.
    nearest: dict[Path, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)


class AddedPoints:
    def __init__(self, source: MapSource) -> None:
        self._source = source
        self._batches: list[_Batch] = []
        self.key = ""  # changes with each addition
        self.vectors: dict[str, np.ndarray] = {}  # by name. A name that is added again gets the later vector

    def add(self, vectors: Any, names: Any) -> None:
        """Check the vectors and their names, and keep them. They are placed when a frame is extended."""
        model = self._model()
        vectors = vectors.vectors() if isinstance(vectors, Model) else vectors
        matrix = as_matrix(vectors)
        if not len(matrix):
            return
        model.neighbors(matrix[matrix.any(axis=1).argmin()], 1)  # refuses another length, or a cosine of zeros
        batch = _Batch(self._names(model, vectors, names, len(matrix)), matrix.copy())
        self._batches.append(batch)
        self.vectors.update(zip(batch.names, batch.vectors, strict=True))
        self.key = f" with {secrets.token_hex(4)}"

    def extend(self, shown: Shown, frame: Frame) -> Shown:
        """Return the frame with the added points after its own."""
        if not self._batches:
            return shown
        place_of: dict[str, np.ndarray] = {}
        for batch in self._batches:
            rows, distances = self._nearest(batch, self._source.points_file(frame))
            place_of.update(zip(batch.names, geometry.beside(frame.values[rows], distances), strict=True))
        places = np.array(list(place_of.values()), np.float32)
        pins = [{"title": name, "x": float(x), "y": float(y)} for name, (x, y) in place_of.items()]
        return replace(
            shown,
            table=shown.table + self.key,
            points=_with_rows(shown.points, list(place_of)),
            places=np.concatenate([shown.places, places]),
            pins=[*shown.pins, *(pins if len(pins) <= MOST_PINNED else [])],
            added=len(places),
        )

    def _model(self) -> Model:
        model = self._source.model()
        if model is None:
            raise WorkbenchError(
                "Points are added to the map of a model, and this run has none, or none yet. "
                "Use run.result().map(), or wb.read_vectors(vectors).map() for vectors of your own."
            )
        return model

    def _nearest(self, batch: _Batch, points: Path) -> tuple[np.ndarray, np.ndarray]:
        if points not in batch.nearest:
            with staged(batch.vectors) as file:
                found = queries.ask_frame(calls.nearest_mapped(self._model()._vectors, points, file))
            rows, distances = (found[name].to_numpy().reshape(len(batch.names), -1) for name in ("row", "distance"))
            batch.nearest[points] = rows, distances
        return batch.nearest[points]

    def _names(self, model: Model, vectors: Any, given: Any, count: int) -> list[str]:
        """Return the names that were given, else those in a table's index, else numbered ones."""
        if given is not None:
            names = [given] if isinstance(given, str) else [str(name) for name in given]
        elif isinstance(vectors, pd.DataFrame) and not isinstance(vectors.index, pd.RangeIndex):
            names = [str(name) for name in vectors.index.get_level_values(-1)]
        else:
            names = [f"added {len(self.vectors) + number}" for number in range(1, count + 1)]
        if len(names) != count:
            raise InputError(f"There are {len(names):,} names for {count:,} vectors. Give one name for each.")
        for name in pd.Index(names)[pd.Index(names).duplicated()]:
            raise InputError(f"Two of the new points are named {name!r}. Give names= with a different one for each.")
        taken = set(queries.ask_frame(calls.known_names(model.data.path, names))["name"])
        if taken and given is not None:
            name = next(name for name in names if name in taken)
            raise InputError(f"The model has a point named {name!r}. Give the new one another, as {name + ' (new)'!r}.")
        return [f"{name} (new)" if name in taken else name for name in names]


def _with_rows(points: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Append rows that have only a name. Whole numbers and truth values stay so."""
    index = pd.RangeIndex(len(points) + len(names))
    columns = {
        name: (column.convert_dtypes() if column.dtype.kind in "biu" else column).reindex(index)
        for name, column in points.items()
    }
    columns["name"] = pd.concat([points["name"], pd.Series(names, dtype=points["name"].dtype)], ignore_index=True)
    columns[ENTITY] = pd.Series(np.append(points[ENTITY], np.full(len(names), -1)))
    return pd.DataFrame(columns, copy=False)
