"""Answers to queries about links. Each is a table."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pyarrow as pa

from workbench.worker.answers import best, cached_graph, cached_model, finite
from workbench.worker.embedding.stored import StoredModel
from workbench.worker.graphs.edges import Edges
from workbench.worker.graphs.named import Name


def predict(graph: str, model: str, name: Name, relation: str | None, side: str, k: int, known: bool) -> pa.Table:
    opened, named = cast(StoredModel, cached_model(graph, model)), cached_graph(graph)
    number = named.relation_number(relation)
    given = named.find([name], named.relation_types["head" if side == "tail" else "tail"][number])
    span, query = named.span(named.relation_types[side][number]), opened.as_queries(side, given, np.array([number]))
    scores = np.concatenate(
        [opened.compare(query, opened.as_candidates(side, b, number))[0] for _, b in opened.blocks(span)]
    )
    around = _edges_at(named.all_edges(), side, int(given[0]))
    answers = around.take(around.relation == number).ends(side)[1]
    entities, table = best(named, span, scores, k, answers[:0] if known else answers)
    return table.append_column("known", pa.array(np.isin(entities, answers))) if known else table


def relations_at(graph: str, name: Name, side: str) -> pa.Table:
    """The relations that an entity could be asked about, those in which it has most edges first."""
    named = cached_graph(graph)
    entity = named.find([name])
    counts = np.bincount(
        _edges_at(named.all_edges(), side, int(entity[0])).relation, minlength=len(named.relation_names)
    )
    fitting = np.flatnonzero(named.relation_types["head" if side == "tail" else "tail"] == named.types_of(entity)[0])
    order = fitting[np.argsort(-counts[fitting], kind="stable")]
    return pa.table({"relation": pa.array(named.relation_names).take(order), "edges": counts[order]})


def score(graph: str, model: str, triples: list[list[Any]], side: str) -> pa.Table:
    opened, named = cast(StoredModel, cached_model(graph, model)), cached_graph(graph)
    relations = np.array([named.relation_number(relation) for _, relation, _ in triples], int)
    heads, tails = (
        named.find([t[i] for t in triples], named.relation_types[end][relations])
        for i, end in ((0, "head"), (2, "tail"))
    )
    found = Edges.unweighted(heads, relations, tails)
    parts = [opened.scores(found.take(slice(start, start + 20_000)), side) for start in range(0, found.size, 20_000)]
    return pa.table({"score": finite(np.concatenate([np.zeros(0), *parts]))})


def _edges_at(blocks: Iterable[Edges], side: str, given: int) -> Edges:
    return Edges.join(block.take(block.ends(side)[0] == given) for block in blocks)
