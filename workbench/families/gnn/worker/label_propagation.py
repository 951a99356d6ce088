"""Label propagation, as Zhou et al. (2004) have it, over all edges in both directions."""

import numpy as np
from scipy import sparse

from workbench.families.gnn.worker.labels import Labels
from workbench.families.gnn.worker.sampling import adjacency_matrix, adjacency_of
from workbench.graphs.worker.named import NamedGraph

ROUNDS = 20
FROM_NEIGHBORS = 0.9  # the share of a node's value in each round; the rest is its own training label
COLUMNS_AT_ONCE = 16


def propagated(adjacency: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """Spread [nodes, columns] values over the graph."""
    scale = np.diff(adjacency.indptr).clip(1).astype(np.float32)[:, None] ** -0.5
    values = seeds
    for _ in range(ROUNDS):
        values = FROM_NEIGHBORS * scale * (adjacency @ (scale * values)) + (1 - FROM_NEIGHBORS) * seeds
    return values


def propagate_labels(graph: NamedGraph, labels: Labels, nodes: np.ndarray) -> np.ndarray:
    """Return [nodes, classes or labels] probabilities. A node that no label reaches gets the training frequencies."""
    adjacency = adjacency_matrix(adjacency_of(graph, directed=False))
    train = labels.nodes("train")
    truth = labels.truth[train]

    def spread(of_train: np.ndarray) -> np.ndarray:
        seeds = np.zeros((graph.num_entities, of_train.shape[1]), np.float32)
        seeds[train] = of_train
        return propagated(adjacency, seeds)[nodes] + 1e-20 * of_train.mean(axis=0)

    parts = []
    for start in range(0, len(labels.classes), COLUMNS_AT_ONCE):
        columns = np.arange(start, min(start + COLUMNS_AT_ONCE, len(labels.classes)))
        parts.append(spread(truth[:, None] == columns if truth.ndim == 1 else truth[:, columns] == 1))
    return np.hstack(parts) / spread(np.ones((len(train), 1)))
