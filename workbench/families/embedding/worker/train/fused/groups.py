"""The loop over a chunk's groups of edges, which puts the other pieces together.

A group is a batch of edges that share their negatives. Side 0 ranks the tails of the edges given their heads, and side
1 ranks the heads. `thetas` are the parameters of relations' operators, and `d_x` is the loss's gradient for `x`.

`parameters`, `chunk`, `options` and `scratch` are the traced forms of the named tuples in `chunks` and `step`. An
array's `rows` and `width` are the lengths of its first and last axes, so a 1-D array's length is its `width`.

This code is traced once and compiled (see `workbench.jit`), so Python's own `if` and `for` act while it is compiled.

    span(n)          a compiled `range(n)`
    lanes(n)         a loop over n elements, one SIMD vector at a time
    when(x)          a compiled `if`
    @kernel          compiles a function on its own, where others are inlined
"""

from typing import NamedTuple

from workbench.families.embedding.settings import LOSSES
from workbench.families.embedding.worker.train.fused import comparators, losses, matmul, operators, tables
from workbench.families.embedding.worker.train.fused.comparators import CANDIDATE_FACTORS, DOT, QUERY_FACTORS
from workbench.families.embedding.worker.train.fused.operators import NONE, ROTATION
from workbench.jit.arrays import Array
from workbench.jit.compiling import Traced
from workbench.jit.control import kernel, lanes, span, when
from workbench.jit.values import Value, Variable, minimum, where

SOFTMAX, LOGISTIC, RANKING = (LOSSES.index(name) for name in ("softmax", "logistic", "ranking"))


class Entities(NamedTuple):
    """A group's heads, or its tails: those of its edges, and then the negatives that the edges share."""

    rows: Array  # in the table of vectors
    offsets: Array  # added to the softmax's logits
    vectors: Array
    gradient: Array
    next_rows: Array  # the next group's `rows`, to prefetch


class Group(NamedTuple):
    heads: Entities
    tails: Entities
    relations: Array  # [edges]
    weights: Array  # [edges]
    operator: Value  # an index into the settings' OPERATORS
    first_negative: Value  # 0 if the group's edges are negatives for each other, or else the number of edges


def train_groups(precision: str, parameters: Traced, options: Traced, chunk: Traced, scratch: Traced) -> Value:
    """Make an Adagrad update for each group of the chunk, and return the summed loss."""
    count = chunk.heads.width + chunk.tails.width
    loss = Variable(0.0)
    rows, vectors, gradient = scratch.rows[:count], scratch.vectors[:count], scratch.gradient[:count]
    for number in span(chunk.relations.rows):
        group = _lay_out_group(parameters, chunk, number, rows, vectors, gradient)
        with when(options.max_norm != 0.0):
            tables.clip_norms(parameters.vectors, rows, options.max_norm)
        tables.gather(parameters.vectors, rows, vectors)
        typed_entities = [(group.heads, chunk.head_type), (group.tails, chunk.tail_type)]
        with when(options.global_embedding != 0):
            for entities, type_ in typed_entities:
                tables.add_rows(parameters.globals[type_].repeated(entities.rows.width), 1.0, entities.vectors)
        with when(options.dynamic != 0):
            loss += _train_dynamic(precision, parameters, options, group, scratch)
        with when(options.dynamic == 0):
            loss += _train_static(precision, parameters, options, group, scratch)
        with when(options.global_embedding != 0):
            _update_globals(parameters, options, typed_entities, scratch)
        tables.update_by_row(parameters.vectors, parameters.vector_sums, rows, gradient, options.lr, scratch.repeats)
    return loss


def _lay_out_group(
    parameters: Traced, chunk: Traced, number: Value, rows: Array, vectors: Array, gradient: Array
) -> Group:
    """Copy a group's heads and then its tails to `rows`, and give each their part of `vectors` and `gradient`."""
    following = minimum(number + 1, chunk.relations.rows - 1)

    def entities(chunk_rows: Array, offsets: Array, part: slice) -> Entities:
        result = Entities(rows[part], offsets[number], vectors[part], gradient[part], chunk_rows[following])
        for i in span(chunk_rows.width):
            result.rows[i] = chunk_rows[number, i]
            parameters.vector_sums.prefetch(chunk_rows[following, i])
        return result

    heads = entities(chunk.heads, chunk.head_offsets, slice(chunk.heads.width))
    tails = entities(chunk.tails, chunk.tail_offsets, slice(chunk.heads.width, rows.width))
    return Group(heads, tails, chunk.relations[number], chunk.weights[number], chunk.operator, chunk.first_negative)


def _update_globals(
    parameters: Traced, options: Traced, typed_entities: list[tuple[Entities, Value]], scratch: Traced
) -> None:
    """Update the global embedding of the heads' type and of the tails', by the sum of their entities' gradients."""
    totals = scratch.d_thetas[0, :2]
    tables.clear(totals)
    for position, (entities, type_) in enumerate(typed_entities):
        scratch.table_rows[position] = type_
        tables.add_rows(entities.gradient, 1.0, totals[position].repeated(entities.rows.width))
    types = scratch.table_rows[:2]
    tables.update_by_element(
        parameters.globals, parameters.global_sums, types, totals, options.relation_lr, scratch.repeats
    )


@kernel
def _rank(
    precision: str,
    options: Traced,
    first_negative: Value,
    weights: Array,
    queries: Array,
    d_queries: Array,
    given_rows: Array,
    candidates: Entities,
    scratch: Traced,
) -> Value:
    """Score the queries against the candidates. Write the gradients of both, and return the loss.

    `queries` is [edges, dim], and query i's answer is candidate i. `given_rows` are the entities behind the queries.
    """
    count, ids, terms = candidates.rows.width, scratch.ids, scratch.comparator_terms
    loss = Variable(0.0)
    scores = scratch.scores.as_matrix(queries.rows, count)
    d_scores = scratch.d_scores.as_matrix(queries.rows, count)
    for j in lanes(count):
        may_be_negative = (j.positions >= first_negative) & (j.positions < count)
        ids[j.unmasked] = where(may_be_negative, candidates.rows[j], -1)
        scratch.offsets[j.unmasked] = candidates.offsets[j]
    prefetcher = tables.Prefetcher(scratch.table, candidates.next_rows, scratch.fetched)
    scratch.fetched[0] = 0

    matmul.forward(precision, queries, candidates.vectors, scores, scratch.workspace, prefetcher)
    with when(options.comparator != DOT):
        comparators.forward(options.comparator, scores, queries, candidates.vectors, terms)
    with when((options.comparator == DOT) & (options.self_margin != 0.0)):
        losses.add_self_margin(scores, given_rows, ids, options.self_margin)

    with when(options.loss == SOFTMAX):
        loss.set(losses.softmax(scores, d_scores, candidates.rows, ids, scratch.offsets, weights))
    with when(options.loss == LOGISTIC):
        loss.set(losses.logistic(scores, d_scores, candidates.rows, ids, weights))
    with when(options.loss == RANKING):
        loss.set(losses.ranking(scores, d_scores, candidates.rows, ids, options.margin, weights))

    with when(options.comparator != DOT):
        comparators.backward(options.comparator, scores, d_scores, terms)
    matmul.backward(
        precision, d_scores, queries, candidates.vectors, d_queries, candidates.gradient, scratch.workspace, prefetcher
    )
    with when(options.comparator != DOT):
        comparators.subtract_scaled(d_queries, terms[QUERY_FACTORS], queries)
        comparators.subtract_scaled(candidates.gradient, terms[CANDIDATE_FACTORS], candidates.vectors)
    return loss


def _train_dynamic(precision: str, parameters: Traced, options: Traced, group: Group, scratch: Traced) -> Value:
    """Compute the entities' gradients, update the operators and return the loss, if the operators are dynamic.

    Each side has its own operator for each relation, and applies it to the entity that is given.
    """
    heads, tails, relations, weights, operator, first_negative = group
    size, strength = relations.width, options.regularization
    loss = Variable(0.0)
    for side, (given, asked) in enumerate([(heads, tails), (tails, heads)]):
        with when(options.ranks_side[side] == 0):
            tables.clear(asked.gradient)
        with when(options.ranks_side[side] != 0):
            queries = scratch.queries[side, :size]
            d_queries = scratch.d_queries[side, :size]
            thetas = scratch.thetas[side, :size]
            with when(operator != NONE):
                tables.gather(parameters.relations[side], relations, thetas)
            operators.forward(operator, given.vectors, thetas, queries)
            loss += _rank(precision, options, first_negative, weights, queries, d_queries, given.rows, asked, scratch)
    for side, given in enumerate([heads, tails]):
        # The entity that is given on this side is the answer on the other, so it is penalized if that side is ranked.
        answer_strength = where(options.ranks_side[1 - side] != 0, strength, 0.0)
        with when(options.ranks_side[side] == 0):
            operators.penalize(operator, answer_strength, given.vectors[:size], given.gradient)
        with when(options.ranks_side[side] != 0):
            d_queries = scratch.d_queries[side, :size]
            thetas = scratch.thetas[side, :size]
            d_thetas = scratch.d_thetas[side, :size]
            operators.backward(
                operator, answer_strength, strength, given.vectors, thetas, d_queries, given.gradient, d_thetas
            )
            _update_operator(parameters, options, operator, side, relations, d_thetas, scratch)
    return loss


def _train_static(precision: str, parameters: Traced, options: Traced, group: Group, scratch: Traced) -> Value:
    """Compute the entities' gradients, update the operator and return the loss, if the operators are static.

    The group has one relation, whose one operator is applied to all tails, negatives included.
    """
    heads, tails, _, weights, operator, first_negative = group
    size, count = weights.width, tails.rows.width
    loss = Variable(0.0)
    relations, thetas, d_thetas = scratch.table_rows[:count], scratch.thetas[1, :count], scratch.d_thetas[1, :count]
    for i in span(count):
        relations[i] = group.relations[0]
    # Only side 1 has parameters, so the buffers of side 0 are free for the tails after the operator.
    transformed = tails._replace(vectors=scratch.thetas[0, :count], gradient=scratch.d_thetas[0, :count])
    with when(operator != NONE):
        tables.gather(parameters.relations[1], relations, thetas)
    operators.forward(operator, tails.vectors, thetas, transformed.vectors)
    for side, (given, asked) in enumerate([(heads, transformed), (transformed, heads)]):
        with when(options.ranks_side[side] == 0):
            tables.clear(asked.gradient)
        with when(options.ranks_side[side] != 0):
            queries, d_queries = given.vectors[:size], scratch.d_queries[side, :size]
            loss += _rank(precision, options, first_negative, weights, queries, d_queries, given.rows, asked, scratch)
    for side, given in enumerate([heads, transformed]):
        with when(options.ranks_side[side] != 0):
            tables.add_rows(scratch.d_queries[side, :size], 1.0, given.gradient)
        operators.penalize(operator, options.regularization, given.vectors[:size], given.gradient)
    tables.clear(tails.gradient)
    operators.backward(operator, 0.0, 0.0, tails.vectors, thetas, transformed.gradient, tails.gradient, d_thetas)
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
