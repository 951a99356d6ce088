"""The k likeliest answers to many queries, from tiles of scores.

An answer to a query is written as one number, a pair: the query's place × the graph's entities + the entity.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.store import StoredGraph
from workbench.models.worker.queries import finite

QUERIES_PER_TILE, SCORES_PER_TILE = 256, 2**20
CANDIDATES_PER_PLACE = 100
BYTES_AT_ONCE = 2**28  # for a batch of queries: their vectors, their known answers and their best so far


class Queries(NamedTuple):
    """Distinct queries for one side, sorted by the given entity and then the relation."""

    side: str
    given: np.ndarray
    relation: np.ndarray

    @classmethod
    def distinct(
        cls, graph: StoredGraph, side: str, given: np.ndarray, relation: np.ndarray
    ) -> tuple["Queries", np.ndarray]:
        """Also the place among them of each that was asked."""
        keys, places = np.unique(_keys(graph, given, relation), return_inverse=True)
        return cls(side, *np.divmod(keys, len(graph.relation_names))), places

    def batches(self, graph: NamedGraph, k: int, dim: int) -> Iterator[tuple[int, "Queries"]]:
        """As many at a time as fit in memory, each batch with the place of its first."""
        sizes = 48 * graph.degrees[self.given].astype(np.int64) + 64 * min(k, graph.num_entities) + 12 * dim
        for _, members in groups_of(np.cumsum(sizes) // BYTES_AT_ONCE):
            yield int(members[0]), Queries(self.side, self.given[members], self.relation[members])

    def answers(self, graph: StoredGraph, blocks: Iterable[Edges]) -> np.ndarray:
        """The sorted pairs that these edges give, from one pass over them."""
        wanted, pairs = _keys(graph, self.given, self.relation), [np.zeros(0, np.int64)]
        is_given = np.zeros(graph.num_entities, bool)
        is_given[self.given] = True
        for block in graph.both_ways(blocks):
            edges = block.take(is_given[block.ends(self.side)[0]])
            given, answers = edges.ends(self.side)
            places, are_wanted = locate(wanted, _keys(graph, given, edges.relation))
            pairs.append(union(places[are_wanted] * graph.num_entities + answers[are_wanted]))
        return union(*pairs)

    def themselves(self, splits: Splits) -> np.ndarray:
        """The pairs in which an entity would predict itself, in a relation that is undirected or has no loops."""
        graph = splits.graph
        is_within_a_type = graph.relation_types["head"] == graph.relation_types["tail"]
        is_barred = graph.is_mirrored | (is_within_a_type & ~splits.has_loops)
        places = np.flatnonzero(is_barred[self.relation])
        return places * graph.num_entities + self.given[places]


def _keys(graph: StoredGraph, given: np.ndarray, relation: np.ndarray) -> np.ndarray:
    return given.astype(np.int64) * len(graph.relation_names) + relation


def union(*parts: np.ndarray) -> np.ndarray:
    """Of non-negative numbers. Sorting is several times faster here than the hashing of `np.unique`."""
    ascending = np.sort(np.concatenate(parts))
    return ascending[np.diff(ascending, prepend=-1) > 0]


def locate(ascending: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value is in a sorted array, and whether it is there at all."""
    if not len(ascending):
        return np.zeros(len(values), np.int64), np.zeros(len(values), bool)
    places = np.searchsorted(ascending, values).clip(max=len(ascending) - 1)
    return places, ascending[places] == values


def spread(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All numbers of some ranges: the range that each is in, and the number."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(lengths))[owners]


def places_in_runs(ascending: np.ndarray) -> np.ndarray:
    """How many equal values come before each."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


class Found(NamedTuple):
    """Answers, by query and then from the likeliest. Of two that tie, the entity with the lower number is first."""

    query: np.ndarray
    entity: np.ndarray
    score: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Found"]) -> "Found":
        nothing = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Found":
        return Found(*(column[which] for column in self))


class _Leaders:
    """The best k so far for each query of a tile. Only scores above the k-th are looked at again."""

    def __init__(self, queries: int, k: int) -> None:
        self._k, self._floor = k, np.full(queries, -np.inf, np.float32)
        self._parts: list[Found] = []
        self._unsorted = 0

    def offer(self, scores: np.ndarray, entities: np.ndarray) -> None:
        are_kept = scores > self._floor[:, None]
        if len(entities) > self._k and np.isneginf(self._floor).any():
            first_ones = scores[:, : CANDIDATES_PER_PLACE * self._k]  # their k-th is a floor, and is quicker to find
            are_kept &= scores >= np.partition(first_ones, -self._k, axis=1)[:, -self._k, None]
        rows, columns = np.divmod(np.flatnonzero(are_kept), len(entities))
        self._parts.append(Found(rows, entities[columns], scores[rows, columns]))
        self._unsorted += len(rows)
        if self._unsorted >= self._k * len(self._floor):
            self.settle()

    def settle(self) -> Found:
        found = Found.join(self._parts)
        found = found.take(np.lexsort((-found.score, found.query)))
        places = places_in_runs(found.query)
        last = found.take(places == self._k - 1)
        self._floor[last.query] = last.score
        self._parts, self._unsorted = [found.take(places < self._k)], 0
        return self._parts[0]


def likeliest(
    model: StoredModel, queries: Queries, k: int, left_out: np.ndarray, among: np.ndarray | None = None
) -> Found:
    """`left_out` are sorted pairs. `among` are the sorted candidates; by default all of the type that fits.

    An untrained entity is never an answer, since its score would be arbitrary.
    """
    graph, side, parts = model.graph, queries.side, []
    types = graph.relation_types[side][queries.relation]
    by_relation = model.moves_candidates(side) and set(model.operators) != {"none"}
    for _, members in groups_of(queries.relation if by_relation else types):
        candidates = graph.span(types[members[0]]) if among is None else among
        if len(candidates):
            parts += _search(model, queries, members, candidates, min(k, len(candidates)), left_out)
    found = Found.join(parts)
    return found.take(np.argsort(found.query, kind="stable"))


def _search(
    model: StoredModel,
    queries: Queries,
    members: np.ndarray,
    candidates: range | np.ndarray,
    k: int,
    left_out: np.ndarray,
) -> list[Found]:
    """For queries whose candidates are the same. Each block of those is read once."""
    side, stride = queries.side, model.graph.num_entities
    tiles = np.split(members, cuts := range(QUERIES_PER_TILE, len(members), QUERIES_PER_TILE))
    leaders, width = [_Leaders(len(tile), k) for tile in tiles], max(1, SCORES_PER_TILE // len(tiles[0]))
    with np.errstate(all="ignore"):
        vectors = np.split(model.as_queries(side, queries.given[members], queries.relation[members]), cuts)
        for first, block in model.blocks(candidates):
            moved = model.as_candidates(side, block, int(queries.relation[members[0]]))
            for start in range(0, len(block), width):
                own = candidates[first + start : first + min(start + width, len(block))]
                entities = np.arange(own.start, own.stop) if isinstance(own, range) else own
                untrained = np.flatnonzero(locate(model.untrained, entities)[1])
                for tile, asking, best in zip(tiles, vectors, leaders, strict=True):
                    scores = finite(model.compare(asking, moved[start : start + width]))
                    bounds = (np.searchsorted(left_out, tile * stride + end) for end in (own[0], own[-1] + 1))
                    rows, pairs = spread(*bounds)
                    columns, are_here = locate(entities, left_out[pairs] % stride)
                    scores[rows[are_here], columns[are_here]] = -np.inf
                    scores[:, untrained] = -np.inf
                    best.offer(scores, entities)
    settled = (best.settle() for best in leaders)
    return [found._replace(query=tile[found.query]) for tile, found in zip(tiles, settled, strict=True)]
