"""The answers of `model.predict`, to one query or to thousands."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.calls import Prediction
from workbench.families.embedding.worker.evaluate.popularity import Popularity
from workbench.families.embedding.worker.evaluate.queries import OTHER, are_turned
from workbench.families.embedding.worker.evaluate.top_k import Found, Queries, likeliest, locate, spread, union
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import groups_of
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_PER_ROW = 100  # apart from the text of its names
TOO_LARGE = "These predictions", "Lower k, or ask about fewer names at a time"


@calls.predict.implementation
def predict(model: ModelFiles, names: list[PlainName], asked: Prediction) -> pa.Table:
    opened = open_vectors(model)[1]
    return predictions(opened, Splits.of(opened, model.root), names, asked)


def predictions(model: StoredModel, splits: Splits, names: list[PlainName], asked: Prediction) -> pa.Table:
    """Each name's answers, in the order of the names."""
    graph: NamedGraph = model.graph
    relation, parts, marks = graph.relation_number(asked.relation), [], [np.zeros(0, bool)]
    if relation in model.untrained_relations:
        raise InputError(
            f"The relation {graph.relation_names[relation]!r} has no training edge, so the model knows nothing of it. "
            "Train on a graph that has some of its edges."
        )
    by_popularity = np.zeros(len(names), bool)
    types = {end: own[relation] for end, own in graph.relation_types.items()}
    turned = are_turned(graph, np.full(len(names), relation), {OTHER[asked.side]: names})
    for is_turned, rows in groups_of(turned.astype(int)):
        side = OTHER[asked.side] if is_turned else asked.side
        given = graph.find([names[row] for row in rows], types[OTHER[side]])
        among = None if asked.among is None else np.unique(graph.find(asked.among, types[side]))
        k = min(asked.k, graph.counts[types[side]] if among is None else len(among))
        check_room(len(names) * k * BYTES_PER_ROW, *TOO_LARGE)
        queries, places = Queries.distinct(graph, side, given, np.full(len(given), relation))
        found, are_known = _answer(model, splits, queries, k, among, asked)
        askers, own = spread(np.searchsorted(found.query, places), np.searchsorted(found.query, places + 1))
        parts.append(found.take(own)._replace(query=rows[askers]))
        marks.append(are_known[own])
        by_popularity[rows] = locate(model.untrained, given)[1]
    found = Found.join(parts)
    found = found.take(order := np.argsort(found.query, kind="stable"))
    bare = pa.array([name if isinstance(name, str) else name[1] for name in names], graph.names.type)
    text = _bytes_of(bare, found.query) + _bytes_of(graph.names, found.entity)
    if graph.display_names is not None:
        text += _bytes_of(graph.display_names, found.entity)
    check_room(len(found.query) * BYTES_PER_ROW + text, *TOO_LARGE)
    columns = {"query": bare.take(found.query), "name": graph.names.take(found.entity)}
    columns |= {**graph.displayed(found.entity), "score": found.score}
    if asked.marks_known:
        columns["known"] = np.concatenate(marks)[order]
    if by_popularity.any():
        columns["ranked_by"] = pa.array(["model", "popularity"]).take(by_popularity[found.query].astype(np.int8))
    return pa.table(columns)


def _bytes_of(texts: pa.Array, rows: np.ndarray) -> int:
    """The size that these rows would have, worked out without copying them."""
    return pc.sum(pc.binary_length(texts).take(rows)).as_py() or 0


def _answer(
    model: StoredModel, splits: Splits, queries: Queries, k: int, among: np.ndarray | None, asked: Prediction
) -> tuple[Found, np.ndarray]:
    """Also whether each answer is known, if that was asked. A batch of queries reads each split once."""
    graph, parts, marks = model.graph, [], []
    marked = [split for split in splits.names if asked.marks_known and split not in asked.exclude]
    popularity = Popularity(graph, splits.trained, queries.side)
    for first, batch in queries.batches(graph, k, model.dim):
        excluded, known = (batch.answers(graph, splits.together(names)) for names in (asked.exclude, marked))
        found = top_answers(model, popularity, batch, k, union(excluded, batch.themselves(splits)), among)
        marks.append(locate(known, found.query * graph.num_entities + found.entity)[1])
        parts.append(found._replace(query=first + found.query))
    return Found.join(parts), np.concatenate(marks)


def top_answers(
    model: StoredModel,
    popularity: Popularity,
    queries: Queries,
    k: int,
    left_out: np.ndarray,
    among: np.ndarray | None = None,
) -> Found:
    """As `likeliest`, except that an untrained entity gets the most popular answers, scored by their edges."""
    found = likeliest(model, queries, k, left_out, among)
    is_untrained = locate(model.untrained, queries.given)[1]
    if not is_untrained.any():
        return found
    graph, parts, places = model.graph, [found.take(~is_untrained[found.query])], np.flatnonzero(is_untrained)
    stride = graph.num_entities
    for relation, members in groups_of(queries.relation[places]):
        span = graph.span(graph.relation_types[queries.side][relation])
        candidates = np.arange(span.start, span.stop) if among is None else among
        candidates = candidates[~locate(model.untrained, candidates)[1]]
        counts = popularity.counts(relation, candidates)
        most_popular = np.argsort(-counts, kind="stable")
        for query in places[members]:
            first, last = np.searchsorted(left_out, [query * stride, (query + 1) * stride])
            best = most_popular[: k + last - first]
            best = best[~locate(left_out, query * stride + candidates[best])[1]][:k]
            parts.append(Found(np.full(len(best), query), candidates[best], counts[best].astype(np.float32)))
    found = Found.join(parts)
    return found.take(np.argsort(found.query, kind="stable"))
