"""Answer `model.query_vectors`: fold a relation's operator into the given entity's vector, for a vector index."""

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.evaluate.queries import OPPOSITE_SIDE, need_swapping
from workbench.families.embedding.worker.stored import REVERSIBLE, StoredModel, apply_operator, reverse, transposed
from workbench.graphs.worker.edges import groups_of
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import finite, open_vectors

MEASURES = {"dot": "dot product", "cos": "cosine", "l2": "Euclidean distance", "squared_l2": "Euclidean distance"}


@calls.query_vectors.implementation
def query_vectors(model: ModelFiles, names: list[PlainName], relation: str | None, side: str, exact: bool) -> Matrix:
    graph, stored = open_vectors(model)
    number = graph.relation_number(relation)
    if number in stored.untrained_relations:
        raise InputError(f"The relation {relation!r} has no training edge. Train on a graph that has some.")
    check_room(len(names) * stored.dim * 8, "These vectors", "Ask for fewer at a time")
    entities = np.zeros(len(names), np.int64)
    values = np.empty((len(names), stored.dim), np.float32)
    swaps = need_swapping(graph, np.full(len(names), number), {OPPOSITE_SIDE[side]: names})
    for is_swapped, rows in groups_of(swaps.astype(int)):
        asked = OPPOSITE_SIDE[side] if is_swapped else side
        _check_vectors_exist(stored, asked, number, exact)
        entities[rows] = graph.find([names[row] for row in rows], graph.relation_types[OPPOSITE_SIDE[asked]][number])
        values[rows] = finite(_folded(stored, asked, entities[rows], number))
    if len(untrained := np.intersect1d(entities, stored.untrained)):
        raise InputError(
            f"{graph.names[untrained[0]].as_py()!r} has no training edge, so its vector would be arbitrary. Leave it "
            "out, or place it with model.embed(edges). predict gives it the most popular answers."
        )
    return Matrix(values, pa.table({"name": graph.names.take(entities)}), list(range(stored.dim)))


def _folded(model: StoredModel, side: str, given: np.ndarray, relation: int) -> np.ndarray:
    """Return vectors that order the candidates' own vectors, under the model's comparator, as the scores do."""
    queries = np.array(model.as_queries(side, given, np.full(len(given), relation)))
    if model.settings.bias:
        queries[:, 0] = 1  # which adds each candidate's bias
    if not model.moves_candidates(side):
        return queries
    operator, theta = model.operators[relation], model.theta("head", relation)
    if model.settings.comparator == "dot":
        return transposed(operator, queries, theta)
    return apply_operator(operator, queries, reverse(operator, theta, model.dim))


def _check_vectors_exist(model: StoredModel, side: str, relation: int, exact: bool) -> None:
    """Raise InputError unless some vector gives the scores or, without `exact`, at least their order."""
    comparator, has_bias = model.settings.comparator, model.settings.bias
    operator = model.operators[relation] if model.moves_candidates(side) else "none"  # of the candidates
    measure = MEASURES[comparator]
    if comparator != "dot" and (has_bias or operator not in ("none", *REVERSIBLE[comparator])):
        change = "adds its bias to" if has_bias else f"passes through the operator {operator!r} before it gives"
        raise InputError(
            f"No vector finds this model's answers among vectors(), since each candidate {change} a {measure}. "
            'Use predict, or train with wb.Embedding(comparator="dot").'
        )
    if not exact:
        return
    if comparator != "dot":
        reason = f"they come from a {measure}, which depends on each candidate's length"
    elif has_bias:
        reason = "they include the given entity's bias, which multiplies nothing in a candidate"
    elif operator in ("translation", "affine"):
        reason = f"the operator {operator!r} adds a constant to all of them"
    else:
        return
    raise InputError(
        f"No vector has this model's scores as its dot products with vectors(): {reason}. Pass exact=False, and "
        f"search the index by {measure}: that gives the answers in the order of their scores."
    )
