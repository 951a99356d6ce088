"""Judge the baselines of `model.baselines` on the queries of `model.metrics`, with its filters and its ties.

Every metric follows from two counts for each true answer: the candidates that beat it, and those that tie with it.
A set of (query, entity) pairs is a sorted array of keys, `query's index * graph.num_entities + entity`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from workbench.families.embedding import calls
from workbench.families.embedding.baselines import BASELINE_SUMS
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.heuristics import Scorer, repeats, scorers_for
from workbench.families.embedding.worker.evaluate.popularity import GROUP_STRIDE, Popularity, count_higher
from workbench.families.embedding.worker.evaluate.sorted_arrays import find_in_sorted, is_in_sorted, sorted_union
from workbench.families.embedding.worker.evaluate.top_k import Queries
from workbench.families.embedding.worker.inherited import Inherited
from workbench.families.embedding.worker.splits import Splits
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.context import Context

SCORES_AT_ONCE = 4_000_000  # queries × entities, even if hubs give every candidate a score
FEWEST_QUERIES_AT_ONCE = 4

# From the keys of some answers and of the candidates to leave out, to how many beat each answer and how many tie.
Rivals = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class Batch(NamedTuple):
    """Some queries, and four sets of their (query, entity) pairs."""

    queries: Queries
    ranked: np.ndarray  # one for each edge of the split as it is listed, so it may have repeats
    known: np.ndarray  # left out of ranks: the answers of all splits
    wanted: np.ndarray  # the distinct answers in the split
    earlier: np.ndarray  # left out of lists: the answers of earlier splits

    def cut(self, size: int, num_entities: int) -> Iterator["Batch"]:
        """Yield batches of at most `size` queries."""
        side, given, relation = self.queries
        for start in range(0, len(given), size):
            bounds = np.array([start, start + size]) * num_entities
            sets = (keys[slice(*np.searchsorted(keys, bounds))] - bounds[0] for keys in self[1:])
            yield Batch(Queries(side, given[start : start + size], relation[start : start + size]), *sets)


@calls.baselines.implementation
def baselines(files: calls.SplitFiles, split: str, k: int) -> dict[str, dict[str, list[float]]]:
    splits = Splits(NamedGraph(files.graph), files.holdout, Inherited.read(files.checkpoint).edges)
    return baseline_sums(splits, split, k)


def baseline_sums(
    splits: Splits, split: str, k: int, more: dict[str, Callable[[], Scorer]] | None = None
) -> dict[str, dict[str, list[float]]]:
    """Return the `BASELINE_SUMS` by method, with any `more`, and side. One method at a time is in memory."""
    splits.require_edges(split, "baselines")
    edges, size = Edges.join(splits.blocks(split)), splits.graph.num_entities
    queries_at_once = max(FEWEST_QUERIES_AT_ONCE, SCORES_AT_ONCE // size)
    scorers = (more or {}) | scorers_for(splits)
    if split != "train" and splits.were_trained(edges).any():
        scorers["repeats"] = lambda: repeats(splits)
    sums = {name: {side: np.zeros(len(BASELINE_SUMS)) for side in SIDES} for name in (*scorers, "popularity")}
    done = 0
    for name, prepare in scorers.items():
        scorer = prepare()
        for side in SIDES:
            for whole in _batches(splits, split, edges, side):
                for batch in whole.cut(queries_at_once, size):
                    sums[name][side] += _sums(batch, _rivals_by_score(splits, scorer, batch.queries), k, size)
                    done += len(batch.ranked)
                    if Context.current:
                        Context.current.advance(done, 2 * edges.size * len(scorers), "ranks")
        del scorer
    for side in SIDES:
        popularity = Popularity(splits.graph, splits.trained, side)
        for batch in _batches(splits, split, edges, side):
            rivals = partial(_rivals_by_popularity, popularity, batch.queries, size)
            sums["popularity"][side] += _sums(batch, rivals, k, size)
    return {name: {side: own.tolist() for side, own in by_side.items()} for name, by_side in sums.items()}


def _batches(splits: Splits, split: str, edges: Edges, side: str) -> Iterator[Batch]:
    """Yield the queries that the split's edges make on one side, in batches whose known answers fit in memory."""
    graph = splits.graph
    assert isinstance(graph, NamedGraph)
    both_ways = Edges.join(graph.both_ways([edges]))  # which starts with the edges as they are listed
    given, answers = both_ways.ends(side)
    queries, query_of_edge = Queries.distinct(graph, side, given, both_ways.relation)
    listed = np.sort((query_of_edge * graph.num_entities + answers)[: edges.size])
    for first, batch in queries.batches(graph, k=0, dim=0):
        bounds = np.array([first, first + len(batch.given)]) * graph.num_entities
        mirrored = np.flatnonzero(graph.is_mirrored[batch.relation])
        given_themselves = mirrored * graph.num_entities + batch.given[mirrored]
        yield Batch(
            batch,
            ranked=listed[slice(*np.searchsorted(listed, bounds))] - bounds[0],
            known=sorted_union(batch.answer_keys(graph, graph.all_edges()), given_themselves),
            wanted=batch.answer_keys(graph, [edges]),
            earlier=sorted_union(batch.answer_keys(graph, splits.blocks_before(split)), batch.self_loop_keys(splits)),
        )


def _sums(batch: Batch, rivals: Rivals, k: int, num_entities: int) -> np.ndarray:
    """Return a batch's `BASELINE_SUMS`. Tied candidates get their mean rank, and each place of a list equally often."""
    above, tied = rivals(batch.ranked, batch.known)
    ranks = 1 + above + tied / 2

    length = min(k, num_entities)
    worth_of_first = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(length) + 2))])
    offered = batch.wanted[~is_in_sorted(batch.earlier, batch.wanted)]
    num_wanted = np.bincount(batch.wanted // num_entities)[offered // num_entities]
    above, tied = rivals(offered, batch.earlier)
    first, last = np.minimum(above, length), np.minimum(above + tied, length)
    recall = (last - first) / tied / num_wanted
    ndcg = (worth_of_first[last] - worth_of_first[first]) / tied / worth_of_first[np.minimum(num_wanted, length)]
    return np.array([len(ranks), sum(1 / ranks), sum(ranks <= k), len(batch.queries.given), recall.sum(), ndcg.sum()])


def _rivals_by_popularity(
    popularity: Popularity, queries: Queries, num_entities: int, answers: np.ndarray, left_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.divmod(answers, num_entities), np.divmod(left_out, num_entities)
    return popularity.count_rivals(queries.relation, *pairs)


def _rivals_by_score(splits: Splits, scorer: Scorer, queries: Queries) -> Rivals:
    """Score the queries, and return the function that counts an answer's rivals."""
    graph = splits.graph
    scores = scorer(queries)
    scores.sort_indices()
    rows = np.repeat(np.arange(len(queries.given)), np.diff(scores.indptr))
    keys = rows * graph.num_entities + scores.indices
    # Rounding makes ties of sums that differ only by their order. The bits of positive floats sort as the floats do.
    levels = scores.data.astype(np.float32).view(np.int32)
    ascending = np.sort(rows * GROUP_STRIDE + levels)
    num_candidates = np.array(graph.counts)[graph.relation_types[queries.side][queries.relation]]

    def levels_of(pairs: np.ndarray) -> np.ndarray:
        indices, is_scored = find_in_sorted(keys, pairs)
        return levels[indices] * is_scored if len(levels) else indices

    def rivals(answers: np.ndarray, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        asked, own = answers // graph.num_entities, levels_of(answers)
        stops, own_keys = scores.indptr[asked + 1], asked * GROUP_STRIDE + own
        above = stops - np.searchsorted(ascending, own_keys, side="right")
        at_least = np.where(own > 0, stops - np.searchsorted(ascending, own_keys), num_candidates[asked])
        gone_above, gone_at_least = count_higher(left_out // graph.num_entities, levels_of(left_out), asked, own)
        return above - gone_above, (at_least - gone_at_least) - (above - gone_above)

    return rivals
