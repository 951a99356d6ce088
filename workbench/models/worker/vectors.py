"""The vectors of a stored model of any family, read as they are needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.store.checksums import checked
from workbench.units import MB

BLOCK_BYTES = 16 * MB


def squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


class StoredVectors:
    """A row for each entity of the data. A family whose vectors need more than reading names a subclass as `reader`."""

    def __init__(self, graph: Any, folder: Path) -> None:
        checked(folder / "vectors.npy")
        self.graph, self.folder, self.table = graph, folder, RowFile(folder, "vectors")
        self.dim: int = self.table.shape[1]
        self.metric = "cosine"  # the distance under which neighbours and maps mean what the model does

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        return self.table[entities]

    def for_map(self, entities: range | np.ndarray) -> np.ndarray:
        return self.vectors(entities)

    @property
    def untrained(self) -> np.ndarray:
        """The sorted entities whose vectors mean nothing, since training had no data about them."""
        return np.zeros(0, np.int64)

    @property
    def clustered(self) -> range:
        """The entities that form clusters. Any others join that of their nearest."""
        return range(self.graph.num_entities)

    def markers(self, entities: np.ndarray, groups: np.ndarray, count: int) -> list[list[str]] | None:
        """For each group of these entities, the terms for its title, where a family knows better ones than words."""
        return None

    def blocks(self, entities: range | np.ndarray, *, for_map: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """Their vectors, a bounded number at a time, each block with its position among them."""
        rows = max(1, BLOCK_BYTES // (4 * self.dim))
        for start in range(0, len(entities), rows):
            yield start, (self.for_map if for_map else self.vectors)(entities[start : start + rows])
