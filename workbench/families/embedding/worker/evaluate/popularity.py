"""The popularity baseline, which ranks candidates without looking at the given entity.

An entity's popularity is the number of the relation's training edges that have it on the side that is asked for.
For the query (head, relation, ?), the head is the given entity and that side is "tail".
"""

import numpy as np

from workbench.families.embedding.worker.evaluate.ranking import Ranker
from workbench.families.embedding.worker.evaluate.sorted_arrays import as_array, find_in_sorted, is_in_sorted
from workbench.graphs.worker.edges import EdgeSource, groups_of
from workbench.graphs.worker.store import StoredGraph

# Counts of (relation, entity) held in memory. Beyond that, relations are counted in batches, with a pass for each.
COUNTS_AT_ONCE = 2_000_000
CANDIDATES_AT_ONCE = 500_000
MOST_PARTS = 16  # of the candidates, since each part costs a pass over the edges
GROUP_STRIDE = 2**32  # above any count, so that (group, count) sorts as the number group * GROUP_STRIDE + count

Pairs = tuple[np.ndarray, np.ndarray]  # indices of queries, and an entity for each


class Popularity:
    """Counts how popular entities are on one side, "head" or "tail", of each relation.

    trained: a function that yields the training edges in blocks.
    sample: the sorted candidates, if they are not all entities.
    answers: with a sample, the entities outside it whose popularity will be needed too.
    """

    def __init__(
        self,
        graph: StoredGraph,
        trained: EdgeSource,
        side: str,
        sample: np.ndarray | None = None,
        answers: np.ndarray | None = None,
    ) -> None:
        self.side = side
        self._graph = graph
        self._trained = trained
        self._sample = sample

        self._is_counted: np.ndarray | None = None  # for each entity; None means that all are
        if sample is None:
            candidates_of_type = np.diff(graph.starts)
        else:
            candidates_of_type = np.diff(np.searchsorted(sample, graph.starts))
            self._is_counted = np.zeros(graph.num_entities, bool)
            self._is_counted[sample] = True
            if answers is not None:
                self._is_counted[answers] = True
        self._num_candidates = candidates_of_type[graph.relation_types[side]]  # for each relation

        stored_edges = np.array([relation["edges"] for relation in graph.manifest["relations"]])
        directed_edges = np.where(graph.is_mirrored, 2 * stored_edges, stored_edges)
        self._batch_of_relation = np.cumsum(np.minimum(directed_edges, self._num_candidates)) // COUNTS_AT_ONCE

        # The counts of one batch of relations. The keys are `relation * num_entities + entity`, sorted.
        self._loaded_batch = -1
        self._keys = np.zeros(0, np.int64)
        self._counts = np.zeros(0, np.int64)

    def counts(self, relation: int, entities: np.ndarray) -> np.ndarray:
        """Return each entity's popularity in one relation."""
        self._load_batch(self._batch_of_relation[relation])
        return self._look_up(np.full(len(entities), relation), entities)

    def ranks(self, ranker: Ranker, among: range | None = None) -> np.ndarray:
        """Rank the ranker's edges by popularity, with the same filtering and the same treatment of ties.

        among: the indices that this sample has in `ranker.candidates`; by default all.
        """
        query_of_edge, known = ranker.known_answers(self.side, among or range(len(ranker.candidates)))
        relation_of_query = np.zeros(query_of_edge.max() + 1, np.int64)
        relation_of_query[query_of_edge] = ranker.edges.relation
        _, answers = ranker.edges.ends(self.side)
        above, tied = self.count_rivals(relation_of_query, (query_of_edge, answers), known)
        return 1 + above + tied / 2

    def count_rivals(
        self, relation_of_query: np.ndarray, answers: Pairs, excluded: Pairs
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count, for each answer, the candidates that are more popular and those that are equally popular.

        The `excluded` candidates of the answer's query are not counted. An answer that is not excluded counts as
        one of its own ties.
        """
        answer_queries, answer_entities = answers
        excluded_queries, excluded_entities = excluded
        above = np.zeros(len(answer_queries), np.int64)
        at_least = np.zeros(len(answer_queries), np.int64)
        batch_of_query = self._batch_of_relation[relation_of_query]
        for batch, members in groups_of(batch_of_query[answer_queries]):
            self._load_batch(batch)
            queries = answer_queries[members]
            relations = relation_of_query[queries]
            answer_counts = self._look_up(relations, answer_entities[members])
            all_above, all_at_least = self._count_among_all_candidates(relations, answer_counts)

            is_in_batch = batch_of_query[excluded_queries] == batch
            groups = excluded_queries[is_in_batch]
            excluded_counts = self._look_up(relation_of_query[groups], excluded_entities[is_in_batch])
            excluded_above, excluded_at_least = count_higher(groups, excluded_counts, queries, answer_counts)

            above[members] = all_above - excluded_above
            at_least[members] = all_at_least - excluded_at_least
        return above, at_least - above

    def _count_among_all_candidates(self, relations: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many candidates of each relation have more edges than its count, and how many at least as many."""
        key_relations, key_entities = np.divmod(self._keys, self._graph.num_entities)
        candidates = slice(None) if self._sample is None else is_in_sorted(self._sample, key_entities)
        above, at_least = count_higher(key_relations[candidates], self._counts[candidates], relations, counts)
        # Counts of 0 are not stored, and every candidate has at least that many.
        return above, np.where(counts == 0, self._num_candidates[relations], at_least)

    def _look_up(self, relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Return the count of each (relation, entity). The relations must be in the loaded batch."""
        indices, is_stored = find_in_sorted(self._keys, self._encode(relations, entities))
        counts = np.zeros(len(indices), np.int64)
        counts[is_stored] = self._counts[indices[is_stored]]
        return counts

    def _encode(self, relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
        return relations.astype(np.int64) * self._graph.num_entities + entities

    def _load_batch(self, batch: int) -> None:
        """Count the training edges of one batch of relations, in place of the batch that was loaded."""
        if batch == self._loaded_batch:
            return
        is_in_batch = self._batch_of_relation == batch
        keys = np.zeros(0, np.int64)
        counts = np.zeros(0, np.int64)
        for edges in self._graph.both_ways(self._trained()):
            _, entities = edges.ends(self.side)
            is_wanted = is_in_batch[edges.relation]
            if self._is_counted is not None:
                is_wanted &= self._is_counted[entities]
            edge_keys = self._encode(edges.relation[is_wanted], entities[is_wanted])
            block_keys, block_counts = np.unique(edge_keys, return_counts=True)

            indices, is_old = find_in_sorted(keys, block_keys)
            counts[indices[is_old]] += block_counts[is_old]
            insert_at = np.searchsorted(keys, block_keys[~is_old])
            keys = np.insert(keys, insert_at, block_keys[~is_old])
            counts = np.insert(counts, insert_at, block_counts[~is_old])
        self._loaded_batch = batch
        self._keys = keys
        self._counts = counts


def ranks_by_popularity(ranker: Ranker, trained: EdgeSource, side: str) -> np.ndarray:
    """Return what `Popularity.ranks` does, in little memory, by counting one part of the candidates at a time."""
    indices = range(len(ranker.candidates))
    part_size = max(CANDIDATES_AT_ONCE, len(indices) // MOST_PARTS + 1)
    _, answers = ranker.edges.ends(side)
    ranks = np.ones(ranker.edges.size)
    for start in indices[::part_size]:
        part = slice(start, start + part_size)
        popularity = Popularity(ranker.graph, trained, side, as_array(ranker.candidates[part]), answers)
        ranks += popularity.ranks(ranker, indices[part]) - 1
    return ranks


def count_higher(
    groups: np.ndarray, counts: np.ndarray, asked_groups: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each asked group and threshold, return how many of the group's counts exceed it, and how many reach it."""
    keys = np.sort(groups.astype(np.int64) * GROUP_STRIDE + counts)
    group_starts = asked_groups.astype(np.int64) * GROUP_STRIDE
    group_stops = np.searchsorted(keys, group_starts + GROUP_STRIDE)
    above = group_stops - np.searchsorted(keys, group_starts + thresholds + 1)
    at_least = group_stops - np.searchsorted(keys, group_starts + thresholds)
    return above, at_least
