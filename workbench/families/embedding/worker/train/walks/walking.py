"""Random walks along the edges, in either direction, with node2vec's bias."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.graphs.worker.edges import Edges
from workbench.jit.portable_numba import announce, numba

announce("the walks", 1, __name__)  # reports progress while numba compiles this module; Python calls 1 function

TRIES = 16  # of rejection sampling, before all neighbours are weighed


class Neighbours(NamedTuple):
    """Node i's neighbours are `nodes[starts[i] : starts[i + 1]]`, sorted."""

    starts: np.ndarray
    nodes: np.ndarray
    bounds: np.ndarray  # the running sum of the probabilities of stepping to each of `nodes`, from 0

    @classmethod
    def of(cls, chances: sparse.csr_array) -> "Neighbours":
        starts = chances.indptr.astype(np.int64)
        nodes = chances.indices.astype(np.int32, copy=False)
        return cls(starts, nodes, np.cumsum(np.concatenate([np.zeros(1), chances.data])))


def step_chances(blocks: Iterable[Edges], nodes: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the transition matrix of an unbiased walk, and each node's weighted degree."""
    edges = Edges.join(blocks)
    weights = sparse.csr_array((edges.weight, (edges.head, edges.tail)), shape=(nodes, nodes))
    del edges
    weights = (weights + weights.T).tocsr()
    weights.eliminate_zeros()
    weights.sort_indices()
    degrees = weights.sum(axis=1, dtype=np.float64)
    weights.data /= np.repeat(degrees, np.diff(weights.indptr))
    return weights, degrees


@numba.njit(nogil=True, cache=True)
def _search(ascending: np.ndarray, start: int, stop: int, value: float) -> int:
    """Return the last position in `range(start, stop)` that holds no more than `value`, or else `start`."""
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (middle, stop) if ascending[middle] <= value else (start, middle)
    return start


@numba.njit(nogil=True, cache=True)
def _bias(graph: Neighbours, previous: int, candidate: int, p: float, q: float) -> float:
    """Return node2vec's factor: 1 / p to go back, 1 to go to a neighbour of the previous node, and else 1 / q."""
    if candidate == previous:
        return 1 / p
    position = _search(graph.nodes, graph.starts[previous], graph.starts[previous + 1], candidate)
    return 1.0 if graph.nodes[position] == candidate else 1 / q


@numba.njit(nogil=True, cache=True)
def _step(graph: Neighbours, previous: int, node: int, p: float, q: float) -> int:
    """Draw the node that follows `node`. `previous` is -1 at the start of a walk."""
    start, stop = graph.starts[node], graph.starts[node + 1]
    low = graph.bounds[start]
    width = graph.bounds[stop] - low
    for _ in range(TRIES):
        chosen = graph.nodes[_search(graph.bounds, start, stop, low + np.random.random() * width)]
        if previous < 0 or p == q == 1:
            return chosen
        if np.random.random() * max(1 / p, 1, 1 / q) < _bias(graph, previous, chosen, p, q):
            return chosen
    total = 0.0  # reservoir sampling
    for position in range(start, stop):
        probability = graph.bounds[position + 1] - graph.bounds[position]
        weight = probability * _bias(graph, previous, graph.nodes[position], p, q)
        total += weight
        if np.random.random() * total < weight:
            chosen = graph.nodes[position]
    return chosen


@numba.njit(nogil=True, cache=True)
def walk(graph: Neighbours, origins: np.ndarray, length: int, p: float, q: float, seed: int) -> np.ndarray:
    """Return [origins, length] nodes: a walk from each origin, which must have an edge."""
    np.random.seed(seed)  # of this thread alone
    walks = np.empty((len(origins), length), np.int64)
    for i in range(len(origins)):
        previous, node = -1, origins[i]
        for position in range(length):
            walks[i, position] = node
            previous, node = node, _step(graph, previous, node, p, q)
    return walks
