"""Queries about the vectors of any model."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.named import NamedData
from workbench.errors import InputError, WorkbenchError
from workbench.graphs.worker.named import open_data
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.vectors import StoredVectors, squares
from workbench.store.checksums import stamps_in


def open_vectors(model: ModelFiles) -> tuple[Any, Any]:
    """Its NamedData and its family's reader. The cache notices any file that is written again, or damaged."""
    return (data := open_data(model.data)), _open(model.reader, data, model.folder, stamps_in(model.folder))


@lru_cache(2)
def _open(reader: str, data: NamedData, folder: Path, _written: object) -> StoredVectors:
    return resolve_name(reader)(data, folder)


@lru_cache(2)
def _squared_lengths(model: StoredVectors) -> np.ndarray:
    return np.concatenate([squares(block) for _, block in model.blocks(range(model.graph.num_entities))])


@calls.vectors.implementation
def vectors(model: ModelFiles, names: list[PlainName] | None, type_: str | None) -> Matrix:
    named, opened = open_vectors(model)
    number = -1 if type_ is None else named.type_number(type_)
    if names is None:
        span = range(named.num_entities) if type_ is None else named.span(number)
        check_room(len(span) * opened.dim * 4, "These vectors", "Ask for some by name, or use model.export")
        entities = named.in_own_order(span)
        values = opened.vectors(span)[entities - span.start]
    else:
        check_room(len(names) * opened.dim * 4, "These vectors", "Ask for fewer at a time, or use model.export")
        entities = named.find(names, number)
        values = opened.vectors(entities)
    types = {"type": named.type_column(entities)} if named.is_typed and type_ is None and names is None else {}
    return Matrix(values, pa.table({**types, "name": named.names.take(entities)}), list(range(opened.dim)))


@calls.neighbors.implementation
def neighbors(model: ModelFiles, name: PlainName, k: int, type_: str | None) -> pa.Table:
    named, opened = open_vectors(model)
    entity = named.find([name])
    if entity[0] in opened.untrained:
        raise InputError(
            f"{named.names[entity[0]].as_py()!r} has no training edge, so its vector means nothing and it has no "
            "neighbours. Train on a graph that has some of its edges."
        )
    span = named.span(int(named.types_of(entity)[0]) if type_ is None else named.type_number(type_))
    query, lengths = opened.vectors(entity)[0], _squared_lengths(opened)[span.start : span.stop]
    scores = np.concatenate([block @ query for _, block in opened.blocks(span)])
    left_out = np.append(entity, opened.untrained)
    if opened.metric == "cosine":
        if not query.any():
            raise InputError(f"The vector of {name!r} is all zeros. It has no direction, and so no neighbours.")
        scores /= np.sqrt(lengths + 1e-30) * np.sqrt(query @ query + 1e-30)
        left_out = np.append(left_out, span.start + np.flatnonzero(lengths == 0))
    else:
        scores = -np.sqrt(np.maximum(lengths + query @ query - 2 * scores, 0))
    return best(named, span, scores, k, left_out)[1]


def finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise WorkbenchError(
            "The model gives a score that is infinite or not a number. Train it again with a lower lr."
        )
    return scores


def best(
    graph: NamedData, span: range, scores: np.ndarray, k: int, left_out: np.ndarray
) -> tuple[np.ndarray, pa.Table]:
    left_out = np.unique(left_out[(left_out >= span.start) & (left_out < span.stop)]) - span.start
    finite(scores)[left_out] = -np.inf
    k = min(k, len(scores) - len(left_out))
    top = np.argpartition(scores, -k)[-k:] if k else np.zeros(0, int)
    top = top[np.lexsort((top, -scores[top]))]
    entities = span.start + top
    return entities, pa.table({"name": graph.names.take(entities), **graph.displayed(entities), "score": scores[top]})
