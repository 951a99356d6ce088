"""Edges on their way into the store: names turned into numbers, and numbers kept on disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.worker.graphs.edges import BLOCK_EDGES, Edges

LEAST_BATCH = 2_000_000
RECORD = np.dtype([("head", "i4"), ("relation", "i4"), ("tail", "i4"), ("weight", "f4")])


class Vocabulary:
    """Numbers names in order of first appearance."""

    def __init__(self) -> None:
        self.names = pa.array([], pa.large_string())

    def encode(self, parts: list[pa.Array]) -> list[np.ndarray]:
        """This hashes the known names again, so give it batches that are not much smaller than they are."""
        chunks = [self.names, *(part.cast(pa.large_string()) for part in parts)]
        encoded = pa.chunked_array(chunks).dictionary_encode()
        if not encoded.num_chunks:
            return [np.zeros(0, np.int32) for _ in parts]
        codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
        self.names = encoded.chunk(0).dictionary
        return np.split(codes, np.cumsum([len(chunk) for chunk in chunks])[:-1])[1:]


class Spill:
    """The edges of one split, as they came."""

    def __init__(self, path: Path, entities: Vocabulary) -> None:
        self._path, self._entities = path, entities
        self._waiting: list[tuple[pa.Array, np.ndarray, pa.Array, np.ndarray]] = []
        self.size = 0
        path.touch()

    def add(self, heads: pa.Array, relations: np.ndarray, tails: pa.Array, weights: np.ndarray) -> None:
        self._waiting.append((heads, relations, tails, weights))
        self.size += len(heads)
        if sum(len(block[0]) for block in self._waiting) >= max(LEAST_BATCH, len(self._entities.names) // 2):
            self.flush()

    def flush(self) -> None:
        codes = self._entities.encode([block[end] for block in self._waiting for end in (0, 2)])
        with self._path.open("ab") as file:
            for (_, relations, _, weights), heads, tails in zip(self._waiting, codes[::2], codes[1::2], strict=True):
                file.write(np.rec.fromarrays([heads, relations, tails, weights], dtype=RECORD).data)
        self._waiting = []
        pa.default_memory_pool().release_unused()

    def blocks(self) -> Iterator[Edges]:
        with self._path.open("rb") as file:
            while len(records := np.fromfile(file, RECORD, BLOCK_EDGES)):
                yield Edges(*(np.ascontiguousarray(records[name]) for name in Edges._fields))
