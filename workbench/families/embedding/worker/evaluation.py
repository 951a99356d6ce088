"""The evaluation job: filtered ranks of a split, or of another graph's edges, among all entities."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from workbench.checksums import checked
from workbench.errors import InputError
from workbench.files import Json
from workbench.jobs import limits
from workbench.jobs.context import Context
from workbench.worker.embedding.given_negatives import evaluate_given
from workbench.worker.embedding.ranking import Ranker, metrics
from workbench.worker.embedding.stored import StoredModel
from workbench.worker.graphs.edges import EdgeFile, Edges
from workbench.worker.graphs.named import NamedGraph

BYTES_AT_ONCE = 2**27  # for the vectors of the edges being ranked, in their several forms


def work(context: Context) -> Json:
    context.phase("ranking")
    return _evaluate(context.params, context.threads, partial(context.advance, unit="edges"))


def evaluate(**params: object) -> tuple[Json, bytes]:
    """The same as a query, for an evaluation that is shorter than the start of a job."""
    return _evaluate(params, limits.cpus(), lambda done, total: None), b""


def _evaluate(params: Json, threads: int, report: Callable[[float, float], None]) -> Json:
    graph = NamedGraph(Path(params["graph"]))
    model, split, holdout = StoredModel(graph, Path(params["model"])), params["split"], Path(params["holdout"])
    other = OtherGraph(NamedGraph(Path(params["data"])), graph) if params["data"] else None
    if not other and (given := evaluate_given(model, split)):
        return given
    if other:
        file = other.graph.edge_file("train" if list(other.graph.num_edges) == ["train"] and split == "test" else split)
    elif model.settings.holdout and split not in graph.num_edges:
        if split != "valid":
            raise InputError(
                f'This graph has no {split!r} edges. evaluate("valid") ranks the edges that training held out. '
                "For a test set, pass a file or a share to wb.read_edges, as in test=0.05."
            )
        file = EdgeFile(checked(holdout))
    else:
        file = graph.edge_file(split)
    sums: dict[str, float] = {}
    count, unseen, done = 0, 0, 0.0

    def advance(edges: float) -> None:
        nonlocal done
        done += edges
        report(done, file.size)

    at_once = max(1000, BYTES_AT_ONCE // (32 * model.settings.dim))
    for start in range(0, file.size, at_once):
        edges = file.read(start, min(file.size, start + at_once))
        edges = other.translate(edges) if other else edges
        if edges.size:
            known = chain(graph.all_edges(), other.all_edges() if other else ())
            with threadpool_limits(1):
                ranks = Ranker(graph, edges, known).ranks(model, threads, advance)
            for name, value in metrics(ranks).items():
                sums[name] = sums.get(name, 0) + value * edges.size
            count += edges.size
            unseen += int(np.count_nonzero((graph.degrees[edges.head] == 0) | (graph.degrees[edges.tail] == 0)))
    if not count:
        raise InputError(f"None of the {file.size:,} edges can be ranked: each names something that the model lacks.")
    counts = {"count": count, "unseen": unseen, **({"skipped": file.size - count} if other else {})}
    return {**{name: total / count for name, total in sums.items()}, **counts}


class OtherGraph:
    """Another graph's edges in the numbers of the model's own. A name is sought in the type that its relation needs."""

    def __init__(self, graph: NamedGraph, own: NamedGraph) -> None:
        self.graph, self._own = graph, own
        numbers = {name: number for number, name in enumerate(own.relation_names)}
        self._relations = np.array([numbers.get(name, -1) for name in graph.relation_names])
        self._entities = np.stack([own.look_up(graph.names, type_) for type_ in range(len(own.type_names))])

    def translate(self, edges: Edges) -> Edges:
        relation = self._relations[edges.relation]
        head, tail = (
            self._entities[self._own.relation_types[end][relation], getattr(edges, end)] for end in ("head", "tail")
        )
        return Edges(head, relation, tail, edges.weight).take((head >= 0) & (relation >= 0) & (tail >= 0))

    def all_edges(self) -> Iterator[Edges]:
        return map(self.translate, self.graph.all_edges())
