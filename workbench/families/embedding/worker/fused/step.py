"""The loop over a chunk's groups, which puts the other pieces together."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np

from workbench.data.worker.prefetching import prefetch
from workbench.families.embedding.settings import COMPARATORS, LOSSES, Settings
from workbench.families.embedding.worker.chunks import Chunk, Parameters
from workbench.families.embedding.worker.fused import comparators, losses, operators, products, tables
from workbench.families.embedding.worker.fused.comparators import DOT
from workbench.families.embedding.worker.fused.compiling import OPTIONS, F, inlined, sources_digest
from workbench.families.embedding.worker.fused.operators import NONE, ROTATION
from workbench.families.embedding.worker.fused.simd import LANES

SOFTMAX, LOGISTIC = LOSSES.index("softmax"), LOSSES.index("logistic")


class Options(NamedTuple):
    comparator: int
    loss: int
    dynamic: bool
    global_embedding: bool
    ranks: tuple[bool, bool]  # tails, heads
    lr: np.float32
    relation_lr: np.float32
    regularization: np.float32
    margin: np.float32
    max_norm: np.float32  # 0 for none
    self_margin: np.float32


class End(NamedTuple):
    """A group's heads or tails: its edges' own, then the shared negatives."""

    rows: np.ndarray
    offsets: np.ndarray
    vectors: np.ndarray
    gradient: np.ndarray
    coming: np.ndarray  # the rows of the next group


class Scratch(NamedTuple):
    """One thread's buffers. The first axis of 2 is the side."""

    queries: np.ndarray  # [2, B, dim]
    d_queries: np.ndarray
    thetas: np.ndarray  # [2, B, dim], or as many rows as tails if static
    d_thetas: np.ndarray
    scores: np.ndarray  # flat
    d_scores: np.ndarray
    transposed: np.ndarray  # flat
    table: np.ndarray  # that the coming rows are fetched from
    ids: np.ndarray  # [2, candidates]: all rows, and those that are negatives
    offsets: np.ndarray


@inlined
def contrast(
    options: Options,
    first_negative: int,
    weights: np.ndarray,
    queries: np.ndarray,
    d_queries: np.ndarray,
    given: End,
    end: End,
    scratch: Scratch,
) -> float:
    """Rank each query's answer against the end's other rows. Sets `d_queries` and the end's gradient."""
    size, count = len(queries), len(end.rows)
    scores = scratch.scores[: size * count].reshape(size, count)
    gradient = scratch.d_scores[: size * count].reshape(size, count)
    answers, ids = scratch.ids[0], scratch.ids[1]
    ids.fill(-1)
    for j in range(count):
        answers[j], scratch.offsets[j] = end.rows[j], end.offsets[j]
        ids[j] = end.rows[j] if j >= first_negative else -1
    left = right = weights
    products.forward(queries, end.vectors, scores, scratch.transposed, scratch.table, end.coming)
    if options.comparator != DOT:
        left = comparators.row_measures(options.comparator, queries)
        right = comparators.row_measures(options.comparator, end.vectors)
        comparators.products_to_scores(options.comparator, scores, left, right)
    elif options.self_margin:
        losses.raise_own(scores, given.rows, ids, options.self_margin)
    if options.loss == SOFTMAX:
        loss = losses.softmax(scores, gradient, answers, ids, scratch.offsets, weights)
    elif options.loss == LOGISTIC:
        loss = losses.logistic(scores, gradient, answers, ids, weights)
    else:
        loss = losses.ranking(scores, gradient, answers, ids, options.margin, weights)
    if options.comparator != DOT:
        left, right = comparators.scores_to_products(options.comparator, scores, gradient, left, right)
    products.backward(gradient, queries, end.vectors, d_queries, end.gradient, scratch.table, end.coming)
    if options.comparator != DOT:
        comparators.subtract_scaled(d_queries, left, queries)
        comparators.subtract_scaled(end.gradient, right, end.vectors)
    return loss


@inlined
def dynamic_group(
    parameters: Parameters, options: Options, chunk: Chunk, group: int, heads: End, tails: End, scratch: Scratch
) -> float:
    """Each side applies its own operator to the given end of each edge."""
    operator, relations, strength = chunk.operator, chunk.relations[group], options.regularization
    size, weights, loss = len(relations), chunk.weights[group], 0.0
    for side in range(2):
        given, asked = (heads, tails) if side == 0 else (tails, heads)
        if not options.ranks[side]:
            asked.gradient.fill(0)
            continue
        queries, d_queries = scratch.queries[side], scratch.d_queries[side]
        if operator != NONE:
            tables.gather(parameters.relations[side], relations, scratch.thetas[side])
        operators.forward(operator, given.vectors, scratch.thetas[side], queries)
        loss += contrast(options, chunk.first_negative, weights, queries, d_queries, given, asked, scratch)
        operators.penalize(operator, strength, size, queries, d_queries)
        operators.penalize(operator, strength, size, asked.vectors, asked.gradient)
    for side in range(2):
        if options.ranks[side]:
            given, thetas, d_thetas = heads if side == 0 else tails, scratch.thetas[side], scratch.d_thetas[side]
            operators.backward(operator, given.vectors, thetas, scratch.d_queries[side], given.gradient, d_thetas)
            update_operator(parameters, options, operator, side, relations, size, thetas, d_thetas)
    return loss


@inlined
def static_group(
    parameters: Parameters, options: Options, chunk: Chunk, group: int, heads: End, tails: End, scratch: Scratch
) -> float:
    """The group's one relation applies its one operator to all tails, negatives included."""
    operator, size, weights, loss = chunk.operator, chunk.relations.shape[1], chunk.weights[group], 0.0
    relations = np.full(len(tails.rows), chunk.relations[group, 0])
    thetas, d_thetas = scratch.thetas[1], scratch.d_thetas[1]
    moved = End(tails.rows, tails.offsets, scratch.thetas[0], scratch.d_thetas[0], tails.coming)
    if operator != NONE:
        tables.gather(parameters.relations[1], relations, thetas)
    operators.forward(operator, tails.vectors, thetas, moved.vectors)
    for side in range(2):
        given, asked = (heads, moved) if side == 0 else (moved, heads)
        if options.ranks[side]:
            queries, d_queries = given.vectors[:size], scratch.d_queries[side]
            loss += contrast(options, chunk.first_negative, weights, queries, d_queries, given, asked, scratch)
        else:
            asked.gradient.fill(0)
    for side in range(2):
        given = heads if side == 0 else moved
        if options.ranks[side]:
            tables.add_rows(scratch.d_queries[side], given.gradient)
        operators.penalize(operator, options.regularization, size, given.vectors, given.gradient)
    tails.gradient.fill(0)
    operators.backward(operator, tails.vectors, thetas, moved.gradient, tails.gradient, d_thetas)
    update_operator(parameters, options, operator, 1, relations, 1, thetas, d_thetas)
    return loss


@inlined
def update_operator(
    parameters: Parameters, options: Options, operator: int, side: int, relations: np.ndarray, penalized: int,
    thetas: np.ndarray, d_thetas: np.ndarray,
) -> None:  # fmt: skip
    if operator != NONE:
        if operator != ROTATION:
            operators.penalize(operator, options.regularization, penalized, thetas, d_thetas)
        table, sums = parameters.relations[side], parameters.relation_sums[side]
        tables.update_by_element(table, sums, relations, d_thetas, options.relation_lr)


@inlined
def train_groups(parameters: Parameters, options: Options, chunk: Chunk) -> float:
    (groups, size), dim = chunk.relations.shape, parameters.vectors.shape[1]
    split, count = chunk.heads.shape[1], chunk.heads.shape[1] + chunk.tails.shape[1]
    most, operands = max(split, count - split), size if options.dynamic else count - split
    scratch = Scratch(
        np.empty((2, size, dim), np.float32),
        np.empty((2, size, dim), np.float32),
        np.empty((2, operands, dim), np.float32),
        np.empty((2, operands, dim), np.float32),
        np.zeros(size * most + LANES, np.float32),
        np.zeros(size * most + LANES, np.float32),
        np.empty(min(most, products.LARGEST_SIDE) * dim, np.float32),
        parameters.vectors,
        np.empty((2, most + LANES), np.int32),
        np.zeros(most + LANES, np.float32),
    )
    rows, types = np.empty(count, np.int64), np.empty(count, np.int64)
    vectors, gradient = np.empty((count, dim), np.float32), np.empty((count, dim), np.float32)
    loss = 0.0
    for group in range(groups):
        for i in range(count):
            rows[i] = chunk.heads[group, i] if i < split else chunk.tails[group, i - split]
            types[i] = chunk.head_type if i < split else chunk.tail_type
            prefetch(parameters.vector_sums, rows[i])
        following = min(group + 1, groups - 1)
        heads = End(rows[:split], chunk.head_offsets[group], vectors[:split], gradient[:split], chunk.heads[following])
        tails = End(rows[split:], chunk.tail_offsets[group], vectors[split:], gradient[split:], chunk.tails[following])
        if options.max_norm:
            tables.shrink(parameters.vectors, rows, options.max_norm)
        tables.gather(parameters.vectors, rows, vectors)
        if options.global_embedding:
            tables.add_row(parameters.globals, chunk.head_type, heads.vectors)
            tables.add_row(parameters.globals, chunk.tail_type, tails.vectors)
        if options.dynamic:
            loss += dynamic_group(parameters, options, chunk, group, heads, tails, scratch)
        else:
            loss += static_group(parameters, options, chunk, group, heads, tails, scratch)
        if options.global_embedding:
            tables.update_by_element(
                parameters.globals, parameters.global_sums, types, gradient.copy(), options.relation_lr
            )
        tables.update_by_row(parameters.vectors, parameters.vector_sums, rows, gradient, options.lr)
    return loss


def _entry_point(digest: str) -> Callable[[Parameters, Options, Chunk], float]:
    @numba.njit(**OPTIONS, cache=True)
    def train_chunk(parameters: Parameters, options: Options, chunk: Chunk) -> float:
        return train_groups(parameters, options, chunk) if len(digest) else 0.0  # a closure is part of the cache's key

    return train_chunk


_train_chunk = _entry_point(sources_digest())


def compile_step() -> None:
    """Compile the step, or load it from the cache, by training on nothing."""
    rows, floats, cube = np.zeros((0, 1), np.int64), np.zeros((0, 1), np.float32), np.zeros((2, 0, 1), np.float32)
    _train_chunk(
        Parameters(floats, floats.ravel(), cube, cube, floats, floats),
        Options(DOT, SOFTMAX, True, False, (True, True), *np.zeros(6, np.float32)),
        Chunk(rows, rows, floats, floats, rows, floats, 0, 0, NONE, 0),
    )


class FusedStep:
    batch_size = 1

    def __init__(self, settings: Settings, parameters: Parameters, threads: int) -> None:
        self.threads, self._settings, self._parameters = threads, settings, parameters
        self._options = Options(
            COMPARATORS.index(settings.comparator),
            LOSSES.index(settings.loss),
            settings.dynamic,
            settings.global_embedding,
            ("tail" in settings.sides, "head" in settings.sides),
            F(settings.lr),
            F(settings.relation_lr),
            F(settings.regularization),
            F(settings.margin or 0),
            F(settings.max_norm or 0),
            F(settings.self_margin),
        )
        compile_step()

    def scale_rates(self, factor: float) -> None:
        lr, relation_lr = F(factor * self._settings.lr), F(factor * self._settings.relation_lr)
        self._options = self._options._replace(lr=lr, relation_lr=relation_lr)

    def sync(self, table: str, rows: slice, *, to_device: bool) -> None:
        """It works on the Parameters themselves."""

    def __call__(self, chunk: Chunk) -> float:
        return _train_chunk(self._parameters, self._options, chunk)
