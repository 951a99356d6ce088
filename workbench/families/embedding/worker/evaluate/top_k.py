"""Find the top-k answers to many queries at once, from one tile of scores at a time.

A query gives an entity and a relation, and asks for the other entity of an edge: its "head" or "tail" side.
A set of (query, entity) pairs is a sorted array of pair keys, `query's index * graph.num_entities + entity`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from workbench.families.embedding.worker.evaluate.rows import RowModel
from workbench.families.embedding.worker.evaluate.sorted_arrays import (
    as_array,
    count_earlier_equals,
    expand_ranges,
    find_in_sorted,
    is_in_sorted,
    sorted_union,
)
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.store import StoredGraph
from workbench.models.worker.queries import finite

QUERIES_PER_TILE = 256
SCORES_PER_TILE = 2**20
FIRST_CANDIDATES_PER_ANSWER = 100  # k times this many candidates set the first threshold for the top k
BYTES_AT_ONCE = 2**28  # for a batch of queries: their vectors, their known answers and their best answers so far


class Queries(NamedTuple):
    """Distinct queries for one side, sorted by the given entity and then by the relation."""

    side: str
    given: np.ndarray
    relation: np.ndarray

    @classmethod
    def distinct(
        cls, graph: StoredGraph, side: str, given: np.ndarray, relation: np.ndarray
    ) -> tuple["Queries", np.ndarray]:
        """Return the distinct queries among these, and the index that each original query has among them."""
        keys, indices = np.unique(_query_keys(graph, given, relation), return_inverse=True)
        distinct_given, distinct_relation = np.divmod(keys, len(graph.relation_names))
        return cls(side, distinct_given, distinct_relation), indices

    def batches(self, graph: NamedGraph, k: int, dim: int) -> Iterator[tuple[int, "Queries"]]:
        """Yield batches of queries that fit in memory, each as (the index of its first query, the batch)."""
        known_answer_bytes = 48 * graph.degrees[self.given].astype(np.int64)
        top_k_bytes = 64 * min(k, graph.num_entities)
        vector_bytes = 12 * dim
        query_bytes = known_answer_bytes + top_k_bytes + vector_bytes
        for _, members in groups_of(np.cumsum(query_bytes) // BYTES_AT_ONCE):
            yield int(members[0]), Queries(self.side, self.given[members], self.relation[members])

    def answer_keys(self, graph: StoredGraph, blocks: Iterable[Edges]) -> np.ndarray:
        """Return the pair keys of the answers that these edges give to the queries. The edges are read once."""
        query_keys = _query_keys(graph, self.given, self.relation)
        is_given = np.zeros(graph.num_entities, bool)
        is_given[self.given] = True
        pair_keys = [np.zeros(0, np.int64)]
        for block in graph.both_ways(blocks):
            given, _ = block.ends(self.side)
            edges = block.take(is_given[given])
            given, answers = edges.ends(self.side)
            queries, is_match = find_in_sorted(query_keys, _query_keys(graph, given, edges.relation))
            pair_keys.append(sorted_union(queries[is_match] * graph.num_entities + answers[is_match]))
        return sorted_union(*pair_keys)

    def self_loop_keys(self, splits: Splits) -> np.ndarray:
        """Return the pair keys of the self-loops that must not be predicted.

        Those are in relations that are undirected, or that have no self-loop in training.
        """
        graph = splits.graph
        is_within_one_type = graph.relation_types["head"] == graph.relation_types["tail"]
        forbids_loops = graph.is_mirrored | (is_within_one_type & ~splits.has_loops)
        queries = np.flatnonzero(forbids_loops[self.relation])
        return queries * graph.num_entities + self.given[queries]


def _query_keys(graph: StoredGraph, given: np.ndarray, relation: np.ndarray) -> np.ndarray:
    """Encode each query as one integer."""
    return given.astype(np.int64) * len(graph.relation_names) + relation


class Answers(NamedTuple):
    """A table of answers, with a row for each.

    The searches return them sorted by query and then by falling score. In a tie, the lower entity number comes first.
    """

    query: np.ndarray
    entity: np.ndarray
    score: np.ndarray

    @classmethod
    def join(cls, parts: Iterable["Answers"]) -> "Answers":
        empty = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(*(column[rows] for column in self))

    def sorted_by_query(self) -> "Answers":
        """Sort the rows by query, keeping the order of each query's answers."""
        return self.take(np.argsort(self.query, kind="stable"))

    def pair_keys(self, num_entities: int) -> np.ndarray:
        return self.query * num_entities + self.entity


class _RunningTopK:
    """The best k answers so far for each query of a tile. Only scores above a query's k-th best are collected."""

    def __init__(self, num_queries: int, k: int) -> None:
        self._k = k
        self._thresholds = np.full(num_queries, -np.inf, np.float32)  # each query's k-th best score
        self._collected: list[Answers] = []
        self._num_unsorted = 0

    def add(self, scores: np.ndarray, entities: np.ndarray) -> None:
        """Take in the [queries, entities] scores of some more candidates."""
        is_kept = scores > self._thresholds[:, None]
        if len(entities) > self._k and np.isneginf(self._thresholds).any():
            # The k-th best of the first few candidates is a valid threshold, and is quicker to find than that of all.
            first_scores = scores[:, : FIRST_CANDIDATES_PER_ANSWER * self._k]
            is_kept &= scores >= np.partition(first_scores, -self._k, axis=1)[:, -self._k, None]
        rows, columns = np.divmod(np.flatnonzero(is_kept), len(entities))
        self._collected.append(Answers(rows, entities[columns], scores[rows, columns]))
        self._num_unsorted += len(rows)
        if self._num_unsorted >= self._k * len(self._thresholds):
            self.prune()

    def prune(self) -> Answers:
        """Drop all but the best k answers of each query, raise the thresholds, and return what remains."""
        answers = Answers.join(self._collected)
        answers = answers.take(np.lexsort((-answers.score, answers.query)))
        positions = count_earlier_equals(answers.query)
        kth_best = answers.take(positions == self._k - 1)
        self._thresholds[kth_best.query] = kth_best.score
        best = answers.take(positions < self._k)
        self._collected = [best]
        self._num_unsorted = 0
        return best


def top_k_by_score(
    model: StoredModel, queries: Queries, k: int, excluded: np.ndarray, among: np.ndarray | None = None
) -> Answers:
    """Return each query's k best-scoring answers. An untrained entity is never one, since its score is arbitrary.

    excluded: the pair keys of answers to leave out.
    among: the sorted candidates; by default all entities of the type that the relation has on this side.
    """
    if isinstance(model, RowModel) and model.ranks_by_rows:
        return Answers.join(Answers(*each) for each in model.top_k(*queries, k, excluded, among)).sorted_by_query()
    graph = model.graph
    types = graph.relation_types[queries.side][queries.relation]
    # Queries share their candidates' vectors if they ask for one type, unless each relation transforms those vectors.
    by_relation = model.moves_candidates(queries.side) and set(model.operators) != {"none"}
    parts = []
    for _, members in groups_of(queries.relation if by_relation else types):
        candidates = graph.span(types[members[0]]) if among is None else among
        if len(candidates):
            parts += _search_candidates(model, queries, members, candidates, min(k, len(candidates)), excluded)
    return Answers.join(parts).sorted_by_query()


def _search_candidates(
    model: StoredModel,
    queries: Queries,
    members: np.ndarray,
    candidates: range | np.ndarray,
    k: int,
    excluded: np.ndarray,
) -> list[Answers]:
    """Find the top k for the queries at the indices `members`, which share candidates. Those are read only once."""
    side = queries.side
    relation = int(queries.relation[members[0]])
    cuts = range(QUERIES_PER_TILE, len(members), QUERIES_PER_TILE)
    tiles = np.split(members, cuts)
    tile_width = max(1, SCORES_PER_TILE // len(tiles[0]))
    top_ks = [_RunningTopK(len(tile), k) for tile in tiles]

    with np.errstate(all="ignore"):
        tile_vectors = np.split(model.as_queries(side, queries.given[members], queries.relation[members]), cuts)
        for block_start, block in model.blocks(candidates):
            candidate_vectors = model.as_candidates(side, block, relation)
            for start in range(0, len(block), tile_width):
                stop = min(start + tile_width, len(block))
                entities = as_array(candidates[block_start + start : block_start + stop])
                untrained_columns = np.flatnonzero(is_in_sorted(model.untrained, entities))
                for tile, query_vectors, top_k in zip(tiles, tile_vectors, top_ks, strict=True):
                    scores = finite(model.compare(query_vectors, candidate_vectors[start:stop]))
                    rows, columns = _excluded_cells(excluded, tile, entities, model.graph.num_entities)
                    scores[rows, columns] = -np.inf
                    scores[:, untrained_columns] = -np.inf
                    top_k.add(scores, entities)

    parts = []
    for tile, top_k in zip(tiles, top_ks, strict=True):
        answers = top_k.prune()
        parts.append(answers._replace(query=tile[answers.query]))
    return parts


def _excluded_cells(
    excluded: np.ndarray, queries: np.ndarray, entities: np.ndarray, num_entities: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that the `excluded` pair keys have in a [queries, entities] tile of scores."""
    starts = np.searchsorted(excluded, queries * num_entities + entities[0])
    stops = np.searchsorted(excluded, queries * num_entities + entities[-1] + 1)
    rows, key_indices = expand_ranges(starts, stops)
    columns, is_in_tile = find_in_sorted(entities, excluded[key_indices] % num_entities)
    return rows[is_in_tile], columns[is_in_tile]
