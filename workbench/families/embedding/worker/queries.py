"""Queries about links."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.graphs.edges import Edges
from workbench.data.worker.graphs.named import open_graph
from workbench.families.embedding import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import best, finite, open_vectors


@calls.predict.implementation
def predict(model: ModelFiles, name: PlainName, relation: str | None, side: str, k: int, known: bool) -> pa.Table:
    named, opened = open_vectors(model)
    number = named.relation_number(relation)
    given = named.find([name], named.relation_types["head" if side == "tail" else "tail"][number])
    span, query = named.span(named.relation_types[side][number]), opened.as_queries(side, given, np.array([number]))
    candidates = (opened.as_candidates(side, block, number) for _, block in opened.blocks(span))
    scores = np.concatenate([opened.compare(query, block)[0] for block in candidates])
    around = _edges_at(named.all_edges(), side, int(given[0]))
    answers = around.take(around.relation == number).ends(side)[1]
    entities, table = best(named, span, scores, k, answers[:0] if known else answers)
    return table.append_column("known", pa.array(np.isin(entities, answers))) if known else table


@calls.relations_at.implementation
def relations_at(graph: Path, name: PlainName, side: str) -> pa.Table:
    """The relations that an entity could be asked about, those in which it has most edges first."""
    named = open_graph(graph)
    entity = named.find([name])
    around = _edges_at(named.all_edges(), side, int(entity[0]))
    counts = np.bincount(around.relation, minlength=len(named.relation_names))
    fitting = np.flatnonzero(named.relation_types["head" if side == "tail" else "tail"] == named.types_of(entity)[0])
    order = fitting[np.argsort(-counts[fitting], kind="stable")]
    return pa.table({"relation": pa.array(named.relation_names).take(order), "edges": counts[order]})


@calls.score.implementation
def score(model: ModelFiles, triples: list[calls.Triple], side: str) -> pa.Table:
    named, opened = open_vectors(model)
    relations = np.array([named.relation_number(relation) for _, relation, _ in triples], int)
    heads = named.find([head for head, _, _ in triples], named.relation_types["head"][relations])
    tails = named.find([tail for _, _, tail in triples], named.relation_types["tail"][relations])
    found = Edges.unweighted(heads, relations, tails)
    parts = [opened.scores(found.take(slice(start, start + 20_000)), side) for start in range(0, found.size, 20_000)]
    return pa.table({"score": finite(np.concatenate([np.zeros(0), *parts]))})


def _edges_at(blocks: Iterable[Edges], side: str, given: int) -> Edges:
    return Edges.join(block.take(block.ends(side)[0] == given) for block in blocks)
