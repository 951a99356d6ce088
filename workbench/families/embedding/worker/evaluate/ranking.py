"""Filtered ranking: where each edge's true head and tail stand among the entities of their type.

Other known answers are left out, and an answer gets the mean rank of those that tie with it. Scores closer
than float32 can tell apart count as ties. Memory is bounded by the number of edges ranked at once.
In an undirected graph an edge is known both ways, and the given end is no rival of the answer.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import numpy as np

from workbench.errors import WorkbenchError
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.counting import Known, count_better
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph
from workbench.store.files import Json

QUERIES_PER_TILE = 256
CANDIDATES_PER_TILE = 1024  # a tile of scores stays in the processor's cache


class NonFiniteScore(WorkbenchError):
    def __init__(self) -> None:
        problem = "The model gives a score that is infinite or not a number, so it has no ranks."
        super().__init__(f"{problem} Train it again with a lower lr.")


class Ranker:
    """Ranks the same edges under any model of a graph, against all entities or a sorted sample of them."""

    def __init__(
        self, graph: StoredGraph, edges: Edges, known: Iterable[Edges], sample: np.ndarray | None = None
    ) -> None:
        self.graph, self.edges, self._sample = graph, edges, sample
        self.candidates: range | np.ndarray = range(graph.num_entities) if sample is None else sample
        keys = {side: np.unique(self._keys(edges, side), return_inverse=True) for side in SIDES}
        pairs: dict[str, list[np.ndarray]] = {side: [] for side in SIDES}
        mirrored = edges.take(graph.is_mirrored[edges.relation])
        loops = mirrored._replace(tail=mirrored.head), mirrored._replace(head=mirrored.tail)
        for block in graph.both_ways(chain([edges], loops, known)):
            for side in SIDES:
                pairs[side].append(self._pairs(block, side, keys[side][0]))
        self._known, self._query_of_edge = {}, {}
        for side, (distinct, query_of_edge) in keys.items():
            self._query_of_edge[side] = query_of_edge
            found = np.concatenate(pairs.pop(side))
            found.sort()  # in place, since the answers of hubs are many
            is_first = np.ones(len(found), bool)
            is_first[1:] = found[1:] != found[:-1]
            found = found[is_first]
            bounds = np.searchsorted(found, np.arange(len(distinct) + 1) * len(self.candidates))
            found %= len(self.candidates)
            self._known[side] = Known(bounds[:-1], bounds[1:], found)

    def known_answers(self, side: str, among: range) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The number of each edge's query; and the query and the entity of each candidate that is filtered out.

        `among` are the places of the candidates to look at.
        """
        _, stops, positions = self._known[side]
        rows = np.flatnonzero((positions >= among.start) & (positions < among.stop))
        entities = positions[rows] if self._sample is None else self._sample[positions[rows]]
        return self._query_of_edge[side], (np.searchsorted(stops, rows, side="right"), entities)

    def _keys(self, edges: Edges, side: str) -> np.ndarray:
        return edges.ends(side)[0].astype(np.int64) * len(self.graph.relation_names) + edges.relation

    def _pairs(self, edges: Edges, side: str, wanted: np.ndarray) -> np.ndarray:
        """(query, candidate) pairs, each as one number, of those edges that answer a wanted query."""
        edges = edges.take(np.isin(edges.ends(side)[0], wanted // len(self.graph.relation_names), kind="table"))
        keys, answers = self._keys(edges, side), edges.ends(side)[1]
        index = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
        matches = wanted[index] == keys
        if self._sample is not None:
            positions = np.searchsorted(self._sample, answers).clip(max=len(self._sample) - 1)
            matches, answers = matches & (self._sample[positions] == answers), positions
        return index[matches] * len(self.candidates) + answers[matches]

    def ranks(self, model: StoredModel, threads: int, advance: Callable[[float], None] = lambda _: None) -> np.ndarray:
        """[2, edges]: the ranks of the tails, then of the heads. `advance` hears of each share that is done."""
        ranks = np.empty((2, self.edges.size))
        with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
            for row, side in enumerate(SIDES):
                types = self.graph.relation_types[side][self.edges.relation]
                by_relation = model.moves_candidates(side) and set(model.operators) != {"none"}
                for _, members in groups_of(self.edges.relation if by_relation else types):
                    span = self.graph.span(types[members[0]])
                    by_query = members[np.argsort(self._query_of_edge[side][members])]
                    ranks[row, by_query] = self._rank(model, side, by_query, span, pool, advance)
        return ranks

    def _rank(
        self,
        model: StoredModel,
        side: str,
        members: np.ndarray,
        span: range,
        pool: ThreadPoolExecutor,
        advance: Callable[[float], None],
    ) -> np.ndarray:
        """`members` are sorted by their query, which is scored once for all the edges that ask it."""
        edges, known = self.edges.take(members), self._known[side]
        given, asked = edges.ends(side)
        queries = model.as_queries(side, given, edges.relation)
        answers = model.as_candidates(side, model.vectors(asked), edges.relation)
        exact = queries.astype(np.float64), answers.astype(np.float64)
        own, slack = model.compare(*exact, paired=True), model.rounding_bound(*exact)
        low, high = (own - slack).astype(np.float32), (own + slack).astype(np.float32)
        if not np.isfinite(low).all() or not np.isfinite(high).all():
            raise NonFiniteScore
        distinct, firsts = np.unique(self._query_of_edge[side][members], return_index=True)
        queries, bounds, halves = queries[firsts], np.append(firsts, edges.size), np.zeros(edges.size, np.int64)

        def count(candidates: np.ndarray, first: int, start: int) -> int:
            part, tile_bounds = slice(start, start + QUERIES_PER_TILE), bounds[start : start + QUERIES_PER_TILE + 1]
            tile_known = Known(known.starts[distinct[part]], known.stops[distinct[part]], known.positions)
            for tile in range(0, len(candidates), CANDIDATES_PER_TILE):
                with np.errstate(all="ignore"):
                    scores = model.compare(queries[part], candidates[tile : tile + CANDIDATES_PER_TILE])
                if count_better(scores, first + tile, tile_bounds, low, high, tile_known, halves):
                    raise NonFiniteScore
            return int(tile_bounds[-1] - tile_bounds[0])

        ends = span.start, span.stop
        first, last = ends if self._sample is None else np.searchsorted(self._sample, ends)
        for start, block in model.blocks(self.candidates[first:last]):
            candidates = model.as_candidates(side, block, int(edges.relation[0]))
            tiles = range(0, len(queries), QUERIES_PER_TILE)
            for ranked in pool.map(partial(count, candidates, int(first + start)), tiles):
                advance(ranked / 2 * len(block) / (last - first))
        return 1 + halves / 2


def metrics(ranks: np.ndarray) -> Json:
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mean_rank": float(np.mean(ranks)), **hits}
