"""The loop over a chunk's groups, which puts the other pieces together."""

from typing import NamedTuple

from workbench.families.embedding.settings import LOSSES
from workbench.families.embedding.worker.train.fused import comparators, losses, matmul, operators, tables
from workbench.families.embedding.worker.train.fused.comparators import DOT
from workbench.families.embedding.worker.train.fused.operators import NONE, ROTATION
from workbench.jit.arrays import Array
from workbench.jit.compiling import Traced
from workbench.jit.control import kernel, lanes, span, when
from workbench.jit.values import Value, Variable, minimum, where

SOFTMAX, LOGISTIC, RANKING = (LOSSES.index(name) for name in ("softmax", "logistic", "ranking"))


class End(NamedTuple):
    """A group's heads or tails: its edges' own, then the shared negatives."""

    rows: Array
    offsets: Array
    vectors: Array
    gradient: Array
    coming: Array  # the rows of the next group


class Group(NamedTuple):
    heads: End
    tails: End
    relations: Array
    weights: Array
    operator: Value
    first_negative: Value


def train_groups(precision: str, parameters: Traced, options: Traced, chunk: Traced, scratch: Traced) -> Value:
    split, count, loss = chunk.heads.width, chunk.heads.width + chunk.tails.width, Variable(0.0)
    rows, vectors, gradient = scratch.rows[:count], scratch.vectors[:count], scratch.gradient[:count]
    for number in span(chunk.relations.rows):
        ends, following = [], minimum(number + 1, chunk.relations.rows - 1)
        for own, offsets, part in (
            (chunk.heads, chunk.head_offsets, slice(split)),
            (chunk.tails, chunk.tail_offsets, slice(split, count)),
        ):
            ends.append(end := End(rows[part], offsets[number], vectors[part], gradient[part], own[following]))
            for i in span(own.width):
                end.rows[i] = own[number, i]
                parameters.vector_sums.prefetch(own[following, i])
        group = Group(
            ends[0], ends[1], chunk.relations[number], chunk.weights[number], chunk.operator, chunk.first_negative
        )
        with when(options.max_norm != 0.0):
            tables.shrink(parameters.vectors, rows, options.max_norm)
        tables.gather(parameters.vectors, rows, vectors)
        types = (group.heads, chunk.head_type), (group.tails, chunk.tail_type)
        with when(options.global_embedding != 0):
            for end, type_ in types:
                tables.add_rows(parameters.globals[type_].repeated(end.rows.width), 1.0, end.vectors)
        with when(options.dynamic != 0):
            loss += _dynamic(precision, parameters, options, group, scratch)
        with when(options.dynamic == 0):
            loss += _static(precision, parameters, options, group, scratch)
        with when(options.global_embedding != 0):
            tables.clear(totals := scratch.d_thetas[0, :2])
            for place, (end, type_) in enumerate(types):
                scratch.numbers[place] = type_
                tables.add_rows(end.gradient, 1.0, totals[place].repeated(end.rows.width))
            table, sums = parameters.globals, parameters.global_sums
            tables.update_by_element(table, sums, scratch.numbers[:2], totals, options.relation_lr, scratch.repeats)
        tables.update_by_row(parameters.vectors, parameters.vector_sums, rows, gradient, options.lr, scratch.repeats)
    return loss


@kernel
def _contrast(
    precision: str, options: Traced, first_negative: Value, weights: Array, queries: Array, d_queries: Array,
    given: Array, end: End, scratch: Traced,
) -> Value:  # fmt: skip
    """Rank each query's answer against the end's other rows. Sets `d_queries` and the end's gradient."""
    count, ids, notes, loss = end.rows.width, scratch.ids, scratch.notes, Variable(0.0)
    scores, gradient = (flat.as_matrix(queries.rows, count) for flat in (scratch.scores, scratch.d_scores))
    for j in lanes(count):
        ids[j.whole] = where((j.positions >= first_negative) & (j.positions < count), end.rows[j], -1)
        scratch.offsets[j.whole] = end.offsets[j]
    coming = tables.Coming(scratch.table, end.coming, scratch.fetched)
    scratch.fetched[0] = 0
    matmul.forward(precision, queries, end.vectors, scores, scratch.room, coming)
    with when(options.comparator != DOT):
        comparators.products_to_scores(options.comparator, scores, queries, end.vectors, notes)
    with when((options.comparator == DOT) & (options.self_margin != 0.0)):
        losses.raise_own(scores, given, ids, options.self_margin)
    with when(options.loss == SOFTMAX):
        loss.set(losses.softmax(scores, gradient, end.rows, ids, scratch.offsets, weights))
    with when(options.loss == LOGISTIC):
        loss.set(losses.logistic(scores, gradient, end.rows, ids, weights))
    with when(options.loss == RANKING):
        loss.set(losses.ranking(scores, gradient, end.rows, ids, options.margin, weights))
    with when(options.comparator != DOT):
        comparators.scores_to_products(options.comparator, scores, gradient, notes)
    matmul.backward(precision, gradient, queries, end.vectors, d_queries, end.gradient, scratch.room, coming)
    with when(options.comparator != DOT):
        comparators.subtract_scaled(d_queries, notes[2], queries)
        comparators.subtract_scaled(end.gradient, notes[3], end.vectors)
    return loss


def _dynamic(precision: str, parameters: Traced, options: Traced, group: Group, scratch: Traced) -> Value:
    """Each side applies its own operator to the given end of each edge."""
    heads, tails, relations, weights, operator, first_negative = group
    size, strength, loss = relations.width, options.regularization, Variable(0.0)
    for side, (given, asked) in enumerate([(heads, tails), (tails, heads)]):
        with when(options.ranks[side] == 0):
            tables.clear(asked.gradient)
        with when(options.ranks[side] != 0):
            queries, d_queries, thetas = (a[side, :size] for a in (scratch.queries, scratch.d_queries, scratch.thetas))
            with when(operator != NONE):
                tables.gather(parameters.relations[side], relations, thetas)
            operators.forward(operator, given.vectors, thetas, queries)
            loss += _contrast(
                precision, options, first_negative, weights, queries, d_queries, given.rows, asked, scratch
            )
    for side, given in enumerate([heads, tails]):
        as_answer = where(options.ranks[1 - side] != 0, strength, 0.0)
        with when(options.ranks[side] == 0):
            operators.penalize(operator, as_answer, given.vectors[:size], given.gradient)
        with when(options.ranks[side] != 0):
            d_queries, thetas, d_thetas = (
                a[side, :size] for a in (scratch.d_queries, scratch.thetas, scratch.d_thetas)
            )
            operators.backward(
                operator, as_answer, strength, given.vectors, thetas, d_queries, given.gradient, d_thetas
            )
            _update_operator(parameters, options, operator, side, relations, d_thetas, scratch)
    return loss


def _static(precision: str, parameters: Traced, options: Traced, group: Group, scratch: Traced) -> Value:
    """The group's one relation applies its one operator to all tails, negatives included."""
    heads, tails, _, weights, operator, first_negative = group
    size, count, loss = weights.width, tails.rows.width, Variable(0.0)
    relations, thetas, d_thetas = scratch.numbers[:count], scratch.thetas[1, :count], scratch.d_thetas[1, :count]
    for i in span(count):
        relations[i] = group.relations[0]
    moved = tails._replace(vectors=scratch.thetas[0, :count], gradient=scratch.d_thetas[0, :count])
    with when(operator != NONE):
        tables.gather(parameters.relations[1], relations, thetas)
    operators.forward(operator, tails.vectors, thetas, moved.vectors)
    for side, (given, asked) in enumerate([(heads, moved), (moved, heads)]):
        with when(options.ranks[side] == 0):
            tables.clear(asked.gradient)
        with when(options.ranks[side] != 0):
            queries, d_queries = given.vectors[:size], scratch.d_queries[side, :size]
            loss += _contrast(
                precision, options, first_negative, weights, queries, d_queries, given.rows, asked, scratch
            )
    for side, given in enumerate([heads, moved]):
        with when(options.ranks[side] != 0):
            tables.add_rows(scratch.d_queries[side, :size], 1.0, given.gradient)
        operators.penalize(operator, options.regularization, given.vectors[:size], given.gradient)
    tables.clear(tails.gradient)
    operators.backward(operator, 0.0, 0.0, tails.vectors, thetas, moved.gradient, tails.gradient, d_thetas)
    with when((operator != NONE) & (operator != ROTATION)):
        operators.penalize(operator, options.regularization, thetas[:1], d_thetas)
    _update_operator(parameters, options, operator, 1, relations, d_thetas, scratch)
    return loss


def _update_operator(
    parameters: Traced, options: Traced, operator: Value, side: int, relations: Array, d_thetas: Array, scratch: Traced
) -> None:
    with when(operator != NONE):
        table, sums = parameters.relations[side], parameters.relation_sums[side]
        tables.update_by_element(table, sums, relations, d_thetas, options.relation_lr, scratch.repeats)
