"""The training job: epochs of buckets, each epoch ending in validation, a map frame and a checkpoint.

Every random choice of an epoch follows from the seed and the epoch's number, and all other state is in the
checkpoint. So a resumed run does what an undisturbed one would have done, exactly so with one thread.
"""

import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.embedding import planning
from workbench.embedding.folder import TrainingFolder
from workbench.embedding.settings import Settings, write_settings
from workbench.files import Json, remove, replacing
from workbench.jobs.checkpoints import Checkpoints
from workbench.jobs.context import Context, Diverged
from workbench.maps import snapshots
from workbench.maps.folder import MapFolder
from workbench.worker.embedding.bags import write_bag_vectors
from workbench.worker.embedding.chunks import ChunkMaker, Parameters, Pool, Step
from workbench.worker.embedding.files import read_table, write_table
from workbench.worker.embedding.ranking import NonFiniteScore
from workbench.worker.embedding.residents import Part, Residents
from workbench.worker.embedding.schedule import Bucket, bucket_order
from workbench.worker.embedding.starting import SMALL_TABLES, neutral_tables, write_warm_start
from workbench.worker.embedding.stored import StoredModel
from workbench.worker.embedding.validation import QuickValidation, arrange_edges
from workbench.worker.graphs.store import StoredGraph


def work(context: Context) -> Json:
    Trainer(context).train()
    return {}


class Trainer:
    def __init__(self, context: Context) -> None:
        context.phase("preparing")
        self.context, self.settings = context, Settings(**context.params["settings"])
        self.folder = TrainingFolder(context.folder)
        self.graph = StoredGraph(self.folder.resolve(context.params["graph"]))
        self.partitioning = planning.partitioning(self.graph, self.settings.partitions)
        self.checkpoints = Checkpoints(context.folder.checkpoints)
        self.checkpoints.prune()
        pointer = self.checkpoints.pointer()
        self.epoch, self.best = pointer.get("latest", 0), pointer.get("state", {}).get("best", {})
        context.emit("rewind", epoch=self.epoch + 1)
        context.emit("best", row=self.best)
        self.edges, self.valid = arrange_edges(
            self.graph, self.settings, self.partitioning, self.folder.own_edges, self.folder.holdout
        )
        context.emit("layout", layout={"buckets": self.edges.counts.tolist(), "entities": self.partitioning.entities()})
        start = self.checkpoints.path(self.epoch) if self.epoch else self._warm_start()
        self.residents = Residents(self.graph, self.partitioning, self.settings, start)
        self.tables = (
            {name: read_table(start, name) for name in SMALL_TABLES}
            if start
            else neutral_tables(self.graph, self.settings)
        )
        self.chunks = ChunkMaker(self.settings, self.graph)
        self.validation: QuickValidation | None = None
        self.edges_done = self.epoch * self.edges.size

    def _warm_start(self) -> Path | None:
        init = self.context.params["init"]
        if init and not self.folder.warm_start.exists():
            self.context.phase("copying the earlier model")
            with replacing(self.folder.warm_start, durable=True) as staged:
                staged.mkdir()
                paths = {key: self.folder.resolve(init[key]) for key in ("graph", "model")}
                self.context.emit(
                    "facts", facts={"init": write_warm_start(staged, self.graph.path, self.settings, {**init, **paths})}
                )
        return self.folder.warm_start if init else None

    def _make_step(self) -> Step:
        parameters = Parameters(self.residents.vectors, self.residents.sums, **self.tables)
        if self.settings.step == "fused":
            self.context.phase("loading the training step (the first run on a machine compiles it)")
            from workbench.worker.embedding.fused.step import FusedStep

            step = FusedStep(self.settings, parameters, self.context.threads)
            threadpool_limits(1)  # each training thread makes its own BLAS calls
            return step
        self.context.phase("loading torch")
        from workbench.worker.embedding.reference import ReferenceStep

        bags = {}
        for type_, (offsets, members) in self.graph.bags.items():
            self.residents.hold({(type_, 0)})
            bags[type_] = offsets, members + self.residents.first_row((type_, 0))
        threadpool_limits(1, "blas")
        return ReferenceStep(self.settings, parameters, bags)

    def train(self) -> None:
        step = self._make_step()
        pool = ThreadPoolExecutor(step.threads)
        while self.epoch < self.settings.epochs and not self._is_out_of_patience():
            self.epoch += 1
            staged = self.checkpoints.stage()
            self.residents.begin_epoch(staged)
            self._finish_epoch(staged, self._train_epoch(step, pool))
            remove(self.folder.warm_start)
        if self.epoch < self.settings.epochs:
            ending = f"stopped early: the validation MRR had not risen for {self.settings.patience} epochs"
            self.context.emit("facts", facts={"ending": ending})

    def _is_out_of_patience(self) -> bool:
        patience = self.settings.patience
        return bool(patience and self.best and self.epoch - self.best["epoch"] >= patience)

    def _train_epoch(self, step: Step, pool: ThreadPoolExecutor) -> float:
        """Returns the mean loss of an edge."""
        self.context.phase("training")
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, self.epoch])
        visits = [
            (bucket, index)
            for index in range(settings.edge_chunks)
            for bucket in bucket_order(settings.bucket_order, self.edges.counts, rng)
        ]
        totals: dict[Bucket, np.ndarray] = {}
        started, waited = time.perf_counter(), self.residents.seconds_waited
        for position, (bucket, index) in enumerate(visits):
            needs = (self._parts(other) for other, _ in visits[position + 1 : position + 4])
            parts = self._parts(bucket)
            self.residents.hold(parts, next((need for need in needs if not need <= parts), ()))
            self.context.emit("active", bucket=bucket, resident=self.residents.partitions())
            loss, edges, seconds = totals[bucket] = totals.get(bucket, 0) + self._visit(bucket, index, step, pool, rng)
            statistics = {"loss": loss / max(1, edges), "seconds": seconds}
            self.context.emit("buckets", buckets={"{},{}".format(*bucket): statistics})
        waited = self.residents.seconds_waited - waited
        self.context.emit("time", swap=waited, train=time.perf_counter() - started - waited)
        return float(sum(total[0] for total in totals.values()) / self.edges.size)

    def _parts(self, bucket: Bucket) -> set[Part]:
        ends = zip(("head", "tail"), bucket, strict=True)
        return {self.residents.part(int(t), p) for end, p in ends for t in np.unique(self.graph.relation_types[end])}

    def _visit(
        self, bucket: Bucket, index: int, step: Step, pool: ThreadPoolExecutor, rng: np.random.Generator
    ) -> np.ndarray:
        """Train on one chunk of a bucket. Returns its loss, edges and seconds."""
        started, total = time.perf_counter(), 0.0
        edges = self.edges.chunk(bucket, index, self.settings.edge_chunks)

        def pools(end: str, type_: int) -> Pool:
            return self.residents.pool(self.residents.part(type_, bucket[end == "tail"]))

        builders = self.chunks.plan(edges, pools, rng) if edges.size else []
        for loss, count in pool.map(lambda build: (step(chunk := build()), chunk.relations.size), builders):
            if not math.isfinite(loss):
                raise Diverged(f"the loss became {loss} in epoch {self.epoch}")
            total += loss
            self.edges_done += count
            epochs = self.settings.epochs
            self.context.advance(self.edges_done, epochs * self.edges.size, "edges", epoch=self.epoch, epochs=epochs)
        return np.array([total, edges.size, time.perf_counter() - started])

    def _finish_epoch(self, staged: Path, loss: float) -> None:
        self.context.phase("saving")
        self.residents.finish_epoch()
        write_bag_vectors(self.graph, self.settings, staged)
        write_settings(staged, self.settings)
        for name, table in self.tables.items():
            if not np.isfinite(table).all():
                raise Diverged(f"some relation parameters became infinite or not a number in epoch {self.epoch}")
            write_table(staged, name, table)
        model = StoredModel(self.graph, staged)
        measures = self._validate(model)
        self._record_map(model)
        model.table.close()
        row = {"epoch": self.epoch, "seconds": self.context.seconds(), "loss": loss, **measures}
        if not measures or row["valid_mrr"] > self.best.get("valid_mrr", -1):
            self.best = row
        # The row comes first: a kill before the commit leaves one too many, which resuming takes back.
        self.context.emit("row", row=row)
        self.checkpoints.commit(staged, self.epoch, self.best["epoch"], {"best": self.best})
        self.residents.committed(self.checkpoints.path(self.epoch))
        self.context.emit("best", row=self.best)

    def _validate(self, model: StoredModel) -> Json:
        if not self.valid:
            return {}
        self.context.phase("validating")
        if not self.validation:
            self.validation = QuickValidation(self.graph, self.settings, self.valid, self.partitioning)
            self.context.emit("facts", facts={"validation": self.validation.description})
        try:
            measures, by_bucket = self.validation.measure(model, self.context.threads)
        except NonFiniteScore:
            raise Diverged(f"some scores became infinite or not a number in epoch {self.epoch}") from None
        self.context.emit("buckets", buckets=by_bucket)
        return measures

    def _record_map(self, model: StoredModel) -> None:
        folder = MapFolder(self.context.folder.map)
        if not folder.points_file("graph").exists():
            folder.path.mkdir(exist_ok=True)
            with replacing(folder.points_file("graph")) as partial:
                shutil.copyfile(self.graph.sample_table, partial)
        facts = {"epoch": self.epoch, "points": "graph", "total": self.graph.num_entities, "metric": model.metric}
        snapshots.record(folder, self.epoch, model.vectors(np.load(self.graph.sample_file)), facts)
