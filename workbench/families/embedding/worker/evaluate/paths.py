"""Short paths between two entities, from a few passes over the training edges, in either direction.

A route is a sequence of entities, and a path is a route with an edge for each step. Shorter ones come first, and then
those whose inner entities have fewer edges: a path through a hub says little.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise, product, zip_longest

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.evaluate.top_k import locate
from workbench.families.embedding.worker.splits import Splits
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_PER_STEP = 400  # of a path in the kernel, apart from the text of its names

Route = tuple[int, ...]
Edge = tuple[int, int, int]
Walk = tuple[Route, tuple[Edge, ...]]


@calls.paths.implementation
def paths(model: ModelFiles, a: PlainName, b: PlainName, k: int) -> pa.Table:
    named, opened = open_vectors(model)
    start, end = named.find([a, b]).tolist()
    if start == end:
        raise InputError(f"Both ends are {named.names[start].as_py()!r}. Give two different entities.")
    found = find_paths(Splits.of(opened, model.root), start, end, k)
    steps = [edge for _, edges in found for edge in edges]
    text = sum(len(named.names[head].as_py()) + len(named.names[tail].as_py()) for head, _, tail in steps)
    check_room(2 * text + BYTES_PER_STEP * len(steps), "These paths", "Lower k")

    def in_names(edge: Edge) -> list[str]:
        return [named.names[edge[0]].as_py(), named.relation_names[edge[1]], named.names[edge[2]].as_py()]

    columns = {
        "length": pa.array([len(edges) for _, edges in found], pa.int64()),
        "path": pa.array([_in_words(named, *walk) for walk in found], pa.string()),
        "edges": pa.array([list(map(in_names, edges)) for _, edges in found], pa.list_(pa.list_(pa.string()))),
    }
    return pa.table(columns)


def find_paths(splits: Splits, start: int, end: int, k: int) -> list[Walk]:
    """Of one length, every route has a path before any has a second."""
    routes = list(islice(_Routes(splits, start, end, k), k))
    between, found = _edges_along(splits, routes), list[Walk]()
    for length in sorted(set(map(len, routes))):
        own = [route for route in routes if len(route) == length]
        choices = (product(*(sorted(between[frozenset(step)]) for step in pairwise(route))) for route in own)
        walks = ((route, edges) for turn in zip_longest(*choices) for route, edges in zip(own, turn, strict=True))
        found += islice((walk for walk in walks if walk[1]), k - len(found))
    return found


class _Routes:
    """The best k of each length up to four steps. A length costs its passes only when it is asked for."""

    def __init__(self, splits: Splits, start: int, end: int, k: int) -> None:
        self._splits, self._ends, self._k = splits, (start, end), k

    def __iter__(self) -> Iterator[Route]:
        start, end = self._ends
        near = np.zeros((2, self._splits.graph.num_entities), bool)
        for here, there in self._steps():
            near[0, there[here == start]] = near[1, there[here == end]] = True
        if near[0, end]:
            yield start, end
        near[:, [start, end]] = False
        yield from self._routes(self._best(np.flatnonzero(near.all(axis=0))[:, None]))
        inner = np.zeros((0, 2), np.int64)
        for here, there in self._steps():
            fits = near[0, here] & near[1, there] & (here != there)
            inner = self._best(np.concatenate([inner, np.column_stack([here[fits], there[fits]])]))
        yield from self._routes(inner)
        # Four steps through a neighbour of both ends would only be a detour of a route of two.
        yield from self._routes(self._of_four_steps(near & ~near.all(axis=0)))

    def _of_four_steps(self, near: np.ndarray) -> np.ndarray:
        degrees, cheapest = self._splits.degrees, np.full(near.shape, np.inf, np.float32)
        for here, there in self._steps():
            for is_near, costs in zip(near, cheapest, strict=True):
                fits = is_near[here] & (here != there)
                np.minimum.at(costs, there[fits], degrees[here[fits]].astype(np.float32))
        cheapest[:, self._ends] = np.inf
        middles = np.flatnonzero(np.isfinite(cheapest).all(axis=0))
        totals = cheapest[:, middles].prod(axis=0, dtype=float) * degrees[middles]
        middles = np.sort(middles[np.argsort(totals, kind="stable")[: self._k]])
        halves: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros((0, 1), np.int64))
        for here, there in self._steps() if len(middles) else ():
            fits = locate(middles, there)[1] & (here != there)
            here, there = here[fits], there[fits]
            for side, middle in product(range(2), np.unique(there).tolist()):
                more = here[near[side, here] & (there == middle), None]
                halves[side, middle] = self._best(np.concatenate([halves[side, middle], more]))
        inner = np.zeros((0, 3), np.int64)
        for middle in middles.tolist():
            firsts, lasts = halves[0, middle][:, 0], halves[1, middle][:, 0]
            # The i-th first with the j-th last has i × j routes at least as good, so few need trying.
            rows = [(x, middle, y) for i, x in enumerate(firsts, 1) for y in lasts[: self._k // i]]
            inner = self._best(np.concatenate([inner, np.array(rows, np.int64).reshape(-1, 3)]))
        return inner

    def _steps(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for edges in self._splits.trained():
            yield edges.head, edges.tail
            yield edges.tail, edges.head

    def _best(self, inner: np.ndarray) -> np.ndarray:
        """The k distinct rows of entities whose degrees have the least product."""
        inner = inner[np.lexsort((*inner.T[::-1], self._splits.degrees[inner].prod(axis=1, dtype=float)))]
        is_new = np.ones(len(inner), bool)
        is_new[1:] = (inner[1:] != inner[:-1]).any(axis=1)
        return inner[is_new][: self._k]

    def _routes(self, inner: np.ndarray) -> list[Route]:
        return [(self._ends[0], *row, self._ends[1]) for row in inner.tolist()]


def _edges_along(splits: Splits, routes: list[Route]) -> dict[frozenset[int], set[Edge]]:
    between: dict[frozenset[int], set[Edge]] = defaultdict(set)
    is_on_one = np.zeros(splits.graph.num_entities, bool)
    is_on_one[[entity for route in routes for entity in route]] = True
    for edges in splits.trained() if routes else ():
        own = edges.take(is_on_one[edges.head] & is_on_one[edges.tail])
        for head, relation, tail in zip(*(column.tolist() for column in own[:3]), strict=True):
            between[frozenset((head, tail))].add((head, relation, tail))
    return between


def _in_words(graph: NamedGraph, route: Route, edges: tuple[Edge, ...]) -> str:
    """As in "a —likes→ b ←made— c", with display names where there are any."""

    def title(entity: int) -> str:
        shown = None if graph.display_names is None else graph.display_names[entity].as_py()
        return shown or graph.names[entity].as_py()

    words = [title(route[0])]
    for entity, (_, relation, tail) in zip(route[1:], edges, strict=True):
        before, after = "——" if not graph.directed else "—→" if tail == entity else "←—"
        if len(graph.relation_names) > 1:
            words += [before + graph.relation_names[relation] + after, title(entity)]
        else:
            words += [before if after == "—" else after, title(entity)]
    return " ".join(words)
