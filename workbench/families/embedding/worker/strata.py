"""Heads that fall into strata, such as the batches of a study of cells.

A group of edges is of one stratum, and so are its negative heads. Each stratum adds a fixed offset to each tail's score
in the softmax. So the vectors need not learn what sets the strata apart.
"""

from typing import NamedTuple

import numpy as np

from workbench.data.layout import DataFolder
from workbench.families.embedding.settings import STRATA_FILE
from workbench.store.checksums import checked


class Strata(NamedTuple):
    """The heads are the first type, and the tails the second."""

    of_heads: np.ndarray
    offsets: np.ndarray  # [strata, tails]

    @classmethod
    def of(cls, graph: DataFolder) -> "Strata | None":
        if not graph.manifest.get("has_strata"):
            return None
        with np.load(checked(graph.path / STRATA_FILE)) as file:
            return cls(**file)

    def members(self, stratum: int, pool: range) -> np.ndarray:
        """Their places in the pool."""
        return np.flatnonzero(self.of_heads[pool.start : pool.stop] == stratum)

    def offsets_in(self, stratum: int, pool: range) -> np.ndarray:
        return self.offsets[stratum, pool.start - len(self.of_heads) : pool.stop - len(self.of_heads)]
