"""Edges as arrays, and the HDF5 file that stores one split's edges, sorted by bucket.

Entities are divided into P partitions. Bucket (i, j), numbered i * P + j, has the edges whose head is in partition i
and whose tail is in partition j. The file has a dataset for each column, and `offsets`, where each bucket starts.
A graph that was read with `time=` has the dataset `time` too.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from workbench.data.layout import FORMAT, Partitioning
from workbench.store.damage import damaged

BLOCK_EDGES = 1_000_000
STRIPES_PER_CHUNK = 256  # a stripe is a range of consecutive edges; see `EdgeFile.chunk`


class Edges(NamedTuple):
    """Four columns of one length. Entities and relations are given by their numbers."""

    head: np.ndarray
    relation: np.ndarray
    tail: np.ndarray
    weight: np.ndarray

    @classmethod
    def unweighted(cls, head: np.ndarray, relation: np.ndarray, tail: np.ndarray) -> "Edges":
        return cls(head, relation, tail, np.ones(len(head), np.float32))

    @classmethod
    def join(cls, parts: Iterable["Edges"]) -> "Edges":
        """Concatenate blocks of edges. A single block is returned without a copy."""
        parts = list(parts)
        if not parts:
            return cls.unweighted(*np.zeros((3, 0), np.int32))
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.head)

    def take(self, rows: np.ndarray | slice) -> "Edges":
        """Select edges by indices, a mask or a slice."""
        return Edges(*(column[rows] for column in self))

    def batches(self, size: int) -> Iterator["Edges"]:
        for start in range(0, self.size, size):
            yield self.take(slice(start, start + size))

    def ends(self, side: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the given entities and the answers, when ranking `side`. For "tail", that is (heads, tails)."""
        return (self.head, self.tail) if side == "tail" else (self.tail, self.head)

    def weights_to_power(self, power: float) -> np.ndarray:
        """Return the weights raised to a power. A weight of 0 stays 0, even with the power 0."""
        if power == 1:
            return self.weight
        return self.weight**power * (self.weight > 0)

    def reversed(self) -> "Edges":
        return self._replace(head=self.tail, tail=self.head)

    def lower_entity_first(self) -> "Edges":
        """Make each edge's lower-numbered entity its head, so that an edge and its reverse become the same."""
        return self._replace(head=np.minimum(self.head, self.tail), tail=np.maximum(self.head, self.tail))

    def hashes(self) -> np.ndarray:
        """Return a well-mixed 64-bit hash of each (head, relation, tail), by SplitMix64's mixing function."""
        mixed = np.zeros(self.size, np.uint64)
        for column in (self.head, self.relation, self.tail):
            mixed += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                mixed ^= mixed >> np.uint64(shift)
                mixed *= np.uint64(factor)
            mixed ^= mixed >> np.uint64(31)
        return mixed

    def pair_hashes(self) -> np.ndarray:
        """Return a hash that is the same for all edges between two entities, whatever their relation or direction."""
        return self.lower_entity_first()._replace(relation=np.zeros_like(self.relation)).hashes()

    def without_zero_weights(self) -> "Edges":
        """Drop the rows of weight 0, which say that there is no edge."""
        return self if self.weight.all() else self.take(self.weight > 0)


# Edges that can be read more than once: each call starts a new pass over their blocks.
EdgeSource = Callable[[], Iterable[Edges]]


def count_uses(blocks: Iterable[Edges], entities: int, relations: int) -> tuple[np.ndarray, np.ndarray]:
    """Count the edges of each entity and of each relation. `entities` and `relations` are how many there are."""
    degrees = np.zeros(entities, np.int64)
    relation_counts = np.zeros(relations, np.int64)
    for edges in blocks:
        np.add.at(degrees, edges.head, 1)
        np.add.at(degrees, edges.tail, 1)
        np.add.at(relation_counts, edges.relation, 1)
    return degrees, relation_counts


def buckets_of(edges: Edges, partitioning: Partitioning) -> np.ndarray:
    """Return the number of each edge's bucket."""
    return partitioning.partitions_of(edges.head) * partitioning.count + partitioning.partitions_of(edges.tail)


def write_edges(
    path: Path, source: EdgeSource, partitioning: Partitioning, weighted: bool, size: int | None = None
) -> None:
    """Sort edges into buckets in a file, a block at a time.

    size: the number of edges, if it is known. With one partition it saves a pass.
    """
    counts = _count_buckets(source, partitioning, size)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    entity_dtype = np.int32 if sum(partitioning.entities()) < 2**31 else np.int64
    dtypes: dict[str, type] = {"head": entity_dtype, "relation": np.int32, "tail": entity_dtype}
    if weighted:
        dtypes["weight"] = np.float32
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format"] = FORMAT
        file["offsets"] = offsets
        datasets = {name: file.create_dataset(name, (offsets[-1],), dtype) for name, dtype in dtypes.items()}
        next_rows = offsets[:-1].copy()  # of each bucket
        for edges in source():
            for bucket, part in _by_bucket(edges, partitioning):
                rows = slice(next_rows[bucket], next_rows[bucket] + part.size)
                for name, dataset in datasets.items():
                    dataset[rows] = getattr(part, name)
                next_rows[bucket] += part.size


def write_times(path: Path, blocks: Iterable[tuple[Edges, np.ndarray]], partitioning: Partitioning) -> None:
    """Add times to a file of edges. `blocks` has the edges in the order in which `write_edges` got them."""
    with h5py.File(path, "a", locking=False) as file:
        next_rows = file["offsets"][:]
        dataset = file.create_dataset("time", (next_rows[-1],), np.float64)
        for edges, times in blocks:
            for bucket, members in groups_of(buckets_of(edges, partitioning)):
                dataset[next_rows[bucket] : next_rows[bucket] + len(members)] = times[members]
                next_rows[bucket] += len(members)


def _count_buckets(source: EdgeSource, partitioning: Partitioning, size: int | None) -> np.ndarray:
    num_buckets = partitioning.count**2
    if num_buckets == 1:
        if size is None:
            size = sum(edges.size for edges in source())
        return np.array([size], np.int64)
    counts = np.zeros(num_buckets, np.int64)
    for edges in source():
        counts += np.bincount(buckets_of(edges, partitioning), minlength=num_buckets)
    return counts


def _by_bucket(edges: Edges, partitioning: Partitioning) -> Iterator[tuple[int, Edges]]:
    if partitioning.count == 1:
        yield 0, edges
        return
    for bucket, members in groups_of(buckets_of(edges, partitioning)):
        yield bucket, edges.take(members)


def groups_of(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each distinct key, from the lowest, with the ascending indices at which it occurs. Keys must be >= 0."""
    if not len(keys):
        return
    # NumPy sorts narrow integers by radix, which is quicker.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield int(keys[members[0]]), members


class EdgeFile:
    """An open file of edges. `size` is their number, and `counts` has the [P, P] sizes of the buckets."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = h5py.File(path, "r", locking=False)
            self._offsets = self._file["offsets"][:]
        except (OSError, KeyError):
            raise damaged(path) from None
        self._datasets = [self._file[name] for name in Edges._fields if name in self._file]
        self.size = int(self._offsets[-1])
        num_partitions = round((len(self._offsets) - 1) ** 0.5)
        self.counts = np.diff(self._offsets).reshape(num_partitions, -1)

    def read(self, start: int, stop: int) -> Edges:
        columns = [dataset[start:stop] for dataset in self._datasets]
        has_weights = len(columns) == len(Edges._fields)
        return Edges(*columns) if has_weights else Edges.unweighted(*columns)

    def blocks(self, bucket: tuple[int, int] | None = None) -> Iterator[Edges]:
        """Yield the edges of one bucket, or of all, at most BLOCK_EDGES at a time."""
        first, last = self._bounds(bucket) if bucket else (0, self.size)
        for start in range(first, last, BLOCK_EDGES):
            yield self.read(start, min(last, start + BLOCK_EDGES))

    def times(self, start: int, stop: int) -> np.ndarray:
        return self._file["time"][start:stop]

    def timed_blocks(self) -> Iterator[tuple[Edges, np.ndarray]]:
        """Yield all edges of a graph that has times, in blocks, each with its times."""
        for start in range(0, self.size, BLOCK_EDGES):
            yield self.read(start, start + BLOCK_EDGES), self.times(start, start + BLOCK_EDGES)

    def sample(self, count: int, rng: np.random.Generator) -> Edges:
        """Draw up to `count` edges without replacement, in random order."""
        chosen = np.sort(rng.choice(self.size, min(count, self.size), replace=False))
        parts = []
        start = 0
        for edges in self.blocks():
            is_in_block = (chosen >= start) & (chosen < start + edges.size)
            parts.append(edges.take(chosen[is_in_block] - start))
            start += edges.size
        return Edges.join(parts).take(rng.permutation(len(chosen)))

    def chunk(self, bucket: tuple[int, int], index: int, chunks: int) -> Edges:
        """Read part number `index` of a bucket that is divided into `chunks` parts.

        Each part is drawn from the whole bucket, since edge lists are often sorted. A small bucket is divided edge by
        edge, and a large one in stripes of consecutive edges.
        """
        first, last = self._bounds(bucket)
        if chunks == 1 or last - first <= BLOCK_EDGES:
            return self.read(first, last).take(slice(index, None, chunks))
        num_stripes = STRIPES_PER_CHUNK * chunks
        cuts = np.linspace(first, last, num_stripes + 1).astype(np.int64)
        return Edges.join(self.read(cuts[stripe], cuts[stripe + 1]) for stripe in range(index, num_stripes, chunks))

    def _bounds(self, bucket: tuple[int, int]) -> tuple[int, int]:
        """Return the rows at which a bucket starts and stops."""
        number = bucket[0] * len(self.counts) + bucket[1]
        return int(self._offsets[number]), int(self._offsets[number + 1])
