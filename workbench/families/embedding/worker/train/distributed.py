"""One embedding run on several Dask workers, in rounds of buckets that share no partition.

Partitions move through the run's folder. What every task of a round has changed (relations, global embeddings
and unpartitioned types) is merged after it. Validation and checkpoints are those of any run.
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
from workbench.families.embedding.settings import ROUNDS
from workbench.families.embedding.worker.train.bucket_task import Round, train_buckets
from workbench.families.embedding.worker.train.initialization import starting_tables
from workbench.families.embedding.worker.train.partition_cache import TABLES, Part, PartitionCache
from workbench.families.embedding.worker.train.schedule import Bucket, rounds_of
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.jobs.cluster import connect
from workbench.jobs.context import Diverged
from workbench.jobs.shares import needing
from workbench.store.files import Json, read_json, remove

ROWS_AT_ONCE, QUIET_SECONDS = 20_000, 5
TRAINING, WAITING = "training on the cluster", "waiting for a free Dask worker"


def merge(sums_before: np.ndarray, results: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Values and Adagrad sums. Each task's value counts by how much gradient it saw there."""
    gains = [sums - sums_before for _, sums in results]
    total, merged = np.sum(gains, axis=0), results[0][0].copy()
    for (values, _), gain in zip(results[1:], gains[1:], strict=True):
        share = gain / np.maximum(total, 1e-30)
        merged += share.reshape(share.shape + (1,) * (values.ndim - share.ndim)) * (values - results[0][0])
    return merged, sums_before + total


class Coordinator:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._context, self._folder = trainer, trainer.context, trainer.folder / ROUNDS
        self._client = connect(trainer.context.params["spread"])
        self._layout = self._partitions()  # only asked which partitions a bucket has
        self._elsewhere: dict[Part, Path] = {}
        self._tables: Path | None = None  # the folder with the newest small tables, if not the last checkpoint

    def _partitions(self) -> PartitionCache:
        trainer = self._trainer
        return PartitionCache(trainer.graph, trainer.partitioning, trainer.settings, trainer.start)

    def _is_cut(self, part: Part) -> bool:
        return len(self._trainer.partitioning.sizes[part[0]]) > 1

    def train(self) -> None:
        """An epoch is validated and committed here while the workers train the next, from the rounds' folders."""
        trainer, settings = self._trainer, self._trainer.settings
        threadpool_limits(1)
        self._folder.mkdir(exist_ok=True)
        with ThreadPoolExecutor(1) as saver:
            concluding: Future[None] = saver.submit(lambda: None)
            while trainer.epoch < settings.epochs and not (concluding.done() and trainer.training.is_done):
                trainer.epoch += 1
                try:
                    self._train_epoch()
                finally:
                    concluding.result()  # the epoch before is kept, whatever became of this one
                if trainer.training.is_done:
                    break
                self._context.phase("saving and validating")
                concluding = saver.submit(trainer.conclude, self._gather(), trainer.take_loss(), self._context.threads)
            concluding.result()
        remove(self._folder)

    def _train_epoch(self) -> None:
        trainer, settings = self._trainer, self._trainer.settings
        self._context.phase(TRAINING)
        rng = np.random.default_rng([settings.seed, trainer.epoch])
        for index in range(settings.edge_chunks):
            for tasks in rounds_of(
                trainer.edges.counts, lambda b: set(filter(self._is_cut, self._layout.parts_of(b))), rng
            ):
                self._absorb(tasks, self._run_round(tasks, index, rng))

    def _gather(self) -> Path:
        """Stage a checkpoint. Partitions that no bucket touches come from the last one."""
        trainer = self._trainer
        trainer.start = trainer.training.last_checkpoint or trainer.start
        cache, staged = self._partitions(), trainer.training.checkpoints.stage()
        cache.elsewhere = self._elsewhere
        cache.begin_epoch(staged)
        cache.finish_epoch()
        for name, table in starting_tables(trainer.graph, trainer.settings, self._tables).items():
            write_table(staged, name, table)
        return staged

    def _run_round(self, tasks: list[list[Bucket]], index: int, rng: np.random.Generator) -> list[Json]:
        trainer, started = self._trainer, time.perf_counter()
        data = trainer.graph.path, trainer.edges.path, self._folder, trainer.settings
        values = trainer.start, dict(self._elsewhere), self._tables
        round_ = Round(*data, *values, trainer.wanted_device, self._context.threads, trainer.epoch, index)
        holders = [self._folder / f"{secrets.token_hex(8)}.json" for _ in tasks]
        seeds = [int(rng.integers(2**62)) for _ in tasks]
        calls = [partial(train_buckets, round_, *own) for own in zip(tasks, holders, seeds, strict=True)]
        try:
            needs = needing(self._context.params["share"])
            pending = futures = [self._client.submit(call, pure=False, retries=1, resources=needs) for call in calls]
            while pending:
                time.sleep(min(0.01 + (time.perf_counter() - started) / 100, 0.25))
                pending = [future for future in futures if not future.done()]
                is_held = self._show_holders(tasks, holders, futures)
                is_waiting = pending and not is_held and time.perf_counter() > started + QUIET_SECONDS
                if (phase := WAITING if is_waiting else TRAINING) != self._context.progress.phase:
                    self._context.phase(phase)
            results = self._client.gather(futures)
        except (CancelledError, Exception) as error:
            if self._client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise WorkbenchError("The connection to the Dask scheduler was lost") from None
        for result in (result for result in results if "diverged" in result):
            raise Diverged(result["diverged"])
        busiest = max(sum(seconds for *_, seconds in result["visits"]) for result in results)
        self._context.emit("time", train=busiest, swap=max(0, time.perf_counter() - started - busiest))
        return results

    def _show_holders(self, tasks: list[list[Bucket]], holders: list[Path], futures: list[Any]) -> bool:
        held = {
            "{},{}".format(*bucket): worker
            for task, holder, future in zip(tasks, holders, futures, strict=True)
            if not future.done() and (worker := read_json(holder).get("worker"))
            for bucket in task
        }
        if held and held != self._context.progress.active.get("held"):
            resident = sorted({int(partition) for key in held for partition in key.split(",")})
            self._context.emit("active", held=held, resident=resident)
        return bool(held)

    def _absorb(self, tasks: list[list[Bucket]], results: list[Json]) -> None:
        """The first task's folder takes the merged values."""
        trainer, folders = self._trainer, [Path(result["folder"]) for result in results]
        before = starting_tables(trainer.graph, trainer.settings, self._tables or trainer.start)
        for names in (("relations", "relation_sums"), ("globals", "global_sums")):
            merged = merge(before[names[1]], [(read_table(f, names[0]), read_table(f, names[1])) for f in folders])
            for name, table in zip(names, merged, strict=True):
                write_table(folders[0], name, table)
        for part in (part for part in self._layout.parts_of((0, 0)) if not self._is_cut(part)):
            self._merge_rows(part, folders)
        for task, result, folder in zip(tasks, results, folders, strict=True):
            for bucket, visit in zip(task, result["visits"], strict=True):
                trainer.account(bucket, np.array(visit))
                trainer.advance(int(visit[1]))
                self._elsewhere |= {p: folder if self._is_cut(p) else folders[0] for p in self._layout.parts_of(bucket)}
        self._tables = folders[0]
        for path in set(self._folder.iterdir()) - {*self._elsewhere.values(), self._tables}:
            remove(path)

    def _merge_rows(self, part: Part, folders: list[Path]) -> None:
        span = self._trainer.graph.feature_span(part[0]) or self._trainer.partitioning.span(*part)
        source = self._elsewhere.get(part, self._trainer.start)

        def read(folder: Path, name: str, rows: range) -> np.ndarray:
            with RowFile(folder, name) as file:
                return file.read_into(rows.start, np.empty((len(rows), *file.shape[1:]), np.float32))

        for start in range(0, len(span) * (len(folders) > 1), ROWS_AT_ONCE):
            rows = span[start : start + ROWS_AT_ONCE]
            before = read(source, TABLES[1], rows) if source else np.zeros(len(rows), np.float32)
            results = [(read(folder, TABLES[0], rows), read(folder, TABLES[1], rows)) for folder in folders]
            merged = merge(before, results)
            for name, values in zip(TABLES, merged, strict=True):
                with RowFile(folders[0], name, "r+b") as file:
                    file.write(rows.start, values)
