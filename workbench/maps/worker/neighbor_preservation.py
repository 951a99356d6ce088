"""How far a picture can be trusted: the share of a point's true neighbours that are its neighbours there too."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from workbench.jobs.context import this_job
from workbench.maps.worker.landmarks import self_first, some_of
from workbench.store.files import Json

CHECKED = 1000


class Trust:
    def __init__(self, vectors: np.ndarray, nearest: np.ndarray, *, is_exact: bool) -> None:
        """`nearest` has, for each vector, itself and then its neighbours."""
        self._vectors, self._nearest, self._is_exact = vectors, nearest, is_exact
        self._count = min(nearest.shape[1] - 1, len(vectors) // 2)

    def of(self, places: np.ndarray) -> tuple[np.ndarray, Json]:
        """Each point's share, and the facts for a frame's caption.

        A layout is fitted to the neighbours that the index found, and they would flatter it. So where there is an
        index, the mean is that of a sample whose neighbours are exact.
        """
        facts = {"neighbors": self._count, "measured": len(places)}
        if not self._count:
            return np.ones(len(places), np.float32), {**facts, "trust": 1.0}
        apart = places + np.random.default_rng(0).normal(0, 1e-7, places.shape)  # a tree is slow among equal points
        shown = KDTree(apart).query(apart, self._count + 1, workers=this_job().threads)[1]
        shown = self_first(shown, np.arange(len(places)))
        shares = self._kept(self._nearest, shown)
        exact = shares if self._is_exact else self._kept(self._exact, shown[self._exact[:, 0]])
        return shares, {**facts, "trust": float(exact.mean())}

    @cached_property
    def _exact(self) -> np.ndarray:
        from workbench.maps.worker.neighbor_index import exactly_nearest  # small maps need not wait for numba

        rows = some_of(np.arange(len(self._vectors)), CHECKED)
        return self_first(exactly_nearest(self._vectors[rows], self._vectors, self._count + 1), rows)

    def _kept(self, true: np.ndarray, shown: np.ndarray) -> np.ndarray:
        both = np.sort(np.hstack([true[:, 1 : self._count + 1], shown[:, 1:]]), axis=1)
        return ((both[:, 1:] == both[:, :-1]).sum(axis=1) / self._count).astype(np.float32)
