"""Train on one bucket at a time: its partitions come into memory, and its edges go to the step in chunks.

A bucket is the edges from one partition of the entities to another.

An entity of a featurized type has no vector of its own. It is a bag of features, and takes the mean of their vectors.

The step is the code that updates the parameters from a chunk, which is a batch of edges with their negatives.
"""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.families.embedding.settings import Settings
from workbench.families.embedding.worker.chunks import Builder, ChunkMaker, Parameters, Step
from workbench.families.embedding.worker.train.initialization import starting_tables
from workbench.families.embedding.worker.train.partition_cache import Part, PartitionCache
from workbench.families.embedding.worker.train.schedule import Bucket
from workbench.graphs.worker.edges import EdgeFile
from workbench.graphs.worker.store import StoredGraph
from workbench.jobs.context import Diverged


class Visit(NamedTuple):
    """One of the `settings.edge_chunks` shares of a bucket's edges, shuffled and ready to be trained on."""

    bucket: Bucket
    edges: int  # how many
    builders: list[Builder]  # each builds one chunk for the step


class BucketTrainer:
    """Holds the parameters, which start from the checkpoint `start`, or else at random.

    On a cluster, some are newer than that checkpoint. Then `elsewhere` has the folder of each newer partition, and
    `tables` is the folder with the newer relations and global embeddings.
    """

    def __init__(
        self,
        graph: StoredGraph,
        settings: Settings,
        edges: EdgeFile,
        start: Path | None,
        device: str,
        threads: int,
        elsewhere: dict[Part, Path] | None = None,
        tables: Path | None = None,
    ) -> None:
        self._graph = graph
        self._settings = settings
        self._edges = edges
        self._lr_scale = 1.0  # other than 1 once the rate of a paused run has been set
        self.cache = PartitionCache(graph, graph.cut_into(settings.partitions), settings, start)
        self.cache.elsewhere = elsewhere or {}
        self.tables = starting_tables(graph, settings, tables or start)
        self.step = self._make_step(device, threads)
        self.cache.sync = self.step.sync
        self._chunks = ChunkMaker(settings, graph, self.step.batch_size)
        self.threads = ThreadPoolExecutor(self.step.threads)

    def _make_step(self, device: str, threads: int) -> Step:
        parameters = Parameters(self.cache.vectors, self.cache.sums, **self.tables)
        if self._settings.step == "fused" and device == "cpu":
            from workbench.families.embedding.worker.train.fused.step import FusedStep

            step = FusedStep(self._settings, parameters, threads)
            threadpool_limits(1)  # each training thread makes its own BLAS calls
            return step
        from workbench.families.embedding.worker.train.reference import ReferenceStep

        bags = {}
        for type_, (offsets, members) in self._graph.bags.items():
            self.cache.hold({(type_, 0)})
            bags[type_] = offsets, members + self.cache.first_row((type_, 0))
        threadpool_limits(1, "blas")
        return ReferenceStep(self._settings, parameters, bags, device, self._edges.size)

    def hold(self, bucket: Bucket, coming: Iterable[Bucket] = ()) -> None:
        """Wait until the bucket's partitions are in memory. Prefetch for the first coming bucket that needs others."""
        parts = self.cache.parts_of(bucket)
        coming_needs = (self.cache.parts_of(later) for later in coming)
        next_need = next((need for need in coming_needs if not need <= parts), ())
        self.cache.hold(parts, next_need)

    def draw(self, bucket: Bucket, index: int, rng: np.random.Generator) -> Visit:
        """Read and shuffle share `index` of a bucket. This needs no partition in memory, so it can overlap training."""
        edges = self._edges.chunk(bucket, index, self._settings.edge_chunks)

        def negatives_pool(side: str, type_: int) -> range:
            return self.cache.span(self._part(bucket, side, type_))

        builders = self._chunks.plan(edges, negatives_pool, rng) if edges.size else []
        return Visit(bucket, edges.size, builders)

    def _part(self, bucket: Bucket, side: str, type_: int) -> Part:
        """Return the partition of a type that the bucket's heads or tails are in."""
        head_partition, tail_partition = bucket
        return self.cache.part(type_, tail_partition if side == "tail" else head_partition)

    def set_rates(self, lr: float, epoch: int) -> None:
        """Have the step use the epoch's share of this rate, and of `relation_lr` in proportion."""
        self._lr_scale = lr / self._settings.lr
        self.step.scale_rates(self._settings.rate_factor(epoch) * self._lr_scale)

    def visit(
        self,
        visit: Visit,
        epoch: int,
        advance: Callable[[int], None],
        as_a_step: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> np.ndarray:
        """Train on a share of a bucket, after `hold`, and return [summed loss, edges, seconds].

        `advance` is called after each chunk, with its number of edges. Each is trained on within `as_a_step()`.
        """
        started = time.perf_counter()
        self.step.scale_rates(self._settings.rate_factor(epoch) * self._lr_scale)

        def first_row(side: str, type_: int) -> int:
            if self._graph.feature_span(type_):  # the step finds a bag's rows by its number
                return 0
            return self.cache.first_row(self._part(visit.bucket, side, type_))

        def train(build: Builder) -> tuple[float, int]:
            chunk = build(first_row)
            with as_a_step():
                return self.step(chunk), chunk.relations.size

        is_parallel = len(visit.builders) > 1
        results = self.threads.map(train, visit.builders) if is_parallel else map(train, visit.builders)
        total_loss = 0.0
        for loss, edges in results:
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} in epoch {epoch}")
            total_loss += loss
            advance(edges)
        return np.array([total_loss, visit.edges, time.perf_counter() - started])

    def variables(self) -> dict[str, object]:
        """Return the parameters that are in memory, for `run.eval`."""
        return {name: self.step.table(name) for name in ("vectors", "relations")}

    def small_tables(self) -> dict[str, np.ndarray]:
        """Return the relations and global embeddings as they now are, with their Adagrad sums."""
        for name, table in self.tables.items():
            self.step.sync(name, slice(None), to_device=False)
            if not np.isfinite(table).all():
                raise Diverged("some relation parameters became infinite or not a number")
        return self.tables
