"""The frames of a finished model's map that have all its points, with their clusters, titles and trust."""

import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.distance import cdist

from workbench.data.layout import ENTITY, LIVE_POINTS
from workbench.jobs.context import this_job
from workbench.maps.worker.clusters import clusters_on_map, landmarks_of, write_clusters
from workbench.maps.worker.landmarks import Landmarks, some_of
from workbench.maps.worker.layout import can_lay_out, lay_out
from workbench.maps.worker.neighbor_preservation import Trust
from workbench.maps.worker.umap_loading import load_umap
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder, unused_name
from workbench.models.worker.vectors import StoredVectors
from workbench.store.checksums import find_damage
from workbench.store.files import Json, replacing

MEMBERS_FOR_A_PLACE = 150


class Stages:
    def __init__(
        self, stored: StoredVectors, entities: np.ndarray, clusters: Path, folder: MapFolder, facts: Json
    ) -> None:
        self._entities, self._folder, self._facts = entities, folder, facts
        self._landmarks = landmarks = Landmarks(stored, entities)
        self._chosen = np.searchsorted(entities, landmarks.entities)
        if not landmarks.is_exact:  # from the neighbours to the layout, a processor would be idle
            _ = landmarks.neighbors
            threading.Thread(target=load_umap).start()
        if find_damage(clusters):
            is_shared = len(entities) == len(stored.clustered) == stored.graph.num_entities
            write_clusters(landmarks if is_shared else landmarks_of(stored), None, clusters)
        self._levels = clusters_on_map(clusters, stored, entities)
        self._trust = Trust(landmarks.vectors, landmarks.neighbors[0], is_exact=landmarks.is_exact)
        table = stored.graph.describe(entities)
        table = table.append_column(unused_name("cluster", table.column_names), self._levels[0])
        with replacing(folder.points_file("all")) as partial:
            pq.write_table(table.append_column(ENTITY, pa.array(entities)), partial)

    def flatten(self) -> np.ndarray:
        """Write the PCA, along the axes of the first picture."""
        this_job().phase("projecting")
        landmarks = self._landmarks
        mean, axes = geometry.principal_axes(Landmarks(landmarks.stored, self._entities, LIVE_POINTS).vectors)
        places = np.concatenate([block @ axes for _, block in landmarks.blocks(self._entities)]) - mean @ axes
        self._write("pca", places := geometry.align(places), {})
        return places

    def lay_out(self, flat: np.ndarray) -> None:
        landmarks = self._landmarks
        if not can_lay_out(landmarks.vectors):
            self._folder.write("umap", 1, Frame(np.zeros((0, 2), np.float32), {}))  # says that there will be none
            return
        this_job().phase("starting UMAP")
        layout = lay_out(landmarks.vectors, flat[self._chosen], is_layout=False, neighbors=landmarks.neighbors)
        places = np.empty_like(flat)
        places[self._chosen] = layout
        others, indices, distances = landmarks.followers
        jitter = np.random.default_rng(0).standard_normal((len(others), 2), np.float32)
        places[others] = geometry.beside(layout[indices], distances) + 0.003 * jitter
        self._write("umap", places, {"landmarks": len(layout)})

    def _write(self, kind: str, places: np.ndarray, more: Json) -> None:
        trust = np.full(len(places), np.nan, np.float32)
        trust[self._chosen], facts = self._trust.of(places[self._chosen])
        titles = [one for depth, level in enumerate(self._levels) for one in _titles(level, depth, places)]
        facts |= {"points": "all", "titles": titles, **more}
        self._folder.write(kind, 1, Frame(places, {**self._facts, **facts}, trust))


def _titles(level: pa.DictionaryArray, depth: int, places: np.ndarray) -> list[Json]:
    """Each goes where its cluster is densest, since the mean of a cluster in two pieces lies between them."""
    codes, titles = level.indices.fill_null(len(level.dictionary)).to_numpy(), []
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for text, members in zip(level.dictionary.to_pylist(), groups, strict=False):
        if len(members):
            some = places[some_of(members, MEMBERS_FOR_A_PLACE)]
            x, y = some[np.sort(cdist(some, some), axis=1)[:, : len(some) // 2 + 1].sum(axis=1).argmin()].tolist()
            titles.append({"text": text, "x": x, "y": y, "size": len(members), "level": depth})
    return titles
