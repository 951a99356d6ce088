"""What a map asks of Python about its points: those beyond a sample, neighbours, and what sets points apart.

A frame is the 2-D coordinates of the points of a map at one moment.
The full space is that of the vectors themselves, before they are projected to 2-D.
"""

from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.layout import ENTITY
from workbench.errors import WorkbenchError
from workbench.jobs import queries
from workbench.maps import calls, contrast
from workbench.maps.map_source import MapSource
from workbench.maps.points import as_series, metadata_types
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame

NEIGHBORS = 10
MOST_PLACED = 10_000  # of the named points that a sample lacks


def find_unmapped(source: MapSource, text: str, frame: Frame) -> pd.DataFrame:
    """Return up to 50 entities that the frame lacks, with the text in a name or a column of text, best match first.

    They have the columns of the frame's points. Their `x` and `y` lie beside their nearest points in the full space.
    """
    is_wanted = text.strip() and len(frame.values) < frame.facts["total"]
    model = source.model() if is_wanted else None
    if model and source.labels:
        file = source.points_file(frame)
        call = calls.find_unmapped(model._vectors, file, text.strip(), source.clusters_file, source.labels)
        if len(hits := cast(pa.Table, queries.ask(call))):
            return _as_points(source, hits, frame)
    return source.complete(source.stored_table(frame).iloc[:0]).assign(x=np.zeros(0), y=np.zeros(0))


def locate(source: MapSource, entities: np.ndarray, frame: Frame | None) -> pd.DataFrame:
    """Return entities that the frame lacks, as `find_unmapped` does. With no frame or no model, they have no place."""
    assert source.data
    model = source.model() if frame else None
    parts = []
    if frame and model:
        placed, entities = entities[:MOST_PLACED].tolist(), entities[MOST_PLACED:]
        call = calls.locate(model._vectors, source.points_file(frame), placed, source.clusters_file)
        parts.append(_as_points(source, cast(pa.Table, queries.ask(call)), frame))
    if len(entities):
        described = queries.ask(calls.describe(source.data.path, entities.tolist()))
        parts.append(_as_points(source, cast(pa.Table, described), None))
    return pd.concat(parts, ignore_index=True)


def describe_named(source: MapSource, names: list[PlainName]) -> pd.DataFrame:
    """Return the names and metadata of some entities, whether or not they are on the map."""
    assert source.data
    return locate(source, queries.ask_frame(calls.find_entities(source.data.path, names))[ENTITY].to_numpy(), None)


def _as_points(source: MapSource, hits: pa.Table, frame: Frame | None) -> pd.DataFrame:
    """Give a worker's table the columns and types of the map's points, and places beside their nearest in `frame`."""
    assert source.data
    stored = source.stored_table(frame) if frame else None
    columns = dict(hits.to_pandas().items())
    for name, type_ in metadata_types(source.data, hits.column_names).items():
        if name in columns and (stored is None or (name in stored and stored[name].dtype != "string")):
            columns[name] = as_series(hits[name], type_)
    points, places = pd.DataFrame(columns), np.full((len(hits), 2), np.nan)
    if frame and stored is not None:
        places = geometry.beside(frame.values[np.stack(points["__rows"])], np.stack(points["__distances"]))
        points = points.reindex(columns=[*stored, *(["predicted"] if "predicted" in frame.facts else [])])
    points = source.complete(points)
    return points.assign(**source.labeled(points)).assign(x=places[:, 0], y=places[:, 1])


def neighbors_of(
    source: MapSource, points: pd.DataFrame, row: int, step: int, vector: np.ndarray | None = None
) -> tuple[pd.DataFrame, str]:
    """Return a point's nearest neighbours in the full space, and a phrase on where they were sought.

    `vector` is that of a point that was added to the map.
    """
    point = points.iloc[row]
    if model := source.model():
        where = "among all entities, in the full space"
        if vector is not None:
            return model.neighbors(vector, NEIGHBORS), where
        if not model.data._folder.is_typed:
            return model.neighbors(point["name"], NEIGHBORS), where
        return model.neighbors((point["type"], point["name"]), NEIGHBORS).assign(type=point["type"]), where
    frame = source.folder.read("vectors", step)
    if frame is None:
        raise WorkbenchError("The vectors of this frame are no longer kept. Move the slider, and click again.")
    distances = np.linalg.norm(frame.values.astype(np.float32) - frame.values[row], axis=1)
    nearest = [other for other in np.argsort(distances, kind="stable") if other != row][:NEIGHBORS]
    neighbors = points.filter(["name", "display_name"]).iloc[nearest].assign(score=-distances[nearest])
    return neighbors, f"among the points shown, in {frame.values.shape[1]} dimensions"


def what_sets_apart(source: MapSource, points: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """Return phrases on how these rows differ from the other points. Those of the model's family come first."""
    model, data = source.model(), source.data
    from_family = model._sets_apart(points.filter(["name", "type"]).iloc[rows]) if model else []
    is_typed = data is not None and data.is_typed
    return [*from_family, *contrast.sets_apart(points, rows, is_typed=is_typed)]
