"""Keep some partitions of the vectors in memory, and swap the others to and from the checkpoint being written.

A partitioned type has three slots: two for the bucket in training, and one that a background thread empties
and fills for the next. A partition is read from this epoch's file once it has been written there, else from
the last checkpoint, else it is drawn at random.

A bucket is the edges from one partition of the entities to another.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.data.layout import Partitioning
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.sizing import RESIDENT_PARTITIONS
from workbench.graphs.worker.store import StoredGraph
from workbench.jobs.context import Diverged

TABLES = ("vectors", "vector_sums")  # the entities' vectors, and their Adagrad sums
ROWS_AT_ONCE = 50_000
Part = tuple[int, int]  # an entity type, and one of its partitions


@dataclass
class Slot:
    """Rows of the tables in memory, which can hold any one partition of an entity type."""

    type: int
    first_row: int
    part: Part | None = None  # what it holds, or is being filled with
    ready: Future[None] | None = None  # done once it is filled


class PartitionCache:
    """Holds the tables `vectors` and `sums` that are trained. They start from the checkpoint `start`, if given."""

    def __init__(self, graph: StoredGraph, partitioning: Partitioning, settings: Settings, start: Path | None) -> None:
        self._graph = graph
        self._partitioning = partitioning
        self._settings = settings
        self._head_and_tail_types = [np.unique(graph.relation_types[end]).tolist() for end in ("head", "tail")]
        self._parts = [(type_, part) for type_, sizes in enumerate(partitioning.sizes) for part in range(len(sizes))]
        self._slots: list[Slot] = []
        rows = 0
        for type_, sizes in enumerate(partitioning.sizes):
            for _ in range(min(len(sizes), RESIDENT_PARTITIONS)):
                self._slots.append(Slot(type_, first_row=rows))
                rows += len(graph.feature_span(type_)) or max(sizes)
        self.vectors = np.zeros((rows, settings.dim), np.float32)
        self.sums = np.zeros(rows, np.float32)
        self.elsewhere: dict[Part, Path] = {}  # folders that have newer values of some partitions than `start`
        self.seconds_waited = 0.0
        # Copies rows of a table to or from the training device. The trainer sets it to `Step.sync`.
        self.sync: Callable[..., None] = lambda *_, **__: None
        self._copies: list[np.ndarray] = []
        self._last_checkpoint = start
        self._staged = Path()  # the folder of the checkpoint being written
        self._written: set[Part] = set()  # to that folder
        self._swapper = ThreadPoolExecutor(1)

    def begin_epoch(self, staged: Path) -> None:
        """Create the files of the next checkpoint in this folder."""
        self._staged = staged
        self._written = set()
        rows = self._graph.num_entities + self._graph.num_features
        for name, shape in zip(TABLES, ((rows, self._settings.dim), (rows,)), strict=True):
            RowFile.create(staged, name, shape).close()

    def part(self, type_: int, partition: int) -> Part:
        """Return the part of a type that goes with a partition. A type that is not partitioned has only part 0."""
        is_partitioned = len(self._partitioning.sizes[type_]) > 1
        return type_, partition if is_partitioned else 0

    def parts_of(self, bucket: tuple[int, int]) -> set[Part]:
        """Return the parts that must be in memory to train on the bucket."""
        return {
            self.part(type_, partition)
            for types, partition in zip(self._head_and_tail_types, bucket, strict=True)
            for type_ in types
        }

    def hold(self, parts: set[Part], upcoming: Iterable[Part] = ()) -> None:
        """Wait until `parts` are in memory, and start to fetch as many of `upcoming` as there is room for."""
        started = time.perf_counter()
        upcoming = set(upcoming)
        for part in parts:
            if not self._fetch(part, keep=parts | upcoming):
                self._fetch(part, keep=parts)
        for slot in self._slots:
            if slot.part in parts and slot.ready:
                slot.ready.result()
        self.seconds_waited += time.perf_counter() - started
        for part in sorted(upcoming):
            self._fetch(part, keep=parts | upcoming)

    def span(self, part: Part) -> range:
        """Return the part's entities."""
        return self._partitioning.span(*part)

    def first_row(self, part: Part) -> int:
        """Return where a part that is in memory starts in the tables."""
        return next(slot.first_row for slot in self._slots if slot.part == part)

    def partitions(self) -> list[int]:
        """Return the numbers of the partitions that are in memory, leaving out types that are not partitioned."""
        is_partitioned = [len(sizes) == self._partitioning.count for sizes in self._partitioning.sizes]
        return sorted({slot.part[1] for slot in self._slots if slot.part and is_partitioned[slot.type]})

    def finish_epoch(self) -> None:
        """Complete the staged files, with the partitions that no bucket touched too."""
        for part in self._parts:
            if part not in self._written and all(slot.part != part for slot in self._slots):
                self.hold({part})
        self.flush()

    def finish_from_copy(self, threads: ThreadPoolExecutor) -> Callable[[], None]:
        """Copy the tables, and return a function that does `finish_epoch` from the copy while training goes on.

        Use it only in a run with one partition, where all vectors are in memory.
        """
        self.hold(set(self._parts))
        if not self._copies:
            self._copies = [np.empty_like(table) for table in (self.vectors, self.sums)]
        blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(self.sums), ROWS_AT_ONCE)]
        for name, copy, table in zip(TABLES, self._copies, (self.vectors, self.sums), strict=True):
            self.sync(name, slice(None), to_device=False)
            list(threads.map(np.copyto, (copy[rows] for rows in blocks), (table[rows] for rows in blocks)))

        def write() -> None:
            for part in self._parts:
                self._write(part, self.first_row(part), self._copies)

        return write

    def flush(self) -> None:
        """Write the partitions that are in memory."""
        self._swapper.submit(lambda: None).result()  # waits for all swaps before it
        for slot in self._slots:
            if slot.part and slot.ready:
                slot.ready.result()
                self._store(slot.part, slot.first_row)

    def committed(self, checkpoint: Path) -> None:
        """Note that the staged files have become this checkpoint."""
        self._last_checkpoint = checkpoint

    def _fetch(self, part: Part, keep: set[Part]) -> bool:
        """Start to load the part, unless it has a slot already. Return False if that would evict one of `keep`."""
        slots = [slot for slot in self._slots if slot.type == part[0]]
        if any(slot.part == part for slot in slots):
            return True
        empty = [slot for slot in slots if slot.part is None]
        available = empty or [slot for slot in slots if slot.part not in keep]
        if not available:
            return False
        slot = available[0]
        slot.ready = self._swapper.submit(self._swap, slot.first_row, slot.part, part, slot.ready)
        slot.part = part
        return True

    def _swap(self, first_row: int, old: Part | None, new: Part, previous_swap: Future[None] | None) -> None:
        if previous_swap:
            previous_swap.result()  # if it failed, so does this one
        if old:
            self._store(old, first_row)
        self._load(new, first_row)

    def _load(self, part: Part, first_row: int) -> None:
        in_file, in_memory = self._rows(part, first_row)
        folder = self._staged if part in self._written else self.elsewhere.get(part, self._last_checkpoint)
        if folder:
            for name, table in zip(TABLES, (self.vectors, self.sums), strict=True):
                with RowFile(folder, name) as file:
                    file.read_into(in_file.start, table[in_memory])
        else:
            draw_start(self.vectors[in_memory], self._settings, in_file.start)
            self.sums[in_memory] = 0
        for name in TABLES:
            self.sync(name, in_memory, to_device=True)

    def _store(self, part: Part, first_row: int) -> None:
        _, in_memory = self._rows(part, first_row)
        for name in TABLES:
            self.sync(name, in_memory, to_device=False)
        self._write(part, first_row, (self.vectors, self.sums))

    def _write(self, part: Part, first_row: int, tables: Sequence[np.ndarray]) -> None:
        in_file, in_memory = self._rows(part, first_row)
        vectors, sums = (table[in_memory] for table in tables)
        with np.errstate(all="ignore"):
            # A frozen vector's Adagrad sum is huge, and the total of many would overflow.
            if not (_has_finite_total(vectors) and _has_finite_total(sums / 1e12)):
                raise Diverged("some vectors became infinite or not a number")
        for name, rows in zip(TABLES, (vectors, sums), strict=True):
            with RowFile(self._staged, name, "r+b") as file:
                file.write(in_file.start, rows)
        self._written.add(part)

    def _rows(self, part: Part, first_row: int) -> tuple[range, slice]:
        """Return the part's rows in a checkpoint, and in memory. A featurized type's are those of its features."""
        in_file = self._graph.feature_span(part[0]) or self._partitioning.span(*part)
        return in_file, slice(first_row, first_row + len(in_file))


def _has_finite_total(values: np.ndarray) -> bool:
    """Test that all values are finite by summing them, which needs no second array."""
    return bool(np.isfinite(np.einsum("i->", values.reshape(-1))))


def draw_start(out: np.ndarray, settings: Settings, first: int) -> None:
    """Fill `out` with the random initial vectors of the rows from `first` on.

    They are uniform, with the standard deviation `init_scale`. They train as well as Gaussian ones, and draw faster.
    """
    np.random.default_rng([settings.seed, 0, first]).random(out=out, dtype=np.float32)
    out -= 0.5
    out *= settings.init_scale * 12**0.5  # a uniform variable of width 1 has a variance of 1/12
