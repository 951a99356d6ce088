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

ANY_TYPE = -1  # in place of a type's number


def open_vectors(model: ModelFiles) -> tuple[Any, Any]:
    """Return a model's NamedData and its family's reader of vectors. Both are cached."""
    data = open_data(model.data)
    return data, _open_reader(model.reader, data, model.folder, stamps_in(model.folder))


@lru_cache(2)
def _open_reader(reader: str, data: NamedData, folder: Path, _stamps: object) -> StoredVectors:
    """Make the reader. `_stamps` has the files' sizes and times, so that the cache misses once a file changes."""
    return resolve_name(reader)(data, folder)


@lru_cache(2)
def _squared_lengths(stored: StoredVectors) -> np.ndarray:
    return np.concatenate([squares(block) for _, block in stored.blocks(range(stored.graph.num_entities))])


@calls.vectors.implementation
def vectors(model: ModelFiles, names: list[PlainName] | None, type_: str | None) -> Matrix:
    """Return the vectors of the named entities; or else all, or all of one type, in the order of the user's data."""
    data, stored = open_vectors(model)
    type_number = ANY_TYPE if type_ is None else data.type_number(type_)
    if names is None:
        span = range(data.num_entities) if type_ is None else data.span(type_number)
        check_room(len(span) * stored.dim * 4, "These vectors", "Ask for some by name, or use model.export")
        entities = data.in_source_order(span)
        values = stored.vectors(span)[entities - span.start]
    else:
        check_room(len(names) * stored.dim * 4, "These vectors", "Ask for fewer at a time, or use model.export")
        entities = data.find(names, type_number)
        values = stored.vectors(entities)
    index = {}
    if data.is_typed and type_ is None and names is None:
        index["type"] = data.type_column(entities)
    index["name"] = data.names.take(entities)
    return Matrix(values, pa.table(index), list(range(stored.dim)))


@calls.neighbors.implementation
def neighbors(model: ModelFiles, name: PlainName, k: int, type_: str | None) -> pa.Table:
    """Return an entity's k nearest of one type, by default its own. A score is a cosine, or minus a distance."""
    data, stored = open_vectors(model)
    entity = data.find([name])
    if entity[0] in stored.untrained:
        raise InputError(
            f"{data.names[entity[0]].as_py()!r} has no training edge, so its vector means nothing and it has no "
            "neighbours. Train on a graph that has some of its edges."
        )
    type_number = int(data.types_of(entity)[0]) if type_ is None else data.type_number(type_)
    candidates = data.span(type_number)
    query = stored.vectors(entity)[0]
    squared_lengths = _squared_lengths(stored)[candidates.start : candidates.stop]
    scores = np.concatenate([block @ query for _, block in stored.blocks(candidates)])
    left_out = np.append(entity, stored.untrained)
    if stored.metric == "cosine":
        if not query.any():
            raise InputError(f"The vector of {name!r} is all zeros. It has no direction, and so no neighbours.")
        scores /= np.sqrt(squared_lengths + 1e-30) * np.sqrt(query @ query + 1e-30)
        left_out = np.append(left_out, candidates.start + np.flatnonzero(squared_lengths == 0))
    else:
        scores = -np.sqrt(np.maximum(squared_lengths + query @ query - 2 * scores, 0))
    return _top_k(data, candidates, finite(scores), k, left_out)


def finite(scores: np.ndarray) -> np.ndarray:
    """Return the scores, after checking that none is infinite or NaN."""
    if not np.isfinite(scores).all():
        raise WorkbenchError(
            "The model gives a score that is infinite or not a number. Train it again with a lower lr."
        )
    return scores


def _top_k(data: NamedData, candidates: range, scores: np.ndarray, k: int, left_out: np.ndarray) -> pa.Table:
    """Return a table of the k best candidates that are not left out. `scores` is overwritten."""
    is_candidate = (left_out >= candidates.start) & (left_out < candidates.stop)
    excluded = np.unique(left_out[is_candidate]) - candidates.start
    scores[excluded] = -np.inf
    k = min(k, len(scores) - len(excluded))
    top = np.argpartition(scores, -k)[-k:] if k else np.zeros(0, int)
    top = top[np.lexsort((top, -scores[top]))]  # by falling score, and ties by number
    entities = candidates.start + top
    return pa.table({"name": data.names.take(entities), **data.displayed(entities), "score": scores[top]})
