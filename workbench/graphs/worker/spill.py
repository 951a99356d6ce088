"""Edges on their way into the store: names turned into numbers, and numbers kept on disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from workbench.graphs.worker.edges import BLOCK_EDGES, Edges

if TYPE_CHECKING:
    from workbench.graphs.worker.name_table import NameTable

MOST_HASHED_BY_ARROW = 1_000_000
COLUMN_TYPES = (np.int32, np.int32, np.int32, np.float32)


class Vocabulary:
    """Numbers names in order of first appearance.

    Arrow hashes all known names again for each batch. Once that has cost as much as loading compiled code
    would, a table of our own takes over.
    """

    def __init__(self) -> None:
        self._names, self._hashed = pa.array([], pa.large_string()), 0
        self._table: NameTable | None = None

    @property
    def names(self) -> pa.Array:
        return self._table.names if self._table else self._names

    def encode(self, names: pa.Array) -> np.ndarray:
        self._hashed += len(self._names) + len(names)
        if not self._table and self._hashed > MOST_HASHED_BY_ARROW:
            from workbench.graphs.worker.name_table import NameTable

            self._table = NameTable()
            self._table.encode(self._names)
        if self._table:
            return self._table.encode(names)
        known, encoded = len(self._names), pa.concat_arrays([self._names, names.cast(pa.large_string())])
        encoded = encoded.dictionary_encode()
        self._names = encoded.dictionary
        return encoded.indices.to_numpy()[known:]


class Spill:
    """Numbered edges on disk, in the order in which they came."""

    def __init__(self, path: Path) -> None:
        self._paths = [path.with_suffix(f".{column}") for column in Edges._fields]
        self.size = 0
        for column_path in self._paths:
            column_path.write_bytes(b"")

    def add(self, edges: Edges) -> None:
        for path, column, dtype in zip(self._paths, edges, COLUMN_TYPES, strict=True):
            with path.open("ab") as file:
                file.write(np.ascontiguousarray(column, dtype).data)
        self.size += edges.size

    def read(self, start: int, count: int) -> Edges:
        columns = zip(self._paths, COLUMN_TYPES, strict=True)
        return Edges(*(np.fromfile(path, dtype, count, offset=4 * min(start, self.size)) for path, dtype in columns))

    def blocks(self) -> Iterator[Edges]:
        return (self.read(start, BLOCK_EDGES) for start in range(0, self.size, BLOCK_EDGES))
