"""The evaluation job: filtered ranks of a split, or of another graph's edges, among all entities."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.data.worker.named import NONE
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.families.embedding.worker.evaluate.given_negatives import evaluate_given
from workbench.families.embedding.worker.evaluate.ranking import Ranker, metrics
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers import column_names
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles

BYTES_AT_ONCE = 2**27  # for the vectors of the edges being ranked, in their several forms


@calls.evaluate.implementation
def evaluate(model: ModelFiles, split: str, data: Path | None) -> dict[str, float]:
    context, graph = this_job(), NamedGraph(model.data)
    context.phase("ranking")
    stored, other = StoredModel(graph, model.folder), OtherGraph(NamedGraph(data), graph) if data else None
    if not other and (given := evaluate_given(stored, split, partial(context.advance, unit="ranks"))):
        return given
    splits = own_splits = Splits.of(stored, model.root)
    must_be_new = bool(other) and split != "train"
    if other:
        splits = Splits(other.graph)
        split = "train" if splits.names == ["train"] else split
        other.graph.edge_file(split)  # raises if there is no such split
    else:
        splits.check(split, "evaluate")
    size = splits.size(split)
    sums: dict[str, float] = {}
    count, unseen, trained, done = 0, 0, 0, 0.0

    def advance(edges: float) -> None:
        nonlocal done
        done += edges
        context.advance(done, size, "edges")

    for edges in splits.batches(split, edges_at_once(stored)):
        edges = other.translate(edges) if other else edges
        if must_be_new:
            were_trained = own_splits.were_trained(edges)
            edges, trained = edges.take(~were_trained), trained + int(were_trained.sum())
        if edges.size:
            known = chain(graph.all_edges(), other.all_edges() if other else ())
            with threadpool_limits(1):
                ranks = Ranker(graph, edges, known).ranks(stored, context.threads, advance)
            for name, value in metrics(ranks).items():
                sums[name] = sums.get(name, 0) + value * edges.size
            count += edges.size
            unseen += int(np.count_nonzero((graph.degrees[edges.head] == 0) | (graph.degrees[edges.tail] == 0)))
    if trained and not count:
        raise InputError(
            "The model has trained on all of these edges that it can rank, so they cannot judge it. Hold edges out "
            'before training, as with wb.read_edges(..., test=0.1). To see how well it fits these, pass split="train".'
        )
    if not count:
        raise InputError(f"None of the {size:,} edges can be ranked: each names something that the model lacks.")
    counts = {"count": count, "unseen": unseen, **({"skipped": size - count} if other else {})}
    return {**{name: total / count for name, total in sums.items()}, **counts}


def edges_at_once(model: StoredModel) -> int:
    return max(1000, BYTES_AT_ONCE // (32 * model.settings.dim))


def _side_titles(graph: NamedGraph) -> list[str]:
    """What its first file's header calls the heads and the tails, or else their types if all relations agree."""
    for file in graph.manifest["report"]["files"][:1]:
        found = [file.get("columns", {}).get(end, end) for end in ("head", "tail")]
        if not any(re.fullmatch(r"head|tail|\d+|column \d+", title) for title in found):
            return found
    types = [np.unique(graph.relation_types[end]) for end in ("head", "tail")]
    return [graph.type_names[own[0]] if len(own) == 1 else "" for own in types]


class OtherGraph:
    """Another graph's edges in the numbers of the model's own. A name is sought in the type that its relation needs."""

    def __init__(self, graph: NamedGraph, own: NamedGraph) -> None:
        self.graph, self._own = graph, own
        numbers = {name: number for number, name in enumerate(own.relation_names)}
        self._relations = np.array([numbers.get(name, -1) for name in graph.relation_names])
        self._is_turned = column_names.are_turned(_side_titles(graph), _side_titles(own)) and own.is_typed
        self._entities = np.stack([own.look_up(graph.names, type_) for type_ in range(len(own.type_names))])
        for type_, found in enumerate(self._entities if own.display_name is not None else ()):
            found[:] = np.where(found == NONE, own.look_up_displayed(graph.names, type_), found)

    def translate(self, edges: Edges) -> Edges:
        if self._is_turned:
            edges = edges._replace(head=edges.tail, tail=edges.head)
        relation = self._relations[edges.relation]
        types = np.stack([self._own.relation_types[end][relation] for end in ("head", "tail")])
        head, tail = ends = self._entities[types, [edges.head, edges.tail]]
        if not (self._own.directed and self.graph.directed):  # an edge between two types may come from either
            head, tail = np.where((ends >= 0).all(axis=0), ends, self._entities[types, [edges.tail, edges.head]])
        return Edges(head, relation, tail, edges.weight).take((head >= 0) & (relation >= 0) & (tail >= 0))

    def all_edges(self) -> Iterator[Edges]:
        return map(self.translate, self.graph.both_ways(self.graph.all_edges()))
