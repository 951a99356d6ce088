"""Read the vectors of a stored model of any family, as they are needed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.errors import InputError
from workbench.store.checksums import checked
from workbench.units import MB

BLOCK_BYTES = 16 * MB


def squares(x: np.ndarray) -> np.ndarray:
    """Return the squared length of each row."""
    return np.einsum("ij,ij->i", x, x)


class StoredVectors:
    """Reads a model's table of vectors, which has a row for each entity of its data, `graph`.

    A family whose vectors need more than reading names a subclass as its `reader`.
    """

    def __init__(self, graph: Any, folder: Path) -> None:
        checked(folder / "vectors.npy")
        self.graph = graph
        self.folder = folder
        self.table = RowFile(folder, "vectors")
        self.dim: int = self.table.shape[1]
        self.metric = "cosine"  # the distance by which neighbours and maps compare vectors; a subclass may change it

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        return self.table[entities]

    def for_map(self, entities: range | np.ndarray) -> np.ndarray:
        """Return the vectors that a map lays out, which a family may derive from the stored ones."""
        return self.vectors(entities)

    @property
    def untrained(self) -> np.ndarray:
        """The sorted entities whose vectors mean nothing, since training had no data about them."""
        return np.zeros(0, np.int64)

    @property
    def clustered(self) -> range:
        """The entities that form clusters. Any other joins the cluster of its nearest among them."""
        return range(self.graph.num_entities)

    def markers(self, entities: np.ndarray, groups: np.ndarray, count: int) -> list[list[str]] | None:
        """Return `count` terms to label each group of these entities with, or None if the family has no such terms."""
        return None

    def check_width(self, width: int) -> None:
        """Raise InputError unless a user's vectors, of this many dimensions, can be compared with the model's."""
        if width != self.dim:
            raise InputError(
                f"These vectors have {width:,} dimensions, and the model's have {self.dim:,}. Give a row for each "
                "vector, made in the same way as the model's. Names go in a list, and not in an array of numbers."
            )

    def blocks(self, entities: range | np.ndarray, *, for_map: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """Yield these entities' vectors in blocks of bounded size, each after its start position in `entities`."""
        read = self.for_map if for_map else self.vectors
        step = max(1, BLOCK_BYTES // (4 * self.dim))
        for start in range(0, len(entities), step):
            yield start, read(entities[start : start + step])
