"""The answers of `model.predict`, to one query or to thousands."""

from itertools import chain

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.graphs.edges import groups_of
from workbench.data.worker.graphs.named import NamedGraph
from workbench.families.embedding import calls
from workbench.families.embedding.calls import Prediction
from workbench.families.embedding.worker.likeliest import Found, Queries, likeliest, locate, spread, union
from workbench.families.embedding.worker.queries import OTHER, are_turned
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_PER_ROW = 100


@calls.predict.implementation
def predict(model: ModelFiles, names: list[PlainName], asked: Prediction) -> pa.Table:
    opened = open_vectors(model)[1]
    return predictions(opened, Splits.of(opened, model.root), names, asked)


def predictions(model: StoredModel, splits: Splits, names: list[PlainName], asked: Prediction) -> pa.Table:
    """Each name's answers, in the order of the names."""
    graph: NamedGraph = model.graph
    relation, parts, marks = graph.relation_number(asked.relation), [], [np.zeros(0, bool)]
    types = {end: own[relation] for end, own in graph.relation_types.items()}
    turned = are_turned(graph, np.full(len(names), relation), {OTHER[asked.side]: names})
    for is_turned, rows in groups_of(turned.astype(int)):
        side = OTHER[asked.side] if is_turned else asked.side
        given = graph.find([names[row] for row in rows], types[OTHER[side]])
        among = None if asked.among is None else np.unique(graph.find(asked.among, types[side]))
        k = min(asked.k, graph.counts[types[side]] if among is None else len(among))
        check_room(len(names) * k * BYTES_PER_ROW, "These predictions", "Lower k, or ask about fewer names at a time")
        queries, places = Queries.distinct(graph, side, given, np.full(len(given), relation))
        found, are_known = _answer(model, splits, queries, k, among, asked)
        askers, own = spread(np.searchsorted(found.query, places), np.searchsorted(found.query, places + 1))
        parts.append(found.take(own)._replace(query=rows[askers]))
        marks.append(are_known[own])
    found = Found.join(parts)
    found = found.take(order := np.argsort(found.query, kind="stable"))
    bare = pa.array([name if isinstance(name, str) else name[1] for name in names], graph.names.type)
    columns = {"query": bare.take(found.query), "name": graph.names.take(found.entity)}
    columns |= {**graph.displayed(found.entity), "score": found.score}
    return pa.table(columns | ({"known": np.concatenate(marks)[order]} if asked.marks_known else {}))


def _answer(
    model: StoredModel, splits: Splits, queries: Queries, k: int, among: np.ndarray | None, asked: Prediction
) -> tuple[Found, np.ndarray]:
    """Also whether each answer is known, if that was asked. A batch of queries reads each split once."""
    graph, parts, marks = model.graph, [], []
    marked = [split for split in graph.num_edges if asked.marks_known and split not in asked.exclude]
    for first, batch in queries.batches(graph, k, model.dim):
        excluded, known = (
            batch.answers(graph, chain.from_iterable(map(splits.blocks, own))) for own in (asked.exclude, marked)
        )
        found = likeliest(model, batch, k, union(excluded, batch.themselves(graph)), among)
        marks.append(locate(known, found.query * graph.num_entities + found.entity)[1])
        parts.append(found._replace(query=first + found.query))
    return Found.join(parts), np.concatenate(marks)
