"""The partitions that are in memory, and their way to and from the checkpoint being written.

A partitioned type has three slots: two for the bucket in training, and one that a background thread empties
and fills for the next. A partition is read from this epoch's file once it has been written there, else from
the last checkpoint, else it is drawn at random.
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

TABLES = ("vectors", "vector_sums")
ROWS_AT_ONCE = 50_000
Part = tuple[int, int]  # a type, and one of its partitions


@dataclass
class Slot:
    type: int
    first_row: int
    part: Part | None = None
    ready: Future[None] | None = None


class PartitionCache:
    def __init__(self, graph: StoredGraph, partitioning: Partitioning, settings: Settings, start: Path | None) -> None:
        self._graph, self._partitioning, self._settings = graph, partitioning, settings
        self._end_types = [np.unique(graph.relation_types[end]).tolist() for end in ("head", "tail")]
        self._slots, rows = [], 0
        self._parts = [(type_, part) for type_, sizes in enumerate(partitioning.sizes) for part in range(len(sizes))]
        for type_, sizes in enumerate(partitioning.sizes):
            for _ in range(min(len(sizes), RESIDENT_PARTITIONS)):
                self._slots.append(Slot(type_, rows))
                rows += len(graph.feature_span(type_)) or max(sizes)
        self.vectors, self.sums = np.zeros((rows, settings.dim), np.float32), np.zeros(rows, np.float32)
        self._copies: list[np.ndarray] = []
        self._source, self._target = start, Path()
        self.elsewhere: dict[Part, Path] = {}  # folders that have newer values of some partitions than `start`
        self._written: set[Part] = set()
        self._mover = ThreadPoolExecutor(1)
        self.seconds_waited = 0.0
        self.sync: Callable[..., None] = lambda *_, **__: None  # the step's, once there is one

    def begin_epoch(self, staged: Path) -> None:
        self._target, self._written = staged, set()
        rows = self._graph.num_entities + self._graph.num_features
        for name, shape in zip(TABLES, ((rows, self._settings.dim), (rows,)), strict=True):
            RowFile.create(staged, name, shape).close()

    def part(self, type_: int, partition: int) -> Part:
        return type_, partition if len(self._partitioning.sizes[type_]) > 1 else 0

    def parts_of(self, bucket: tuple[int, int]) -> set[Part]:
        return {self.part(type_, p) for types, p in zip(self._end_types, bucket, strict=True) for type_ in types}

    def hold(self, parts: set[Part], upcoming: Iterable[Part] = ()) -> None:
        """Wait until `parts` are in memory, and start to fetch as many of `upcoming` as there is room for."""
        started, upcoming = time.perf_counter(), set(upcoming)
        for part in parts:
            _ = self._fetch(part, parts | upcoming) or self._fetch(part, parts)
        for slot in self._slots:
            if slot.part in parts and slot.ready:
                slot.ready.result()
        self.seconds_waited += time.perf_counter() - started
        for part in sorted(upcoming):
            self._fetch(part, parts | upcoming)

    def span(self, part: Part) -> range:
        return self._partitioning.span(*part)

    def first_row(self, part: Part) -> int:
        return next(slot.first_row for slot in self._slots if slot.part == part)

    def partitions(self) -> list[int]:
        cut = [len(sizes) == self._partitioning.count for sizes in self._partitioning.sizes]
        return sorted({slot.part[1] for slot in self._slots if slot.part and cut[slot.type]})

    def finish_epoch(self) -> None:
        """Complete the staged files, with the partitions that no bucket touched too."""
        for part in self._parts:
            if part not in self._written and all(slot.part != part for slot in self._slots):
                self.hold({part})
        self.flush()

    def finish_from_copy(self, threads: ThreadPoolExecutor) -> Callable[[], None]:
        """With one partition: copy the tables, and return what does `finish_epoch` from that while training goes on."""
        self.hold(set(self._parts))
        self._copies = self._copies or [np.empty_like(table) for table in (self.vectors, self.sums)]
        blocks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(self.sums), ROWS_AT_ONCE)]
        for name, copy, table in zip(TABLES, self._copies, (self.vectors, self.sums), strict=True):
            self.sync(name, slice(None), to_device=False)
            list(threads.map(np.copyto, (copy[rows] for rows in blocks), (table[rows] for rows in blocks)))

        def write() -> None:
            for part in self._parts:
                self._write(part, *self._views(self.first_row(part), part, self._copies))

        return write

    def flush(self) -> None:
        """Write the partitions that are in memory."""
        self._mover.submit(lambda: None).result()
        for slot in self._slots:
            if slot.part and slot.ready:
                slot.ready.result()
                self._store(slot.first_row, slot.part)

    def committed(self, checkpoint: Path) -> None:
        self._source = checkpoint

    def _fetch(self, part: Part, keep: set[Part]) -> bool:
        slots = [slot for slot in self._slots if slot.type == part[0]]
        if any(slot.part == part for slot in slots):
            return True
        free = sorted((slot for slot in slots if slot.part not in keep), key=lambda slot: slot.part is not None)
        for slot in free[:1]:
            slot.ready = self._mover.submit(self._swap, slot.first_row, slot.part, part, slot.ready)
            slot.part = part
        return bool(free)

    def _swap(self, first_row: int, old: Part | None, new: Part, earlier: Future[None] | None) -> None:
        if earlier:
            earlier.result()  # its failure is ours
        if old:
            self._store(first_row, old)
        span, views = self._views(first_row, new)
        if source := (self._target if new in self._written else self.elsewhere.get(new, self._source)):
            for name, view in zip(TABLES, views, strict=True):
                with RowFile(source, name) as file:
                    file.read_into(span.start, view)
        else:
            draw_start(views[0], self._settings, span.start)
            views[1].fill(0)
        for name in TABLES:
            self.sync(name, slice(first_row, first_row + len(span)), to_device=True)

    def _store(self, first_row: int, part: Part) -> None:
        span, views = self._views(first_row, part)
        for name in TABLES:
            self.sync(name, slice(first_row, first_row + len(span)), to_device=False)
        self._write(part, span, views)

    def _write(self, part: Part, span: range, views: list[np.ndarray]) -> None:
        # One sum finds any value that is not finite, and needs no second array.
        with np.errstate(all="ignore"):
            if not all(np.isfinite(np.einsum("i->", view.reshape(-1))) for view in (views[0], views[1] / 1e12)):
                raise Diverged("some vectors became infinite or not a number")
        for name, view in zip(TABLES, views, strict=True):
            with RowFile(self._target, name, "r+b") as file:
                file.write(span.start, view)
        self._written.add(part)

    def _views(self, first_row: int, part: Part, tables: Sequence[np.ndarray] = ()) -> tuple[range, list[np.ndarray]]:
        span = self._graph.feature_span(part[0]) or self._partitioning.span(*part)
        return span, [table[first_row : first_row + len(span)] for table in tables or (self.vectors, self.sums)]


def draw_start(out: np.ndarray, settings: Settings, first: int) -> None:
    """Uniform values with the wanted standard deviation: they train as normal ones do, and are drawn faster."""
    np.random.default_rng([settings.seed, 0, first]).random(out=out, dtype=np.float32)
    out -= 0.5
    out *= settings.init_scale * 12**0.5
