"""The job of `model.evaluate`: filtered ranks, among all entities, of a split or of another graph's edges.

A filtered rank leaves out the other known answers to the edge's query, such as the other tails of (head, relation, ?).
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.evaluate.given_negatives import evaluate_with_given_negatives
from workbench.families.embedding.worker.evaluate.naming import are_columns_swapped, look_up_in_each_type
from workbench.families.embedding.worker.evaluate.ranking import Ranker, rank_metrics
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.periods import comes_after_training
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

BYTES_AT_ONCE = 2**27  # for the vectors of the edges being ranked, in their several forms


@calls.evaluate.implementation
def evaluate(model: ModelFiles, split: str, data: Path | None) -> dict[str, float]:
    """Evaluate on a split of the model's own graph or, if `data` is given, of the graph in that folder."""
    context = this_job()
    context.phase("ranking")
    graph, stored = open_vectors(model)
    if data:
        other = OtherGraph(NamedGraph(data), graph)
        return _evaluate_other_graph(stored, Splits.of(stored, model.root), other, split)
    if result := evaluate_with_given_negatives(stored, split, partial(context.advance, unit="ranks")):
        return result
    return _evaluate_split(stored, Splits.of(stored, model.root), split)


def _evaluate_split(model: StoredModel, splits: Splits, split: str) -> dict[str, float]:
    splits.require_edges(split, "evaluate")
    totals = _RankTotals(model, splits.size(split))
    for edges in splits.batches(split, edges_at_once(model)):
        totals.add(edges, known=model.graph.all_edges())
    return totals.metrics()


def _evaluate_other_graph(
    model: StoredModel, model_splits: Splits, other: "OtherGraph", split: str
) -> dict[str, float]:
    """Rank the edges of another graph, except those that name something unknown to the model.

    Edges that the model trained on are skipped too, unless `split` is "train", or they are repeats at a later time.
    """
    skips_trained_edges = split != "train"
    other_splits = Splits(other.graph)
    if other_splits.names == ["train"]:  # a plain list of edges, which is ranked whole
        split = "train"
    other.graph.edge_file(split)  # raises if there is no such split

    are_later = comes_after_training(other.graph.manifest, split, model.graph.manifest)
    were_learnt = model_splits.are_inherited if are_later else model_splits.were_trained
    num_edges = other_splits.size(split)
    totals = _RankTotals(model, num_edges)
    num_trained = 0
    for batch in other_splits.batches(split, edges_at_once(model)):
        edges = other.translate(batch)
        if skips_trained_edges:
            was_trained = were_learnt(edges)
            num_trained += int(was_trained.sum())
            edges = edges.take(~was_trained)
        if edges.size:
            totals.add(edges, known=chain(model.graph.all_edges(), other.all_edges()))

    if num_trained and not totals.num_ranked:
        raise InputError(
            "The model has trained on all of these edges that it can rank, so they cannot judge it. Hold edges out "
            'before training, as with wb.read_edges(..., test=0.1). To see how well it fits these, pass split="train".'
        )
    return {**totals.metrics(), "skipped": num_edges - totals.num_ranked}


def edges_at_once(model: StoredModel) -> int:
    """Return how many edges can be ranked together in `BYTES_AT_ONCE`."""
    return max(1000, BYTES_AT_ONCE // (32 * model.settings.dim))


class _RankTotals:
    """Ranks batches of edges, adds up their metrics, and reports progress towards `num_edges` to the job."""

    def __init__(self, model: StoredModel, num_edges: int) -> None:
        self.num_ranked = 0
        self._model = model
        self._context = this_job()
        self._num_edges = num_edges
        self._num_unseen = 0  # edges with an entity that has no training edge
        self._progress = 0.0
        self._sums: dict[str, float] = {}

    def add(self, edges: Edges, known: Iterator[Edges]) -> None:
        """Rank a batch of edges, filtering out the answers that the `known` edges give."""
        graph = self._model.graph
        with threadpool_limits(1):
            ranks = Ranker(graph, edges, known).ranks(
                self._model.for_judging([edges]), self._context.threads, self._advance
            )
        for name, mean in rank_metrics(ranks).items():
            self._sums[name] = self._sums.get(name, 0) + mean * edges.size
        self.num_ranked += edges.size
        self._num_unseen += int(np.count_nonzero((graph.degrees[edges.head] == 0) | (graph.degrees[edges.tail] == 0)))

    def metrics(self) -> dict[str, float]:
        if not self.num_ranked:
            raise InputError(
                f"None of the {self._num_edges:,} edges can be ranked: each names something that the model lacks."
            )
        means = {name: total / self.num_ranked for name, total in self._sums.items()}
        return {**means, "count": self.num_ranked, "unseen": self._num_unseen}

    def _advance(self, edges: float) -> None:
        self._progress += edges
        self._context.advance(self._progress, self._num_edges, "edges")


class OtherGraph:
    """Translates another graph's edges, by name, into the entity and relation numbers of the model's graph.

    Each name is looked up in the entity type that its relation needs.
    """

    def __init__(self, graph: NamedGraph, model_graph: NamedGraph) -> None:
        self.graph = graph
        self._model_graph = model_graph
        relation_numbers = {name: number for number, name in enumerate(model_graph.relation_names)}
        self._relations = np.array([relation_numbers.get(name, -1) for name in graph.relation_names])
        self._is_swapped = are_columns_swapped(graph, model_graph)
        self._entities = look_up_in_each_type(graph.names, model_graph)

    def translate(self, edges: Edges) -> Edges:
        """Renumber edges, and drop those that name something that the model lacks."""
        if self._is_swapped:
            edges = edges.reversed()
        relation = self._relations[edges.relation]
        head_types = self._model_graph.relation_types["head"][relation]
        tail_types = self._model_graph.relation_types["tail"][relation]
        head = self._entities[head_types, edges.head]
        tail = self._entities[tail_types, edges.tail]
        if not (self._model_graph.directed and self.graph.directed):
            # An undirected edge between two types may be listed from either of them.
            fits_as_listed = (head >= 0) & (tail >= 0)
            head = np.where(fits_as_listed, head, self._entities[head_types, edges.tail])
            tail = np.where(fits_as_listed, tail, self._entities[tail_types, edges.head])
        return Edges(head, relation, tail, edges.weight).take((head >= 0) & (relation >= 0) & (tail >= 0))

    def all_edges(self) -> Iterator[Edges]:
        return map(self.translate, self.graph.both_ways(self.graph.all_edges()))
