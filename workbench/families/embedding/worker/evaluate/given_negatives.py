"""Evaluate an embedding against the negatives that a link task comes with."""

from collections.abc import Callable, Iterator

import h5py
import numpy as np

from workbench.errors import InputError
from workbench.families.embedding.worker.evaluate.ranking import NonFiniteScore
from workbench.families.embedding.worker.evaluate.ranking import metrics as rank_metrics
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.worker.edges import Edges
from workbench.models.worker import metrics
from workbench.store.checksums import checked, was_stored
from workbench.store.files import Json

PAIRS_AT_ONCE = 20_000


def evaluate_given(model: StoredModel, split: str, advance: Callable[[int, int], None]) -> Json | None:
    """None if the split has no such negatives. `advance` hears how many ranks are done, of how many."""
    graph = model.graph
    if not was_stored(graph.negatives_file):
        return None
    with h5py.File(checked(graph.negatives_file), "r", locking=False) as file:
        if split not in file:
            return None
        model.table.is_always_mapped = True
        given, edges = file[split], Edges.join(graph.edge_file(split).blocks())
        metric = graph.manifest["metric"] or ("hits@20" if "pairs" in given else "mrr")
        if "pairs" not in given:
            parts, done = [], 0
            for side in given:
                for part in _ranks(model, edges, side, given[side]):
                    parts.append(part)
                    advance(done := done + len(part), edges.size * len(given))
            ranks = np.concatenate(parts)
            asked = {metric: float(np.mean(ranks <= int(metric[5:])))} if metric.startswith("hits@") else {}
            return {**rank_metrics(ranks), **asked, "count": edges.size}
        heads, tails = given["pairs"][:].T
    # A pair has no direction to be asked from, so it gets the sum of its two scores.
    others = Edges.unweighted(heads, np.zeros(len(heads), int), tails)
    positives, negatives = (_scores(model, e, "tail") + _scores(model, e, "head") for e in (edges, others))
    if metric in ("mrr", "accuracy"):
        raise InputError(
            f'These negatives are shared by all edges, so there is no {metric}. Import with metric="hits@20".'
        )
    found = {metric: metrics.hits(positives, negatives, int(metric[5:]))} if metric != "auc" else {}
    truth = np.repeat([1, 0], [len(positives), len(negatives)])
    return {**found, "auc": metrics.auc(truth, np.concatenate([positives, negatives])), "count": edges.size}


def _scores(model: StoredModel, edges: Edges, side: str) -> np.ndarray:
    parts = (edges.take(slice(start, start + PAIRS_AT_ONCE)) for start in range(0, edges.size, PAIRS_AT_ONCE))
    scores = np.concatenate([model.scores(part, side) for part in parts])
    if not np.isfinite(scores).all():
        raise NonFiniteScore
    return scores


def _ranks(model: StoredModel, edges: Edges, side: str, negatives: h5py.Dataset) -> Iterator[np.ndarray]:
    """The answer is scored as one more candidate, so that a copy of it ties exactly."""
    width = 1 + negatives.shape[1]
    for start in range(0, edges.size, rows := max(1, PAIRS_AT_ONCE // width)):
        own = edges.take(slice(start, start + rows))
        given, asked = own.ends(side)
        entities = np.column_stack([asked, negatives[start : start + rows]]).ravel()
        queries = model.as_queries(side, given, own.relation)
        candidates = model.as_candidates(side, model.vectors(entities), np.repeat(own.relation, width))
        if model.settings.comparator == "dot" and not model.settings.bias:
            scores = np.einsum("ijk,ik->ij", candidates.reshape(own.size, width, -1), queries)
        else:
            pairs = np.repeat(queries.astype(np.float64), width, axis=0), candidates.astype(np.float64)
            scores = model.compare(*pairs, paired=True).reshape(-1, width)
        if not np.isfinite(scores).all():
            raise NonFiniteScore
        yield metrics.ranks_among(scores[:, 0], scores[:, 1:])
