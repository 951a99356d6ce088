"""Queries about the vectors of any model."""

from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.named import NamedData
from workbench.errors import WorkbenchError
from workbench.graphs.worker.named import open_data
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.vectors import StoredVectors, squares
from workbench.store.checksums import stamps_in

ANY_TYPE = -1  # in place of a type's number
MOST_COMPARED = 500  # entities of a type, to tell whether two models share a space
MOST_MOVED = 0.1  # of its length, by which a vector that two such models share may differ


def open_vectors(model: ModelFiles) -> tuple[Any, Any]:
    """Return a model's NamedData and its family's reader of vectors. Both are cached."""
    data = open_data(model.data)
    return data, _open_reader(model.reader, data, model.folder, stamps_in(model.folder))


@lru_cache(2)
def _open_reader(reader: str, data: NamedData, folder: Path, _stamps: object) -> StoredVectors:
    """Make the reader. `_stamps` has the files' sizes and times, so that the cache misses once a file changes."""
    return resolve_name(reader)(data, folder)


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


@calls.share_a_space.implementation
def share_a_space(model: ModelFiles, other: ModelFiles) -> bool:
    (data, stored), (other_data, other_stored) = open_vectors(model), open_vectors(other)
    for name in set(data.type_names) & set(other_data.type_names) if stored.dim == other_stored.dim else ():
        span = data.span(data.type_number(name))
        found = other_data.look_up(data.names[span.start : span.stop], other_data.type_number(name))
        shared = np.flatnonzero(found >= 0)[:MOST_COMPARED]
        own, theirs = stored.vectors(span.start + shared), other_stored.vectors(found[shared])
        if 2 * (squares(own - theirs) <= MOST_MOVED**2 * squares(own)).sum() > len(shared):
            return True
    return False


def finite(scores: np.ndarray) -> np.ndarray:
    """Return the scores, after checking that none is infinite or NaN."""
    if not np.isfinite(scores).all():
        raise WorkbenchError(
            "The model gives a score that is infinite or not a number. Train it again with a lower lr."
        )
    return scores
