"""Write the PCA and UMAP frames of all the points of a finished model's map, with their clusters, titles and trust.

UMAP lays out only the landmarks, which are as many points as fit in memory. The others are placed beside their nearest.

A frame is the 2-D coordinates of the points of a map at one moment.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
"""

import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.spatial.distance import cdist

from workbench.data.layout import ENTITY, LIVE_POINTS
from workbench.jobs.context import this_job
from workbench.maps.worker.clusters import clusters_on_map, landmarks_of, read_titles, write_clusters
from workbench.maps.worker.groups import members_by_group
from workbench.maps.worker.landmarks import Landmarks, fixed_sample, leading
from workbench.maps.worker.layout import can_lay_out, lay_out
from workbench.maps.worker.neighbor_preservation import Trust
from workbench.maps.worker.outline import outlined
from workbench.maps.worker.titles import Title
from workbench.maps.worker.umap_loading import load_umap
from workbench.models.frames import geometry
from workbench.models.frames.folder import Frame, MapFolder, unused_name
from workbench.models.worker.vectors import StoredVectors
from workbench.store.checksums import find_damage
from workbench.store.files import Json, replacing

MEMBERS_TO_PLACE_A_TITLE = 150


class Stages:
    """Writes the PCA frame and then the UMAP frame. Both are numbered 1, as there are no epochs to replay."""

    def __init__(
        self, stored: StoredVectors, entities: np.ndarray, clusters: Path, folder: MapFolder, metadata: Json
    ) -> None:
        """Find the neighbours and the clusters, and write the table of points. `metadata` goes into each frame."""
        landmarks = Landmarks(stored, leading(stored, entities))
        landmarks.served = entities
        self._entities = entities
        self._folder = folder
        self._metadata = metadata
        self._landmarks = landmarks
        self._landmark_rows = np.searchsorted(entities, landmarks.entities)
        if not landmarks.is_exact:
            # The search uses every CPU. After it one would be idle until the layout, so that one loads UMAP.
            _ = landmarks.neighbors
            threading.Thread(target=load_umap).start()
        if find_damage(clusters):  # a missing file counts as damaged
            has_same_landmarks = len(entities) == stored.graph.num_entities
            write_clusters(landmarks if has_same_landmarks else landmarks_of(stored), None, clusters)
        self._levels = clusters_on_map(clusters, stored, entities)  # each point's cluster, at each level of detail
        self._titles = read_titles(clusters)
        self._trust = Trust(landmarks.vectors, landmarks.neighbors[0], is_exact=landmarks.is_exact)
        table = stored.graph.describe(entities)
        table = table.append_column(unused_name("cluster", table.column_names), self._levels[0])
        with replacing(folder.points_file("all")) as partial:
            pq.write_table(table.append_column(ENTITY, pa.array(entities)), partial)

    def write_pca(self) -> np.ndarray:
        """Write the PCA of all points, along the axes of the sample that was shown first, and return it."""
        this_job().phase("projecting")
        landmarks = self._landmarks
        sample = Landmarks(landmarks.stored, leading(landmarks.stored, self._entities), LIVE_POINTS)
        mean, axes = geometry.principal_axes(sample.vectors)
        places = np.concatenate([block @ axes for _, block in landmarks.blocks(self._entities)]) - mean @ axes
        places = geometry.align(places)
        self._write("pca", places, {})
        return places

    def write_umap(self, pca: np.ndarray) -> None:
        """Write the UMAP, which starts from the PCA."""
        landmarks = self._landmarks
        if not can_lay_out(landmarks.vectors):
            self._folder.skip_umap(1)
            return
        this_job().phase("starting UMAP")
        start = outlined(landmarks.vectors, pca[self._landmark_rows])
        layout = lay_out(landmarks.vectors, start, is_layout=False, neighbors=landmarks.neighbors)
        places = np.empty_like(pca)  # [points, 2]
        places[self._landmark_rows] = layout
        # The points that are not landmarks, each with its nearest landmarks and the distances to them.
        others, indices, distances = landmarks.followers
        jitter = np.random.default_rng(0).standard_normal((len(others), 2), np.float32)
        places[others] = geometry.beside(layout[indices], distances) + 0.003 * jitter
        self._write("umap", places, {"landmarks": len(layout)})

    def _write(self, kind: str, places: np.ndarray, extra_metadata: Json) -> None:
        trust = np.full(len(places), np.nan, np.float32)  # it is measured for landmarks only
        trust[self._landmark_rows], trust_summary = self._trust.measure(places[self._landmark_rows])
        titles = []
        for depth, level in enumerate(self._levels):
            titles += _place_titles(level, depth, places, self._titles)
        metadata = {**self._metadata, **trust_summary, "points": "all", "titles": titles, **extra_metadata}
        self._folder.write(kind, 1, Frame(places, metadata, trust))


def _place_titles(level: pa.DictionaryArray, depth: int, places: np.ndarray, titles: dict[str, Title]) -> list[Json]:
    """Put each title where its cluster is densest, since the mean of a cluster in two pieces lies between them."""
    names = level.dictionary.to_pylist()
    codes = level.indices.fill_null(len(names)).to_numpy()  # points in no cluster form a last group, with no title
    placed = []
    for name, members in zip(names, members_by_group(codes, len(names)), strict=False):
        if len(members) and titles[name].text:
            x, y = _densest(places[fixed_sample(members, MEMBERS_TO_PLACE_A_TITLE)]).tolist()
            placed.append({**titles[name]._asdict(), "x": x, "y": y, "size": len(members), "level": depth})
    return placed


def _densest(places: np.ndarray) -> np.ndarray:
    """Return the point whose distances to the nearer half of the points have the smallest sum."""
    to_nearer_half = np.sort(cdist(places, places), axis=1)[:, : len(places) // 2 + 1]
    return places[to_nearer_half.sum(axis=1).argmin()]
