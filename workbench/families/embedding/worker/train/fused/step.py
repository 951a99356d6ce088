"""The fused step as the trainer sees it: its options, each thread's working memory, and the call.

A call trains on a chunk, which is several groups. A group is a batch of edges that share their negatives. `thetas` are
the parameters of relations' operators, and `d_x` is the loss's gradient for `x`.
"""

import threading
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.settings import COMPARATORS, LOSSES, Settings
from workbench.families.embedding.worker.chunks import Chunk, Parameters
from workbench.families.embedding.worker.train.fused.buffers import padded
from workbench.families.embedding.worker.train.fused.groups import train_groups
from workbench.families.embedding.worker.train.fused.matmul import Workspace
from workbench.families.embedding.worker.train.fused.tables import Repeats
from workbench.jit import processor
from workbench.jit.arguments import Prepared
from workbench.jit.compiling import Compiled

FEWEST_DIMENSIONS_FOR_BFLOAT16 = 64  # with fewer, converting the operands costs what it gains

_train_groups = Compiled(train_groups, "the training step")


class Options(NamedTuple):
    """The settings, for compiled code. Switches are ints and not bools, so that one compiled step serves them all."""

    comparator: int  # an index into COMPARATORS
    loss: int  # an index into LOSSES
    dynamic: int  # whether a relation has an operator for each side, or only one that transforms the tails
    global_embedding: int
    ranks_side: tuple[int, int]  # whether tails are ranked, and whether heads are
    lr: float
    relation_lr: float
    regularization: float
    margin: float
    max_norm: float  # 0 for none
    self_margin: float  # added to the score of an entity against itself as a negative

    @classmethod
    def of(cls, settings: Settings) -> "Options":
        return cls(
            comparator=COMPARATORS.index(settings.comparator),
            loss=LOSSES.index(settings.loss),
            dynamic=int(settings.dynamic),
            global_embedding=int(settings.global_embedding),
            ranks_side=(int("tail" in settings.sides), int("head" in settings.sides)),
            lr=float(settings.lr),
            relation_lr=float(settings.relation_lr),
            regularization=float(settings.regularization),
            margin=float(settings.margin or 0),
            max_norm=float(settings.max_norm or 0),
            self_margin=float(settings.self_margin),
        )


class Scratch(NamedTuple):
    """One thread's buffers. A first axis of 2 is the side that is ranked."""

    rows: np.ndarray  # a group's heads, then its tails
    vectors: np.ndarray  # of those rows
    gradient: np.ndarray
    queries: np.ndarray  # [2, edges, dim]
    d_queries: np.ndarray
    thetas: np.ndarray  # [2, edges, dim], or as many rows as there are tails if the operators are static
    d_thetas: np.ndarray
    table_rows: np.ndarray  # the relations or entity types that are being updated
    scores: np.ndarray  # flat, and viewed as [edges, candidates]
    d_scores: np.ndarray
    ids: np.ndarray  # each candidate's row in `table`, or -1 if it may not be a negative
    offsets: np.ndarray  # added to the candidates' logits
    comparator_terms: np.ndarray  # [4, candidates]: norms and gradient factors of the queries and the candidates
    repeats: Repeats
    workspace: Workspace
    table: np.ndarray  # all vectors, to prefetch from
    fetched: np.ndarray  # holds how many of the next group's rows have been prefetched

    @classmethod
    def of(cls, edges: int, candidates: int, is_dynamic: bool, table: np.ndarray, precision: str) -> "Scratch":
        """Allocate buffers for groups of up to so many edges, with up to so many heads and as many tails."""
        dim = table.shape[1]
        scores = edges * padded(1, candidates).strides[0] // 4  # a float32 has 4 bytes
        thetas = max(2, edges if is_dynamic else candidates)
        return cls(
            rows=padded(2 * candidates, dtype=np.int64),
            vectors=padded(2 * candidates, dim),
            gradient=padded(2 * candidates, dim),
            queries=padded(2, edges, dim),
            d_queries=padded(2, edges, dim),
            thetas=padded(2, thetas, dim),
            d_thetas=padded(2, thetas, dim),
            table_rows=padded(max(2, candidates), dtype=np.int64),
            scores=padded(scores),
            d_scores=padded(scores),
            ids=padded(candidates, dtype=np.int32),
            offsets=padded(candidates),
            comparator_terms=padded(4, candidates),
            repeats=Repeats.among(2 * candidates),
            workspace=Workspace.for_sizes(edges, candidates, dim, precision),
            table=table,
            fetched=padded(1, dtype=np.int64),
        )


def choose_precision(settings: Settings) -> str:
    """Resolve `precision="auto"` to bfloat16 where that is quicker and precise enough, or else to float32.

    Distances, and vectors that share a global embedding, are differences of dot products, which need all their digits.
    """
    if settings.precision != "auto":
        return settings.precision
    needs_all_digits = settings.comparator != "dot" or settings.global_embedding
    is_quicker = processor.GAINS_BY_BFLOAT16 and settings.dim >= FEWEST_DIMENSIONS_FOR_BFLOAT16
    return "bfloat16" if is_quicker and not needs_all_digits else "float32"


class FusedStep:
    """Trains on chunks in compiled code, from several threads at once. It follows the protocol `chunks.Step`."""

    batch_size = 1

    def __init__(self, settings: Settings, parameters: Parameters, threads: int) -> None:
        self.threads = threads
        self.precision = choose_precision(settings)
        self.facts = {"step": "fused", "precision": self.precision}
        if self.precision == "bfloat16" and not processor.GAINS_BY_BFLOAT16:
            self.facts["warning"] = "This CPU multiplies more slowly in bfloat16. Leave precision= out."
        self._settings = settings
        self._options = Options.of(settings)
        self._parameters = Prepared(parameters)
        self._per_thread = threading.local()
        self(_empty_chunk())  # compiles the step, or loads it

    def scale_rates(self, factor: float) -> None:
        lr = float(factor * self._settings.lr)
        relation_lr = float(factor * self._settings.relation_lr)
        self._options = self._options._replace(lr=lr, relation_lr=relation_lr)

    def table(self, name: str) -> np.ndarray:
        return getattr(self._parameters.argument, name)

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        """Do nothing, since this step works on the Parameters themselves."""

    def __call__(self, chunk: Chunk) -> float:
        return _train_groups(self.precision, self._parameters, self._options, chunk, self._scratch_for(chunk))

    def _scratch_for(self, chunk: Chunk) -> Prepared:
        """Return this thread's buffers, after making them larger if the chunk needs that."""
        thread = self._per_thread
        sizes = getattr(thread, "sizes", (0, 0))
        edges = max(sizes[0], chunk.relations.shape[1])
        candidates = max(sizes[1], chunk.heads.shape[1], chunk.tails.shape[1])
        if (edges, candidates) != sizes:
            thread.scratch = None  # so that two are never in memory
            table = self._parameters.argument.vectors
            thread.scratch = Prepared(Scratch.of(edges, candidates, self._settings.dynamic, table, self.precision))
            thread.sizes = edges, candidates
        return thread.scratch


def _empty_chunk() -> Chunk:
    integers, floats = np.zeros((0, 1), np.int64), np.zeros((0, 1), np.float32)
    return Chunk(integers, integers, floats, floats, integers, floats, 0, 0, 0, 0)
