"""Rank with a model that scores all of a query's candidates together, as a reranker does, and not one by one.

`Ranker`, `top_k_by_score` and the other users of a `StoredModel` turn to these methods if it `ranks_by_rows`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from workbench.families.embedding.worker.evaluate.counting import Known
from workbench.families.embedding.worker.evaluate.sorted_arrays import expand_ranges
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.jobs import limits
from workbench.jobs.context import Context

T = TypeVar("T")


class Rows(NamedTuple):
    """The scores of some queries that have the same candidates. Whoever gets them may overwrite them."""

    indices: np.ndarray  # of the queries, among all that were asked
    span: range  # the candidates
    scores: np.ndarray  # [query, candidate]
    probabilities: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of these rows and columns of the scores


class RowModel(StoredModel):
    ranks_by_rows = True  # if not, it ranks as its embedding does, and only its probabilities come from rows

    def map_rows(
        self, side: str, given: np.ndarray, relations: np.ndarray, use: Callable[[Rows], T], threads: int
    ) -> Iterator[T]:
        """Yield what `use` makes of the rows of these queries. It is called in several threads."""
        raise NotImplementedError

    def scores(self, edges: Edges, side: str) -> np.ndarray:
        if not self.ranks_by_rows:
            return super().scores(edges, side)
        return self._look_up(edges, side, lambda rows, row, column: rows.scores[row, column])

    def probabilities(self, edges: Edges, side: str) -> np.ndarray:
        return self._look_up(edges, side, lambda rows, row, column: rows.probabilities(row, column))

    def ranks(
        self,
        edges: Edges,
        side: str,
        known: Known,
        query_of_edge: np.ndarray,
        threads: int,
        advance: Callable[[float], None],
    ) -> np.ndarray:
        """Return each edge's rank, among all but the `known` answers of its query, which include its own."""

        def rank(rows: Rows, row: np.ndarray, column: np.ndarray, members: np.ndarray) -> np.ndarray:
            own = rows.scores[row, column]
            for index, query in set(zip(row.tolist(), query_of_edge[members].tolist(), strict=True)):
                rows.scores[
                    index, known.positions[known.starts[query] : known.stops[query]] - rows.span.start
                ] = -np.inf
            above = [np.count_nonzero(rows.scores[index] > score) for index, score in zip(row, own, strict=True)]
            tied = [np.count_nonzero(rows.scores[index] == score) for index, score in zip(row, own, strict=True)]
            return 1 + np.array(above) + np.array(tied) / 2

        ranks = np.empty(edges.size)
        for members, values in self._map_edges(edges, side, rank, threads):
            ranks[members] = values
            advance(len(members) / 2)  # one of two sides
        return ranks

    def top_k(
        self,
        side: str,
        given: np.ndarray,
        relations: np.ndarray,
        k: int,
        excluded: np.ndarray,
        among: np.ndarray | None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield the query, entity and score of each query's best answers. The arguments are `top_k_by_score`'s."""
        size = self.graph.num_entities
        is_offered = np.ones(size, bool) if among is None else np.isin(np.arange(size), among)
        is_offered[self.untrained] = False

        def best_of(rows: Rows) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
            rows.scores[:, ~is_offered[rows.span.start : rows.span.stop]] = -np.inf
            found = []
            for query, scores in zip(rows.indices.tolist(), rows.scores, strict=True):
                start, stop = np.searchsorted(excluded, [query * size, (query + 1) * size])
                scores[excluded[start:stop] % size - rows.span.start] = -np.inf
                lowest = np.partition(scores, -min(k, len(scores)))[-min(k, len(scores))]
                best = np.flatnonzero((scores >= lowest) & (scores > -np.inf))
                best = best[np.argsort(-scores[best], kind="stable")[:k]]
                found.append((np.full(len(best), query), rows.span.start + best, scores[best]))
            return found

        for found in self.map_rows(side, given, relations, best_of, _threads()):
            yield from found

    def _look_up(
        self, edges: Edges, side: str, read: Callable[[Rows, np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        values = np.empty(edges.size)
        for members, found in self._map_edges(edges, side, lambda *cells: read(*cells[:3]), _threads()):
            values[members] = found
        return values

    def _map_edges(
        self,
        edges: Edges,
        side: str,
        use: Callable[[Rows, np.ndarray, np.ndarray, np.ndarray], np.ndarray],
        threads: int,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield some edges' indices, and what `use` makes of the scores, their rows and columns, and the indices."""
        given, answers = edges.ends(side)
        keys = given.astype(np.int64) * len(self.graph.relation_names) + edges.relation
        _, first_edges, query_of_edge, counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )
        by_query, stops = np.argsort(query_of_edge, kind="stable"), np.cumsum(counts)

        def use_rows(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
            row, positions = expand_ranges(stops[rows.indices] - counts[rows.indices], stops[rows.indices])
            members = by_query[positions]
            return members, use(rows, row, answers[members] - rows.span.start, members)

        return self.map_rows(side, given[first_edges], edges.relation[first_edges], use_rows, threads)


def _threads() -> int:
    """Return the job's threads. The query worker has no job, and takes a few."""
    return Context.current.threads if Context.current else min(4, limits.cpus())
