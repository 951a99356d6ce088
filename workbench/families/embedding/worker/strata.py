"""Heads that fall into strata, such as the batches of a study of cells.

Edges that are trained together have heads of one stratum, and their negative heads come from it too. Each stratum adds
a fixed offset to each tail's score in the softmax. So the vectors need not learn what sets the strata apart.
"""

from typing import NamedTuple

import numpy as np

from workbench.data.layout import DataFolder
from workbench.families.embedding.settings import STRATA_FILE
from workbench.store.checksums import checked


class Strata(NamedTuple):
    """The strata of a bipartite graph, whose entities are numbered with all heads before all tails."""

    of_heads: np.ndarray  # each head's stratum
    offsets: np.ndarray  # [strata, tails]

    @classmethod
    def of(cls, graph: DataFolder) -> "Strata | None":
        """Read the graph's strata, or return None if it has none."""
        if not graph.manifest["has_strata"]:
            return None
        with np.load(checked(graph.path / STRATA_FILE)) as file:
            return cls(**file)

    def members(self, stratum: int, heads: range) -> np.ndarray:
        """Return the positions, within this range of heads, of those that are in the stratum."""
        return np.flatnonzero(self.of_heads[heads.start : heads.stop] == stratum)

    def offsets_in(self, stratum: int, tails: range) -> np.ndarray:
        """Return the stratum's offsets for this range of tails."""
        first_tail = len(self.of_heads)
        return self.offsets[stratum, tails.start - first_tail : tails.stop - first_tail]
