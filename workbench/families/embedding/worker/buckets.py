"""Train on one bucket at a time: its partitions come into memory, and its edges go to the step in chunks."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.data.worker.graphs.edges import EdgeFile
from workbench.data.worker.graphs.store import StoredGraph
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.worker.chunks import ChunkMaker, Parameters, Pool, Step
from workbench.families.embedding.worker.partition_cache import Part, PartitionCache
from workbench.families.embedding.worker.schedule import Bucket
from workbench.families.embedding.worker.starting import starting_tables
from workbench.jobs.context import Diverged


class BucketTrainer:
    """Holds the parameters, which start from the checkpoint `start`, or else afresh.

    `elsewhere` has newer values of some partitions, and `tables` of the relations and global embeddings.
    """

    def __init__(
        self, graph: StoredGraph, settings: Settings, edges: EdgeFile, start: Path | None, device: str, threads: int,
        elsewhere: dict[Part, Path] | None = None, tables: Path | None = None,
    ) -> None:  # fmt: skip
        self._graph, self._settings, self._edges = graph, settings, edges
        self.cache = PartitionCache(graph, graph.cut_into(settings.partitions), settings, start)
        self.cache.elsewhere = elsewhere or {}
        self.tables = starting_tables(graph, settings, tables or start)
        self.step = self._make_step(device, threads)
        self.cache.sync = self.step.sync
        self._chunks = ChunkMaker(settings, graph, self.step.batch_size)
        self._threads = ThreadPoolExecutor(self.step.threads)

    def _make_step(self, device: str, threads: int) -> Step:
        parameters = Parameters(self.cache.vectors, self.cache.sums, **self.tables)
        if self._settings.step == "fused" and device == "cpu":
            from workbench.families.embedding.worker.fused.step import FusedStep

            step = FusedStep(self._settings, parameters, threads)
            threadpool_limits(1)  # each training thread makes its own BLAS calls
            return step
        from workbench.families.embedding.worker.reference import ReferenceStep

        bags = {}
        for type_, (offsets, members) in self._graph.bags.items():
            self.cache.hold({(type_, 0)})
            bags[type_] = offsets, members + self.cache.first_row((type_, 0))
        threadpool_limits(1, "blas")
        return ReferenceStep(self._settings, parameters, bags, device, self._edges.size)

    def hold(self, bucket: Bucket, coming: Iterable[Bucket] = ()) -> None:
        """Wait for the bucket's partitions, and start to fetch the next that a coming bucket needs."""
        parts = self.cache.parts_of(bucket)
        self.cache.hold(parts, next((need for need in map(self.cache.parts_of, coming) if not need <= parts), ()))

    def visit(
        self, bucket: Bucket, index: int, epoch: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Train on one share of a bucket that is held. Returns its loss, edges and seconds."""
        started, total = time.perf_counter(), 0.0
        edges = self._edges.chunk(bucket, index, self._settings.edge_chunks)
        self.step.scale_rates(self._settings.rate_factor(epoch))

        def pools(end: str, type_: int) -> Pool:
            return self.cache.pool(self.cache.part(type_, bucket[end == "tail"]))

        builders = self._chunks.plan(edges, pools, rng) if edges.size else []
        for loss, count in self._threads.map(lambda make: (self.step(chunk := make()), chunk.relations.size), builders):
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} in epoch {epoch}")
            total += loss
            advance(count)
        return np.array([total, edges.size, time.perf_counter() - started])

    def small_tables(self) -> dict[str, np.ndarray]:
        """The relations and global embeddings as they now are, with their sums."""
        for name, table in self.tables.items():
            self.step.sync(name, slice(None), to_device=False)
            if not np.isfinite(table).all():
                raise Diverged("some relation parameters became infinite or not a number")
        return self.tables
