"""Landmarks: as many of a model's entities as fit in memory, with their neighbours among each other.

Only landmarks are clustered and laid out. The other entities are followers, which go with their nearest landmarks.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from workbench.jobs.context import this_job
from workbench.maps.worker.layout import NEIGHBORS, nearest
from workbench.models.frames import geometry
from workbench.models.worker.vectors import StoredVectors
from workbench.units import MB

if TYPE_CHECKING:
    from workbench.maps.worker.neighbor_index import CellIndex

MOST_LANDMARKS = 200_000
MOST_BYTES = 300 * MB  # of the landmarks' float32 vectors
MOST_EXACT = 12_000  # with more landmarks, neighbours are approximate, and come from an index of k-means cells
PROBES = 16  # cells of that index in which a landmark's neighbours are sought
PROBES_TO_FOLLOW = 4  # and those of a follower
FOLLOWED = 3  # landmarks that a follower is placed among


def fixed_sample(entities: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` of the entities, in their order. The sample is random, and the same each time."""
    return entities[np.sort(np.random.default_rng(0).permutation(len(entities))[:count])]


def leading(stored: StoredVectors, entities: np.ndarray) -> np.ndarray:
    """Return those of a map's entities that give it its shape: the cells and not the genes, if it has any cells."""
    is_clustered = (entities >= stored.clustered.start) & (entities < stored.clustered.stop)
    return entities[is_clustered] if is_clustered.any() else entities


class Landmarks:
    def __init__(self, stored: StoredVectors, among: np.ndarray, most: int = MOST_LANDMARKS) -> None:
        """Choose up to `most` landmarks `among` these entities, which are in ascending order."""
        self.stored = stored
        fitting = max(2000, MOST_BYTES // (4 * stored.dim))
        self.entities = fixed_sample(among, min(most, fitting))
        self.served = among  # the entities that are landmarks or follow them
        sample = np.nan_to_num(stored.for_map(fixed_sample(self.entities, 2000)), posinf=0, neginf=0)
        self._scale = np.abs(sample).max() or np.float32(1)
        self._centre = np.median(sample / self._scale, axis=0)  # far from zero, float32 would lose the distances

    def prepared(self, vectors: np.ndarray) -> np.ndarray:
        """Transform vectors so that their Euclidean distances follow the model's metric."""
        if self.stored.metric == "cosine":
            return geometry.prepare(vectors, "cosine")
        return np.nan_to_num(vectors / self._scale - self._centre).clip(-1e12, 1e12)

    def blocks(self, entities: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield pairs of a slice of `entities` and the prepared vectors of that slice."""
        for start, block in self.stored.blocks(entities, for_map=True):
            yield slice(start, start + len(block)), self.prepared(block)

    @cached_property
    def vectors(self) -> np.ndarray:
        vectors = np.empty((len(self.entities), self.stored.dim), np.float32)
        for rows, block in self.blocks(self.entities):
            vectors[rows] = block
        return vectors

    @property
    def is_exact(self) -> bool:
        return len(self.entities) <= MOST_EXACT

    @cached_property
    def neighbors(self) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays with a row for each landmark: its own index and then those of its nearest, and their distances."""
        this_job().phase("finding neighbours")
        indices, distances = self._nearest(self.vectors, NEIGHBORS + 1, PROBES)
        return self_first(indices, np.arange(len(indices))), distances

    @cached_property
    def followers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The followers' positions in `served`, the indices of their nearest landmarks, and the distances to those."""
        entities = self.served
        others = np.flatnonzero(~np.isin(entities, self.entities))
        shape = len(others), min(FOLLOWED, len(self.entities))
        indices, distances = np.empty(shape, np.int32), np.empty(shape, np.float32)
        for rows, block in self.blocks(entities[others]):
            indices[rows], distances[rows] = self._nearest(block, FOLLOWED, PROBES_TO_FOLLOW)
            this_job().advance(rows.stop, len(others), "points")
        return others, indices, distances

    def _nearest(self, queries: np.ndarray, count: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
        if self.is_exact:
            return nearest(queries, self.vectors, min(count, len(self.entities)))
        return self._index.nearest(queries, count, probes)

    @cached_property
    def _index(self) -> "CellIndex":
        from workbench.maps.worker.neighbor_index import CellIndex

        return CellIndex(self.vectors, this_job().threads)


def self_first(indices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Make each of `points` the first in its own row of neighbours.

    Among equal points, a search may list a point's duplicate before the point, or in place of it.
    """
    order = np.argsort(indices != points[:, None], axis=1, kind="stable")
    indices = np.take_along_axis(indices, order, 1)
    indices[:, 0] = points
    return indices
