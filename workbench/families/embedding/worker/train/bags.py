"""Featurized entities, each of which is a bag of features.

Training updates the features' vectors. A checkpoint also holds each entity's vector, which is the mean of those.
"""

from pathlib import Path

import numpy as np

from workbench.arrays.worker.rows import RowFile
from workbench.families.embedding.settings import Settings
from workbench.graphs.worker.store import StoredGraph

BAGS_AT_ONCE = 5000


def write_bag_vectors(graph: StoredGraph, settings: Settings, folder: Path) -> None:
    """Fill in the featurized entities' rows of the checkpoint in `folder`, from its features' rows."""
    for type_, (offsets, members) in graph.bags.items():
        with RowFile(folder, "vectors", "r+b") as file:
            span = graph.feature_span(type_)
            features = file.read_into(span.start, np.empty((len(span), settings.dim), np.float32))
            if settings.max_norm:
                features /= np.maximum(1, np.linalg.norm(features, axis=1, keepdims=True) / settings.max_norm)
            for start in range(0, len(offsets) - 1, BAGS_AT_ONCE):
                bounds = offsets[start : start + BAGS_AT_ONCE + 1]
                file.write(graph.starts[type_] + start, _means(features, members, bounds))


def _means(features: np.ndarray, members: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the mean of each bag's features, or zeros for none. Bag i is `members[bounds[i] : bounds[i + 1]]`."""
    sizes = np.diff(bounds)
    bag_of_member = np.repeat(np.arange(len(sizes)), sizes)
    sums = np.zeros((len(sizes), features.shape[1]), np.float32)
    np.add.at(sums, bag_of_member, features[members[bounds[0] : bounds[-1]]])
    return sums / np.maximum(sizes, 1)[:, None]
