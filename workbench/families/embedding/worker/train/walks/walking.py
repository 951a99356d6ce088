"""Random walks along the edges, in either direction, with node2vec's bias."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.graphs.worker.edges import Edges
from workbench.jit.portable_numba import announce, numba

announce("the walks", 1, __name__)

TRIES = 16  # of drawing a neighbour and rejecting it, before all neighbours are weighed


class Neighbours(NamedTuple):
    """Those of node i are `nodes[starts[i] : starts[i + 1]]`, sorted. `bounds` is the running sum of their chances."""

    starts: np.ndarray
    nodes: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, chances: sparse.csr_array) -> "Neighbours":
        starts, nodes = chances.indptr.astype(np.int64), chances.indices.astype(np.int32, copy=False)
        return cls(starts, nodes, np.cumsum(np.concatenate([np.zeros(1), chances.data])))


def step_chances(blocks: Iterable[Edges], nodes: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The chance of a step from each node to each other, and the weight of each node's edges."""
    edges = Edges.join(blocks)
    weights = sparse.csr_array((edges.weight, (edges.head, edges.tail)), shape=(nodes, nodes))
    del edges
    weights = (weights + weights.T).tocsr()
    weights.eliminate_zeros()
    weights.sort_indices()
    totals = weights.sum(axis=1, dtype=np.float64)
    weights.data /= np.repeat(totals, np.diff(weights.indptr))
    return weights, totals


@numba.njit(nogil=True, cache=True)
def _place(values: np.ndarray, first: int, last: int, value: float) -> int:
    """The last position from `first` and before `last` that holds no more than `value`, or else `first`."""
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if values[middle] <= value else (first, middle)
    return first


@numba.njit(nogil=True, cache=True)
def _bias(graph: Neighbours, before: int, after: int, p: float, q: float) -> float:
    if after == before:
        return 1 / p
    nearest = graph.nodes[_place(graph.nodes, graph.starts[before], graph.starts[before + 1], after)]
    return 1.0 if nearest == after else 1 / q


@numba.njit(nogil=True, cache=True)
def _step(graph: Neighbours, before: int, node: int, p: float, q: float) -> int:
    first, last = graph.starts[node], graph.starts[node + 1]
    low, width = graph.bounds[first], graph.bounds[last] - graph.bounds[first]
    for _ in range(TRIES):
        after = graph.nodes[_place(graph.bounds, first, last, low + np.random.random() * width)]
        if before < 0 or p == q == 1 or np.random.random() * max(1 / p, 1, 1 / q) < _bias(graph, before, after, p, q):
            return after
    total = 0.0
    for place in range(first, last):
        weight = (graph.bounds[place + 1] - graph.bounds[place]) * _bias(graph, before, graph.nodes[place], p, q)
        total += weight
        if np.random.random() * total < weight:
            after = graph.nodes[place]
    return after


@numba.njit(nogil=True, cache=True)
def walk(graph: Neighbours, origins: np.ndarray, length: int, p: float, q: float, seed: int) -> np.ndarray:
    """A walk from each origin, which must have an edge."""
    np.random.seed(seed)  # of this thread alone
    walks = np.empty((len(origins), length), np.int64)
    for i in range(len(origins)):
        before, node = -1, origins[i]
        for position in range(length):
            walks[i, position] = node
            before, node = node, _step(graph, before, node, p, q)
    return walks
