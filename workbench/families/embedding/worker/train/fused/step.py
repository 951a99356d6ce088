"""The step as the trainer sees it: its options, each thread's working memory, and the call."""

import threading
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.settings import COMPARATORS, LOSSES, Settings
from workbench.families.embedding.worker.chunks import Chunk, Parameters
from workbench.families.embedding.worker.train.fused.buffers import padded
from workbench.families.embedding.worker.train.fused.groups import train_groups
from workbench.families.embedding.worker.train.fused.matmul import Room
from workbench.families.embedding.worker.train.fused.tables import Repeats
from workbench.jit import processor
from workbench.jit.compiling import Compiled, Prepared

NARROWEST_IN_BFLOAT16 = 64  # with shorter vectors, converting the operands costs what it gains

_train_groups = Compiled(train_groups, "the training step")


class Options(NamedTuple):
    """The switches are numbers, so that all of their choices share one compiled step."""

    comparator: int
    loss: int
    dynamic: int
    global_embedding: int
    ranks: tuple[int, int]  # tails, heads
    lr: float
    relation_lr: float
    regularization: float
    margin: float
    max_norm: float  # 0 for none
    self_margin: float


class Scratch(NamedTuple):
    """One thread's buffers. A first axis of 2 is the side."""

    rows: np.ndarray  # a group's heads, then its tails
    vectors: np.ndarray
    gradient: np.ndarray
    queries: np.ndarray  # [2, B, dim]
    d_queries: np.ndarray
    thetas: np.ndarray  # [2, B, dim], or as many rows as tails if static
    d_thetas: np.ndarray
    numbers: np.ndarray  # of relations or types
    scores: np.ndarray  # flat
    d_scores: np.ndarray
    ids: np.ndarray
    offsets: np.ndarray
    notes: np.ndarray  # the comparators'
    repeats: Repeats
    room: Room
    table: np.ndarray  # of the vectors
    fetched: np.ndarray

    @classmethod
    def of(cls, size: int, most: int, is_dynamic: bool, table: np.ndarray, precision: str) -> "Scratch":
        """For groups of up to `size` edges, with up to `most` rows at each end."""
        dim, scores = table.shape[1], size * padded(1, most).strides[0] // 4
        operands = max(2, size if is_dynamic else most)
        return cls(
            rows=padded(2 * most, dtype=np.int64),
            vectors=padded(2 * most, dim),
            gradient=padded(2 * most, dim),
            queries=padded(2, size, dim),
            d_queries=padded(2, size, dim),
            thetas=padded(2, operands, dim),
            d_thetas=padded(2, operands, dim),
            numbers=padded(max(2, most), dtype=np.int64),
            scores=padded(scores),
            d_scores=padded(scores),
            ids=padded(most, dtype=np.int32),
            offsets=padded(most),
            notes=padded(4, most),
            repeats=Repeats.among(2 * most),
            room=Room.for_sizes(size, most, dim, precision),
            table=table,
            fetched=padded(1, dtype=np.int64),
        )


def choose_precision(settings: Settings) -> str:
    """Distances, and vectors with a large part in common, are differences of products, which need all their digits."""
    if settings.precision != "auto":
        return settings.precision
    is_suited = settings.comparator == "dot" and not settings.global_embedding and settings.dim >= NARROWEST_IN_BFLOAT16
    return "bfloat16" if is_suited and processor.GAINS_BY_BFLOAT16 else "float32"


class FusedStep:
    batch_size = 1

    def __init__(self, settings: Settings, parameters: Parameters, threads: int) -> None:
        self.threads, self._settings, self._parameters = threads, settings, Prepared(parameters)
        self.precision, self._own = choose_precision(settings), threading.local()
        self.facts = {"step": "fused", "precision": self.precision}
        if self.precision == "bfloat16" and not processor.GAINS_BY_BFLOAT16:
            self.facts["warning"] = "This processor multiplies more slowly in bfloat16. Leave precision= out."
        numbers = settings.regularization, settings.margin or 0, settings.max_norm or 0, settings.self_margin
        self._options = Options(
            COMPARATORS.index(settings.comparator),
            LOSSES.index(settings.loss),
            int(settings.dynamic),
            int(settings.global_embedding),
            (int("tail" in settings.sides), int("head" in settings.sides)),
            *map(float, (settings.lr, settings.relation_lr, *numbers)),
        )
        rows, floats = np.zeros((0, 1), np.int64), np.zeros((0, 1), np.float32)
        self(Chunk(rows, rows, floats, floats, rows, floats, 0, 0, 0, 0))  # compiles the step, or loads it

    def scale_rates(self, factor: float) -> None:
        lr, relation_lr = float(factor * self._settings.lr), float(factor * self._settings.relation_lr)
        self._options = self._options._replace(lr=lr, relation_lr=relation_lr)

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        """It works on the Parameters themselves."""

    def __call__(self, chunk: Chunk) -> float:
        own, before = self._own, getattr(self._own, "sizes", (0, 0))
        size, most = (
            max(before[0], chunk.relations.shape[1]),
            max(before[1], chunk.heads.shape[1], chunk.tails.shape[1]),
        )
        if (size, most) != before:
            own.scratch = None  # so that two are never in memory
            table = self._parameters.argument.vectors
            own.scratch = Prepared(Scratch.of(size, most, self._settings.dynamic, table, self.precision))
            own.sizes = size, most
        return _train_groups(self.precision, self._parameters, self._options, chunk, own.scratch)
