"""Train on one bucket at a time: its partitions come into memory, and its edges go to the step in chunks."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.embedding import planning
from workbench.embedding.settings import Settings
from workbench.jobs.context import Diverged
from workbench.worker.embedding.chunks import ChunkMaker, Parameters, Pool, Step
from workbench.worker.embedding.residents import Part, Residents
from workbench.worker.embedding.schedule import Bucket
from workbench.worker.embedding.starting import starting_tables
from workbench.worker.graphs.edges import EdgeFile
from workbench.worker.graphs.store import StoredGraph


class BucketTrainer:
    """Holds the parameters, which start from the checkpoint `start`, or else afresh.

    `elsewhere` has newer values of some partitions, and `tables` of the relations and global embeddings.
    """

    def __init__(
        self, graph: StoredGraph, settings: Settings, edges: EdgeFile, start: Path | None, device: str, threads: int,
        elsewhere: dict[Part, Path] | None = None, tables: Path | None = None,
    ) -> None:  # fmt: skip
        self._graph, self._settings, self._edges = graph, settings, edges
        self.residents = Residents(graph, planning.partitioning(graph, settings.partitions), settings, start)
        self.residents.elsewhere = elsewhere or {}
        self.tables = starting_tables(graph, settings, tables or start)
        self.step = self._make_step(device, threads)
        self.residents.sync = self.step.sync
        self._chunks = ChunkMaker(settings, graph, self.step.batch_size)
        self._threads = ThreadPoolExecutor(self.step.threads)

    def _make_step(self, device: str, threads: int) -> Step:
        parameters = Parameters(self.residents.vectors, self.residents.sums, **self.tables)
        if self._settings.step == "fused" and device == "cpu":
            from workbench.worker.embedding.fused.step import FusedStep

            step = FusedStep(self._settings, parameters, threads)
            threadpool_limits(1)  # each training thread makes its own BLAS calls
            return step
        from workbench.worker.embedding.reference import ReferenceStep

        bags = {}
        for type_, (offsets, members) in self._graph.bags.items():
            self.residents.hold({(type_, 0)})
            bags[type_] = offsets, members + self.residents.first_row((type_, 0))
        threadpool_limits(1, "blas")
        return ReferenceStep(self._settings, parameters, bags, device, self._edges.size)

    def hold(self, bucket: Bucket, coming: Iterable[Bucket] = ()) -> None:
        """Wait for the bucket's partitions, and start to fetch the next that a coming bucket needs."""
        parts = self.residents.parts_of(bucket)
        self.residents.hold(
            parts, next((need for need in map(self.residents.parts_of, coming) if not need <= parts), ())
        )

    def visit(
        self, bucket: Bucket, index: int, epoch: int, rng: np.random.Generator, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Train on one share of a bucket that is held. Returns its loss, edges and seconds."""
        started, total = time.perf_counter(), 0.0
        edges = self._edges.chunk(bucket, index, self._settings.edge_chunks)
        self.step.scale_rates(self._settings.rate_factor(epoch))

        def pools(end: str, type_: int) -> Pool:
            return self.residents.pool(self.residents.part(type_, bucket[end == "tail"]))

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
