"""The baselines of a link predictor: an embedding's and, if there are features, the cosine of smoothed features."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from workbench.families.embedding.worker.evaluate.baselines import baseline_sums
from workbench.families.embedding.worker.evaluate.heuristics import Scorer
from workbench.families.embedding.worker.evaluate.top_k import Queries
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.gnn import calls
from workbench.families.gnn.worker.features import Features, to_dense
from workbench.families.gnn.worker.links.messages import TrainingEdges
from workbench.graphs.worker.named import NamedGraph
from workbench.models.calls import ModelFiles

COSINE = "cosine of smoothed features"
VALUES_AT_ONCE = 4_000_000


@calls.link_baselines.implementation
def link_baselines(model: ModelFiles, split: str, k: int) -> dict[str, dict[str, list[float]]]:
    graph = NamedGraph(model.data)
    splits = Splits.of(StoredModel(graph, model.folder), model.root)
    features = Features(graph, model.root / "inputs", [])
    more: dict[str, Callable[[], Scorer]] = {COSINE: partial(smoothed_cosine, splits, features)}
    return baseline_sums(splits, split, k, more if features.shape[1] else {})


def smoothed_cosine(splits: Splits, features: Features) -> Scorer:
    """Score a pair by the cosine of its features after two of GCN's rounds of averaging, with nothing learned.

    Smoothed features are dense, so they are never held for all nodes at once.
    """
    graph, count = splits.graph, splits.graph.num_entities
    trained = TrainingEdges(splits)
    edges = trained.edges.take(trained.may_carry)
    adjacency = sparse.csr_array((np.ones(edges.size), (edges.head, edges.tail)), (count, count))
    adjacency = (adjacency + adjacency.T + sparse.eye_array(count)).sign()
    scale = sparse.diags_array(adjacency.sum(axis=1) ** -0.5)
    smoothing = sparse.csr_array(scale @ adjacency @ scale)
    x = features[:]
    step = max(1, VALUES_AT_ONCE // count)
    blocks = (smoothing @ (smoothing @ to_dense(x[:, start : start + step])) for start in range(0, x.shape[1], step))
    lengths = np.sqrt(sum(np.square(block).sum(axis=1) for block in blocks)).clip(1e-30)
    type_of_node = graph.types_of(np.arange(count))

    def score(queries: Queries) -> sparse.csr_array:
        of_given = smoothing[queries.given] @ smoothing @ x
        products = (smoothing @ (smoothing @ to_dense(x @ of_given.T))).T
        cosines = products / lengths / lengths[queries.given, None]
        is_candidate = type_of_node == graph.relation_types[queries.side][queries.relation, None]
        return sparse.csr_array((2 + cosines) * is_candidate)  # scores must be positive

    return score
