"""Answers to queries about graphs and models. Each is a table."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.embedding.settings import MANIFEST
from workbench.errors import WorkbenchError
from workbench.worker.embedding.stored import StoredModel, squares
from workbench.worker.graphs.edges import Edges
from workbench.worker.graphs.named import Name, NamedGraph
from workbench.worker.room import check_room


class OpenModel(StoredModel):
    graph: NamedGraph

    @cached_property
    def squared_lengths(self) -> np.ndarray:
        return np.concatenate([squares(block) for _, block in self.blocks(range(self.graph.num_entities))])


def _graph(path: str) -> NamedGraph:
    return _cached_graph(path, NamedGraph(Path(path)).manifest_file.stat().st_mtime_ns)


def _model(graph: str, model: str) -> OpenModel:
    return _cached_model(graph, model, (Path(model) / MANIFEST).stat().st_mtime_ns)


# The time of writing is part of each key, since an export may be removed and written again.
@lru_cache(2)
def _cached_graph(path: str, _written: int) -> NamedGraph:
    return NamedGraph(Path(path))


@lru_cache(2)
def _cached_model(graph: str, model: str, _written: int) -> OpenModel:
    return OpenModel(_graph(graph), Path(model))


def edges(graph: str, split: str) -> pa.Table:
    named = _graph(graph)
    file = named.edge_file(split)
    name_bytes = 2 * named.names.nbytes / len(named.names) + max(map(len, named.relation_names)) / 2
    check_room(file.size * (name_bytes + 16), "These edges", "Export the graph instead")
    found = file.read(0, file.size)
    columns = {
        "head": named.names.take(found.head),
        "relation": pa.array(named.relation_names, pa.large_string()).take(found.relation),
        "tail": named.names.take(found.tail),
    }
    if named.manifest["weighted"]:
        columns["weight"] = found.weight
    for end in ("head", "tail") if named.is_typed else ():
        columns[f"{end}_type"] = pa.array(named.type_names).take(named.relation_types[end][found.relation])
    return pa.table(columns)


def vectors(graph: str, model: str, names: list[Name] | None, type_: str | None) -> pa.Table:
    opened = _model(graph, model)
    named, number = opened.graph, -1 if type_ is None else opened.graph.type_number(type_)
    if names is None:
        span = range(named.num_entities) if type_ is None else named.span(number)
        check_room(len(span) * opened.settings.dim * 4, "These vectors", "Ask for some by name, or use model.export")
        order = np.argsort(named.column("position").to_numpy()[span.start : span.stop])
        entities, values = span.start + order, opened.vectors(span)[order]
    else:
        entities = named.find(names, number)
        values = opened.vectors(entities)
    columns = {"name": named.names.take(entities)}
    if named.is_typed and type_ is None and names is None:
        columns["type"] = pa.array(named.type_names).take(named.types_of(entities))
    return pa.table({**columns, **{str(index): column for index, column in enumerate(values.T)}})


def neighbors(graph: str, model: str, name: Name, k: int, type_: str | None) -> pa.Table:
    opened = _model(graph, model)
    entity = opened.graph.find([name])
    span = opened.graph.span(
        int(opened.graph.types_of(entity)[0]) if type_ is None else opened.graph.type_number(type_)
    )
    query, lengths = opened.vectors(entity)[0], opened.squared_lengths[span.start : span.stop]
    scores = np.concatenate([block @ query for _, block in opened.blocks(span)])
    if opened.metric == "cosine":
        scores /= np.sqrt(lengths + 1e-30) * np.sqrt(query @ query + 1e-30)
    else:
        scores = -np.sqrt(np.maximum(lengths + query @ query - 2 * scores, 0))
    return _best(opened.graph, span, scores, k, entity)[1]


def predict(graph: str, model: str, name: Name, relation: str | None, side: str, k: int, known: bool) -> pa.Table:
    opened = _model(graph, model)
    named, number = opened.graph, opened.graph.relation_number(relation)
    given = named.find([name], named.relation_types["head" if side == "tail" else "tail"][number])
    span, query = named.span(named.relation_types[side][number]), opened.as_queries(side, given, np.array([number]))
    scores = np.concatenate(
        [opened.compare(query, opened.as_candidates(side, b, number))[0] for _, b in opened.blocks(span)]
    )
    around = _edges_at(named.all_edges(), side, int(given[0]))
    answers = around.take(around.relation == number).ends(side)[1]
    entities, table = _best(named, span, scores, k, answers[:0] if known else answers)
    return table.append_column("known", pa.array(np.isin(entities, answers))) if known else table


def relations_at(graph: str, name: Name, side: str) -> pa.Table:
    """The relations that an entity could be asked about, those in which it has most edges first."""
    named = _graph(graph)
    entity = named.find([name])
    counts = np.bincount(
        _edges_at(named.all_edges(), side, int(entity[0])).relation, minlength=len(named.relation_names)
    )
    fitting = np.flatnonzero(named.relation_types["head" if side == "tail" else "tail"] == named.types_of(entity)[0])
    order = fitting[np.argsort(-counts[fitting], kind="stable")]
    return pa.table({"relation": pa.array(named.relation_names).take(order), "edges": counts[order]})


def search(graph: str, text: str, k: int) -> pa.Table:
    """Entities whose name holds `text`: an exact match, then those that start with it, then by degree."""
    named = _graph(graph)
    found = np.flatnonzero(pc.match_substring(named.names, text, ignore_case=True).to_numpy(zero_copy_only=False))
    names = named.names.take(found)
    closeness = sum(
        test.to_numpy(zero_copy_only=False).astype(int)
        for test in (pc.equal(names, text), pc.starts_with(names, text, ignore_case=True))
    )
    best = found[np.lexsort((-named.degrees[found], -np.asarray(closeness)))[:k]]
    return pa.table({"name": named.names.take(best), "type": pa.array(named.type_names).take(named.types_of(best))})


def score(graph: str, model: str, triples: list[list[Any]], side: str) -> pa.Table:
    opened = _model(graph, model)
    named = opened.graph
    relations = np.array([named.relation_number(relation) for _, relation, _ in triples], int)
    heads, tails = (
        named.find([t[i] for t in triples], named.relation_types[end][relations])
        for i, end in ((0, "head"), (2, "tail"))
    )
    found = Edges.unweighted(heads, relations, tails)
    parts = [opened.scores(found.take(slice(start, start + 20_000)), side) for start in range(0, found.size, 20_000)]
    return pa.table({"score": _finite(np.concatenate([np.zeros(0), *parts]))})


def _edges_at(blocks: Iterable[Edges], side: str, given: int) -> Edges:
    return Edges.join(block.take(block.ends(side)[0] == given) for block in blocks)


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise WorkbenchError(
            "The model gives a score that is infinite or not a number. Train it again with a lower lr."
        )
    return scores


def _best(
    graph: NamedGraph, span: range, scores: np.ndarray, k: int, left_out: np.ndarray
) -> tuple[np.ndarray, pa.Table]:
    left_out = np.unique(left_out[(left_out >= span.start) & (left_out < span.stop)]) - span.start
    _finite(scores)[left_out] = -np.inf
    k = min(k, len(scores) - len(left_out))
    top = np.argpartition(scores, -k)[-k:] if k else np.zeros(0, int)
    top = top[np.lexsort((top, -scores[top]))]
    return span.start + top, pa.table({"name": graph.names.take(span.start + top), "score": scores[top]})
