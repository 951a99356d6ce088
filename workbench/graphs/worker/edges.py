"""Edges as arrays, and their file: one HDF5 file for each split, sorted by bucket."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from workbench.data.layout import FORMAT, Partitioning
from workbench.store.damage import damaged

BLOCK_EDGES = 1_000_000
STRIPES = 256


class Edges(NamedTuple):
    head: np.ndarray
    relation: np.ndarray
    tail: np.ndarray
    weight: np.ndarray

    @classmethod
    def unweighted(cls, head: np.ndarray, relation: np.ndarray, tail: np.ndarray) -> "Edges":
        return cls(head, relation, tail, np.ones(len(head), np.float32))

    @classmethod
    def join(cls, parts: Iterable["Edges"]) -> "Edges":
        parts = list(parts) or [cls.unweighted(*np.zeros((3, 0), np.int32))]
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.head)

    def take(self, which: np.ndarray | slice) -> "Edges":
        return Edges(*(column[which] for column in self))

    def ends(self, side: str) -> tuple[np.ndarray, np.ndarray]:
        """The end that is given, and the end that is asked for, when ranking `side`."""
        return (self.head, self.tail) if side == "tail" else (self.tail, self.head)

    def tempered(self, power: float) -> np.ndarray:
        """The weights to this power. An edge that weighs nothing still does."""
        return self.weight if power == 1 else self.weight**power * (self.weight > 0)

    def from_lower_end(self) -> "Edges":
        """So that an edge and its reverse are the same."""
        return self._replace(head=np.minimum(self.head, self.tail), tail=np.maximum(self.head, self.tail))

    def hashes(self) -> np.ndarray:
        """64 well-mixed bits for each triple."""
        mixed = np.zeros(self.size, np.uint64)
        for column in self[:3]:
            mixed += column.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                mixed ^= mixed >> np.uint64(shift)
                mixed *= np.uint64(factor)
            mixed ^= mixed >> np.uint64(31)
        return mixed

    def pair_hashes(self) -> np.ndarray:
        """The same for all edges between two entities, whatever their relation or direction."""
        return self.from_lower_end()._replace(relation=np.zeros_like(self.relation)).hashes()

    def without_zero_weights(self) -> "Edges":
        """A row of weight 0 says that there is no edge."""
        return self if self.weight.all() else self.take(self.weight > 0)


# Something that can be read more than once.
EdgeSource = Callable[[], Iterable[Edges]]


def count_uses(blocks: Iterable[Edges], entities: int, relations: int) -> tuple[np.ndarray, np.ndarray]:
    """How many edges each entity and each relation has."""
    degrees, uses = np.zeros(entities, np.int64), np.zeros(relations, np.int64)
    for edges in blocks:
        for counts, index in ((degrees, edges.head), (degrees, edges.tail), (uses, edges.relation)):
            np.add.at(counts, index, 1)
    return degrees, uses


def buckets_of(edges: Edges, partitioning: Partitioning) -> np.ndarray:
    return partitioning.partitions_of(edges.head) * partitioning.count + partitioning.partitions_of(edges.tail)


def write_edges(
    path: Path, source: EdgeSource, partitioning: Partitioning, weighted: bool, size: int | None = None
) -> np.ndarray:
    """Sort edges into buckets on disk, a block at a time. Returns the [P, P] counts. Their `size` can save a pass."""
    buckets = partitioning.count**2
    is_counted = buckets == 1 and size is not None
    counts = np.full(buckets, size if is_counted else 0, np.int64)
    for edges in () if is_counted else source():
        counts += np.bincount(buckets_of(edges, partitioning), minlength=buckets) if buckets > 1 else edges.size
    offsets = np.concatenate([[0], np.cumsum(counts)])
    entity_type = np.int32 if sum(partitioning.entities()) < 2**31 else np.int64
    types = {"head": entity_type, "relation": np.int32, "tail": entity_type, "weight": np.float32}
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format"] = FORMAT
        file["offsets"] = offsets
        datasets = [file.create_dataset(name, (offsets[-1],), types[name]) for name in Edges._fields[: 3 + weighted]]
        filled = offsets[:-1].copy()
        for edges in source():
            for bucket, part in _by_bucket(edges, partitioning):
                for dataset, column in zip(datasets, part, strict=False):
                    dataset[filled[bucket] : filled[bucket] + part.size] = column
                filled[bucket] += part.size
    return counts.reshape(partitioning.count, -1)


def _by_bucket(edges: Edges, partitioning: Partitioning) -> Iterator[tuple[int, Edges]]:
    if partitioning.count == 1:
        yield 0, edges
        return
    for bucket, members in groups_of(buckets_of(edges, partitioning)):
        yield bucket, edges.take(members)


def groups_of(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct non-negative key, with the positions at which it occurs, in their order."""
    if len(keys):
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # a radix sort if narrow
        for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            yield int(keys[members[0]]), members


class EdgeFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = h5py.File(path, "r", locking=False)
            self._offsets = self._file["offsets"][:]
        except (OSError, KeyError):
            raise damaged(path) from None
        self._datasets = [self._file[name] for name in Edges._fields if name in self._file]
        self.size = int(self._offsets[-1])
        self.counts = np.diff(self._offsets).reshape(round((len(self._offsets) - 1) ** 0.5), -1)

    def read(self, start: int, stop: int) -> Edges:
        columns = [dataset[start:stop] for dataset in self._datasets]
        return Edges(*columns) if len(columns) == 4 else Edges.unweighted(*columns)

    def blocks(self, bucket: tuple[int, int] | None = None) -> Iterator[Edges]:
        first, last = self._bounds(bucket) if bucket else (0, self.size)
        for start in range(first, last, BLOCK_EDGES):
            yield self.read(start, min(last, start + BLOCK_EDGES))

    def sample(self, count: int, rng: np.random.Generator) -> Edges:
        """Up to `count` edges, in random order."""
        chosen = np.sort(rng.choice(self.size, min(count, self.size), replace=False))
        parts = (
            edges.take(chosen[(chosen >= start) & (chosen < start + edges.size)] - start)
            for start, edges in zip(range(0, self.size, BLOCK_EDGES), self.blocks(), strict=True)
        )
        return Edges.join(parts).take(rng.permutation(len(chosen)))

    def chunk(self, bucket: tuple[int, int], index: int, chunks: int) -> Edges:
        """One of a bucket's `chunks` shares, drawn from its whole length, since files are often sorted."""
        first, last = self._bounds(bucket)
        if chunks == 1 or last - first <= BLOCK_EDGES:
            return self.read(first, last).take(slice(index, None, chunks))
        cuts = np.linspace(first, last, STRIPES * chunks + 1).astype(np.int64)
        return Edges.join(self.read(cuts[k], cuts[k + 1]) for k in range(index, STRIPES * chunks, chunks))

    def _bounds(self, bucket: tuple[int, int]) -> tuple[int, int]:
        number = bucket[0] * len(self.counts) + bucket[1]
        return int(self._offsets[number]), int(self._offsets[number + 1])
