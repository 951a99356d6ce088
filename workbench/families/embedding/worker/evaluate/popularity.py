"""The baseline: rank the candidates by how many training edges of the relation have them at the end asked for."""

import numpy as np

from workbench.families.embedding.worker.evaluate.ranking import Ranker
from workbench.families.embedding.worker.evaluate.top_k import locate
from workbench.graphs.worker.edges import EdgeSource, groups_of
from workbench.graphs.worker.store import StoredGraph

COUNTS_AT_ONCE = 2_000_000  # of a relation and an entity. Beyond that, relations take turns, with a pass each
CANDIDATES_AT_ONCE, MOST_PARTS = 500_000, 16  # each part costs a pass over the edges
OWNER = 2**32  # above any count, so that an owner and a count sort as one number

Pairs = tuple[np.ndarray, np.ndarray]  # queries' places, and entities


class Popularity:
    """For one side. Only the sorted `sample` are candidates, if there is one, and only `asked` can be answers then."""

    def __init__(
        self,
        graph: StoredGraph,
        trained: EdgeSource,
        side: str,
        sample: np.ndarray | None = None,
        asked: np.ndarray | None = None,
    ) -> None:
        self.side, self._graph, self._trained, self._sample = side, graph, trained, sample
        self._is_counted: np.ndarray | None = None
        if sample is not None:
            self._is_counted = np.zeros(graph.num_entities, bool)
            self._is_counted[sample if asked is None else np.concatenate([sample, asked])] = True
        of_type = np.diff(graph.starts if sample is None else np.searchsorted(sample, graph.starts))
        self._candidates = of_type[graph.relation_types[side]]
        edges = np.array([relation["edges"] for relation in graph.manifest["relations"]]) * (1 + graph.is_mirrored)
        self._turns = np.cumsum(np.minimum(edges, self._candidates)) // COUNTS_AT_ONCE
        self._turn, self._keys, self._counts = -1, np.zeros(0, np.int64), np.zeros(0, np.int64)

    def standing(self, relations: np.ndarray, answers: Pairs, left_out: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """For each answer, how many candidates that are not left out are more popular, and how many as popular.

        `relations` has that of each query.
        """
        standing = np.zeros((2, len(answers[0])), np.int64)
        turns = self._turns[relations]
        for turn, members in groups_of(turns[answers[0]]):
            self._count(turn)
            queries, are_now = answers[0][members], turns[left_out[0]] == turn
            own, others = self._of(relations[queries], answers[1][members]), left_out[0][are_now]
            of_relation, entities = np.divmod(self._keys, self._graph.num_entities)
            competes = slice(None) if self._sample is None else locate(self._sample, entities)[1]
            above, at_least = _tally(of_relation[competes], self._counts[competes], relations[queries], own)
            at_least = np.where(own, at_least, self._candidates[relations[queries]])
            gone = _tally(others, self._of(relations[others], left_out[1][are_now]), queries, own)
            standing[:, members] = np.stack([above, at_least]) - gone
        return standing[0], standing[1] - standing[0]

    def counts(self, relation: int, entities: np.ndarray) -> np.ndarray:
        """How many training edges of the relation have each entity at this side."""
        self._count(self._turns[relation])
        return self._of(np.full(len(entities), relation), entities)

    def ranks(self, ranker: Ranker, among: range | None = None) -> np.ndarray:
        """Of its edges, filtered and with ties as the ranker has them. `among` are the sample's places in it."""
        queries, known = ranker.known_answers(self.side, among or range(len(ranker.candidates)))
        relations = np.zeros(queries.max() + 1, np.int64)
        relations[queries] = ranker.edges.relation
        above, level = self.standing(relations, (queries, ranker.edges.ends(self.side)[1]), known)
        return 1 + above + level / 2

    def _of(self, relations: np.ndarray, entities: np.ndarray) -> np.ndarray:
        places, are_there = locate(self._keys, relations.astype(np.int64) * self._graph.num_entities + entities)
        counts = np.zeros(len(places), np.int64)
        counts[are_there] = self._counts[places[are_there]]
        return counts

    def _count(self, turn: int) -> None:
        if turn == self._turn:
            return
        keys, counts, is_now = np.zeros(0, np.int64), np.zeros(0, np.int64), self._turns == turn
        for edges in self._graph.both_ways(self._trained()):
            answers, wanted = edges.ends(self.side)[1], is_now[edges.relation]
            if self._is_counted is not None:
                wanted &= self._is_counted[answers]
            found = edges.relation[wanted].astype(np.int64) * self._graph.num_entities + answers[wanted]
            found, more = np.unique(found, return_counts=True)
            places, are_old = locate(keys, found)
            counts[places[are_old]] += more[are_old]
            gaps = np.searchsorted(keys, found[~are_old])
            keys, counts = np.insert(keys, gaps, found[~are_old]), np.insert(counts, gaps, more[~are_old])
        self._turn, self._keys, self._counts = turn, keys, counts


def ranks_by_popularity(ranker: Ranker, trained: EdgeSource, side: str) -> np.ndarray:
    """As `Popularity.ranks`, in little memory: the rivals are counted in one part of the candidates at a time."""
    places, asked = range(len(ranker.candidates)), ranker.edges.ends(side)[1]
    size = max(CANDIDATES_AT_ONCE, len(places) // MOST_PARTS + 1)
    ranks = np.ones(ranker.edges.size)
    for start in places[::size]:
        part = ranker.candidates[start : start + size]
        entities = np.arange(part.start, part.stop) if isinstance(part, range) else part
        popularity = Popularity(ranker.graph, trained, side, entities, asked)
        ranks += popularity.ranks(ranker, places[start : start + size]) - 1
    return ranks


def _tally(owners: np.ndarray, counts: np.ndarray, asking: np.ndarray, own: np.ndarray) -> np.ndarray:
    """[2, asking]: how many counts of that owner are above its own, and how many are at least as high."""
    keys, firsts = np.sort(owners.astype(np.int64) * OWNER + counts), asking.astype(np.int64) * OWNER
    return np.searchsorted(keys, firsts + OWNER) - np.searchsorted(keys, [firsts + own + 1, firsts + own])
