"""The exact nearest neighbours of entities or of vectors, from one pass over the model's vectors."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.layout import ENTITY
from workbench.errors import InputError
from workbench.jobs.worker.server import check_room
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import finite, open_vectors
from workbench.models.worker.vectors import StoredVectors, squares

SCORES_AT_ONCE = 4_000_000
BYTES_PER_NEIGHBOR = 100  # in the answer
NO_ENTITY = -1


@calls.neighbors.implementation
def neighbors(model: ModelFiles, given: list[PlainName] | Path, k: int, type_: str | None) -> pa.Table:
    """Return the k nearest to each query, best first. A score is a cosine, or minus a distance."""
    data, stored = open_vectors(model)
    if isinstance(given, Path):
        vectors = np.load(given)
        stored.check_width(vectors.shape[1])
        own = np.full(len(vectors), NO_ENTITY)
        searches = [(np.arange(len(vectors)), stored.clustered)]
    else:
        own = data.find(given) if given else np.zeros(0, int)
        vectors = _trained_vectors(stored, own)
        types = data.types_of(own)
        searches = [(np.flatnonzero(types == number), data.span(number)) for number in range(len(data.type_names))]
    if type_ is not None:
        searches = [(np.arange(len(vectors)), data.span(data.type_number(type_)))]
    if stored.metric == "cosine":
        vectors = _directions(vectors, given)

    k = min(k, data.num_entities)
    check_room(len(vectors) * k * BYTES_PER_NEIGHBOR, "These neighbours", "Ask for fewer at a time")
    entities, scores = np.empty((len(vectors), k), int), np.empty((len(vectors), k), np.float32)
    for rows, candidates in searches:
        if len(rows):
            entities[rows], scores[rows] = _search(stored, vectors[rows], own[rows], candidates, k)

    is_found = scores > -np.inf
    found = entities[is_found]
    columns = {"query": np.nonzero(is_found)[0], ENTITY: found}
    if any(len(candidates) not in data.counts for _, candidates in searches):
        columns["type"] = data.type_column(found)
    return pa.table({**columns, "name": data.names.take(found), **data.displayed(found), "score": scores[is_found]})


def _trained_vectors(stored: StoredVectors, entities: np.ndarray) -> np.ndarray:
    untrained = entities[np.isin(entities, stored.untrained)]
    if len(untrained):
        raise InputError(
            f"{stored.graph.names[untrained[0]].as_py()!r} has no training edge, so its vector means nothing and it "
            "has no neighbours. Train on a graph that has some of its edges."
        )
    return finite(stored.vectors(entities))


def _directions(vectors: np.ndarray, given: list[PlainName] | Path) -> np.ndarray:
    """Scale the queries to length 1."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    if not lengths.all():
        row = int(lengths.argmin())
        which = f"in row {row}" if isinstance(given, Path) else f"of {given[row]!r}"
        raise InputError(f"The vector {which} is all zeros. It has no direction, and so no neighbours.")
    return (vectors / lengths[:, None]).astype(np.float32)


def _search(
    stored: StoredVectors, queries: np.ndarray, own: np.ndarray, candidates: range, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return [queries, k] entities and scores, by falling score. A place that no candidate fills has the score -inf.

    own: the entity that each query is, which is not its own neighbour.
    """
    best = np.full((len(queries), k), NO_ENTITY)
    best_scores = np.full((len(queries), k), -np.inf, np.float32)
    for start, block in stored.blocks(candidates):
        entities = candidates.start + start + np.arange(len(block))
        squared_lengths = squares(block)
        is_left_out = np.isin(entities, stored.untrained) | ((squared_lengths == 0) & (stored.metric == "cosine"))
        step = max(1, SCORES_AT_ONCE // (len(block) + k))
        for first in range(0, len(queries), step):
            rows = slice(first, first + step)
            scores = finite(_scores(queries[rows], block, squared_lengths, stored.metric))
            scores[is_left_out | (own[rows, None] == entities)] = -np.inf
            top = np.argpartition(scores, -min(k, len(block)), axis=1)[:, -k:]
            merged = np.hstack([best[rows], entities[top]])
            merged_scores = np.hstack([best_scores[rows], np.take_along_axis(scores, top, 1)])
            order = np.lexsort((merged, -merged_scores))[:, :k]  # by falling score, and ties by number
            best[rows] = np.take_along_axis(merged, order, 1)
            best_scores[rows] = np.take_along_axis(merged_scores, order, 1)
    return best, best_scores


def _scores(queries: np.ndarray, block: np.ndarray, squared_lengths: np.ndarray, metric: str) -> np.ndarray:
    if metric == "cosine":
        return (queries @ block.T / np.sqrt(squared_lengths + 1e-30)).clip(-1, 1)
    # In float32, this sum would put a vector at a visible distance from its own copy.
    queries, block = queries.astype(np.float64), block.astype(np.float64)
    return -np.sqrt(np.maximum(squares(block) + squares(queries)[:, None] - 2 * queries @ block.T, 0))
