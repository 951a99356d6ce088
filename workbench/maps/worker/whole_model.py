"""The job that maps a finished model: any number of its entities, in stages and in bounded memory.

    a PCA of a sample -> neighbours, clusters -> a PCA of all -> UMAP of the landmarks, the others beside their nearest

The landmarks are as many of the entities as fit in memory. Each stage replaces the frame of its kind.

A frame is the 2-D coordinates of the points of a map at one moment.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY, LIVE_POINTS
from workbench.maps import calls
from workbench.maps.worker.landmarks import Landmarks, fixed_sample, leading
from workbench.maps.worker.lifetime import LOCK_SECONDS, end_with_kernel
from workbench.models.calls import ModelFiles
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder
from workbench.models.worker.queries import open_vectors
from workbench.models.worker.vectors import StoredVectors
from workbench.store.files import Json, replacing
from workbench.store.locking import Busy, locked


@calls.project_model.implementation
def project_model(model: ModelFiles, map_: Path, points: int, clusters: Path) -> None:
    folder = MapFolder(map_)
    end_with_kernel()
    with suppress(Busy), locked(folder.lock, LOCK_SECONDS):  # or another kernel's job has this map
        if not folder.steps("umap"):
            _project(model, folder, points, clusters)


def _project(model: ModelFiles, folder: MapFolder, points: int, clusters: Path) -> None:
    graph, stored = open_vectors(model)
    entities = _choose_entities(stored, points)
    metadata = {"epoch": None, "total": graph.num_entities, "metric": stored.metric}
    shaping = leading(stored, entities)
    if not folder.read("pca", 1):
        sample = Landmarks(stored, shaping, LIVE_POINTS)
        with replacing(folder.points_file("sample")) as partial:
            pq.write_table(graph.describe(sample.entities).append_column(ENTITY, pa.array(sample.entities)), partial)
        folder.write("pca", 1, Frame(geometry.align(geometry.pca(sample.vectors)), {**metadata, "points": "sample"}))
    from workbench.maps.worker.stages import Stages  # its libraries would delay the first picture

    if len(shaping) < len(entities):
        metadata |= _hidden_types(stored, entities, shaping)
    stages = Stages(stored, entities, clusters, folder, metadata)
    pca = stages.write_pca()
    stages.write_umap(pca)


def _choose_entities(stored: StoredVectors, count: int) -> np.ndarray:
    """Return `count` entities in ascending order, preferring those that the live map of a run shows, and then cells."""
    chosen = fixed_sample(stored.graph.sample, count)
    for wanted in (stored.clustered, range(stored.graph.num_entities)):
        others = np.setdiff1d(np.arange(wanted.start, wanted.stop), chosen, assume_unique=True)
        chosen = np.concatenate([chosen, fixed_sample(others, count - len(chosen))])
    return np.sort(chosen)


def _hidden_types(stored: StoredVectors, entities: np.ndarray, shaping: np.ndarray) -> Json:
    """Count, by type, the entities that a map draws at first, and those that it holds back, such as genes."""

    def count_by_type(some: np.ndarray) -> dict[str, int]:
        types, counts = np.unique(stored.graph.types_of(some), return_counts=True)
        return {stored.graph.type_names[type_]: int(count) for type_, count in zip(types, counts, strict=True)}

    return {"drawn_types": count_by_type(shaping), "hidden_types": count_by_type(np.setdiff1d(entities, shaping))}
