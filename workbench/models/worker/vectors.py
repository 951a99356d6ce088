"""The vectors of a stored model of any family, read as they are needed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from workbench.checksums import checked
from workbench.model import read_model_manifest
from workbench.units import MB
from workbench.worker.graphs.store import StoredGraph
from workbench.worker.rows import RowFile

BLOCK_BYTES = 16 * MB


def squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)


class StoredVectors:
    """A row for each entity of the graph."""

    def __init__(self, graph: StoredGraph, folder: Path) -> None:
        checked(folder / "vectors.npy")
        self.graph, self.folder, self.table = graph, folder, RowFile(folder, "vectors")
        self.dim: int = self.table.shape[1]
        self.metric = "cosine"  # the distance under which neighbours and maps mean what the model does

    def vectors(self, entities: range | np.ndarray) -> np.ndarray:
        return self.table[entities]

    def for_map(self, entities: range | np.ndarray) -> np.ndarray:
        return self.vectors(entities)

    def blocks(self, entities: range | np.ndarray, *, for_map: bool = False) -> Iterator[tuple[int, np.ndarray]]:
        """Their vectors, a bounded number at a time, each block with its position among them."""
        rows = max(1, BLOCK_BYTES // (4 * self.dim))
        for start in range(0, len(entities), rows):
            yield start, (self.for_map if for_map else self.vectors)(entities[start : start + rows])


def open_vectors(graph: StoredGraph, folder: Path) -> StoredVectors:
    from workbench.worker.cells.scores import StoredCells
    from workbench.worker.embedding.stored import StoredModel

    is_embedding = read_model_manifest(folder)["family"] == "embedding"
    return (StoredVectors if not is_embedding else StoredCells if graph.is_cells else StoredModel)(graph, folder)
