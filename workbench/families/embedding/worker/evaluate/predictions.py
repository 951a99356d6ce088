"""Compute the table of `model.predict`, for one query or for thousands.

A query such as (head, relation, ?) has a given entity, and asks for a side: "tail" or "head". An entity is untrained
if the model has learnt no vector for it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.calls import Prediction
from workbench.families.embedding.worker.evaluate.popularity import Popularity
from workbench.families.embedding.worker.evaluate.queries import OPPOSITE_SIDE, need_swapping
from workbench.families.embedding.worker.evaluate.rows import RowModel
from workbench.families.embedding.worker.evaluate.sorted_arrays import (
    as_array,
    expand_ranges,
    is_in_sorted,
    sorted_union,
)
from workbench.families.embedding.worker.evaluate.top_k import Answers, Queries, top_k_by_score
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_PER_ROW = 100  # apart from the text of its names


@calls.predict.implementation
def predict(model: ModelFiles, names: list[PlainName], request: Prediction) -> pa.Table:
    _, stored = open_vectors(model)
    return predictions(stored, Splits.of(stored, model.root), names, request)


def predictions(model: StoredModel, splits: Splits, names: list[PlainName], request: Prediction) -> pa.Table:
    """Return a table of the top-k answers for each name, in the order of the names."""
    graph: NamedGraph = model.graph
    relation = trained_relation(model, request.relation)
    parts = []
    probability_parts = [np.zeros(0)]
    known_parts = [np.zeros(0, bool)]
    is_untrained = np.zeros(len(names), bool)
    # In an undirected relation between two types, a name that was given as the head may be a tail, and the reverse.
    swaps = need_swapping(graph, np.full(len(names), relation), {OPPOSITE_SIDE[request.side]: names})
    for is_swapped, name_indices in groups_of(swaps.astype(int)):
        side = OPPOSITE_SIDE[request.side] if is_swapped else request.side
        given_type = graph.relation_types[OPPOSITE_SIDE[side]][relation]
        given = graph.find([names[index] for index in name_indices], given_type)
        is_untrained[name_indices] = is_in_sorted(model.untrained, given)

        answer_type = graph.relation_types[side][relation]
        if request.among is None:
            among = None
            k = min(request.k, graph.counts[answer_type])
        else:
            among = np.unique(graph.find(request.among, answer_type))
            k = min(request.k, len(among))
        _check_table_fits(len(names) * k * BYTES_PER_ROW)

        # A name that is given twice is answered once, and its rows are repeated.
        queries, query_of_name = Queries.distinct(graph, side, given, np.full(len(given), relation))
        answers, is_known = _answer_in_batches(model, splits, queries, k, among, request)
        starts = np.searchsorted(answers.query, query_of_name)
        stops = np.searchsorted(answers.query, query_of_name + 1)
        name_of_row, rows = expand_ranges(starts, stops)
        parts.append(answers.take(rows)._replace(query=name_indices[name_of_row]))
        known_parts.append(is_known[rows])
        if isinstance(model, RowModel):
            ends = queries.given[answers.query], answers.entity
            heads, tails = ends if side == "tail" else ends[::-1]
            edges = Edges.unweighted(heads, np.full(len(heads), relation), tails)
            probability_parts.append(model.probabilities(edges, side)[rows])

    answers = Answers.join(parts)
    order = np.argsort(answers.query, kind="stable")
    answers = answers.take(order)
    columns = _named_columns(graph, names, answers)
    if isinstance(model, RowModel):
        columns["probability"] = np.concatenate(probability_parts)[order]
    if request.marks_known:
        columns["known"] = np.concatenate(known_parts)[order]
    if is_untrained.any():
        columns["ranked_by"] = pa.array(["model", "popularity"]).take(is_untrained[answers.query].astype(np.int8))
    return pa.table(columns)


def trained_relation(model: StoredModel, name: str | None) -> int:
    """Return a relation's number, or raise InputError if the model knows nothing of it."""
    relation = model.graph.relation_number(name)
    if relation in model.untrained_relations:
        raise InputError(
            f"The relation {model.graph.relation_names[relation]!r} has no training edge, so the model knows nothing "
            "of it. Train on a graph that has some of its edges."
        )
    return relation


def _named_columns(graph: NamedGraph, names: list[PlainName], answers: Answers) -> dict[str, pa.Array]:
    """Return the columns query, name, any display_name, and score. `answers.query` are indices into `names`."""
    query_names = pa.array([name if isinstance(name, str) else name[1] for name in names], graph.names.type)
    text_bytes = _text_bytes(query_names, answers.query) + _text_bytes(graph.names, answers.entity)
    if graph.display_names is not None:
        text_bytes += _text_bytes(graph.display_names, answers.entity)
    _check_table_fits(len(answers.query) * BYTES_PER_ROW + text_bytes)
    return {
        "query": query_names.take(answers.query),
        "name": graph.names.take(answers.entity),
        **graph.displayed(answers.entity),
        "score": answers.score,
    }


def _text_bytes(texts: pa.Array, rows: np.ndarray) -> int:
    """Return the size that these rows would have, without copying them."""
    return pc.sum(pc.binary_length(texts).take(rows)).as_py() or 0


def _check_table_fits(size: int) -> None:
    """Raise an error if the kernel has no room for a table of this many bytes."""
    check_room(size, "These predictions", "Lower k, or ask about fewer names at a time")


def _answer_in_batches(
    model: StoredModel, splits: Splits, queries: Queries, k: int, among: np.ndarray | None, request: Prediction
) -> tuple[Answers, np.ndarray]:
    """Return the answers, and whether each is to be marked as known. A batch of queries reads each split once."""
    graph = model.graph
    marked_splits = []
    if request.marks_known:
        marked_splits = [split for split in splits.names if split not in request.exclude]
    popularity = Popularity(graph, splits.trained, queries.side)

    parts = []
    known_parts = []
    for first_query, batch in queries.batches(graph, k, model.dim):
        excluded = batch.answer_keys(graph, splits.blocks_of_all(request.exclude))
        known = batch.answer_keys(graph, splits.blocks_of_all(marked_splits))
        answers = top_answers(model, popularity, batch, k, sorted_union(excluded, batch.self_loop_keys(splits)), among)
        known_parts.append(is_in_sorted(known, answers.pair_keys(graph.num_entities)))
        parts.append(answers._replace(query=first_query + answers.query))
    return Answers.join(parts), np.concatenate(known_parts)


def top_answers(
    model: StoredModel,
    popularity: Popularity,
    queries: Queries,
    k: int,
    excluded: np.ndarray,
    among: np.ndarray | None = None,
) -> Answers:
    """Return each query's top k: by the model's score or, if its given entity is untrained, by popularity.

    excluded: the answers to leave out, as sorted keys `query's index * num_entities + entity`.
    among: the sorted candidates; by default all entities of the type that fits.
    """
    by_score = top_k_by_score(model, queries, k, excluded, among)
    is_untrained = is_in_sorted(model.untrained, queries.given)
    if not is_untrained.any():
        return by_score
    by_popularity = _top_k_by_popularity(model, popularity, queries, np.flatnonzero(is_untrained), k, excluded, among)
    return Answers.join([by_score.take(~is_untrained[by_score.query]), *by_popularity]).sorted_by_query()


def _top_k_by_popularity(
    model: StoredModel,
    popularity: Popularity,
    queries: Queries,
    query_indices: np.ndarray,
    k: int,
    excluded: np.ndarray,
    among: np.ndarray | None,
) -> list[Answers]:
    """Answer some of the queries with the most popular candidates, each scored by its number of edges."""
    graph = model.graph
    parts = []
    for relation, members in groups_of(queries.relation[query_indices]):
        span = graph.span(graph.relation_types[queries.side][relation])
        candidates = as_array(span) if among is None else among
        candidates = candidates[~is_in_sorted(model.untrained, candidates)]
        counts = popularity.counts(relation, candidates)
        most_popular = np.argsort(-counts, kind="stable")
        for query in query_indices[members]:
            first_key = query * graph.num_entities
            start, stop = np.searchsorted(excluded, [first_key, first_key + graph.num_entities])
            best = most_popular[: k + stop - start]  # enough, even if all that the query excludes are among them
            best = best[~is_in_sorted(excluded, first_key + candidates[best])][:k]
            parts.append(Answers(np.full(len(best), query), candidates[best], counts[best].astype(np.float32)))
    return parts
