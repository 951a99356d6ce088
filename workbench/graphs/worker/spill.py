"""Hold a graph while it is being read: number its entities' names, and spill its numbered edges to disk."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import pyarrow as pa

from workbench.graphs.worker.edges import BLOCK_EDGES, Edges

if TYPE_CHECKING:
    from workbench.graphs.worker.name_table import NameTable

MOST_HASHED_BY_ARROW = 1_000_000  # names, summed over all batches, before NameTable takes over
COLUMN_TYPES = (np.int32, np.int32, np.int32, np.float32)  # head, relation, tail, weight
BYTES_PER_VALUE = 4  # in each of those


class Vocabulary:
    """Numbers names in order of first appearance.

    Arrow hashes all known names again for each batch. Once that has cost as much as loading compiled code
    would, a hash table of our own takes over.
    """

    def __init__(self) -> None:
        self._names = pa.array([], pa.large_string())
        self._num_hashed = 0
        self._table: NameTable | None = None

    @property
    def names(self) -> pa.Array:
        """The distinct names so far, in the order of their numbers."""
        return self._table.names if self._table else self._names

    def encode(self, names: pa.Array) -> np.ndarray:
        """Return the number of each name. A new name gets the next number."""
        self._num_hashed += len(self._names) + len(names)
        if not self._table and self._num_hashed > MOST_HASHED_BY_ARROW:
            from workbench.graphs.worker.name_table import NameTable

            self._table = NameTable()
            self._table.encode(self._names)
        if self._table:
            return self._table.encode(names)
        # The known names go first, so that they keep their numbers.
        num_known = len(self._names)
        encoded = pa.concat_arrays([self._names, names.cast(pa.large_string())]).dictionary_encode()
        self._names = encoded.dictionary
        return encoded.indices.to_numpy()[num_known:]


class Times:
    """The times of some edges, on disk as float64 and in the order of those edges. NaN is an unknown time."""

    def __init__(self, folder: Path) -> None:
        self._path, self.size = folder / f"{uuid4().hex}.time", 0
        self._path.write_bytes(b"")

    def add(self, times: np.ndarray) -> None:
        with self._path.open("ab") as file:
            file.write(np.ascontiguousarray(times, np.float64).data)
        self.size += len(times)

    def read(self, start: int, count: int) -> np.ndarray:
        return np.fromfile(self._path, np.float64, count, offset=8 * start)

    def blocks(self) -> Iterator[np.ndarray]:
        return (self.read(start, BLOCK_EDGES) for start in range(0, self.size, BLOCK_EDGES))

    def period(self) -> list[float]:
        """Return the earliest and the latest time, or nothing if some are unknown."""
        extremes = np.array([(block.min(), block.max()) for block in self.blocks()])
        return [] if np.isnan(extremes).any() else [float(extremes.min()), float(extremes.max())]

    def beside(self, blocks: Iterable[Edges]) -> Iterator[tuple[Edges, np.ndarray]]:
        """Yield each block of the edges with its times."""
        start = 0
        for edges in blocks:
            yield edges, self.read(start, edges.size)
            start += edges.size

    def chosen(self, is_chosen: np.ndarray) -> "Times":
        """Return a copy with some of the times. `is_chosen` has an entry for each."""
        copy = Times(self._path.parent)
        for start in range(0, self.size, BLOCK_EDGES):
            copy.add(self.read(start, BLOCK_EDGES)[is_chosen[start : start + BLOCK_EDGES]])
        return copy


class Spill:
    """Numbered edges on disk, in the order in which they were added, with a raw file for each column."""

    def __init__(self, path: Path) -> None:
        self.times: Times | None = None
        self._paths = [path.with_suffix(f".{column}") for column in Edges._fields]
        self.size = 0
        for column_path in self._paths:
            column_path.write_bytes(b"")

    def add(self, edges: Edges, times: np.ndarray | None = None) -> None:
        """Add edges. Either all edges of a spill come with their times, or none does."""
        if times is not None:
            self.times = self.times or Times(self._paths[0].parent)
            self.times.add(times)
        for path, column, dtype in zip(self._paths, edges, COLUMN_TYPES, strict=True):
            with path.open("ab") as file:
                file.write(np.ascontiguousarray(column, dtype).data)
        self.size += edges.size

    def renumber(self, new_heads: np.ndarray, new_tails: np.ndarray) -> None:
        """Replace each head and each tail by its entry in these arrays."""
        for path, new_numbers in ((self._paths[0], new_heads), (self._paths[2], new_tails)):
            with path.open("r+b") as file:
                while block := file.read(BYTES_PER_VALUE * BLOCK_EDGES):
                    file.seek(-len(block), os.SEEK_CUR)
                    file.write(new_numbers[np.frombuffer(block, np.int32)].astype(np.int32).data)

    def read(self, start: int, count: int) -> Edges:
        """Read `count` edges from row `start` on, or as many as there are."""
        offset = BYTES_PER_VALUE * min(start, self.size)
        columns = zip(self._paths, COLUMN_TYPES, strict=True)
        return Edges(*(np.fromfile(path, dtype, count, offset=offset) for path, dtype in columns))

    def blocks(self) -> Iterator[Edges]:
        return (self.read(start, BLOCK_EDGES) for start in range(0, self.size, BLOCK_EDGES))
