"""The epochs of an embedding. Each visits all buckets, and ends in validation, a map frame and a checkpoint.

Every random choice of an epoch follows from the seed and the epoch's number, and all other state is in the
checkpoint. So a resumed run does what an undisturbed one would have done, exactly so with one thread.

A bucket is the edges from one partition of the entities to another. A visit trains on one share of a bucket's
edges. To conclude an epoch is to validate it, draw it on the map and commit its checkpoint.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import write_table
from workbench.families.embedding.learning_rates import relation_lr_in_proportion
from workbench.families.embedding.panel import bucket_key
from workbench.families.embedding.plan import ParsedPlan
from workbench.families.embedding.settings import HOLDOUT, OWN_EDGES, WARM_START, write_settings
from workbench.families.embedding.worker.evaluate.ranking import NonFiniteScore
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.bags import write_bag_vectors
from workbench.families.embedding.worker.train.bucket_reporter import BucketReporter
from workbench.families.embedding.worker.train.buckets import BucketTrainer, Visit
from workbench.families.embedding.worker.train.initialization import write_warm_start
from workbench.families.embedding.worker.train.schedule import Bucket, bucket_order
from workbench.families.embedding.worker.train.validation import QuickValidation, arrange_edges, has_enough_unseen
from workbench.graphs.worker.store import StoredGraph
from workbench.io.worker.read_ahead import read_ahead
from workbench.jobs.context import Diverged
from workbench.models.worker.devices import choose_device
from workbench.models.worker.training import Training
from workbench.store.checksums import find_damage, seal
from workbench.store.files import Json, remove, replacing

BUCKETS_AHEAD = 3  # how far the trainer looks for the next partition to prefetch

Visits = Iterator[tuple[Visit, list[Bucket]]]  # each visit, with the next buckets of its epoch


class Trainer:
    """Prepares the edges and the starting checkpoint, and concludes epochs. `train` runs the epochs on this machine.

    The trainers for random walks and for clusters run the epochs in their own ways, and use the rest of this class.
    """

    def __init__(self, training: Training, reader: type[StoredModel]) -> None:
        self.training = training
        self.plan = ParsedPlan.of(training.plan)
        self.settings = self.plan.settings
        self.graph = StoredGraph(training.data.path)
        self.partitioning = self.graph.cut_into(self.settings.partitions)
        self.reporter = BucketReporter(training)
        self._reader = reader
        # A resumed run keeps the way of choosing and ranking validation edges that it started with.
        self._validates_the_old_way = self.plan.validation_version == 1
        training.judge_by("valid_mrr")

        files = training.folder / OWN_EDGES, training.folder / HOLDOUT
        self.edges, self._valid = arrange_edges(
            self.graph, self.settings, self.partitioning, *files, self._validates_the_old_way
        )
        self.reporter.layout(self.edges.counts.tolist(), self.partitioning.entities())
        if self.plan.warning:  # a run shows one warning, and an earlier one, as of a damaged file, matters more
            training.note(warning=training.progress.facts.get("warning") or self.plan.warning)

        self.epoch = training.epoch  # the one in training, which may be ahead of the last that is recorded
        self.start = training.last_checkpoint or self._warm_start()  # None for a random start
        self._inherited = Inherited.read(self.start)
        self._splits = replace(self._own_splits(), inherited=self._inherited.edges)
        self._edges_done = self.epoch * self.edges.size
        self._listed_edges = self._count_listed_edges()
        if self._valid and not has_enough_unseen(self._splits, self._valid):
            self._valid = None
            training.note(validation="none, since the earlier model had trained on those edges")
        self._validation: QuickValidation | None = None
        self._totals: dict[Bucket, np.ndarray] = {}  # this epoch's [summed loss, edges, seconds]

    def _own_splits(self) -> Splits:
        return Splits(self.graph, self.training.folder / HOLDOUT if self.settings.holdout else None)

    def _count_listed_edges(self) -> int:
        """Count an epoch's edges for the progress bar, where an undirected edge counts once though trained twice."""
        if self.graph.directed:
            return self.edges.size
        held_out = self._valid.size if self._valid and self.settings.holdout else 0
        return self.graph.num_edges["train"] - held_out

    def _warm_start(self) -> Path | None:
        """Return the checkpoint of epoch 0 that is made from `init`, after writing it if need be."""
        init, folder = self.training.init, self.training.folder / WARM_START
        if not init:
            return None
        if not folder.exists() or find_damage(folder):
            remove(folder)  # it is a copy of what the earlier model has
            self.training.phase("copying the earlier model")
            with replacing(folder, durable=True) as staged:
                staged.mkdir()
                earlier = {"graph": init.data, "model": init.model, "freeze": init.freeze}
                summary = write_warm_start(staged, self._own_splits(), self.settings, earlier, self._reader.local_types)
                self.training.note(init=summary)
                seal(staged)  # writes the checksums
        return folder

    def train(self) -> None:
        """Run the epochs that are left.

        With all vectors in memory and a thread to spare, an epoch is concluded in the background while the next one
        trains. Otherwise partitions are written into the next checkpoint as they leave memory, all through the epoch.
        """
        training = self.training
        buckets = self._load_step()
        visits = self._draw_visits(buckets, self.epoch + 1)
        if training.threads > 1:
            visits = read_ahead(visits)
        overlaps = self.settings.partitions == 1 and training.threads > 1
        saver = ThreadPoolExecutor(1)
        concluding: Future[None] = saver.submit(lambda: None)
        while self.epoch < self.settings.epochs and not (concluding.done() and training.is_done):
            self.epoch += 1
            if not overlaps:
                staged = self._stage(buckets)
            try:
                self._train_epoch(buckets, visits)
            except Diverged:
                concluding.result()  # the epoch before is good, and is kept
                raise
            concluding.result()
            if training.is_done:  # the epoch before has used up the patience, so this one is dropped
                break
            if overlaps:
                staged = self._stage(buckets)
            in_background = overlaps and self.epoch < self.settings.epochs
            write_vectors = self._write_tables(buckets, staged, in_background)
            threads = 1 if in_background else training.threads
            concluding = saver.submit(self.conclude, staged, self.take_loss(), threads, write_vectors)
            if not in_background:
                concluding.result()
            buckets.cache.committed(training.checkpoint_of(self.epoch))
        concluding.result()

    def _load_step(self) -> BucketTrainer:
        self.training.phase("loading the training step")
        device = choose_device(self.plan.device)
        buckets = BucketTrainer(self.graph, self.settings, self.edges, self.start, device, self.training.threads)
        self.training.note(**{"device": device, **buckets.step.facts})
        self.steer(buckets.variables, lambda lr: buckets.set_rates(lr, self.epoch))
        return buckets

    def steer(self, tables: Callable[[], Json] = dict, apply_lr: Callable[[float], None] = lambda _: None) -> None:
        """Let `run.eval` see these tables. A new rate goes into `settings`, and to `apply_lr`."""

        def set_lr(lr: float) -> Json:
            relation_lr = relation_lr_in_proportion(self.settings, lr)
            self.settings = replace(self.settings, lr=lr, relation_lr=relation_lr)
            apply_lr(lr)
            return {"relation_lr": relation_lr}

        def variables() -> Json:
            return tables() | {"settings": dict(self.training.settings), "epoch": self.epoch, "np": np}

        self.training.steer(set_lr, variables)

    def _stage(self, buckets: BucketTrainer) -> Path:
        """Make the folder of the next checkpoint, and have the cache write partitions into it."""
        staged = self.training.stage()
        buckets.cache.begin_epoch(staged)
        return staged

    def _write_tables(self, buckets: BucketTrainer, staged: Path, in_background: bool) -> Callable[[], None] | None:
        """Write an epoch's parameters. If the vectors are only copied for now, return the function that writes them."""
        write_vectors = None
        if not in_background:
            self.training.phase("saving and validating")
        if in_background and self.plan.has_room_for_copy:
            write_vectors = buckets.cache.finish_from_copy(buckets.threads)
        else:
            buckets.cache.finish_epoch()
        for name, table in buckets.small_tables().items():
            write_table(staged, name, table)
        return write_vectors

    def _draw_visits(self, buckets: BucketTrainer, first_epoch: int) -> Visits:
        """Draw the visits of all epochs that are left. An epoch visits each bucket `edge_chunks` times."""
        settings = self.settings
        for epoch in range(first_epoch, settings.epochs + 1):
            rng = np.random.default_rng([settings.seed, epoch])
            schedule = []
            for chunk in range(settings.edge_chunks):
                schedule += [(bucket, chunk) for bucket in bucket_order(settings.bucket_order, self.edges.counts, rng)]
            for position, (bucket, chunk) in enumerate(schedule, 1):
                coming = [later for later, _ in schedule[position : position + BUCKETS_AHEAD]]
                yield buckets.draw(bucket, chunk, rng), coming

    def _train_epoch(self, buckets: BucketTrainer, visits: Visits) -> None:
        self.training.phase("training")
        started = time.perf_counter()
        waited_before = buckets.cache.seconds_waited
        for visit, coming in visits:
            buckets.hold(visit.bucket, coming)
            self.reporter.active({bucket_key(visit.bucket): ""}, buckets.cache.partitions())
            self.account(visit.bucket, buckets.visit(visit, self.epoch, self.advance, self.training.step))
            if not coming:  # the epoch's last visit
                break
        waited = buckets.cache.seconds_waited - waited_before
        self.reporter.add_time(swap=waited, train=time.perf_counter() - started - waited)

    def advance(self, edges: int) -> None:
        """Move the progress bar on by so many trained edges."""
        self._edges_done += edges
        done = self._edges_done * self._listed_edges // self.edges.size
        self.training.advance(done, self.settings.epochs * self._listed_edges, "edges", epoch=self.epoch)

    def account(self, bucket: Bucket, visit: np.ndarray) -> None:
        """Add a visit's loss, edges and seconds to its bucket's totals for this epoch, and report those."""
        self._totals[bucket] = self._totals.get(bucket, 0) + visit
        loss, edges, seconds = self._totals[bucket]
        self.reporter.statistics({bucket_key(bucket): {"loss": loss / max(1, edges), "seconds": seconds}})

    def take_loss(self) -> float:
        """Return the mean loss of an edge in this epoch, and clear the totals for the next."""
        loss = sum(totals[0] for totals in self._totals.values())
        self._totals = {}
        return float(loss / self.edges.size)

    def conclude(self, staged: Path, loss: float, threads: int, write_rest: Callable[[], None] | None = None) -> None:
        """Validate an epoch whose tables are in `staged`, draw it on the map, and commit it as a checkpoint.

        `write_rest`, if given, is called first to write the tables that are not there yet.
        """
        training = self.training
        if write_rest:
            write_rest()
        write_bag_vectors(self.graph, self.settings, staged)
        write_settings(staged, self.settings)
        self._inherited.write(staged)
        model = self._reader(self.graph, staged)
        model.complete(threads)
        metrics = self._validate(model, threads)
        training.draw(training.epoch + 1, model.for_map(training.sample), model.metric)
        model.table.close()
        training.record({"loss": loss, **metrics})
        training.commit(staged)
        remove(training.folder / WARM_START)

    def _validate(self, model: StoredModel, threads: int) -> Json:
        """Return the validation metrics, as columns for the history."""
        if not self._valid:
            return {}
        if not self._validation:
            self._validation = QuickValidation(
                self.graph, self.settings, self._valid, self.partitioning, self._splits, self._validates_the_old_way
            )
            self.training.note(**self._validation.facts)
        try:
            metrics, by_bucket = self._validation.measure(model, threads)
        except NonFiniteScore:
            raise Diverged(f"some scores became infinite or not a number in epoch {self.training.epoch + 1}") from None
        self.reporter.statistics(by_bucket)
        return metrics
