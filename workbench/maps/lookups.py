"""What a map asks of Python about its points: search hits beyond a sample, neighbours, and what sets points apart.

A frame is the 2-D coordinates of the points of a map at one moment.
The full space is that of the vectors themselves, before they are projected to 2-D.
"""

from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import DataFolder
from workbench.errors import WorkbenchError
from workbench.jobs import queries
from workbench.maps import calls, contrast
from workbench.maps.map_source import MapSource
from workbench.maps.points import as_series, metadata_types
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame
from workbench.store.checksums import checked

NEIGHBORS = 10


def find_unmapped(source: MapSource, text: str, frame: Frame) -> pd.DataFrame:
    """Return up to 50 entities that the frame lacks, with the text in their name or display name, best match first.

    They have the columns of the frame's points. Their `x` and `y` lie beside their nearest points in the full space.
    """
    file = source.points_file(frame)
    hits = pd.DataFrame()
    if text.strip() and len(frame.values) < frame.facts["total"]:
        model = source.model()
        if model is not None:
            answer = queries.ask(calls.find_unmapped(model._vectors, file, text.strip(), source.clusters_file))
            hits = _with_types_of(source.stored_table(frame), cast(pa.Table, answer), model.data._folder)
    columns = list(pq.read_schema(checked(file)).names)
    if "predicted" in frame.facts:
        columns.append("predicted")
    places = np.zeros((0, 2))
    if len(hits):
        places = geometry.beside(frame.values[np.stack(hits["__rows"])], np.stack(hits["__distances"]))
    return source.complete(hits.reindex(columns=columns)).assign(x=places[:, 0], y=places[:, 1])


def _with_types_of(points: pd.DataFrame, hits: pa.Table, data: DataFolder) -> pd.DataFrame:
    """Convert the hits to a DataFrame whose metadata has the same types as that of the map's points."""
    columns = dict(hits.to_pandas().items())
    for name, type_ in metadata_types(data, points.columns).items():
        if name in columns and name in points and points[name].dtype != "string":
            columns[name] = as_series(hits[name], type_)
    return pd.DataFrame(columns)


def neighbors_of(source: MapSource, points: pd.DataFrame, row: int, step: int) -> tuple[pd.DataFrame, str]:
    """Return a point's nearest neighbours in the full space, and a phrase on where they were sought."""
    point = points.iloc[row]
    if model := source.model():
        name = (point["type"], point["name"]) if model.data._folder.is_typed else point["name"]
        return model.neighbors(name, NEIGHBORS), "among all entities, in the full space"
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
