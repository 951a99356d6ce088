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
from workbench.families.embedding.panel import bucket_key
from workbench.families.embedding.settings import for_each
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.families.embedding.worker.train.partition_cache import draw_start
from workbench.families.embedding.worker.train.trainer import Trainer
from workbench.families.embedding.worker.train.walks.skip_gram import PRECISION, STRETCH, train_walks
from workbench.families.embedding.worker.train.walks.smoothing import smoothed
from workbench.families.embedding.worker.train.walks.walking import Neighbours, step_chances, walk
from workbench.graphs.worker.edges import Edges
from workbench.jobs.context import Diverged

STEPS_AT_ONCE = 20_000  # about how many steps of walks a thread draws and trains on in one batch
NEGATIVE_POWER = 0.75  # negatives are drawn in proportion to this power of their degree, as in word2vec


@calls.compile_walks.implementation
def compile_walks() -> None:
    """Compile walking and training, or load them from the cache, by running both on empty input."""
    graph = Neighbours.of(sparse.csr_array((1, 1)))
    vectors = np.zeros((0, 1), np.float32)
    walks = walk(graph, np.zeros(0, np.int64), 1, 1.0, 1.0, 0)
    train_walks(vectors, vectors.ravel(), walks, walks[..., None].copy(), 1, 0.0, 0.0)


class WalkTrainer:
    """Trains a skip-gram model on random walks. Each node has two vectors in it: its own, and one as a context."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._training = trainer.training
        self._settings = trainer.settings
        nodes = trainer.graph.num_entities
        self._chances, self._degrees = step_chances(self._weighted_edges(), nodes)
        self._neighbours = Neighbours.of(self._chances)
        self._linked = np.flatnonzero(self._degrees)
        if not len(self._linked):
            raise InputError("Every edge has a weight of 0, so no walk can start. Import the graph without weights.")
        self._negative_bounds = np.cumsum(self._degrees[self._linked] ** NEGATIVE_POWER)  # cumulative weights
        if trainer.start:
            self._vectors = read_table(trainer.start, "skip_gram")
            self._sums = read_table(trainer.start, "vector_sums")
        else:
            self._vectors = np.empty((2 * nodes, self._settings.dim), np.float32)
            self._sums = np.zeros(2 * nodes, np.float32)
            draw_start(self._vectors, self._settings, 0)

    def _weighted_edges(self) -> Iterator[Edges]:
        """Yield the training edges with the weights that walks follow. An undirected edge comes once, not both ways."""
        settings, graph = self._settings, self._trainer.graph
        factors = np.array(for_each(settings.relation_weight, graph.relation_names, 1.0), np.float32)
        for block in self._trainer.edges.blocks():
            edges = block.take(~graph.is_mirrored[block.relation] | (block.head <= block.tail))
            yield edges._replace(weight=edges.weights_to_power(settings.weight_power) * factors[edges.relation])

    def train(self) -> None:
        trainer, training = self._trainer, self._training
        training.note(device="cpu", precision=PRECISION)
        training.phase("loading the training step")
        threadpool_limits(1)
        compile_walks()
        trainer.steer(lambda: {"vectors": self._vectors})
        with ThreadPoolExecutor(training.threads) as pool:
            while not training.is_done:
                trainer.epoch += 1
                training.phase("training")
                loss = self._train_epoch(pool, trainer.epoch)
                training.phase("saving and validating")
                self._conclude(loss)

    def _train_epoch(self, pool: ThreadPoolExecutor, epoch: int) -> float:
        """Train on walks from every linked node, and return the mean loss of a node on a walk."""
        settings, started = self._settings, time.perf_counter()
        assert settings.walk_length and settings.walks_per_node
        rng = np.random.default_rng([settings.seed, epoch])
        origins = rng.permutation(np.repeat(self._linked, settings.walks_per_node))
        steps = len(origins) * settings.walk_length
        batches = np.array_split(origins, min(len(origins), math.ceil(steps / STEPS_AT_ONCE)))
        seeds = rng.integers(2**32, size=len(batches)).tolist()
        train = partial(self._train_on, rate_factor=settings.rate_factor(epoch))
        total_loss = 0.0
        walks_done = (epoch - 1) * len(origins)
        for batch, loss in zip(batches, pool.map(train, batches, seeds), strict=True):
            total_loss += loss
            walks_done += len(batch)
            self._training.advance(walks_done, settings.epochs * len(origins), "walks", epoch=epoch)
        if not math.isfinite(total_loss):
            raise Diverged(f"the loss became {total_loss} in epoch {epoch}")
        mean_loss = total_loss / steps
        seconds = time.perf_counter() - started
        self._trainer.reporter.statistics({bucket_key((0, 0)): {"loss": mean_loss, "seconds": seconds}})
        self._trainer.reporter.add_time(swap=0.0, train=seconds)
        return mean_loss

    def _train_on(self, origins: np.ndarray, seed: int, rate_factor: float) -> float:
        """Walk from these nodes, train on the walks, and return the summed loss."""
        settings, rng = self._settings, np.random.default_rng(seed)
        assert settings.walk_length and settings.window and settings.p and settings.q
        walks = walk(self._neighbours, origins, settings.walk_length, settings.p, settings.q, seed)
        draws = rng.random((len(walks), math.ceil(settings.walk_length / STRETCH), settings.uniform_negatives))
        negatives = self._linked[np.searchsorted(self._negative_bounds, draws * self._negative_bounds[-1])]
        with self._training.step():
            lr = self._trainer.settings.lr * rate_factor  # which a pause may have changed
            return train_walks(
                self._vectors, self._sums, walks, negatives, settings.window, lr, settings.regularization
            )

    def _conclude(self, loss: float) -> None:
        """Write the epoch's checkpoint. The model's vectors are the skip-gram's, smoothed over the graph."""
        with np.errstate(all="ignore"):
            sum_of_squares = np.einsum("ij,ij->", self._vectors, self._vectors)
        if not np.isfinite(sum_of_squares):
            raise Diverged("some vectors became infinite or not a number")
        staged = self._training.stage()
        for name, table in neutral_tables(self._trainer.graph, self._settings).items():
            write_table(staged, name, table)
        write_table(staged, "skip_gram", self._vectors)
        write_table(staged, "vector_sums", self._sums)
        write_table(staged, "vectors", smoothed(self._vectors, self._chances, self._degrees))
        self._trainer.conclude(staged, loss, self._training.threads)
