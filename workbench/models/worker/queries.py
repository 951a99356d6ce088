"""Answers to queries about any graph, and about the vectors of any model. Each is a table."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.checksums import checked, stamps_in
from workbench.errors import WorkbenchError
from workbench.worker.graphs.named import Name, NamedGraph
from workbench.worker.room import check_room
from workbench.worker.vectors import StoredVectors, open_vectors, squares


def cached_graph(path: str) -> NamedGraph:
    return _open_graph(path, checked(NamedGraph(Path(path)).manifest_file).stat().st_mtime_ns)


def cached_model(graph: str, model: str) -> StoredVectors:
    return _open_model(graph, model, stamps_in(Path(model)))


# The time of writing is part of each key, since an export may be written again, and any file may be damaged.
@lru_cache(2)
def _open_graph(path: str, _written: int) -> NamedGraph:
    return NamedGraph(Path(path))


@lru_cache(2)
def _open_model(graph: str, model: str, _written: object) -> StoredVectors:
    return open_vectors(cached_graph(graph), Path(model))


@lru_cache(2)
def _squared_lengths(model: StoredVectors) -> np.ndarray:
    return np.concatenate([squares(block) for _, block in model.blocks(range(model.graph.num_entities))])


def edges(graph: str, split: str) -> pa.Table:
    named = cached_graph(graph)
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
    opened, named = cached_model(graph, model), cached_graph(graph)
    number = -1 if type_ is None else named.type_number(type_)
    if names is None:
        span = range(named.num_entities) if type_ is None else named.span(number)
        check_room(len(span) * opened.dim * 4, "These vectors", "Ask for some by name, or use model.export")
        entities = named.in_own_order(span)
        values = opened.vectors(span)[entities - span.start]
    else:
        entities = named.find(names, number)
        values = opened.vectors(entities)
    columns = {"name": named.names.take(entities)}
    if named.is_typed and type_ is None and names is None:
        columns["type"] = pa.array(named.type_names).take(named.types_of(entities))
    return pa.table({**columns, **{str(index): column for index, column in enumerate(values.T)}})


def neighbors(graph: str, model: str, name: Name, k: int, type_: str | None) -> pa.Table:
    opened, named = cached_model(graph, model), cached_graph(graph)
    entity = named.find([name])
    span = named.span(int(named.types_of(entity)[0]) if type_ is None else named.type_number(type_))
    query, lengths = opened.vectors(entity)[0], _squared_lengths(opened)[span.start : span.stop]
    scores = np.concatenate([block @ query for _, block in opened.blocks(span)])
    if opened.metric == "cosine":
        scores /= np.sqrt(lengths + 1e-30) * np.sqrt(query @ query + 1e-30)
    else:
        scores = -np.sqrt(np.maximum(lengths + query @ query - 2 * scores, 0))
    return best(named, span, scores, k, entity)[1]


def search(graph: str, text: str, k: int) -> pa.Table:
    """Entities whose name holds `text`: an exact match, then those that start with it, then by degree."""
    named = cached_graph(graph)
    found = np.flatnonzero(pc.match_substring(named.names, text, ignore_case=True).to_numpy(zero_copy_only=False))
    names = named.names.take(found)
    closeness = sum(
        test.to_numpy(zero_copy_only=False).astype(int)
        for test in (pc.equal(names, text), pc.starts_with(names, text, ignore_case=True))
    )
    best = found[np.lexsort((-named.degrees[found], -np.asarray(closeness)))[:k]]
    return pa.table({"name": named.names.take(best), "type": pa.array(named.type_names).take(named.types_of(best))})


def finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise WorkbenchError(
            "The model gives a score that is infinite or not a number. Train it again with a lower lr."
        )
    return scores


def best(
    graph: NamedGraph, span: range, scores: np.ndarray, k: int, left_out: np.ndarray
) -> tuple[np.ndarray, pa.Table]:
    left_out = np.unique(left_out[(left_out >= span.start) & (left_out < span.stop)]) - span.start
    finite(scores)[left_out] = -np.inf
    k = min(k, len(scores) - len(left_out))
    top = np.argpartition(scores, -k)[-k:] if k else np.zeros(0, int)
    top = top[np.lexsort((top, -scores[top]))]
    return span.start + top, pa.table({"name": graph.names.take(span.start + top), "score": scores[top]})
