"""A model's vectors as points, between which the plain distance follows the model's own measure."""

from collections.abc import Iterator

import numpy as np

from workbench.maps.worker.landmarks import fixed_sample
from workbench.models.worker.queries import finite
from workbench.models.worker.vectors import StoredVectors, squares

SAMPLE = 2000


class Space:
    """Under the cosine, points are vectors of length 1. They are centred, since float32 loses distances far from 0."""

    def __init__(self, stored: StoredVectors) -> None:
        self.stored = stored
        self.is_cosine = stored.metric == "cosine"
        self._centre = np.zeros(stored.dim)
        clustered = np.arange(stored.clustered.start, stored.clustered.stop)
        self._centre = self.points(fixed_sample(clustered, SAMPLE)).mean(axis=0, dtype=np.float64)

    def points_of(self, vectors: np.ndarray) -> np.ndarray:
        points = finite(vectors).astype(np.float64)
        if self.is_cosine:
            points /= np.sqrt(squares(points)).clip(1e-300)[:, None]
        points -= self._centre
        return points.astype(np.float32)

    def blocks(self, entities: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield slices of `entities`, each with its points."""
        for start, vectors in self.stored.blocks(entities):
            yield slice(start, start + len(vectors)), self.points_of(vectors)

    def points(self, entities: np.ndarray) -> np.ndarray:
        points = np.empty((len(entities), self.stored.dim), np.float32)
        for rows, block in self.blocks(entities):
            points[rows] = block
        return points

    def meaningful(self, entities: np.ndarray) -> np.ndarray:
        """Leave out the entities that training had no data about, and under the cosine those that are all zeros."""
        entities = entities[~np.isin(entities, self.stored.untrained)]
        if not self.is_cosine or not len(entities):
            return entities
        return entities[np.concatenate([vectors.any(axis=1) for _, vectors in self.stored.blocks(entities)])]


def mean_square_distance(points: np.ndarray) -> float:
    """Return the mean, over all pairs of these points, of the squared distance."""
    return 2 * float(points.var(axis=0, dtype=np.float64).sum())
