"""How far a picture can be trusted: the share of a point's true neighbours that are its neighbours there too."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from workbench.jobs.context import this_job
from workbench.maps.worker.landmarks import fixed_sample, self_first
from workbench.store.files import Json

EXACT_SAMPLE = 1000  # points whose exact neighbours are found, where the others' are approximate


class Trust:
    def __init__(self, vectors: np.ndarray, nearest: np.ndarray, *, is_exact: bool) -> None:
        """`nearest` has, for each vector, itself and then its neighbours. Unless `is_exact`, they are approximate."""
        self._vectors = vectors
        self._nearest = nearest
        self._is_exact = is_exact
        self._count = min(nearest.shape[1] - 1, len(vectors) // 2)

    def measure(self, places: np.ndarray) -> tuple[np.ndarray, Json]:
        """Return the share of each point's neighbours that these [points, 2] coordinates keep, and a summary.

        A layout is fitted to the neighbours that were found, so approximate ones would flatter it. The summary's mean
        is then that of a sample whose neighbours are exact.
        """
        summary = {"neighbors": self._count, "measured": len(places)}
        if not self._count:
            return np.ones(len(places), np.float32), {**summary, "trust": 1.0}
        jittered = places + np.random.default_rng(0).normal(0, 1e-7, places.shape)  # a tree is slow among equal points
        _, on_map = KDTree(jittered).query(jittered, self._count + 1, workers=this_job().threads)
        on_map = self_first(on_map, np.arange(len(places)))
        shares = self._shares_kept(self._nearest, on_map)
        exact_shares = shares
        if not self._is_exact:
            sampled_points = self._exact_sample[:, 0]
            exact_shares = self._shares_kept(self._exact_sample, on_map[sampled_points])
        return shares, {**summary, "trust": float(exact_shares.mean())}

    @cached_property
    def _exact_sample(self) -> np.ndarray:
        """A row for each point of a sample: itself, and then its exact neighbours."""
        from workbench.maps.worker.neighbor_index import exactly_nearest  # small maps need not wait for numba

        rows = fixed_sample(np.arange(len(self._vectors)), EXACT_SAMPLE)
        return self_first(exactly_nearest(self._vectors[rows], self._vectors, self._count + 1), rows)

    def _shares_kept(self, true: np.ndarray, on_map: np.ndarray) -> np.ndarray:
        """Return each row's share of neighbours that are in both lists. Sorted together, those stand side by side."""
        both = np.sort(np.hstack([true[:, 1 : self._count + 1], on_map[:, 1:]]), axis=1)
        return ((both[:, 1:] == both[:, :-1]).sum(axis=1) / self._count).astype(np.float32)
