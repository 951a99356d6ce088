"""The sums behind `model.metrics`: of each edge's ranks and each query's top k, for the model and for popularity."""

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
from workbench.families.embedding.worker.evaluate.top_k import Queries, locate, places_in_runs, union
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles
from workbench.store.files import Json

ANSWERS_AT_ONCE = 1_000_000
DEGREE_GROUPS = 64  # group g has the degrees with g binary digits: 0, 1, 2 to 3, 4 to 7 and so on


@calls.metrics.implementation
def metrics(model: ModelFiles, split: str, k: int) -> Json:
    context, stored = this_job(), StoredModel(NamedGraph(model.data), model.folder)
    context.phase("ranking")
    measuring = Measuring(stored, Splits.of(stored, model.root), split, k)
    return measuring.sums(context.threads, partial(context.advance, unit="ranks"))


class Measuring:
    def __init__(self, model: StoredModel, splits: Splits, split: str, k: int) -> None:
        self._model, self._splits, self._split, self._k = model, splits, split, k
        self._graph: NamedGraph = model.graph
        splits.check(split, "metrics")
        self._size = splits.size(split)
        self._popularity = {side: Popularity(self._graph, splits.trained, side) for side in SIDES}
        sizes = {"relation": len(self._graph.relation_names), "degree": DEGREE_GROUPS}
        self._sums = {by: np.zeros((size, len(SIDES), len(SUMS))) for by, size in sizes.items()}

    def sums(self, threads: int, report: Callable[[float, float], None] = lambda *_: None) -> Json:
        """For "relation" and "degree", each group's title with its `SUMS` for each side."""
        done = 0.0

        def advance(edges: float) -> None:
            nonlocal done
            done += edges
            report(done, 2 * self._size)

        for edges in self._splits.batches(self._split, edges_at_once(self._model)):
            self._add_ranks(edges, threads, advance)
        for side in SIDES:
            for share, part in self._shares(side):
                queries = Queries.distinct(self._graph, side, share.ends(side)[0], share.relation)[0]
                for _, batch in queries.batches(self._graph, self._k, self._model.dim):
                    self._add_lists(batch, batch.answers(self._graph, [share]))
                    advance(self._size / 2 * part * len(batch.given) / len(queries.given))
        degrees = ["0", "1", *(f"{2 ** (g - 1)}-{2**g - 1}" for g in range(2, DEGREE_GROUPS))]
        titles = {"relation": self._graph.relation_names, "degree": degrees}
        return {
            by: [[title, own.tolist()] for title, own in zip(titles[by], sums, strict=True) if own.any()]
            for by, sums in self._sums.items()
        }

    def _shares(self, side: str) -> Iterator[tuple[Edges, float]]:
        """The edges in parts that keep each query's answers together, each with its part of the whole."""
        count = 1 + self._size // ANSWERS_AT_ONCE
        for index in range(count):
            blocks = self._graph.both_ways(self._splits.blocks(self._split))
            yield Edges.join(edges.take(edges.ends(side)[0] % count == index) for edges in blocks), 1 / count

    def _add_ranks(self, edges: Edges, threads: int, advance: Callable[[float], None]) -> None:
        ranker = Ranker(self._graph, edges, self._graph.all_edges())
        with threadpool_limits(1):
            both = ranker.ranks(self._model, threads, advance)
        for side, ranks in zip(SIDES, both, strict=True):
            values = {"count": np.ones(edges.size), "mrr": 1 / ranks, "hits": ranks <= self._k}
            values["baseline_mrr"] = 1 / self._popularity[side].ranks(ranker)
            self._add(side, edges.ends(side)[0], edges.relation, values)

    def _add_lists(self, queries: Queries, answers: np.ndarray) -> None:
        graph, count, stride = self._graph, len(queries.given), self._graph.num_entities
        k = min(self._k, stride)
        left_out = union(queries.answers(graph, self._splits.before(self._split)), queries.themselves(self._splits))
        popularity = self._popularity[queries.side]
        found = top_answers(self._model, popularity, queries, k, left_out)
        are_right = locate(answers, found.query * stride + found.entity)[1]
        wanted, gains = np.bincount(answers // stride, minlength=count), 1 / np.log2(np.arange(k) + 2)
        gained = np.bincount(found.query, are_right * gains[places_in_runs(found.query)], count)
        # Equally popular candidates come in any order, so an answer counts by its chance of being in the top k.
        reachable = np.divmod(answers[~locate(left_out, answers)[1]], stride)
        above, level = popularity.standing(queries.relation, reachable, np.divmod(left_out, stride))
        values = {
            "queries": np.ones(count),
            "recall": np.bincount(found.query, are_right, count) / wanted,
            "ndcg": gained / np.cumsum(gains)[np.minimum(wanted, k) - 1],
            "baseline_recall": np.bincount(reachable[0], ((k - above) / level).clip(0, 1), count) / wanted,
        }
        self._add(queries.side, queries.given, queries.relation, values)

    def _add(self, side: str, given: np.ndarray, relations: np.ndarray, values: dict[str, np.ndarray]) -> None:
        for by, groups in (("relation", relations), ("degree", np.frexp(self._splits.degrees[given])[1])):
            for name, own in values.items():
                self._sums[by][:, SIDES.index(side), SUMS.index(name)] += np.bincount(groups, own, len(self._sums[by]))
