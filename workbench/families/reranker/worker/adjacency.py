"""The training edges, arranged for following them from any entity.

A label is a relation with a direction: `2 * relation` leads from heads to tails, and `2 * relation + 1` leads back.
An undirected relation within one type has only the first. A group is the edges that leave one entity with one label.
A query, such as (head, relation, ?), is an entity and a label, so its known answers are a group too.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.evaluate.sorted_arrays import expand_ranges
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.store import StoredGraph
from workbench.jit.portable_numba import announce, numba

COMPILED_MODULES = ("adjacency", "paths", "rules", "nearest", "evidence")
announce("the reranker", 9, *(f"{__package__}.{module}" for module in COMPILED_MODULES))
compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
# For a function that makes no array. Counting references to its arguments' arrays would cost more than its own work.
helper = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)

NONE = -1  # in place of the number of a group, a rule or an entity


class Adjacency(NamedTuple):
    first_group: np.ndarray  # by entity. Its groups, sorted by label, end where those of the next entity begin
    label: np.ndarray  # by group
    first_edge: np.ndarray  # by group, likewise. Its edges are sorted by neighbour, which is a random order
    neighbor: np.ndarray  # by edge
    way_back: np.ndarray  # by edge: the neighbour's group that has the same edge in the other direction
    inverse: np.ndarray  # by label: the one that leads back


def labels_of(graph: StoredGraph, side: str, relations: np.ndarray) -> np.ndarray:
    """Return the labels of the queries that ask for this side of these relations."""
    leads_back = (side == "head") & ~graph.is_mirrored[relations]
    return 2 * relations.astype(np.int64) + leads_back


def arrange(graph: StoredGraph, blocks: Iterable[Edges]) -> Adjacency:
    """Arrange edges of the graph. One that is listed twice counts once, and one of weight 0 not at all."""
    relations = np.arange(len(graph.relation_names))
    inverse = np.column_stack([labels_of(graph, "head", relations), 2 * relations]).ravel()
    parts = []
    for edges in map(Edges.without_zero_weights, blocks):
        for side in ("tail", "head"):
            given, answers = edges.ends(side)
            queries = given.astype(np.int64) * len(inverse) + labels_of(graph, side, edges.relation)
            parts.append(queries * graph.num_entities + answers)
    keys = np.concatenate(parts)
    parts.clear()
    keys.sort()
    first_group = np.zeros(graph.num_entities + 1, np.int32)
    label, first_edge, neighbor = (np.empty(len(keys) + 1, np.int32) for _ in range(3))
    groups = _unpack(keys, len(inverse), first_group, label, first_edge, neighbor)
    del keys
    neighbor = neighbor[: first_edge[groups]]
    first_group = np.cumsum(first_group, dtype=np.int32)
    arranged = Adjacency(first_group, label[:groups], first_edge[: groups + 1], neighbor, neighbor.copy(), inverse)
    _find_ways_back(arranged)
    return arranged


@helper
def _unpack(
    keys: np.ndarray, labels: int, counts: np.ndarray, label: np.ndarray, first_edge: np.ndarray, neighbor: np.ndarray
) -> int:
    """Fill the arrays from sorted keys, and return the number of groups. Entity i has `counts[i + 1]` of them."""
    entities = len(counts) - 1
    groups = edges = 0
    for index in range(len(keys)):
        if index and keys[index] == keys[index - 1]:
            continue
        query = keys[index] // entities
        if not index or query != keys[index - 1] // entities:
            counts[query // labels + 1] += 1
            label[groups], first_edge[groups] = query % labels, edges
            groups += 1
        neighbor[edges] = keys[index] % entities
        edges += 1
    first_edge[groups] = edges
    return groups


@helper
def _find_ways_back(graph: Adjacency) -> None:
    for group in range(len(graph.label)):
        for edge in range(graph.first_edge[group], graph.first_edge[group + 1]):
            graph.way_back[edge] = find_group(graph, graph.neighbor[edge], graph.inverse[graph.label[group]])


@helper
def first_not_below(ascending: np.ndarray, start: int, stop: int, value: int) -> int:
    """Return the index at which a value belongs in a sorted part of an array."""
    while start < stop:
        middle = (start + stop) >> 1
        if ascending[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@helper
def find_sorted(ascending: np.ndarray, start: int, stop: int, value: int) -> int:
    """Return the index of a value in a sorted part of an array, or NONE."""
    index = first_not_below(ascending, np.int64(start), np.int64(stop), np.int64(value))
    return index if index < stop and ascending[index] == value else NONE


@helper
def find_group(graph: Adjacency, entity: int, label: int) -> int:
    return find_sorted(graph.label, graph.first_group[entity], graph.first_group[entity + 1], label)


@helper
def size_of(graph: Adjacency, group: int) -> int:
    return 0 if group == NONE else graph.first_edge[group + 1] - graph.first_edge[group]


@helper
def edges_of(graph: Adjacency, entity: int) -> tuple[int, int]:
    """Return where the edges of all the entity's groups start and stop."""
    return graph.first_edge[graph.first_group[entity]], graph.first_edge[graph.first_group[entity + 1]]


@helper
def is_in_group(graph: Adjacency, group: int, entity: int) -> bool:
    if group == NONE:
        return False
    return find_sorted(graph.neighbor, graph.first_edge[group], graph.first_edge[group + 1], entity) != NONE


@compiled
def _find_groups(graph: Adjacency, entities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    groups = np.empty(len(entities), np.int64)
    for index in range(len(entities)):
        groups[index] = find_group(graph, entities[index], labels[index])
    return groups


def find_groups(graph: Adjacency, entities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the group of each entity with its label, or NONE."""
    return _find_groups(graph, entities.astype(np.int64), labels.astype(np.int64))


def sizes_of(graph: Adjacency, groups: np.ndarray) -> np.ndarray:
    return np.where(groups == NONE, 0, graph.first_edge[groups + 1] - graph.first_edge[groups])


def members_of(graph: Adjacency, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the neighbours in these groups. Return the index of each one's group, and the neighbours."""
    starts = graph.first_edge[groups]
    indices, edges = expand_ranges(starts, starts + sizes_of(graph, groups))
    return indices, graph.neighbor[edges]


def queries_of(graph: Adjacency, groups: np.ndarray) -> np.ndarray:
    """Return the [entity, label] of each group."""
    entities = np.searchsorted(graph.first_group, groups, side="right") - 1
    return np.column_stack([entities, graph.label[groups]]).astype(np.int64)
