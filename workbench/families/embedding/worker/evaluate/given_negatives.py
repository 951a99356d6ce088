"""Evaluate an embedding against the negatives that a link prediction task comes with, as Open Graph Benchmark's do.

The graph's negatives file has a group for each such split. That holds either "pairs", a list of non-edges that all
edges share, or a "head" or "tail" dataset, or both, with a row of wrong answers for each edge.
"""

from collections.abc import Callable, Iterator

import h5py
import numpy as np

from workbench.errors import InputError
from workbench.families.embedding.worker.evaluate.ranking import NonFiniteScore, rank_metrics
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.models.worker import metrics
from workbench.store.checksums import checked, was_stored
from workbench.store.files import Json

PAIRS_AT_ONCE = 20_000


def evaluate_with_given_negatives(model: StoredModel, split: str, advance: Callable[[int, int], None]) -> Json | None:
    """Return the task's metrics, or None if the split has no given negatives.

    advance: called with the number of ranks that are done, and their total.
    """
    graph = model.graph
    if not was_stored(graph.negatives_file):
        return None
    with h5py.File(checked(graph.negatives_file), "r", locking=False) as file:
        if split not in file:
            return None
        model.table.is_always_mapped = True
        negatives = file[split]
        edges = Edges.join(graph.edge_file(split).blocks())
        model = model.for_judging([edges])
        if "pairs" not in negatives:
            return _evaluate_with_edge_negatives(model, edges, negatives, graph.manifest["metric"] or "mrr", advance)
        heads, tails = negatives["pairs"][:].T
    non_edges = Edges.unweighted(heads, np.zeros(len(heads), int), tails)
    return _evaluate_with_shared_negatives(model, edges, non_edges, graph.manifest["metric"] or "hits@20")


def _evaluate_with_edge_negatives(
    model: StoredModel, edges: Edges, negatives: h5py.Group, metric: str, advance: Callable[[int, int], None]
) -> Json:
    """Rank each edge among its own negatives, on each side that has some."""
    batches = []
    done = 0
    for side in negatives:
        for batch in _ranks_in_batches(model, edges, side, negatives[side]):
            batches.append(batch)
            done += len(batch)
            advance(done, edges.size * len(negatives))
    ranks = np.concatenate(batches)
    result = rank_metrics(ranks)
    if metric.startswith("hits@"):
        result[metric] = float(np.mean(ranks <= _k_of(metric)))
    result["count"] = edges.size
    return result


def _evaluate_with_shared_negatives(model: StoredModel, edges: Edges, non_edges: Edges, metric: str) -> Json:
    # Neither the head nor the tail is being ranked, so a pair gets the sum of its scores for both.
    positives = _scores(model, edges, "tail") + _scores(model, edges, "head")
    negatives = _scores(model, non_edges, "tail") + _scores(model, non_edges, "head")
    if metric in ("mrr", "accuracy"):
        raise InputError(
            f'These negatives are shared by all edges, so there is no {metric}. Import with metric="hits@20".'
        )
    result: Json = {}
    if metric != "auc":
        result[metric] = metrics.hits(positives, negatives, _k_of(metric))
    truth = np.repeat([1, 0], [len(positives), len(negatives)])
    result["auc"] = metrics.auc(truth, np.concatenate([positives, negatives]))
    result["count"] = edges.size
    return result


def _k_of(metric: str) -> int:
    """Return the 20 of "hits@20"."""
    return int(metric[len("hits@") :])


def _scores(model: StoredModel, edges: Edges, side: str) -> np.ndarray:
    scores = np.concatenate([model.scores(batch, side) for batch in edges.batches(PAIRS_AT_ONCE)])
    if not np.isfinite(scores).all():
        raise NonFiniteScore
    return scores


def _ranks_in_batches(model: StoredModel, edges: Edges, side: str, negatives: h5py.Dataset) -> Iterator[np.ndarray]:
    """Yield the rank of each edge's true answer among its row of negatives.

    The answer is scored as one more candidate, so that a copy of it among the negatives ties exactly.
    """
    candidates_per_edge = 1 + negatives.shape[1]
    batch_size = max(1, PAIRS_AT_ONCE // candidates_per_edge)
    for start in range(0, edges.size, batch_size):
        rows = slice(start, start + batch_size)
        batch = edges.take(rows)
        _, answers = batch.ends(side)
        scores = _scores_of_candidates(model, batch, side, np.column_stack([answers, negatives[rows]]))
        if not np.isfinite(scores).all():
            raise NonFiniteScore
        yield metrics.ranks_among(scores[:, 0], scores[:, 1:])


def _scores_of_candidates(model: StoredModel, edges: Edges, side: str, entities: np.ndarray) -> np.ndarray:
    """Score a row of entities in the place of each edge's answer."""
    repeated = edges.take(np.repeat(np.arange(edges.size), entities.shape[1]))
    if model.ranks_by_rows or model.settings.comparator != "dot" or model.settings.bias:
        return model.scores(repeated._replace(**{side: entities.ravel()}), side).reshape(entities.shape)
    queries = model.as_queries(side, edges.ends(side)[0], edges.relation)
    candidates = model.as_candidates(side, model.vectors(entities.ravel()), repeated.relation)
    return np.einsum("ijk,ik->ij", candidates.reshape(*entities.shape, -1), queries)
