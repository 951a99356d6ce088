"""Answer the kernel's queries for the scores of given edges, and about relations."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.named import NO_ENTITY
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.stored import StoredModel, unit_moduli
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph, open_graph
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import finite, open_vectors

OPPOSITE_SIDE = {"head": "tail", "tail": "head"}
EDGES_SCORED_AT_ONCE = 20_000


@calls.relations_at.implementation
def relations_at(graph: Path, name: PlainName, side: str) -> pa.Table:
    """List the relations in which this side can be predicted for an entity, starting where it has the most edges."""
    named = open_graph(graph)
    entity = named.find([name])
    entity_type = named.types_of(entity)[0]
    edge_counts = np.full(len(named.relation_names), -1)  # -1 stays where the entity's type does not fit
    asked_sides = [side] if named.directed else ["head", "tail"]
    for asked_side in asked_sides:
        type_fits = named.relation_types[OPPOSITE_SIDE[asked_side]] == entity_type
        edges = _edges_from(named, int(entity[0]), asked_side)
        edge_counts[type_fits] = np.bincount(edges.relation, minlength=len(edge_counts))[type_fits]
    fitting = np.flatnonzero(edge_counts >= 0)
    order = fitting[np.argsort(-edge_counts[fitting], kind="stable")]
    return pa.table({"relation": pa.array(named.relation_names).take(order), "edges": edge_counts[order]})


def _edges_from(graph: NamedGraph, entity: int, asked_side: str) -> Edges:
    """Return the edges of all splits whose head is the entity if `asked_side` is "tail", or else whose tail is."""
    parts = []
    for block in graph.both_ways(graph.all_edges()):
        given, _ = block.ends(asked_side)
        parts.append(block.take(given == entity))
    return Edges.join(parts)


@calls.relations.implementation
def relations(model: ModelFiles, side: str) -> Matrix:
    """Return a row with the parameters of each relation's operator, padded with NaN."""
    graph, stored = open_vectors(model)
    if not stored.settings.dynamic:
        side = "head"  # a static relation has only one operator, which is stored there
    names = graph.relation_names
    width = stored.settings.parameter_width(names)
    size = len(names) * width * 8 + sum(map(len, names))  # 4 bytes a value, twice, since the kernel copies them
    check_room(size, "These parameters", 'Map the file model.file("relations.npy") with numpy.load')
    values = np.full((len(names), width), np.nan, np.float32)
    for relation, operator in enumerate(stored.operators):
        parameters = stored.theta(side, relation)
        values[relation, : len(parameters)] = unit_moduli(parameters) if operator == "rotation" else parameters
    return Matrix(values, names, list(map(str, range(width))))


@calls.score.implementation
def score(model: ModelFiles, triples: list[calls.Triple], side: str, allows_unknown: bool) -> pa.Table:
    """Score each triple. One that names something unknown or untrained gets NaN if that is allowed, or is an error."""
    graph, stored = open_vectors(model)
    rows = _rows_with_known_names(graph, triples) if allows_unknown else np.arange(len(triples))
    try:
        edges, is_swapped = _find_edges(graph, [triples[row] for row in rows.tolist()])
    except InputError as error:
        if len(_rows_with_known_names(graph, triples)) < len(rows):
            raise InputError(f'{error} To score such edges as NaN, pass unknown="nan".') from None
        raise

    is_trained = _are_trained(stored, edges)
    if not allows_unknown and not is_trained.all():
        problem = _explain_untrained(stored, edges.take(~is_trained))
        raise InputError(f'{problem} To score such edges as NaN, pass unknown="nan".')

    scores = np.full(len(triples), np.nan)
    for scored_side, is_selected in ((side, ~is_swapped), (OPPOSITE_SIDE[side], is_swapped)):
        selected = np.flatnonzero(is_selected & is_trained)
        for start in range(0, len(selected), EDGES_SCORED_AT_ONCE):
            batch = selected[start : start + EDGES_SCORED_AT_ONCE]
            scores[rows[batch]] = finite(stored.scores(edges.take(batch), scored_side))
    return pa.table({"score": scores})


def find_trained_edge(model: StoredModel, triple: calls.Triple) -> tuple[Edges, bool]:
    """Number an edge, and say whether its head and tail were swapped. Raise InputError if it cannot be scored."""
    edge, is_swapped = _find_edges(model.graph, [triple])
    if not _are_trained(model, edge)[0]:
        raise InputError(_explain_untrained(model, edge))
    return edge, bool(is_swapped[0])


def _are_trained(model: StoredModel, edges: Edges) -> np.ndarray:
    is_trained = ~np.isin(edges.relation, model.untrained_relations)
    return is_trained & ~np.isin(edges.head, model.untrained) & ~np.isin(edges.tail, model.untrained)


def _explain_untrained(model: StoredModel, edges: Edges) -> str:
    """Name the untrained entity or relation of the first edge."""
    graph = model.graph
    entities = np.intersect1d([edges.head[0], edges.tail[0]], model.untrained)
    name = graph.names[entities[0]].as_py() if len(entities) else graph.relation_names[edges.relation[0]]
    return f"{name!r} has no training edge, so its scores would be arbitrary."


class _TypedTriples(NamedTuple):
    """Triples as the user wrote them, with the entity type in which each name is to be looked up."""

    relations: np.ndarray
    is_swapped: np.ndarray  # whether the first name is the tail of the stored edge
    first_names: list[PlainName]
    first_types: np.ndarray
    last_names: list[PlainName]
    last_types: np.ndarray


def _with_types(graph: NamedGraph, triples: list[calls.Triple]) -> _TypedTriples:
    relations = np.array([graph.relation_number(relation) for _, relation, _ in triples], int)
    first_names = [first for first, _, _ in triples]
    last_names = [last for _, _, last in triples]
    is_swapped = need_swapping(graph, relations, {"head": first_names, "tail": last_names})
    head_types = graph.relation_types["head"][relations]
    tail_types = graph.relation_types["tail"][relations]
    first_types = np.where(is_swapped, tail_types, head_types)
    last_types = np.where(is_swapped, head_types, tail_types)
    return _TypedTriples(relations, is_swapped, first_names, first_types, last_names, last_types)


def _find_edges(graph: NamedGraph, triples: list[calls.Triple]) -> tuple[Edges, np.ndarray]:
    """Turn named triples into numbered edges. Also return which of them had their head and tail swapped."""
    typed = _with_types(graph, triples)
    firsts = graph.find(typed.first_names, typed.first_types)
    lasts = graph.find(typed.last_names, typed.last_types)
    heads = np.where(typed.is_swapped, lasts, firsts)
    tails = np.where(typed.is_swapped, firsts, lasts)
    return Edges.unweighted(heads, typed.relations, tails), typed.is_swapped


def _rows_with_known_names(graph: NamedGraph, triples: list[calls.Triple]) -> np.ndarray:
    """Return the indices of the triples that name nothing unknown. An ambiguous name does not count as unknown."""
    known_relations = {None, *graph.relation_names}
    known_types = set(graph.type_names)

    def has_no_unknown_type(name: PlainName) -> bool:
        return isinstance(name, str) or name[0] in known_types

    rows = [
        row
        for row, (head, relation, tail) in enumerate(triples)
        if relation in known_relations and has_no_unknown_type(head) and has_no_unknown_type(tail)
    ]
    typed = _with_types(graph, [triples[row] for row in rows])
    firsts = graph.match(typed.first_names, typed.first_types)
    lasts = graph.match(typed.last_names, typed.last_types)
    return np.array(rows, int)[(firsts != NO_ENTITY) & (lasts != NO_ENTITY)]


def need_swapping(graph: NamedGraph, relations: np.ndarray, names_by_side: Mapping[str, list[PlainName]]) -> np.ndarray:
    """Return which queries fit their relation's types better with head and tail swapped.

    That happens only in an undirected relation between two types, where the user may name either entity first.
    names_by_side: for "head", "tail" or both, the name that each query has there.
    """
    if graph.directed or graph.is_mirrored[relations].all():
        return np.zeros(len(relations), bool)
    matches_as_given = np.zeros(len(relations), int)
    matches_if_swapped = np.zeros(len(relations), int)
    for side, names in names_by_side.items():
        matches_as_given += graph.match(names, graph.relation_types[side][relations]) != NO_ENTITY
        matches_if_swapped += graph.match(names, graph.relation_types[OPPOSITE_SIDE[side]][relations]) != NO_ENTITY
    return matches_if_swapped > matches_as_given
