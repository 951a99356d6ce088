"""Add up the sums from which `model.metrics` makes its table, for the model and for the popularity baseline.

MRR and hits@k are summed over edges. Recall@k and NDCG@k are summed over distinct queries, such as (head, relation, ?).
A query's side is what it asks for, "tail" or "head", and its given entity is the other one.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.families.embedding import calls
from workbench.families.embedding.metrics import SUMS
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.evaluation import edges_at_once
from workbench.families.embedding.worker.evaluate.popularity import Popularity
from workbench.families.embedding.worker.evaluate.predictions import top_answers
from workbench.families.embedding.worker.evaluate.ranking import Ranker
from workbench.families.embedding.worker.evaluate.sorted_arrays import count_earlier_equals, is_in_sorted, sorted_union
from workbench.families.embedding.worker.evaluate.top_k import Queries
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.files import Json

ANSWERS_AT_ONCE = 1_000_000
DEGREE_GROUPS = 64  # group g has the degrees with g binary digits: 0, 1, 2 to 3, 4 to 7 and so on


@calls.metrics.implementation
def metrics(model: ModelFiles, split: str, k: int) -> Json:
    context = this_job()
    _, stored = open_vectors(model)
    context.phase("ranking")
    sums = MetricSums(stored, Splits.of(stored, model.root), split, k)
    return sums.compute(context.threads, partial(context.advance, unit="ranks"))


class MetricSums:
    """The `SUMS` of one split for each side, grouped both by relation and by the degree of the given entity."""

    def __init__(self, model: StoredModel, splits: Splits, split: str, k: int) -> None:
        splits.require_edges(split, "metrics")
        self._model = model.for_judging(splits.blocks(split))
        self._graph: NamedGraph = model.graph
        self._splits = splits
        self._split = split
        self._k = k
        self._num_edges = splits.size(split)
        self._popularity = {side: Popularity(self._graph, splits.trained, side) for side in SIDES}
        self._sums = {
            "relation": np.zeros((len(self._graph.relation_names), len(SIDES), len(SUMS))),
            "degree": np.zeros((DEGREE_GROUPS, len(SIDES), len(SUMS))),
        }

    def compute(self, threads: int, report: Callable[[float, float], None] = lambda *_: None) -> Json:
        """Return, for "relation" and "degree", a list of [a group's name, its [sides, SUMS] sums].

        report: called with the work done and the total. Ranking the edges is one half, and the top-k lists the other.
        """
        done = 0.0

        def advance(edges: float) -> None:
            nonlocal done
            done += edges
            report(done, 2 * self._num_edges)

        for edges in self._splits.batches(self._split, edges_at_once(self._model)):
            self._add_rank_metrics(edges, threads, advance)
        for side in SIDES:
            for edges, share in self._parts_by_given_entity(side):
                given, _ = edges.ends(side)
                queries, _ = Queries.distinct(self._graph, side, given, edges.relation)
                for _, batch in queries.batches(self._graph, self._k, self._model.dim):
                    self._add_top_k_metrics(batch, batch.answer_keys(self._graph, [edges]))
                    advance(self._num_edges / 2 * share * len(batch.given) / len(queries.given))

        degree_ranges = [f"{2 ** (digits - 1)}-{2**digits - 1}" for digits in range(2, DEGREE_GROUPS)]
        return {
            "relation": _non_empty_groups(self._graph.relation_names, self._sums["relation"]),
            "degree": _non_empty_groups(["0", "1", *degree_ranges], self._sums["degree"]),
        }

    def _parts_by_given_entity(self, side: str) -> Iterator[tuple[Edges, float]]:
        """Yield the split in parts that keep each query's answers together, each with its rough share of the whole."""
        num_parts = 1 + self._num_edges // ANSWERS_AT_ONCE
        for part in range(num_parts):
            blocks = self._graph.both_ways(self._splits.blocks(self._split))
            yield Edges.join(edges.take(edges.ends(side)[0] % num_parts == part) for edges in blocks), 1 / num_parts

    def _add_rank_metrics(self, edges: Edges, threads: int, advance: Callable[[float], None]) -> None:
        ranker = Ranker(self._graph, edges, self._graph.all_edges())
        with threadpool_limits(1):
            ranks_by_side = ranker.ranks(self._model, threads, advance)
        for side, ranks in zip(SIDES, ranks_by_side, strict=True):
            values = {
                "count": np.ones(edges.size),
                "mrr": 1 / ranks,
                "hits": ranks <= self._k,
                "baseline_mrr": 1 / self._popularity[side].ranks(ranker),
            }
            given, _ = edges.ends(side)
            self._add(side, given, edges.relation, values)

    def _add_top_k_metrics(self, queries: Queries, true_keys: np.ndarray) -> None:
        """Judge each query's top k against its true answers, which are keys `query's index * num_entities + entity`."""
        num_entities = self._graph.num_entities
        num_queries = len(queries.given)
        k = min(self._k, num_entities)
        earlier_keys = queries.answer_keys(self._graph, self._splits.blocks_before(self._split))
        excluded = sorted_union(earlier_keys, queries.self_loop_keys(self._splits))
        num_true = np.bincount(true_keys // num_entities, minlength=num_queries)

        top = top_answers(self._model, self._popularity[queries.side], queries, k, excluded)
        is_hit = is_in_sorted(true_keys, top.pair_keys(num_entities))
        discounts = 1 / np.log2(np.arange(k) + 2)
        dcg = np.bincount(top.query, is_hit * discounts[count_earlier_equals(top.query)], num_queries)
        ideal_dcg = np.cumsum(discounts)[np.minimum(num_true, k) - 1]
        values = {
            "queries": np.ones(num_queries),
            "recall": np.bincount(top.query, is_hit, num_queries) / num_true,
            "ndcg": dcg / ideal_dcg,
            "baseline_recall": self._expected_baseline_hits(queries, true_keys, excluded, k) / num_true,
        }
        self._add(queries.side, queries.given, queries.relation, values)

    def _expected_baseline_hits(
        self, queries: Queries, true_keys: np.ndarray, excluded: np.ndarray, k: int
    ) -> np.ndarray:
        """Return how many of each query's true answers are among the k most popular candidates.

        Equally popular candidates come in any order, so an answer counts by its chance of being in the top k.
        """
        num_entities = self._graph.num_entities
        query_of_answer, answers = np.divmod(true_keys[~is_in_sorted(excluded, true_keys)], num_entities)
        above, tied = self._popularity[queries.side].count_rivals(
            queries.relation, (query_of_answer, answers), np.divmod(excluded, num_entities)
        )
        chances = ((k - above) / tied).clip(0, 1)
        return np.bincount(query_of_answer, chances, len(queries.given))

    def _add(self, side: str, given: np.ndarray, relations: np.ndarray, values: dict[str, np.ndarray]) -> None:
        """Add the values of some edges or queries to the sums of their groups."""
        _, degree_groups = np.frexp(self._splits.degrees[given])  # the exponent is the number of binary digits
        for grouping, groups in (("relation", relations), ("degree", degree_groups)):
            sums = self._sums[grouping]
            for name, column in values.items():
                sums[:, SIDES.index(side), SUMS.index(name)] += np.bincount(groups, column, len(sums))


def _non_empty_groups(names: list[str], sums: np.ndarray) -> list[list[object]]:
    return [[name, group.tolist()] for name, group in zip(names, sums, strict=True) if group.any()]
