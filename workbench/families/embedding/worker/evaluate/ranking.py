"""Filtered ranking: the rank of each edge's true head and tail among all entities of their type.

An edge makes two queries, (head, relation, ?) and (?, relation, tail). A query's side is what it asks for, "tail" or
"head", and its given entity is the other one. Other known answers to a query are filtered out, and the true answer
gets the mean rank of those that tie with it. Scores closer than float32 can tell apart count as ties. Memory is
bounded by the number of edges ranked at once.
In an undirected graph an edge is known both ways, and the given entity is filtered out too.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import numpy as np

from workbench.errors import WorkbenchError
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.counting import Known, count_better
from workbench.families.embedding.worker.evaluate.rows import RowModel
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.store import StoredGraph
from workbench.store.files import Json

QUERIES_PER_TILE = 256
CANDIDATES_PER_TILE = 1024  # so that a tile of scores stays in the CPU's cache
# `estimated_ranks` is exact up to this rank. A higher one adds less than 0.005 to MRR, and is known within about 7%.
EXACT_RANKS = 200
# It scores growing shares of the candidates, and after each drops the answers that EXACT_RANKS candidates have beaten.
CANDIDATE_SHARES = (1 / 256, 1 / 32, 1 / 4, 1)


class NonFiniteScore(WorkbenchError):
    def __init__(self) -> None:
        problem = "The model gives a score that is infinite or not a number, so it has no ranks."
        super().__init__(f"{problem} Train it again with a lower lr.")


class Ranker:
    """Ranks the same edges under any model of a graph, against all entities or a sorted `sample` of them.

    The `known` edges give the answers to filter out. They are read once, when the Ranker is made.
    """

    def __init__(
        self, graph: StoredGraph, edges: Edges, known: Iterable[Edges], sample: np.ndarray | None = None
    ) -> None:
        self.graph = graph
        self.edges = edges
        self.candidates: range | np.ndarray = range(graph.num_entities) if sample is None else sample
        self._sample = sample

        query_keys = {}
        self._query_of_edge = {}
        for side in SIDES:
            query_keys[side], self._query_of_edge[side] = np.unique(self._query_keys(edges, side), return_inverse=True)

        # Treating these self-loops as known is what filters out the given entity of an undirected edge.
        mirrored = edges.take(graph.is_mirrored[edges.relation])
        self_loops = [mirrored._replace(tail=mirrored.head), mirrored._replace(head=mirrored.tail)]
        pair_keys: dict[str, list[np.ndarray]] = {side: [] for side in SIDES}
        for block in graph.both_ways(chain([edges], self_loops, known)):
            for side in SIDES:
                pair_keys[side].append(self._pair_keys(block, side, query_keys[side]))

        self._known = {}
        for side in SIDES:
            self._known[side] = self._group_by_query(np.concatenate(pair_keys.pop(side)), len(query_keys[side]))

    def ranks(self, model: StoredModel, threads: int, advance: Callable[[float], None] = lambda _: None) -> np.ndarray:
        """Return a [2, edges] array with the ranks of the tails and then of the heads.

        advance: called after each step with the progress that it made, counted in edges.
        """
        if isinstance(model, RowModel) and model.ranks_by_rows:
            filters = ((side, self._known[side], self._query_of_edge[side]) for side in SIDES)
            return np.array([model.ranks(self.edges, *each, threads, advance) for each in filters])
        ranks = np.empty((2, self.edges.size))
        with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
            for side, members, candidates in self._groups(model):
                rivals = self._count_rivals(model, side, members, candidates, pool, advance)
                ranks[SIDES.index(side), members] = 1 + rivals
        return ranks

    def estimated_ranks(self, model: StoredModel, threads: int) -> np.ndarray:
        """Like `ranks`, and exact up to rank EXACT_RANKS. Higher ranks are estimated from a share of the candidates.

        Entities are numbered in a shuffled order, so the first candidates are a random sample of all. Among millions,
        most answers are beaten EXACT_RANKS times within that sample, and need not be compared with the rest.
        """
        ranks = np.empty((2, self.edges.size))
        with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
            for side, members, candidates in self._groups(model):
                rivals = np.zeros(len(members))
                seen = 0
                for share in CANDIDATE_SHARES:
                    batch = candidates[seen : math.ceil(share * len(candidates))]
                    rivals += self._count_rivals(model, side, members, batch, pool, lambda _: None)
                    seen += len(batch)
                    ranks[SIDES.index(side), members] = 1 + rivals * len(candidates) / seen
                    is_undecided = rivals < EXACT_RANKS
                    members, rivals = members[is_undecided], rivals[is_undecided]
                    if not len(members):
                        break
        return ranks

    def known_answers(self, side: str, among: range) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Return the index of each edge's query, and the (queries, entities) of the answers that are filtered out.

        among: the part of `self.candidates` to look at, as a range of indices.
        """
        known = self._known[side]
        rows = np.flatnonzero((known.positions >= among.start) & (known.positions < among.stop))
        queries = np.searchsorted(known.stops, rows, side="right")
        entities = known.positions[rows] if self._sample is None else self._sample[known.positions[rows]]
        return self._query_of_edge[side], (queries, entities)

    def _query_keys(self, edges: Edges, side: str) -> np.ndarray:
        """Encode each edge's query as one integer."""
        given, _ = edges.ends(side)
        return given.astype(np.int64) * len(self.graph.relation_names) + edges.relation

    def _pair_keys(self, edges: Edges, side: str, query_keys: np.ndarray) -> np.ndarray:
        """Encode each edge that answers one of the queries as `query's index * candidates + candidate's index`."""
        given, _ = edges.ends(side)
        edges = edges.take(np.isin(given, query_keys // len(self.graph.relation_names), kind="table"))
        keys = self._query_keys(edges, side)
        queries = np.searchsorted(query_keys, keys).clip(max=len(query_keys) - 1)
        is_match = query_keys[queries] == keys
        _, answers = edges.ends(side)
        if self._sample is None:
            candidates = answers
        else:
            candidates = np.searchsorted(self._sample, answers).clip(max=len(self._sample) - 1)
            is_match &= self._sample[candidates] == answers
        return queries[is_match] * len(self.candidates) + candidates[is_match]

    def _group_by_query(self, pair_keys: np.ndarray, num_queries: int) -> Known:
        """Turn pair keys into a sorted list of distinct known answers for each query."""
        pair_keys.sort()  # in place, since hubs have very many answers
        is_first = np.ones(len(pair_keys), bool)
        is_first[1:] = pair_keys[1:] != pair_keys[:-1]
        pair_keys = pair_keys[is_first]
        bounds = np.searchsorted(pair_keys, np.arange(num_queries + 1) * len(self.candidates))
        pair_keys %= len(self.candidates)  # which leaves the candidates' indices
        return Known(bounds[:-1], bounds[1:], pair_keys)

    def _groups(self, model: StoredModel) -> Iterator[tuple[str, np.ndarray, range]]:
        """Yield a side, the edges that share their candidates' vectors there, and those candidates.

        The edges are indices, sorted by their query. The candidates are a range of indices into `self.candidates`.
        """
        for side in SIDES:
            types = self.graph.relation_types[side][self.edges.relation]
            # Edges share their candidates' vectors by type, unless each relation transforms those vectors.
            by_relation = model.moves_candidates(side) and set(model.operators) != {"none"}
            for _, members in groups_of(self.edges.relation if by_relation else types):
                candidates = self.graph.span(types[members[0]])
                if self._sample is not None:
                    candidates = range(*np.searchsorted(self._sample, (candidates.start, candidates.stop)))
                yield side, members[np.argsort(self._query_of_edge[side][members])], candidates

    def _count_rivals(
        self,
        model: StoredModel,
        side: str,
        members: np.ndarray,
        candidates: range,
        pool: ThreadPoolExecutor,
        advance: Callable[[float], None],
    ) -> np.ndarray:
        """Count, for each edge at the indices `members`, the candidates that beat its answer. A tie counts as half.

        The members are sorted by their query, which is scored once for all the edges that ask it.
        """
        edges = self.edges.take(members)
        given, answers = edges.ends(side)
        query_vectors = model.as_queries(side, given, edges.relation)
        answer_vectors = model.as_candidates(side, model.vectors(answers), edges.relation)
        tie_low, tie_high = _tie_intervals(model, query_vectors, answer_vectors)

        queries, first_edges = np.unique(self._query_of_edge[side][members], return_index=True)
        query_vectors = query_vectors[first_edges]
        edge_bounds = np.append(first_edges, edges.size)  # query i is asked by the edges from bound i to bound i + 1
        known = self._known[side]
        half_ranks = np.zeros(edges.size, np.int64)  # 2 for each candidate above the answer, and 1 for each tie

        def count_tile(candidate_vectors: np.ndarray, first_candidate: int, first_query: int) -> int:
            """Add a block of candidates to `half_ranks` for one tile of queries. Return how many edges ask those."""
            tile = slice(first_query, first_query + QUERIES_PER_TILE)
            tile_bounds = edge_bounds[first_query : first_query + QUERIES_PER_TILE + 1]
            tile_known = Known(known.starts[queries[tile]], known.stops[queries[tile]], known.positions)
            for start in range(0, len(candidate_vectors), CANDIDATES_PER_TILE):
                with np.errstate(all="ignore"):
                    scores = model.compare(query_vectors[tile], candidate_vectors[start : start + CANDIDATES_PER_TILE])
                has_non_finite = count_better(
                    scores, first_candidate + start, tile_bounds, tie_low, tie_high, tile_known, half_ranks
                )
                if has_non_finite:
                    raise NonFiniteScore
            return int(tile_bounds[-1] - tile_bounds[0])

        first, last = candidates.start, candidates.stop
        tile_starts = range(0, len(query_vectors), QUERIES_PER_TILE)
        for block_start, block in model.blocks(self.candidates[first:last]):
            candidate_vectors = model.as_candidates(side, block, int(edges.relation[0]))
            for num_edges in pool.map(partial(count_tile, candidate_vectors, int(first + block_start)), tile_starts):
                advance(num_edges / 2 * len(block) / (last - first))  # one of two sides, and a share of the candidates
        return half_ranks / 2


def _tie_intervals(model: StoredModel, queries: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and the highest float32 score that ties with each true answer's, given rounding error."""
    queries = queries.astype(np.float64)
    answers = answers.astype(np.float64)
    exact_scores = model.compare(queries, answers, paired=True)
    tolerance = model.rounding_bound(queries, answers)
    low = (exact_scores - tolerance).astype(np.float32)
    high = (exact_scores + tolerance).astype(np.float32)
    if not np.isfinite(low).all() or not np.isfinite(high).all():
        raise NonFiniteScore
    return low, high


def rank_metrics(ranks: np.ndarray) -> Json:
    """Summarize ranks as MRR, mean rank and hits@k."""
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), "mean_rank": float(np.mean(ranks)), **hits}
