"""The steps that paths are made of. A step leads along one relation, or along all, from one type to another.

A path is a tuple of steps, from the node that is described outwards.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from workbench.families.gnn.settings import steps_that_fit
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph


class Step(NamedTuple):
    name: str  # such as "paper -cites-> paper", "paper <-writes- author" or, for all relations, "paper -- author"
    start: int  # the numbers of the two types
    end: int
    relation: int | None  # None for all
    means: sparse.csr_array  # [nodes of start, nodes of end]. A row takes the mean of that node's distinct neighbours


def all_steps(graph: StoredGraph, directed: bool) -> list[Step]:
    """Return a step along all relations for each pair of types, and then those of single relations, the largest first.

    directed: whether messages go from head to tail only, so that steps lead from tail to head.
    """
    edges = Edges.join(block.without_zero_weights() for block in graph.edge_file("train").blocks())
    edges = edges.take(edges.head != edges.tail)
    by_relation = sorted(groups_of(edges.relation), key=lambda group: -len(group[1]))
    by_types = defaultdict(list)
    steps: list[Step] = []
    for relation, members in by_relation:
        for arrow, start, end, pairs in _directions(graph, relation, edges.take(members), directed):
            by_types[start, end].append(pairs)
            if len(steps) < steps_that_fit(graph.num_entities):
                steps.append(_step(graph, arrow, start, end, relation, pairs))
    pooled = [_step(graph, "--", start, end, None, np.hstack(pairs)) for (start, end), pairs in by_types.items()]
    return [*pooled, *steps]


def _directions(
    graph: StoredGraph, relation: int, edges: Edges, directed: bool
) -> Iterator[tuple[str, int, int, np.ndarray]]:
    """Yield each way along a relation: its arrow, the types that it starts and ends at, and its [2, edges] nodes."""
    name = graph.relation_names[relation]
    head, tail = (int(graph.relation_types[side][relation]) for side in ("head", "tail"))
    pairs = np.stack([edges.head, edges.tail])
    if graph.is_mirrored[relation]:
        yield f"-{name}-", head, tail, np.hstack([pairs, pairs[::-1]])
        return
    if not (directed and graph.directed):
        yield f"-{name}->", head, tail, pairs
    yield f"<-{name}-", tail, head, pairs[::-1]


def _step(graph: StoredGraph, arrow: str, start: int, end: int, relation: int | None, pairs: np.ndarray) -> Step:
    places = pairs[0] - graph.starts[start], pairs[1] - graph.starts[end]
    means = sparse.csr_array((np.ones(pairs.shape[1], np.float32), places), (graph.counts[start], graph.counts[end]))
    degrees = np.diff(means.indptr)
    means.data = np.repeat(1 / degrees.clip(1).astype(np.float32), degrees)
    return Step(f"{graph.type_names[start]} {arrow} {graph.type_names[end]}", start, end, relation, means)


def distinct(steps: list[Step]) -> list[Step]:
    """Keep one of the steps that join the same nodes, as a relation and its listed reverse do."""
    by_nodes: dict[tuple[int, int, bytes], Step] = {}
    for step in steps:
        digest = hashlib.sha256(step.means.indptr.tobytes() + step.means.indices.tobytes()).digest()
        by_nodes[step.start, step.end, digest] = step  # so a relation's name replaces that of a step along all
    return list(by_nodes.values())


def average_along(path: Sequence[Step], values: np.ndarray) -> np.ndarray:
    """Return, for each node at a path's start, the mean of the `values` of the nodes at its end."""
    for step in reversed(path):
        values = step.means @ values
    return values
