"""One embedding run on several Dask workers, in rounds of buckets that share no partition.

Partitions move through the run's folder. What every task of a round has changed (relations, global embeddings
and unpartitioned types) is merged after it. Validation and checkpoints are those of any run.

A bucket is the edges from one partition of the entities to another. A part is an entity type and one of its partitions.
"""

import secrets
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.arrays.worker.rows import RowFile, read_table, write_table
from workbench.errors import WorkbenchError
from workbench.families.embedding.panel import bucket_key, bucket_of
from workbench.families.embedding.settings import ROUNDS
from workbench.families.embedding.worker.train.bucket_task import Round, train_buckets
from workbench.families.embedding.worker.train.initialization import starting_tables
from workbench.families.embedding.worker.train.partition_cache import TABLES, Part, PartitionCache
from workbench.families.embedding.worker.train.schedule import Bucket, rounds_of
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.jobs.cluster import connect
from workbench.jobs.context import Diverged
from workbench.jobs.shares import needing
from workbench.models.worker.training import TaskCluster
from workbench.store.files import Json, read_json, remove

ROWS_AT_ONCE = 20_000
QUIET_SECONDS = 5  # without a task in training, after which the run says that it is waiting
TRAINING = "training on the cluster"
WAITING = "waiting for a free Dask worker"
# The small tables are the parameters that are never partitioned. Each is given with the table of its Adagrad sums.
SMALL_TABLES = (("relations", "relation_sums"), ("globals", "global_sums"))

Tasks = list[list[Bucket]]  # the buckets of each task of a round


def merge(sums_before: np.ndarray, results: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Merge the values and Adagrad sums that several tasks made of the same parameters.

    `results` has each task's (values, sums), and the merged pair is returned. Each task's value is weighted by how much
    gradient that task saw there, which is the growth of its sum.
    """
    gains = [sums - sums_before for _, sums in results]
    total_gain = np.sum(gains, axis=0)
    first_values = results[0][0]
    merged = first_values.copy()
    for (values, _), gain in zip(results[1:], gains[1:], strict=True):
        share = gain / np.maximum(total_gain, 1e-30)
        share = share.reshape(share.shape + (1,) * (values.ndim - share.ndim))  # a vector has one sum for all of it
        merged += share * (values - first_values)
    return merged, sums_before + total_gain


class Coordinator:
    """Runs in the run's own worker, and hands the buckets to Dask tasks."""

    def __init__(self, trainer: Trainer, cluster: TaskCluster) -> None:
        self._trainer = trainer
        self._training = trainer.training
        self._folder = trainer.training.folder / ROUNDS
        self._client = connect(cluster.address)
        self._share = cluster.share  # the fraction of a Dask worker that a task takes
        self._layout = self._new_cache()  # only asked which partitions a bucket has
        self._elsewhere: dict[Part, Path] = {}  # the task's folder that has each partition's newest values
        self._tables: Path | None = None  # the folder with the newest small tables, if not the last checkpoint

    def _new_cache(self) -> PartitionCache:
        trainer = self._trainer
        return PartitionCache(trainer.graph, trainer.partitioning, trainer.settings, trainer.start)

    def _is_partitioned(self, part: Part) -> bool:
        """Say whether the part's type has several partitions. If not, all tasks of a round train it at once."""
        type_, _ = part
        return len(self._trainer.partitioning.sizes[type_]) > 1

    def _exclusive_parts(self, bucket: Bucket) -> set[Part]:
        """Return the partitions of a bucket that no other task of its round may use."""
        return {part for part in self._layout.parts_of(bucket) if self._is_partitioned(part)}

    def train(self) -> None:
        """Run the epochs. Each is validated and saved here, from the tasks' folders, while the next is trained."""
        trainer, training = self._trainer, self._training
        trainer.steer()
        threadpool_limits(1)
        self._folder.mkdir(exist_ok=True)
        with ThreadPoolExecutor(1) as saver:
            concluding: Future[None] = saver.submit(lambda: None)
            while trainer.epoch < trainer.settings.epochs and not (concluding.done() and training.is_done):
                trainer.epoch += 1
                try:
                    self._train_epoch()
                finally:
                    concluding.result()  # the epoch before is kept, whatever became of this one
                if training.is_done:
                    break
                training.phase("saving and validating")
                concluding = saver.submit(trainer.conclude, self._gather(), trainer.take_loss(), training.threads)
            concluding.result()
        remove(self._folder)

    def _train_epoch(self) -> None:
        trainer, settings = self._trainer, self._trainer.settings
        self._training.phase(TRAINING)
        rng = np.random.default_rng([settings.seed, trainer.epoch])
        for chunk in range(settings.edge_chunks):
            for tasks in rounds_of(trainer.edges.counts, self._exclusive_parts, rng):
                self._absorb(tasks, self._run_round(tasks, chunk, rng))

    def _gather(self) -> Path:
        """Stage a checkpoint from the tasks' folders. Partitions that no bucket touches come from the last one."""
        trainer = self._trainer
        trainer.start = self._training.last_checkpoint or trainer.start
        cache = self._new_cache()
        cache.elsewhere = self._elsewhere
        staged = self._training.stage()
        cache.begin_epoch(staged)
        cache.finish_epoch()
        for name, table in starting_tables(trainer.graph, trainer.settings, self._tables).items():
            write_table(staged, name, table)
        return staged

    def _run_round(self, tasks: Tasks, chunk: int, rng: np.random.Generator) -> list[Json]:
        """Run one Dask task for each list of buckets, and return their results."""
        trainer, started = self._trainer, time.perf_counter()
        round_ = Round(
            graph=trainer.graph.path,
            edges=trainer.edges.path,
            folder=self._folder,
            settings=trainer.settings,
            start=trainer.start,
            elsewhere=dict(self._elsewhere),
            tables=self._tables,
            device=trainer.plan.device,
            threads=self._training.threads,
            epoch=trainer.epoch,
            chunk=chunk,
        )
        # Each task writes the name of its Dask worker into its holder file, for the dashboard.
        holders = [self._folder / f"{secrets.token_hex(8)}.json" for _ in tasks]
        calls = []
        for buckets, holder in zip(tasks, holders, strict=True):
            calls.append(partial(train_buckets, round_, buckets, holder, int(rng.integers(2**62))))
        try:
            needs = needing(self._share)
            futures = [self._client.submit(call, pure=False, retries=1, resources=needs) for call in calls]
            self._wait_for(tasks, holders, futures, started)
            results = self._client.gather(futures)
        except (CancelledError, Exception) as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise WorkbenchError("The connection to the Dask scheduler was lost") from None
        divergences = [result["diverged"] for result in results if "diverged" in result]
        if divergences:
            raise Diverged(divergences[0])
        # A task reports the loss, edges and seconds of its visit to each of its buckets.
        busiest = max(sum(seconds for *_, seconds in result["visits"]) for result in results)
        trainer.reporter.add_time(train=busiest, swap=max(0, time.perf_counter() - started - busiest))
        return results

    def _wait_for(self, tasks: Tasks, holders: list[Path], futures: list[Any], started: float) -> None:
        """Wait for a round's tasks, and meanwhile show which worker has which bucket."""
        pending = futures
        while pending:
            time.sleep(min(0.01 + (time.perf_counter() - started) / 100, 0.25))
            pending = [future for future in futures if not future.done()]
            is_training = self._show_holders(tasks, holders, futures)
            is_waiting = pending and not is_training and time.perf_counter() > started + QUIET_SECONDS
            self._training.phase(WAITING if is_waiting else TRAINING)

    def _show_holders(self, tasks: Tasks, holders: list[Path], futures: list[Any]) -> bool:
        """Report the buckets that workers are training on, and say whether there are any."""
        held: dict[str, str] = {}
        for buckets, holder, future in zip(tasks, holders, futures, strict=True):
            worker = None if future.done() else read_json(holder).get("worker")
            if worker:
                held |= {bucket_key(bucket): worker for bucket in buckets}
        if held and held != self._training.progress.active.get("held"):
            resident = sorted({partition for key in held for partition in bucket_of(key)})
            self._trainer.reporter.active(held, resident)
        return bool(held)

    def _absorb(self, tasks: Tasks, results: list[Json]) -> None:
        """Record a round's statistics and where its partitions are. Merge shared parameters into the first folder."""
        trainer = self._trainer
        folders = [Path(result["folder"]) for result in results]
        self._merge_small_tables(folders)
        for part in self._layout.parts_of((0, 0)):
            if not self._is_partitioned(part):
                self._merge_rows(part, folders)
        for buckets, result, folder in zip(tasks, results, folders, strict=True):
            for bucket, visit in zip(buckets, result["visits"], strict=True):
                _, edges, _ = visit
                trainer.account(bucket, np.array(visit))
                trainer.advance(int(edges))
                for part in self._layout.parts_of(bucket):
                    self._elsewhere[part] = folder if self._is_partitioned(part) else folders[0]
        self._tables = folders[0]
        still_needed = {*self._elsewhere.values(), self._tables}
        for path in set(self._folder.iterdir()) - still_needed:
            remove(path)

    def _merge_small_tables(self, folders: list[Path]) -> None:
        trainer = self._trainer
        before = starting_tables(trainer.graph, trainer.settings, self._tables or trainer.start)
        for values_name, sums_name in SMALL_TABLES:
            results = [(read_table(folder, values_name), read_table(folder, sums_name)) for folder in folders]
            values, sums = merge(before[sums_name], results)
            write_table(folders[0], values_name, values)
            write_table(folders[0], sums_name, sums)

    def _merge_rows(self, part: Part, folders: list[Path]) -> None:
        """Merge the vectors of a type that is not partitioned, a block at a time."""
        if len(folders) == 1:
            return
        type_, _ = part
        span = self._trainer.graph.feature_span(type_) or self._trainer.partitioning.span(*part)
        source = self._elsewhere.get(part, self._trainer.start)
        vectors_name, sums_name = TABLES
        for start in range(0, len(span), ROWS_AT_ONCE):
            rows = span[start : start + ROWS_AT_ONCE]
            sums_before = _read_rows(source, sums_name, rows) if source else np.zeros(len(rows), np.float32)
            results = [(_read_rows(f, vectors_name, rows), _read_rows(f, sums_name, rows)) for f in folders]
            for name, values in zip(TABLES, merge(sums_before, results), strict=True):
                with RowFile(folders[0], name, "r+b") as file:
                    file.write(rows.start, values)


def _read_rows(folder: Path, name: str, rows: range) -> np.ndarray:
    with RowFile(folder, name) as file:
        return file.read_into(rows.start, np.empty((len(rows), *file.shape[1:]), np.float32))
