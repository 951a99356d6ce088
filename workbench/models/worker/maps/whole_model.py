"""The job that maps a finished model: any number of its entities, in bounded memory.

PCA comes first. UMAP then lays out up to 20,000 landmarks, and each other point goes beside its nearest ones.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import ENTITY
from workbench.files import replacing
from workbench.jobs.context import this_job
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.maps import geometry
from workbench.models.maps.folder import Frame, MapFolder
from workbench.models.worker.maps.layout import can_lay_out, lay_out, nearest
from workbench.models.worker.maps.projector import yield_to_training
from workbench.models.worker.queries import open_vectors

LANDMARKS = 20_000
MOST_COMPARISONS = 4e9  # between points and landmarks, which lowers their number on the largest maps


@calls.project_model.implementation
def project_model(model: ModelFiles, map_: Path, points: int) -> None:
    context, folder, rng = this_job(), MapFolder(map_), np.random.default_rng(0)
    graph, stored = open_vectors(model)
    count = min(points, graph.num_entities)
    sample = rng.permutation(graph.sample)  # first come those that live maps show
    others = rng.permutation(np.delete(np.arange(graph.num_entities), sample)) if count > len(sample) else sample[:0]
    entities = np.sort(np.concatenate([sample, others])[:count])
    chosen = np.sort(rng.choice(count, min(count, LANDMARKS, max(2000, int(MOST_COMPARISONS / count))), replace=False))
    raw = stored.for_map(entities[chosen])
    scale = np.abs(raw).max() or 1

    def prepared(vectors: np.ndarray) -> np.ndarray:
        return geometry.prepare(vectors, "cosine") if stored.metric == "cosine" else np.nan_to_num(vectors / scale)

    landmarks = prepared(raw)
    facts = {"epoch": None, "points": "model", "total": graph.num_entities, "metric": stored.metric}
    if not (flat := folder.read("pca", 1)):
        context.phase("projecting")
        mean, axes = geometry.principal_axes(landmarks)
        blocks = stored.blocks(entities, for_map=True)
        coordinates = np.concatenate([(prepared(block) - mean) @ axes for _, block in blocks])
        with replacing(folder.points_file("model")) as partial:
            pq.write_table(graph.describe(entities).append_column(ENTITY, pa.array(entities)), partial)
        folder.write("pca", 1, flat := Frame(geometry.align(coordinates), facts))
    if not can_lay_out(landmarks):
        folder.write("umap", 1, Frame(np.zeros((0, 2), np.float32), {}))
        return
    yield_to_training()
    context.phase("starting UMAP")
    layout = lay_out(landmarks, flat.values[chosen], is_layout=False)
    placed = np.empty((count, 2), np.float32)
    for start, block in stored.blocks(entities, for_map=True) if len(chosen) < count else ():
        indices, distances = nearest(prepared(block), landmarks, 3)
        near = layout[indices]
        # A landmark that the layout put far from the nearest one would drag the point into empty space.
        weights = (np.linalg.norm(near - near[:, :1], axis=2) < 0.15) / (distances + 1e-6) ** 2
        placed[start : start + len(block)] = np.einsum("ij,ijk->ik", weights / weights.sum(1, keepdims=True), near)
        context.advance(start + len(block), count, "points")
    placed += 0.004 * rng.standard_normal(placed.shape, np.float32) if len(chosen) < count else 0
    placed[chosen] = layout
    folder.write("umap", 1, Frame(placed, {**facts, "landmarks": len(chosen)}))
