"""The training job: epochs of buckets, each epoch ending in validation, a map frame and a checkpoint.

Every random choice of an epoch follows from the seed and the epoch's number, and all other state is in the
checkpoint. So a resumed run does what an undisturbed one would have done, exactly so with one thread.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

import numpy as np

from workbench.arrays.worker.rows import write_table
from workbench.families.embedding.settings import HOLDOUT, OWN_EDGES, WARM_START, Settings, write_settings
from workbench.families.embedding.worker.evaluate.ranking import NonFiniteScore
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.bags import write_bag_vectors
from workbench.families.embedding.worker.train.buckets import BucketTrainer, Visit
from workbench.families.embedding.worker.train.initialization import write_warm_start
from workbench.families.embedding.worker.train.schedule import Bucket, bucket_order
from workbench.families.embedding.worker.train.validation import QuickValidation, arrange_edges, has_enough_unseen
from workbench.graphs.worker.store import StoredGraph
from workbench.io.worker.read_ahead import read_ahead
from workbench.jobs.context import Diverged
from workbench.models.worker.devices import choose_device
from workbench.models.worker.live_map import record_sample
from workbench.models.worker.training import Training
from workbench.store.checksums import find_damage, seal
from workbench.store.files import Json, remove, replacing


class Trainer:
    def __init__(self, training: Training) -> None:
        self.training, self.context, self.settings = training, training.context, Settings(**training.settings)
        context, self.graph = training.context, StoredGraph(training.data.path)
        self.folder, self._reader = context.folder.path, cast(type[StoredModel], resolve_name(training.family.reader))
        self.partitioning = self.graph.cut_into(self.settings.partitions)
        training.judge_by("valid_mrr")
        self._is_old = "validation_version" not in context.params
        files = self.folder / OWN_EDGES, self.folder / HOLDOUT
        self.edges, self.valid = arrange_edges(self.graph, self.settings, self.partitioning, *files, self._is_old)
        context.emit("layout", layout={"buckets": self.edges.counts.tolist(), "entities": self.partitioning.entities()})
        if warning := context.params.get("warning"):
            context.emit("facts", facts={"warning": context.progress.facts.get("warning") or warning})
        self.epoch = self.training.epoch  # the one in training
        self.start = training.last_checkpoint or self._warm_start()
        self._inherited = Inherited.read(self.start)
        self._splits = replace(self._own_splits(), inherited=self._inherited.edges)
        self.edges_done = self.epoch * self.edges.size
        held = self.valid.size if self.valid and self.settings.holdout else 0
        # Progress counts an undirected edge once, though it is trained both ways.
        self._listed = self.edges.size if self.graph.directed else self.graph.num_edges["train"] - held
        if self.valid and not has_enough_unseen(self._splits, self.valid):
            self.valid = None
            context.emit("facts", facts={"validation": "none, since the earlier model had trained on those edges"})
        self.wanted_device = self.settings.device_to_ask_for(context.params["device"], context.params["spec"]["step"])
        self._validation: QuickValidation | None = None
        self._totals: dict[Bucket, np.ndarray] = {}  # this epoch's loss, edges and seconds

    def _own_splits(self) -> Splits:
        return Splits(self.graph, self.folder / HOLDOUT if self.settings.holdout else None)

    def _warm_start(self) -> Path | None:
        init, folder = self.context.params["init"], self.folder / WARM_START
        if init and (not folder.exists() or find_damage(folder)):
            remove(folder)  # it is a copy of what the earlier model has
            self.context.phase("copying the earlier model")
            with replacing(folder, durable=True) as staged:
                staged.mkdir()
                init = init | {part: self.training.earlier(part) for part in ("graph", "model")}
                done = write_warm_start(staged, self._own_splits(), self.settings, init, self._reader.local_types)
                self.context.emit("facts", facts={"init": done})
                seal(staged)
        return folder if init else None

    def train(self) -> None:
        self.context.phase("loading the training step")
        device = choose_device(self.wanted_device)
        buckets = BucketTrainer(self.graph, self.settings, self.edges, self.start, device, self.context.threads)
        self.context.emit("facts", facts={"device": device, **buckets.step.facts})
        threads, cache, saver = self.context.threads, buckets.cache, ThreadPoolExecutor(1)
        visits = self._draw(buckets, self.epoch + 1)
        visits = read_ahead(visits) if threads > 1 else visits
        # With all vectors in memory, an epoch is validated and committed while the next one trains.
        overlaps = self.settings.partitions == 1 and threads > 1
        concluding: Future[None] = saver.submit(lambda: None)
        while self.epoch < self.settings.epochs and not (concluding.done() and self.training.is_done):
            self.epoch += 1
            if not overlaps:
                cache.begin_epoch(staged := self.training.checkpoints.stage())
            try:
                self._train_epoch(buckets, visits)
            except Diverged:
                concluding.result()  # the epoch before is good, and is kept
                raise
            concluding.result()
            if self.training.is_done:
                break
            if overlaps:
                cache.begin_epoch(staged := self.training.checkpoints.stage())
            if not (is_beside := overlaps and self.epoch < self.settings.epochs):
                self.context.phase("saving and validating")
            if is_beside and self.context.params.get("has_room_for_copy"):
                write_vectors = cache.finish_from_copy(buckets.threads)
            else:
                cache.finish_epoch()
                write_vectors = None
            for name, table in buckets.small_tables().items():
                write_table(staged, name, table)
            loss = self.take_loss()
            concluding = saver.submit(self.conclude, staged, loss, 1 if is_beside else threads, write_vectors)
            if not is_beside:
                concluding.result()
            cache.committed(self.training.checkpoints.path(self.epoch))
        concluding.result()

    def _draw(self, buckets: BucketTrainer, first: int) -> Iterator[tuple[Visit, list[Bucket]]]:
        """Each visit of the epochs that are left, with the buckets that follow it in its epoch."""
        settings = self.settings
        for epoch in range(first, settings.epochs + 1):
            rng = np.random.default_rng([settings.seed, epoch])
            orders = (bucket_order(settings.bucket_order, self.edges.counts, rng) for _ in range(settings.edge_chunks))
            visits = [(bucket, index) for index, order in enumerate(orders) for bucket in order]
            for position, (bucket, index) in enumerate(visits):
                yield buckets.draw(bucket, index, rng), [other for other, _ in visits[position + 1 : position + 4]]

    def _train_epoch(self, buckets: BucketTrainer, visits: Iterator[tuple[Visit, list[Bucket]]]) -> None:
        self.context.phase("training")
        started, waited = time.perf_counter(), buckets.cache.seconds_waited
        for visit, coming in visits:
            buckets.hold(visit.bucket, coming)
            self.context.emit("active", held={"{},{}".format(*visit.bucket): ""}, resident=buckets.cache.partitions())
            self.account(visit.bucket, buckets.visit(visit, self.epoch, self.advance))
            if not coming:
                break
        waited = buckets.cache.seconds_waited - waited
        self.context.emit("time", swap=waited, train=time.perf_counter() - started - waited)

    def advance(self, edges: int) -> None:
        self.edges_done += edges
        epochs, done = self.settings.epochs, self.edges_done * self._listed // self.edges.size
        self.context.advance(done, epochs * self._listed, "edges", epoch=self.epoch, epochs=epochs)

    def account(self, bucket: Bucket, visit: np.ndarray) -> None:
        loss, edges, seconds = self._totals[bucket] = self._totals.get(bucket, 0) + visit
        statistics = {"loss": loss / max(1, edges), "seconds": seconds}
        self.context.emit("buckets", buckets={"{},{}".format(*bucket): statistics})

    def take_loss(self) -> float:
        """The mean loss of an edge since the last call."""
        totals, self._totals = self._totals, {}
        return float(sum(total[0] for total in totals.values()) / self.edges.size)

    def conclude(self, staged: Path, loss: float, threads: int, write_rest: Callable[[], None] | None = None) -> None:
        """Make a checkpoint of an epoch whose tables are written."""
        if write_rest:
            write_rest()
        write_bag_vectors(self.graph, self.settings, staged)
        write_settings(staged, self.settings)
        self._inherited.write(staged)
        model = self._reader(self.graph, staged)
        model.complete(threads)
        measures = self._validate(model, threads)
        vectors = model.for_map(self.graph.sample)
        record_sample(self.context, self.graph, self.training.epoch + 1, vectors, model.metric)
        model.table.close()
        self.training.record({"loss": loss, **measures})
        self.training.commit(staged)
        remove(self.folder / WARM_START)

    def _validate(self, model: StoredModel, threads: int) -> Json:
        if not self.valid:
            return {}
        if not self._validation:
            self._validation = QuickValidation(
                self.graph, self.settings, self.valid, self.partitioning, self._splits, self._is_old
            )
            self.context.emit("facts", facts=self._validation.facts)
        try:
            measures, by_bucket = self._validation.measure(model, threads)
        except NonFiniteScore:
            raise Diverged(f"some scores became infinite or not a number in epoch {self.training.epoch + 1}") from None
        self.context.emit("buckets", buckets=by_bucket)
        return measures
