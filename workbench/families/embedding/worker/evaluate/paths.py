"""Find short paths between two entities, in a few passes over the training edges, which count in either direction.

A route is a sequence of entities, and a path is a route with an edge for each step. Shorter routes come first, and then
the cheaper ones. The cost of a route is the product of its inner entities' degrees: a path through a hub says little.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise, product, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from workbench.data.calls import PlainName
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.evaluate.sorted_arrays import is_in_sorted
from workbench.families.embedding.worker.splits import Splits
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_PER_STEP = 400  # the kernel's memory for one edge of a path, apart from the text of its names
START = 0  # the rows of an array that says something of each end of the route
END = 1

Route = tuple[int, ...]
Edge = tuple[int, int, int]  # head, relation, tail
EdgesBetween = dict[frozenset[int], set[Edge]]  # for each pair of entities


class GraphPath(NamedTuple):
    route: Route
    edges: tuple[Edge, ...]


@calls.paths.implementation
def paths(model: ModelFiles, a: PlainName, b: PlainName, k: int) -> pa.Table:
    graph, stored = open_vectors(model)
    start, end = graph.find([a, b]).tolist()
    if start == end:
        raise InputError(f"The head and the tail are both {graph.names[start].as_py()!r}. Give two different entities.")
    best_paths = find_paths(Splits.of(stored, model.root), start, end, k)

    steps = [edge for path in best_paths for edge in path.edges]
    text_length = sum(len(graph.names[head].as_py()) + len(graph.names[tail].as_py()) for head, _, tail in steps)
    check_room(2 * text_length + BYTES_PER_STEP * len(steps), "These paths", "Lower k")
    columns = {
        "length": pa.array([len(path.edges) for path in best_paths], pa.int64()),
        "path": pa.array([_path_as_text(graph, path) for path in best_paths], pa.string()),
        "edges": pa.array([_named_edges(graph, path) for path in best_paths], pa.list_(pa.list_(pa.string()))),
    }
    return pa.table(columns)


def find_paths(splits: Splits, start: int, end: int, k: int) -> list[GraphPath]:
    """Return the best k paths. Among routes of one length, every route gets a path before any gets a second."""
    routes = list(islice(_RouteSearch(splits, start, end, k).routes(), k))
    edges_between = _edges_along(splits, routes)
    best_paths: list[GraphPath] = []
    for length in sorted(set(map(len, routes))):
        routes_of_length = [route for route in routes if len(route) == length]
        best_paths += islice(_paths_round_robin(routes_of_length, edges_between), k - len(best_paths))
    return best_paths


def _paths_round_robin(routes: list[Route], edges_between: EdgesBetween) -> Iterator[GraphPath]:
    """Yield the first path of every route, then the second of every route that has one, and so on."""
    edge_sequences = []
    for route in routes:
        choices_by_step = [sorted(edges_between[frozenset(step)]) for step in pairwise(route)]
        edge_sequences.append(product(*choices_by_step))
    for one_round in zip_longest(*edge_sequences):
        for route, edges in zip(routes, one_round, strict=True):
            if edges:
                yield GraphPath(route, edges)


def _edges_along(splits: Splits, routes: list[Route]) -> EdgesBetween:
    """Collect the training edges between any two entities that are on these routes."""
    edges_between: EdgesBetween = defaultdict(set)
    if not routes:
        return edges_between
    is_on_a_route = np.zeros(splits.graph.num_entities, bool)
    is_on_a_route[[entity for route in routes for entity in route]] = True
    for block in splits.trained():
        edges = block.take(is_on_a_route[block.head] & is_on_a_route[block.tail])
        for head, relation, tail in zip(edges.head.tolist(), edges.relation.tolist(), edges.tail.tolist(), strict=True):
            edges_between[frozenset((head, tail))].add((head, relation, tail))
    return edges_between


class _RouteSearch:
    """Finds the cheapest k routes of each length, up to four steps.

    Routes of one length are held as an array with a row of inner entities for each. `is_neighbor` is a [2, entities]
    array, which says whether an entity is one step from the START, and from the END.
    """

    def __init__(self, splits: Splits, start: int, end: int, k: int) -> None:
        self._splits = splits
        self._start = start
        self._end = end
        self._k = k

    def routes(self) -> Iterator[Route]:
        """Yield routes from the shortest. A length costs its passes over the edges only once it is reached."""
        is_neighbor = np.zeros((2, self._splits.graph.num_entities), bool)
        for sources, targets in self._steps():
            is_neighbor[START, targets[sources == self._start]] = True
            is_neighbor[END, targets[sources == self._end]] = True
        if is_neighbor[START, self._end]:
            yield self._start, self._end

        is_neighbor[:, [self._start, self._end]] = False
        is_common_neighbor = is_neighbor.all(axis=0)
        yield from self._with_ends(self._cheapest(np.flatnonzero(is_common_neighbor)[:, None]))
        yield from self._with_ends(self._three_step_routes(is_neighbor))
        # Four steps through a common neighbor would only be a detour of a two-step route.
        yield from self._with_ends(self._four_step_routes(is_neighbor & ~is_common_neighbor))

    def _three_step_routes(self, is_neighbor: np.ndarray) -> np.ndarray:
        best = np.zeros((0, 2), np.int64)
        for sources, targets in self._steps():
            is_bridge = is_neighbor[START, sources] & is_neighbor[END, targets] & (sources != targets)
            bridges = np.column_stack([sources[is_bridge], targets[is_bridge]])
            best = self._cheapest(np.concatenate([best, bridges]))
        return best

    def _four_step_routes(self, is_neighbor: np.ndarray) -> np.ndarray:
        """Choose the middle entities, then their links to each end, and combine those."""
        best = np.zeros((0, 3), np.int64)
        middles = self._cheapest_middles(is_neighbor)
        if not len(middles):
            return best
        links = self._cheapest_links(is_neighbor, middles)
        for middle in middles.tolist():
            firsts = links[START, middle][:, 0]
            lasts = links[END, middle][:, 0]
            # The i-th first with the j-th last has i × j routes at least as cheap, so only i × j <= k need trying.
            rows = [(first, middle, last) for i, first in enumerate(firsts, 1) for last in lasts[: self._k // i]]
            best = self._cheapest(np.concatenate([best, np.array(rows, np.int64).reshape(-1, 3)]))
        return best

    def _cheapest_middles(self, is_neighbor: np.ndarray) -> np.ndarray:
        """Return, sorted, the k entities whose cheapest four-step route with them in the middle costs least."""
        degrees = self._splits.degrees
        # For each end and entity, the lowest degree of a neighbor of that end that is next to the entity.
        link_costs = np.full(is_neighbor.shape, np.inf, np.float32)
        for sources, targets in self._steps():
            for end in (START, END):
                is_link = is_neighbor[end, sources] & (sources != targets)
                np.minimum.at(link_costs[end], targets[is_link], degrees[sources[is_link]].astype(np.float32))
        link_costs[:, [self._start, self._end]] = np.inf
        middles = np.flatnonzero(np.isfinite(link_costs).all(axis=0))
        route_costs = link_costs[:, middles].prod(axis=0, dtype=float) * degrees[middles]
        return np.sort(middles[np.argsort(route_costs, kind="stable")[: self._k]])

    def _cheapest_links(self, is_neighbor: np.ndarray, middles: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
        """Return, for each (START or END, middle), a column of the k cheapest entities that are next to both."""
        links: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros((0, 1), np.int64))
        for sources, targets in self._steps():
            reaches_a_middle = is_in_sorted(middles, targets) & (sources != targets)
            sources = sources[reaches_a_middle]
            targets = targets[reaches_a_middle]
            for end, middle in product((START, END), np.unique(targets).tolist()):
                new_links = sources[is_neighbor[end, sources] & (targets == middle), None]
                links[end, middle] = self._cheapest(np.concatenate([links[end, middle], new_links]))
        return links

    def _steps(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of training edges as (sources, targets), once in each direction."""
        for edges in self._splits.trained():
            yield edges.head, edges.tail
            yield edges.tail, edges.head

    def _cheapest(self, rows: np.ndarray) -> np.ndarray:
        """Return the k distinct rows of entities whose degrees have the least product. Ties go by entity number."""
        costs = self._splits.degrees[rows].prod(axis=1, dtype=float)
        rows = rows[np.lexsort((*rows.T[::-1], costs))]  # the last key sorts first
        is_new = np.ones(len(rows), bool)
        is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
        return rows[is_new][: self._k]

    def _with_ends(self, inner_entities: np.ndarray) -> list[Route]:
        return [(self._start, *row, self._end) for row in inner_entities.tolist()]


def _named_edges(graph: NamedGraph, path: GraphPath) -> list[list[str]]:
    return [
        [graph.names[head].as_py(), graph.relation_names[relation], graph.names[tail].as_py()]
        for head, relation, tail in path.edges
    ]


def _path_as_text(graph: NamedGraph, path: GraphPath) -> str:
    """Write a path as in "a —likes→ b ←made— c", with display names where there are any."""
    words = [shown_name(graph, path.route[0])]
    for entity, (_, relation, tail) in zip(path.route[1:], path.edges, strict=True):
        words.append(arrow(graph, relation, is_forward=tail == entity))
        words.append(shown_name(graph, entity))
    return " ".join(words)


def shown_name(graph: NamedGraph, entity: int) -> str:
    display_name = None if graph.display_names is None else graph.display_names[entity].as_py()
    return display_name or graph.names[entity].as_py()


def arrow(graph: NamedGraph, relation: int, is_forward: bool) -> str:
    """Draw one step. The relation is named only if the graph has several."""
    name = graph.relation_names[relation]
    if not graph.directed:
        plain, named = "—", f"—{name}—"
    elif is_forward:
        plain, named = "→", f"—{name}→"
    else:
        plain, named = "←", f"←{name}—"
    return named if len(graph.relation_names) > 1 else plain
