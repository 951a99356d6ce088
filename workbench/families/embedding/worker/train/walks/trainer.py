"""The epochs of a run on random walks. Validation, the map's frames and checkpoints are those of any embedding."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from workbench.arrays.worker.rows import read_table, write_table
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.settings import for_each
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.families.embedding.worker.train.partition_cache import draw_start
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.families.embedding.worker.train.walks.skip_gram import PRECISION, STRETCH, train_walks
from workbench.families.embedding.worker.train.walks.smoothing import smoothed
from workbench.families.embedding.worker.train.walks.walking import Neighbours, step_chances, walk
from workbench.graphs.worker.edges import Edges
from workbench.jobs.context import Diverged

TABLES = ("skip_gram", "vector_sums")
STEPS_AT_ONCE = 20_000  # all that a thread holds of the walks
NEGATIVE_POWER = 0.75  # of a node's degree, as in word2vec


@calls.compile_walks.implementation
def compile_walks() -> None:
    """Compile walking and training, or load them from the cache, by doing both for no node."""
    graph, floats = Neighbours.of(sparse.csr_array((1, 1))), np.zeros((0, 1), np.float32)
    walks = walk(graph, np.zeros(0, np.int64), 1, 1.0, 1.0, 0)
    train_walks(floats, floats.ravel(), walks, walks[..., None].copy(), 1, 0.0, 0.0)


class WalkTrainer:
    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._context, self._settings = trainer, trainer.context, trainer.settings
        self._chances, self._degrees = step_chances(self._weighted_edges(), nodes := trainer.graph.num_entities)
        self._neighbours, self._linked = Neighbours.of(self._chances), np.flatnonzero(self._degrees)
        if not len(self._linked):
            raise InputError("Every edge has a weight of 0, so no walk can start. Import the graph without weights.")
        self._negative_bounds = np.cumsum(self._degrees[self._linked] ** NEGATIVE_POWER)
        if trainer.start:
            self._tables = [read_table(trainer.start, name) for name in TABLES]
        else:
            self._tables = [np.empty((2 * nodes, self._settings.dim), np.float32), np.zeros(2 * nodes, np.float32)]
            draw_start(self._tables[0], self._settings, 0)

    def _weighted_edges(self) -> Iterator[Edges]:
        settings, graph = self._settings, self._trainer.graph
        factors = np.array(for_each(settings.relation_weight, graph.relation_names, 1.0), np.float32)
        for block in self._trainer.edges.blocks():
            edges = block.take(~graph.is_mirrored[block.relation] | (block.head <= block.tail))
            yield edges._replace(weight=edges.tempered(settings.weight_power) * factors[edges.relation])

    def train(self) -> None:
        trainer, context = self._trainer, self._context
        context.emit("facts", facts={"device": "cpu", "precision": PRECISION})
        context.phase("loading the training step")
        threadpool_limits(1)
        compile_walks()
        with ThreadPoolExecutor(context.threads) as pool:
            while not trainer.training.is_done:
                trainer.epoch += 1
                context.phase("training")
                loss = self._train_epoch(pool, trainer.epoch)
                context.phase("saving and validating")
                self._conclude(loss)

    def _train_epoch(self, pool: ThreadPoolExecutor, epoch: int) -> float:
        """The mean loss of a node on a walk."""
        settings, started = self._settings, time.perf_counter()
        assert settings.walk_length and settings.walks_per_node
        rng = np.random.default_rng([settings.seed, epoch])
        origins = rng.permutation(np.repeat(self._linked, settings.walks_per_node))
        parts = np.array_split(
            origins, min(len(origins), math.ceil(len(origins) * settings.walk_length / STEPS_AT_ONCE))
        )
        train = partial(self._train_on, lr=settings.lr * settings.rate_factor(epoch))
        total, done, all_walks = 0.0, (epoch - 1) * len(origins), settings.epochs * len(origins)
        for part, loss in zip(
            parts, pool.map(train, parts, rng.integers(2**32, size=len(parts)).tolist()), strict=True
        ):
            total, done = total + loss, done + len(part)
            self._context.advance(done, all_walks, "walks", epoch=epoch, epochs=settings.epochs)
        if not math.isfinite(total):
            raise Diverged(f"the loss became {total} in epoch {epoch}")
        mean, seconds = total / (len(origins) * settings.walk_length), time.perf_counter() - started
        self._context.emit("buckets", buckets={"0,0": {"loss": mean, "seconds": seconds}})
        self._context.emit("time", swap=0.0, train=seconds)
        return mean

    def _train_on(self, origins: np.ndarray, seed: int, lr: float) -> float:
        settings, rng = self._settings, np.random.default_rng(seed)
        assert settings.walk_length and settings.window and settings.p and settings.q
        walks = walk(self._neighbours, origins, settings.walk_length, settings.p, settings.q, seed)
        lots = rng.random((len(walks), math.ceil(settings.walk_length / STRETCH), settings.uniform_negatives))
        negatives = self._linked[np.searchsorted(self._negative_bounds, lots * self._negative_bounds[-1])]
        table, sums = self._tables
        return train_walks(table, sums, walks, negatives, settings.window, lr, settings.regularization)

    def _conclude(self, loss: float) -> None:
        trainer = self._trainer
        with np.errstate(all="ignore"):
            if not np.isfinite(np.einsum("ij,ij->", self._tables[0], self._tables[0])):
                raise Diverged("some vectors became infinite or not a number")
        staged = trainer.training.checkpoints.stage()
        tables = {**neutral_tables(trainer.graph, self._settings), **dict(zip(TABLES, self._tables, strict=True))}
        for name, table in tables.items():
            write_table(staged, name, table)
        write_table(staged, "vectors", smoothed(self._tables[0], self._chances, self._degrees))
        trainer.conclude(staged, loss, self._context.threads)
