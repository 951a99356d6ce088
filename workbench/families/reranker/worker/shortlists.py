"""Make each query's shortlist, and describe its candidates by the embedding and by the rules.

Queries are [entity, label] rows. They are handled in tiles, whose scores for all entities of one type fit in memory.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.ranking import NonFiniteScore
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import TINY, StoredModel
from workbench.families.reranker.worker.adjacency import NONE, Adjacency, find_groups, members_of, sizes_of
from workbench.families.reranker.worker.evidence import Evidence, Scratch, gather
from workbench.families.reranker.worker.nearest import keep_best, vote
from workbench.families.reranker.worker.paths import Paths
from workbench.families.reranker.worker.rules import Rules
from workbench.graphs.worker.edges import groups_of
from workbench.models.worker.vectors import squares

NOMINATED_SHARE = 0.3  # of a shortlist, that rules may fill. The embedding's best take the rest
LEFT_OUT = np.float32(-1e9)  # in place of the score of a known answer, or of a loop that cannot be
SCORES_PER_TILE = 2**22
QUERIES_PER_TILE = (16, 128)  # the fewest and the most
NEAREST = 128  # entities, among which voters are sought
COMPARED_ANSWERS = 32  # of a query's known ones, that candidates are compared with

T = TypeVar("T")


class Shortlists(NamedTuple):
    queries: np.ndarray
    # By query:
    answers: np.ndarray  # how many it has in training
    degree: np.ndarray  # of its entity
    answers_score: np.ndarray  # the embedding's mean score for those, or NaN
    log_rest: np.ndarray  # the logarithm of the sum of exp(score), over the entities that are not on the shortlist
    of_label: np.ndarray  # [3]: its label's edges, and the mean size of a group of that label and of the inverse
    # By query and candidate:
    evidence: Evidence
    # [8]: the embedding's score; that of the edge from its other end; the cosines with the given entity, with the
    # nearest known answer and, on average, with all of them; and the three numbers of `vote`.
    embedded: np.ndarray
    degrees: np.ndarray  # [2]: its edges as an answer to such queries, and all its edges


class Tile(NamedTuple):
    indices: np.ndarray  # of its queries, among all that were asked
    span: range  # the entities that can be answers
    rows: np.ndarray  # [query, span]: the embedding's scores, with LEFT_OUT for the shortlist too
    known: tuple[np.ndarray, np.ndarray]  # the rows and columns of the answers in training
    shortlists: Shortlists


class Shortlister:
    def __init__(
        self, model: StoredModel, splits: Splits, graph: Adjacency, rules: Rules, paths: tuple[int, int], size: int
    ) -> None:
        """`paths` is the longest path and the budget, and `size` is that of a shortlist."""
        self.graph, self.rules, self.paths = graph, rules, paths
        self._model, self._size = model, size
        self._allows_loops = splits.has_loops
        self._degrees = np.diff(graph.first_edge[graph.first_group])
        self._of_thread = threading.local()
        labels = len(graph.inverse)
        edges = np.bincount(graph.label, np.diff(graph.first_edge), labels)
        mean_size = edges / np.bincount(graph.label, minlength=labels).clip(min=1)
        self._of_label = np.column_stack([edges, mean_size, mean_size[graph.inverse]])

    @cached_property
    def _vectors(self) -> np.ndarray:
        vectors = np.empty((self._model.graph.num_entities, self._model.dim), np.float32)
        for start, block in self._model.blocks(range(len(vectors))):
            vectors[start : start + len(block)] = block
        return vectors

    @cached_property
    def _inverse_lengths(self) -> np.ndarray:
        return 1 / np.sqrt(squares(self._vectors) + TINY)

    def map_tiles(self, queries: np.ndarray, use: Callable[[Tile], T], threads: int) -> Iterator[T]:
        """Yield what `use` makes of each tile, in a fixed order. It is called in several threads."""
        parts = list(self._parts(queries))
        self._inverse_lengths  # noqa: B018, so that only one thread reads the vectors
        with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
            for first in range(0, len(parts), 8 * threads):  # a few at a time, so that the caller can pause or stop
                yield from list(
                    pool.map(lambda part: use(self.tile(queries, part)), parts[first : first + 8 * threads])
                )

    def _parts(self, queries: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the indices of queries that share their candidates' vectors, with those of one entity together."""
        labels = queries[:, 1]
        is_by_label = not self._model.settings.dynamic  # a static operator may apply to the candidates
        for _, members in groups_of(labels if is_by_label else self.answer_types(labels) * 2 + labels % 2):
            members = members[np.argsort(queries[members, 0], kind="stable")]
            candidates = self._model.graph.counts[self.answer_types(labels[members[:1]])[0]]
            step = int(np.clip(SCORES_PER_TILE // candidates, *QUERIES_PER_TILE))
            yield from np.split(members, range(step, len(members), step))

    def answer_types(self, labels: np.ndarray) -> np.ndarray:
        types = self._model.graph.relation_types
        return np.where(labels % 2, types["head"][labels // 2], types["tail"][labels // 2])

    def tile(self, all_queries: np.ndarray, indices: np.ndarray, also: int = NONE) -> Tile:
        """Describe the queries at these indices. `also` is a known answer to put on their shortlists all the same."""
        queries = all_queries[indices]
        given, labels = queries.T
        span = self._model.graph.span(self.answer_types(labels[:1])[0])
        rows = self._scores(queries, span)
        groups = find_groups(self.graph, given, labels)
        answers = sizes_of(self.graph, groups)
        known_rows, known = members_of(self.graph, groups)
        score_sums = np.bincount(known_rows, rows[known_rows, known - span.start], len(rows))
        score_of_also = rows[:, also - span.start].copy() if also != NONE else None
        rows[known_rows, known - span.start] = LEFT_OUT
        loops = np.flatnonzero(~self._allows_loops[labels // 2] & (given >= span.start) & (given < span.stop))
        rows[loops, given[loops] - span.start] = LEFT_OUT

        nominees = round(NOMINATED_SHARE * self._size)
        evidence = Evidence.blank(np.full((len(rows), self._size), NONE, np.int32))
        keep_best(rows, span.start, LEFT_OUT, evidence.entity, self._size - nominees)
        if also != NONE:
            evidence.entity[:, self._size - nominees - 1] = also
        if not hasattr(self._of_thread, "room"):
            self._of_thread.room = Paths.blank(*self.paths), Scratch.blank(self.graph)
        gather(self.graph, self.rules, queries, nominees, evidence, *self._of_thread.room)

        listed = np.where(evidence.entity == NONE, span.start, evidence.entity)
        scores = np.take_along_axis(rows, listed - span.start, axis=1)
        if score_of_also is not None:
            scores = np.where(listed == also, score_of_also[:, None], scores)
        places = np.nonzero(evidence.entity != NONE)
        rows[places[0], listed[places] - span.start] = LEFT_OUT
        as_answers = find_groups(self.graph, listed.ravel(), np.repeat(self.graph.inverse[labels], self._size))
        shortlists = Shortlists(
            queries=queries,
            answers=answers,
            degree=self._degrees[given],
            answers_score=np.where(answers > 0, score_sums / answers.clip(min=1), np.nan),
            log_rest=np.array([_log_sum_exp(row) for row in rows]),
            of_label=self._of_label[labels],
            evidence=evidence,
            embedded=np.dstack([scores, self._compare(queries, listed, groups), self._vote(queries, evidence.entity)]),
            degrees=np.dstack([sizes_of(self.graph, as_answers).reshape(listed.shape), self._degrees[listed]]),
        )
        return Tile(indices, span, rows, (known_rows, known - span.start), shortlists)

    def _scores(self, queries: np.ndarray, span: range) -> np.ndarray:
        """Score all candidates. For an entity without edges, whose vector means nothing, go by their popularity."""
        model, (given, labels) = self._model, queries.T
        side, relation = SIDES[labels[0] % 2], int(labels[0] // 2)
        with np.errstate(all="ignore"):
            candidates = model.as_candidates(side, self._vectors[span.start : span.stop], relation)
            rows = model.compare(model.as_queries(side, given, labels // 2), candidates)
            if not np.isfinite(rows.sum(axis=1)).all():
                raise NonFiniteScore
        for index in np.flatnonzero(np.isin(given, model.untrained)):
            inverse = np.full(len(span), self.graph.inverse[labels[index]])
            rows[index] = np.log(0.1 + sizes_of(self.graph, find_groups(self.graph, np.asarray(span), inverse)))
        return rows

    def _vote(self, queries: np.ndarray, shortlists: np.ndarray) -> np.ndarray:
        graph = self._model.graph
        entities, entity_of_query = np.unique(queries[:, 0], return_inverse=True)
        nearest = np.full((len(entities), NEAREST), NONE, np.int32)
        cosines = np.zeros(nearest.shape, np.float32)
        for type_, members in groups_of(graph.types_of(entities)):
            start, stop, own = graph.span(type_).start, graph.span(type_).stop, entities[members]
            rows = self._vectors[own] * self._inverse_lengths[own, None] @ self._vectors[start:stop].T
            rows *= self._inverse_lengths[start:stop]
            rows[np.arange(len(own)), own - start] = LEFT_OUT
            found = nearest[members]
            keep_best(rows, start, LEFT_OUT, found, NEAREST)
            nearest[members], cosines[members] = found, np.take_along_axis(rows, (found - start).clip(min=0), axis=1)
        return vote(self.graph, queries[:, 1].copy(), nearest[entity_of_query], cosines[entity_of_query], shortlists)

    def _compare(self, queries: np.ndarray, listed: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return columns 1 to 4 of `Shortlists.embedded`."""
        model, first_edge = self._model, self.graph.first_edge
        result = np.zeros((*listed.shape, 4), np.float32)
        for index, ((given, label), group) in enumerate(zip(queries.tolist(), groups.tolist(), strict=True)):
            candidates, own = self._vectors[listed[index]], self._vectors[given : given + 1]
            result[index, :, 0] = model.scores_of_vectors(SIDES[1 - label % 2], candidates, label // 2, own)[:, 0]
            answers = self.graph.neighbor[first_edge[group] : first_edge[group + 1] if group != NONE else 0]
            others = np.vstack([own, self._vectors[answers[:COMPARED_ANSWERS]]])
            cosines = others @ candidates.T / np.sqrt(np.outer(squares(others), squares(candidates)) + TINY)
            result[index, :, 1] = cosines[0]
            if len(answers):
                result[index, :, 2], result[index, :, 3] = cosines[1:].max(axis=0), cosines[1:].mean(axis=0)
        return result


def _log_sum_exp(row: np.ndarray) -> float:
    highest = row.max()
    shifted = np.maximum(row - highest, np.float32(-60))  # smaller powers are slow to compute, and add nothing
    return float(highest + np.log(np.exp(shifted, out=shifted).sum()))
