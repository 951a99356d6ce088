"""Queries about given links, and about relations."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.data.worker.named import NONE
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.stored import StoredModel, unit_moduli
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph, open_graph
from workbench.jobs.calls import Matrix
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import finite, open_vectors

OTHER = {"head": "tail", "tail": "head"}


@calls.relations_at.implementation
def relations_at(graph: Path, name: PlainName, side: str) -> pa.Table:
    """The relations that an entity could be asked about, those in which it has most edges first."""
    named = open_graph(graph)
    entity = named.find([name])
    counts = np.full(len(named.relation_names), -1)
    for own in [side] if named.directed else OTHER:
        fits = named.relation_types[OTHER[own]] == named.types_of(entity)[0]
        counts[fits] = np.bincount(_edges_at(named, own, int(entity[0])).relation, minlength=len(counts))[fits]
    fitting = np.flatnonzero(counts >= 0)
    order = fitting[np.argsort(-counts[fitting], kind="stable")]
    return pa.table({"relation": pa.array(named.relation_names).take(order), "edges": counts[order]})


@calls.relations.implementation
def relations(model: ModelFiles, side: str) -> Matrix:
    named, opened = open_vectors(model)
    names, side = named.relation_names, side if opened.settings.dynamic else "head"
    width = opened.settings.parameter_width(names)
    size = len(names) * width * 8 + sum(map(len, names))  # the kernel copies the floats
    check_room(size, "These parameters", 'Map the file model.file("relations.npy") with numpy.load')
    values = np.full((len(names), width), np.nan, np.float32)
    for number, operator in enumerate(opened.operators):
        theta = opened.theta(side, number)
        values[number, : len(theta)] = unit_moduli(theta) if operator == "rotation" else theta
    return Matrix(values, names, list(map(str, range(width))))


@calls.score.implementation
def score(model: ModelFiles, triples: list[calls.Triple], side: str, allows_unknown: bool) -> pa.Table:
    named, opened = open_vectors(model)
    scores, places = np.full(len(triples), np.nan), np.arange(len(triples))
    if allows_unknown:
        places = _known_places(named, triples)
    try:
        found, turned = _edges_of(named, [triples[place] for place in places.tolist()])
    except InputError as error:
        if str(error).startswith("There is no ") and not allows_unknown:
            raise InputError(f'{error} To score such edges as NaN, pass unknown="nan".') from None
        raise
    is_trained = ~np.isin(found.relation, opened.untrained_relations)
    is_trained &= ~np.isin(found.head, opened.untrained) & ~np.isin(found.tail, opened.untrained)
    if not allows_unknown and not is_trained.all():
        raise _untrained_error(opened, found.take(~is_trained))
    for own, are_these in ((side, ~turned), (OTHER[side], turned)):
        rows = np.flatnonzero(are_these & is_trained)
        for part in (rows[start : start + 20_000] for start in range(0, len(rows), 20_000)):
            scores[places[part]] = finite(opened.scores(found.take(part), own))
    return pa.table({"score": scores})


def _untrained_error(model: StoredModel, edges: Edges) -> InputError:
    graph, entities = model.graph, np.intersect1d([edges.head[0], edges.tail[0]], model.untrained)
    name = graph.names[entities[0]].as_py() if len(entities) else graph.relation_names[edges.relation[0]]
    return InputError(
        f"{name!r} has no training edge, so its scores would be arbitrary. "
        'To score such edges as NaN, pass unknown="nan".'
    )


def _edges_of(graph: NamedGraph, triples: list[calls.Triple]) -> tuple[Edges, np.ndarray]:
    """Also which of them had their ends exchanged."""
    numbers, turned, ends = _demands(graph, triples)
    heads, tails = (graph.find(names, types) for names, types in ends)
    return Edges.unweighted(np.where(turned, tails, heads), numbers, np.where(turned, heads, tails)), turned


def _known_places(graph: NamedGraph, triples: list[calls.Triple]) -> np.ndarray:
    """Of the triples that name nothing unknown. A name that could mean several entities is not unknown."""
    relations, types = {None, *graph.relation_names}, set(graph.type_names)
    places = [
        place
        for place, (head, relation, tail) in enumerate(triples)
        if relation in relations and all(isinstance(name, str) or name[0] in types for name in (head, tail))
    ]
    heads, tails = (graph.match(*end) for end in _demands(graph, [triples[place] for place in places])[2])
    return np.array(places, int)[(heads != NONE) & (tails != NONE)]


def _demands(
    graph: NamedGraph, triples: list[calls.Triple]
) -> tuple[np.ndarray, np.ndarray, list[tuple[list[PlainName], np.ndarray]]]:
    """The relations' numbers, which triples are turned, and each end's names with the types that they must have."""
    numbers = np.array([graph.relation_number(relation) for _, relation, _ in triples], int)
    ends = {"head": [head for head, _, _ in triples], "tail": [tail for _, _, tail in triples]}
    turned, types = are_turned(graph, numbers, ends), graph.relation_types
    demanded = {end: np.where(turned, types[OTHER[end]][numbers], types[end][numbers]) for end in ends}
    return numbers, turned, [(names, demanded[end]) for end, names in ends.items()]


def are_turned(graph: NamedGraph, relations: np.ndarray, ends: Mapping[str, list[PlainName]]) -> np.ndarray:
    """Which questions about an undirected relation between two types fit it only with their ends exchanged."""
    if graph.directed or graph.is_mirrored[relations].all():
        return np.zeros(len(relations), bool)
    types = {end: own[relations] for end, own in graph.relation_types.items()}
    as_given = sum(graph.match(names, types[end]) != NONE for end, names in ends.items())
    exchanged = sum(graph.match(names, types[OTHER[end]]) != NONE for end, names in ends.items())
    return np.greater(exchanged, as_given)


def _edges_at(graph: NamedGraph, side: str, given: int) -> Edges:
    return Edges.join(block.take(block.ends(side)[0] == given) for block in graph.both_ways(graph.all_edges()))
